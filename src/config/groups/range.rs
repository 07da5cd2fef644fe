//! Which commits are searched, and for what.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Find {
    Regression,
    Fix,
}

#[derive(Args, Clone, Debug, PartialEq)]
#[command(next_help_heading = "Range")]
pub struct Range {
    /// A commit from before the change (repeatable) [default: that of a git bisect in progress,
    /// else search backwards for one]
    #[arg(long, visible_alias = "old", value_name = "REV")]
    pub good: Vec<String>,
    /// A commit from after the change
    #[arg(
        long,
        visible_alias = "new",
        value_name = "REV",
        default_value = "HEAD"
    )]
    pub bad: String,
    /// Search the lines of this file, oldest first, in place of commits. `{}` in the command is the
    /// line, and `-` is standard input
    #[arg(long, value_name = "FILE")]
    pub over: Option<PathBuf>,
    /// Whether the failure rate rises or falls from old to new
    #[arg(long, default_value = "regression")]
    pub find: Find,
    /// Suspect the commits that touch these paths (repeatable)
    #[arg(long, value_name = "PATHSPEC")]
    pub path: Vec<String>,
    /// Blame a mainline commit
    #[arg(long)]
    pub first_parent: bool,
    /// Blame a mainline commit, then go on inside: the merge, a submodule, a lock file
    #[arg(long)]
    pub descend: bool,
    /// Find every commit at which the failure rate or the number moves, either way
    #[arg(long)]
    pub all_steps: bool,
    /// Fetch the rest of a shallow clone's history if the search needs it
    #[arg(long)]
    pub deepen: bool,
}

impl Range {
    pub fn seeks_fix(&self) -> bool {
        self.find == Find::Fix
    }
}
