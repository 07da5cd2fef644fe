//! Where commits are laid out, and what is laid over them.

use std::path::PathBuf;

use clap::Args;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Checkouts")]
pub struct Checkouts {
    /// Lay today's copy of this file or folder over every commit (repeatable)
    #[arg(long, value_name = "PATH")]
    pub pin: Vec<PathBuf>,
    /// Give each checkout a copy of this ignored file or folder (repeatable)
    #[arg(long, value_name = "PATH")]
    pub link: Vec<PathBuf>,
    /// A shell command that installs dependencies, once for each content of the key files
    #[arg(long, value_name = "CMD")]
    pub setup: Option<String>,
    /// A file, folder or glob that decides what --setup installs (repeatable) [default: lock files]
    #[arg(long, value_name = "PATH")]
    pub setup_key: Vec<PathBuf>,
    /// Adapt nothing by itself: no node_modules, virtual environment or edited test
    #[arg(long)]
    pub no_detect: bool,
    /// Apply this patch wherever it is missing (repeatable)
    #[arg(long, value_name = "FILE")]
    pub patch: Vec<PathBuf>,
    /// Apply this commit wherever it is missing (repeatable)
    #[arg(long, value_name = "REV")]
    pub cherry_pick: Vec<String>,
    /// Remove ignored files too before each checkout, so that no build is incremental
    #[arg(long)]
    pub clean: bool,
    /// Check commits out in your own tree, not in a worktree
    #[arg(long)]
    pub in_place: bool,
    /// Check nothing out; the probe reads CULPRIT_COMMIT
    #[arg(long)]
    pub no_checkout: bool,
}
