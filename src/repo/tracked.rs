//! The tracked files of a checkout, for undoing what a probe does to them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::git::Git;

/// Their paths from `root`, those in submodules included. Empty if `root` is no tree of git's.
pub fn list(root: &Path) -> Result<Vec<PathBuf>> {
    let Some(git) = Git::of_tree(root) else {
        return Ok(Vec::new());
    };
    let listed = git.run(["ls-files", "-z", "--recurse-submodules"]).paths();
    listed.or_else(|_| git.run(["ls-files", "-z"]).paths())
}

/// Writes these files again as they were checked out.
pub fn restore(root: &Path, files: &[&Path]) -> Result<()> {
    let git = Git::of_tree(root).context("the checkout is gone")?;
    let call = git.run(["checkout-index", "--force", "--index", "-z", "--stdin"]);
    call.input_paths(files).done()
}
