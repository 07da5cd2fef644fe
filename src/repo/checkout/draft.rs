//! Editing a tree object without touching any files or the user's index.

use anyhow::Result;

use crate::repo::git::{Call, Git};
use crate::sys::scratch::Scratch;

/// A tree that is being edited, in an index of its own.
pub struct Draft<'a> {
    git: &'a Git,
    folder: Scratch,
}

impl<'a> Draft<'a> {
    pub fn of(git: &'a Git, tree: &str) -> Result<Self> {
        let folder = Scratch::new()?;
        let draft = Self { git, folder };
        draft.run(&["read-tree", tree]).done()?;
        Ok(draft)
    }

    pub fn run(&self, arguments: &[&str]) -> Call {
        let whole = [
            "-c",
            "core.splitIndex=false",
            "-c",
            "core.sparseCheckout=false",
        ];
        let call = self.git.run(whole).args(arguments);
        call.env("GIT_INDEX_FILE", self.folder.path().join("index"))
    }

    pub fn finish(self) -> Result<String> {
        self.run(&["write-tree", "--missing-ok"]).text()
    }
}
