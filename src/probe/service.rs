//! A long-lived child that is talked to through pipes: the launcher of a worker.

use std::io::{PipeReader, PipeWriter};
use std::process::{Command, ExitStatus};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::sys::descendants::Descendants;
use crate::sys::process::{pipe, shell};

/// Ends the child's process group when dropped, and when this process is killed.
pub struct Service {
    status: Arc<OnceLock<ExitStatus>>,
    descendants: Descendants,
}

pub struct Pipes {
    pub input: PipeWriter,
    pub output: PipeReader,
    pub errors: PipeReader,
}

impl Service {
    /// Runs the shell command `prefix` with `words` appended, and without the variables `unset`.
    pub fn start(prefix: &str, words: &[&str], unset: &[&str]) -> Result<(Self, Pipes)> {
        let mut descendants = Descendants::of_launcher()?;
        let ((stdin, input), (output, stdout), (errors, stderr)) = (pipe()?, pipe()?, pipe()?);
        let line = format!("{} \"$@\"", prefix.trim_end());
        let mut command = Command::new(shell());
        command.args(["-c", &line, "sh"]).args(words);
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        for name in unset {
            command.env_remove(name);
        }
        let child = descendants
            .start(command)
            .with_context(|| format!("cannot start {}", shell().display()))?;
        let service = Self {
            status: Arc::default(),
            descendants,
        };
        let status = Arc::clone(&service.status);
        std::thread::Builder::new().spawn(move || child.wait().map(|(it, _)| status.set(it)))?;
        Ok((
            service,
            Pipes {
                input,
                output,
                errors,
            },
        ))
    }

    /// How the child ended, if it does within `patience`.
    pub fn wait(&self, patience: Duration) -> Option<ExitStatus> {
        let start = Instant::now();
        while self.status.get().is_none() && start.elapsed() < patience {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.status.get().copied()
    }

    pub fn waits_for_terminal(&self) -> bool {
        self.descendants.waits_for_terminal()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.descendants.end_group();
    }
}
