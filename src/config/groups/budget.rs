//! What one command may spend.

use std::time::Duration;

use clap::Args;

use crate::config::values::span;

#[derive(Args, Clone, Copy, Debug, Default, PartialEq)]
#[command(next_help_heading = "Running")]
pub struct Budget {
    /// Stop after this many more runs
    #[arg(long = "max-runs", id = "max_runs", value_name = "N")]
    pub runs: Option<u64>,
    /// Stop after this much more time
    #[arg(long = "max-time", id = "max_time", value_name = "DUR", value_parser = span)]
    pub time: Option<Duration>,
}

impl Budget {
    /// What is left after spending `runs` and `seconds`.
    pub fn less(self, runs: u64, seconds: f64) -> Self {
        Self {
            runs: self.runs.map(|limit| limit.saturating_sub(runs)),
            time: self
                .time
                .map(|limit| limit.saturating_sub(Duration::from_secs_f64(seconds))),
        }
    }
}
