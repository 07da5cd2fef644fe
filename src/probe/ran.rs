//! A command that has ended.

use std::path::Path;
use std::time::Duration;

use regex::bytes::regex;

use crate::sys::process::Usage;
use crate::sys::secrets::mask_bytes;
use crate::text::without_colours_in;

/// How much of a tool's output an error quotes.
const QUOTED_LINES: usize = 15;

#[derive(Clone, Debug, PartialEq)]
pub enum End {
    Exited(i32),
    Killed {
        signal: i32,
    },
    TimedOut,
    /// The stop signal came, so the run shows nothing.
    Stopped,
    /// The program could not be started; `status` is what a shell would give.
    NotStarted {
        status: i32,
        reason: String,
    },
}

impl End {
    /// The status as a shell gives it: 128 + N for signal N.
    pub fn status(&self) -> Option<i32> {
        match *self {
            Self::Exited(status) | Self::NotStarted { status, .. } => Some(status),
            Self::Killed { signal } => Some(128 + signal),
            Self::TimedOut | Self::Stopped => None,
        }
    }
}

#[derive(Debug)]
pub struct Ran {
    pub end: End,
    /// Standard output and error together, capped like the log.
    pub output: Vec<u8>,
    /// Whether the whole output matched the log's pattern.
    pub matched: bool,
    /// From its start to its exit, without our own work before and after.
    pub seconds: f64,
    pub longest_silence: Duration,
    /// Zero unless it ended by itself.
    pub usage: Usage,
}

impl Ran {
    pub fn succeeded(&self) -> bool {
        self.end == End::Exited(0)
    }

    /// The last lines, to end a message with.
    pub fn tail(&self) -> String {
        let text = String::from_utf8_lossy(&self.output);
        let lines: Vec<&str> = text.trim_end().lines().collect();
        let tail = &lines[lines.len().saturating_sub(QUOTED_LINES)..];
        tail.iter().flat_map(|line| ["\n  ", line]).collect()
    }

    pub fn printed(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.output).contains(text)
    }

    /// The last line that is not blank, shortened, to quote in a message.
    pub fn last_line(&self) -> String {
        let output = self.output.trim_ascii_end();
        let mut lines = output.rsplit(|&byte| byte == b'\n');
        quoted(lines.next().unwrap_or_default())
    }

    /// The first error, or else the last line. What make and npm print last says nothing. The path of
    /// the `checkout` is left out, since it would crowd out the error.
    pub fn first_error(&self, checkout: &Path) -> String {
        let error = regex!(
            r"(?mi)^(?:.*\berror(?:\[\w+\])?: |.*(?:undefined reference to|multiple definition of) |g?make\S*: \*\*\* |npm err\S+ \S+ \S+ ).*"
        );
        let Some(line) = error.find(&self.output) else {
            return self.last_line();
        };
        let checkout = checkout.join("").display().to_string();
        let line = String::from_utf8_lossy(line.as_bytes()).replace(&checkout, "");
        quoted(line.as_bytes())
    }
}

fn quoted(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(&mask_bytes(&without_colours_in(line))).into_owned();
    line.trim().chars().take(200).collect()
}
