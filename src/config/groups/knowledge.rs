//! What the user knows before the search.

use std::path::PathBuf;

use clap::Args;

use crate::config::values::{PathPrior, chance, cost};

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "What is already known")]
pub struct Knowledge {
    /// The failure rate before the change [default: learned]
    #[arg(long, value_name = "P", value_parser = chance)]
    pub old_rate: Option<f64>,
    /// The failure rate after the change [default: learned]
    #[arg(long, value_name = "P", value_parser = chance)]
    pub new_rate: Option<f64>,
    /// Commits that touch these paths are WEIGHT times likelier (repeatable)
    #[arg(long, value_name = "PATHSPEC=WEIGHT")]
    pub prior: Vec<PathPrior>,
    /// Any text about the failure, to guess from: a traceback, a test, a sentence (repeatable)
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub hint: Vec<String>,
    /// The same from a file, such as a CI log; - is standard input (repeatable)
    #[arg(long, value_name = "PATH")]
    pub hint_file: Vec<PathBuf>,
    /// Guess nothing from the command, its tests or its output
    #[arg(long)]
    pub no_hints: bool,
    /// Past results to start from, CSV or JSON Lines: commit, outcome
    #[arg(long, value_name = "FILE")]
    pub history: Option<PathBuf>,
    /// The probe looks at git history, so commits with the same tree may differ
    #[arg(long)]
    pub reads_history: bool,
    /// What a change of checkout costs, in probe runs [default: measured]
    #[arg(long, value_name = "C", value_parser = cost)]
    pub build_cost: Option<f64>,
}
