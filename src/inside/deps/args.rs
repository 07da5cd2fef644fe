//! The arguments of `deps`.

use clap::Args;

use crate::config::{Options, flags};

flags!(DepsFlags: "find", "Certainty", "old-rate", "new-rate", "build-cost", "Probe", "Measuring", "Provoking", "link", "setup", "clean", "no-detect", "Judging", "Running", "Budget", "State", "-search", "report", "events");

#[derive(Args)]
#[command(after_help = "\
WHEN is a date, a lock file, the output of `pip freeze`, or a revision that has a lock file.
Verdicts and exit statuses are those of `run`.

Example: git culprit deps --good 2022-02-17 -- pytest")]
pub struct DepsArgs {
    /// When the probe passed
    #[arg(long, visible_alias = "old", value_name = "WHEN")]
    pub good: String,
    /// When it failed [default: today]
    #[arg(long, visible_alias = "new", value_name = "WHEN")]
    pub bad: Option<String>,
    /// The probe. It finds the packages as it would in an activated environment
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    command: Vec<String>,
    #[command(flatten)]
    flags: DepsFlags,
}

impl DepsArgs {
    pub fn flags(&self) -> Options {
        self.flags.0.clone().with_command(&self.command)
    }
}
