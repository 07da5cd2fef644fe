//! Runs that do not end: noticing one while it runs, and counting one that timed out as a failure.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use regex::regex;

use crate::engine::search::{Observation, Outcome};
use crate::output::numbers::duration;
use crate::sys::descendants::Descendants;

/// A busy machine can hold up a quick run for some seconds.
const LEAST_SECONDS: f64 = 10.0;

/// A failure may well take a few times as long as a pass.
const TIMES_THE_LONGEST: f64 = 10.0;

/// The first run has nothing to be compared with, so only this long a silence tells against it.
const SILENT_SECONDS: f64 = 30.0;

/// Ending a run costs more than a warning, and a probe may wait a while for a lock or a server.
pub const LEAST_PATIENCE: Duration = Duration::from_secs(60);

/// The signature of a run that timed out.
pub const HANG: &str = "timeout";

/// Watches for a run that takes far longer than it should.
pub struct HangWatch {
    logs: PathBuf,
    /// When the last run finished, or the first one started.
    since: Instant,
    /// Whether the last run that was started will be ended if it stays silent.
    pub is_limited: bool,
}

impl HangWatch {
    pub fn new(logs: PathBuf) -> Self {
        let since = Instant::now();
        Self {
            logs,
            since,
            is_limited: false,
        }
    }

    pub fn restart(&mut self) {
        self.since = Instant::now();
    }

    /// The warning to give now, if any. `longest` is the time of the longest finished run.
    pub fn warning(&mut self, longest: Option<f64>) -> Option<String> {
        let waited = self.since.elapsed().as_secs_f64();
        let sign = match longest {
            Some(longest) if waited > hang_seconds(longest) => {
                format!("has taken {}, far longer than any other", duration(waited))
            }
            None if waited > SILENT_SECONDS && is_silent(&self.logs) => {
                format!("has printed nothing for {}", duration(SILENT_SECONDS))
            }
            _ => return None,
        };
        // An install or a build may take any time, and `--timeout` would not end it.
        if is_preparing(&self.logs) || Descendants::any_is_compiling() {
            self.restart();
            return None;
        }
        let advice = if self.is_limited {
            "If that goes on, it is ended and taken for a possible hang. --timeout DUR sets a limit of your own"
        } else {
            "If it hangs, press Ctrl-C and add --timeout DUR, which keeps the finished runs"
        };
        Some(format!("a run {sign}. {advice}"))
    }
}

/// After so many seconds, what has never taken more than `longest` seems to hang.
pub fn hang_seconds(longest: f64) -> f64 {
    LEAST_SECONDS.max(TIMES_THE_LONGEST * longest)
}

/// How long a run may do nothing before it is ended.
pub fn patience(longest: f64) -> Duration {
    LEAST_PATIENCE.max(Duration::from_secs_f64(hang_seconds(longest)))
}

fn is_silent(logs: &Path) -> bool {
    let logs = logs.read_dir().into_iter().flatten().flatten();
    logs.flat_map(|log| log.metadata()?.modified())
        .flat_map(|written| written.elapsed())
        .all(|age| age.as_secs_f64() > SILENT_SECONDS)
}

/// Whether the newest log is that of a setup or a build.
fn is_preparing(logs: &Path) -> bool {
    let logs = logs.read_dir().into_iter().flatten().flatten();
    let dated = logs.filter_map(|log| {
        let is_step = regex!(r"-(setup|build)\.log$").is_match(log.file_name().to_str()?);
        Some((log.metadata().ok()?.modified().ok()?, is_step))
    });
    dated.max().is_some_and(|(_, is_step)| is_step)
}

/// Makes a run that timed out a failure, as `--on-timeout fail` would have.
pub fn count_hang(seen: &mut Observation) {
    if seen.timed_out() {
        let signature = HANG.into();
        seen.outcomes = vec![Outcome::Fail { signature }];
    }
}
