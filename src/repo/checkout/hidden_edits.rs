//! Files marked skip-worktree or assume-unchanged, whose edits git does not show.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::edits::unlike_checkout;
use crate::repo::git::Git;
use crate::sys::paths;

/// The marks of files that hold no edit. They are taken off during a search: git would lose some,
/// and the others would hide what the probe or the user changes.
#[derive(Default, Serialize, Deserialize)]
pub struct IndexMarks {
    skip_worktree: Vec<PathBuf>,
    assume_unchanged: Vec<PathBuf>,
}

/// The marked files that hold edits, and the marks of the others.
pub fn find(git: &Git) -> Result<(Vec<PathBuf>, IndexMarks)> {
    let is_sparse = git.is_enabled("core.sparseCheckout");
    let (mut marked, mut marks) = (Vec::new(), IndexMarks::default());
    for entry in git.run(["ls-files", "-z", "-v"]).records()? {
        let [tag @ (b'S' | b's' | b'h'), b' ', path @ ..] = &entry[..] else {
            continue;
        };
        let path = paths::from_bytes(path);
        let is_skipped = *tag != b'h';
        if is_skipped && is_sparse && git.root().join(&path).symlink_metadata().is_err() {
            continue;
        }
        if is_skipped {
            marks.skip_worktree.push(path.clone());
        }
        if *tag != b'S' {
            marks.assume_unchanged.push(path.clone());
        }
        marked.push(path);
    }
    let edited = unlike_checkout(git, "HEAD", &marked)?;
    let kept: HashSet<&PathBuf> = edited.iter().collect();
    for list in [&mut marks.skip_worktree, &mut marks.assume_unchanged] {
        // The record is JSON, which holds only UTF-8.
        list.retain(|path| !kept.contains(path) && path.to_str().is_some());
    }
    Ok((edited, marks))
}

impl IndexMarks {
    pub fn is_empty(&self) -> bool {
        self.skip_worktree.is_empty() && self.assume_unchanged.is_empty()
    }

    pub fn take_off(&self, git: &Git) -> Result<()> {
        self.update(git, "--no-")
    }

    pub fn put_back(&self, git: &Git) -> Result<()> {
        self.update(git, "--")
    }

    fn update(&self, git: &Git, prefix: &str) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let tracked = HashSet::<PathBuf>::from_iter(git.run(["ls-files", "-z"]).paths()?);
        for (mark, files) in [
            ("skip-worktree", &self.skip_worktree),
            ("assume-unchanged", &self.assume_unchanged),
        ] {
            let update = git.run(["update-index", &format!("{prefix}{mark}"), "-z", "--stdin"]);
            let files = files.iter().filter(|path| tracked.contains(*path));
            update.input_paths(files).done()?;
        }
        Ok(())
    }
}
