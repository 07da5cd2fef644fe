//! How many runs go on at once, and where.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;

use crate::config::values::span;

const MOST_JOBS: usize = 1024;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Running")]
pub struct Running {
    /// Parallel workers; those that check commits out get a worktree each [default: 1]
    #[arg(short, long, value_name = "N")]
    jobs: Option<usize>,
    /// Start workers through this prefix, as "srun -n1 --exact --unbuffered" or "ssh HOST" (repeatable)
    #[arg(long, value_name = "CMD")]
    pub launcher: Vec<String>,
    /// Where launched workers find git-culprit [default: this program's path]
    #[arg(long, value_name = "PATH")]
    pub worker_program: Option<String>,
    /// Count a launched worker as lost after this much silence
    #[arg(long, value_name = "DUR", default_value = "30s", value_parser = span)]
    pub worker_timeout: Duration,
}

impl Running {
    /// One worker for each launcher unless `--jobs` says otherwise.
    pub fn jobs(&self) -> usize {
        self.jobs.unwrap_or(self.launcher.len().max(1))
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            (1..=MOST_JOBS).contains(&self.jobs()),
            "--jobs must be from 1 to {MOST_JOBS}"
        );
        Ok(())
    }
}
