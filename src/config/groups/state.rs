//! Where searches are stored, and how one begins.

use std::path::PathBuf;

use clap::Args;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "State")]
pub struct State {
    /// Seed for the choice of runs and for CULPRIT_SEED [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Start again, even if the same search is unfinished
    #[arg(long)]
    pub fresh: bool,
    /// Use this search, as `git culprit list` numbers it [default: the last]
    #[arg(long, value_name = "N")]
    pub search: Option<u64>,
    /// Where searches are stored [default: culprit/ in git's folder]
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// Where worktrees are kept [default: in the user's cache folder]
    #[arg(long, value_name = "DIR")]
    pub work_dir: Option<PathBuf>,
    /// Read this file in place of bisect.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[arg(long)]
    pub json: bool,
}
