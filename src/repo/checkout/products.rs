//! What builds have made in a worktree that git does not ignore.
//!
//! These files stay from commit to commit, as ignored ones do, so that builds are incremental. Their
//! list is saved beside the worktree, for the next worker that runs the same commands there.

use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::regex;
use sha2::{Digest, Sha256};

use crate::repo::git::Git;
use crate::sys::files::{remove_all, write_atomically};
use crate::sys::paths;

const LIST: &str = ".products";

/// Each is named on git's command line, which on Windows holds 32,000 characters.
const MOST_PRODUCTS: usize = if cfg!(windows) { 300 } else { 5_000 };

#[derive(Default)]
pub enum Products {
    /// No commands are known, or a build has failed among its own products.
    #[default]
    Removed,
    Kept {
        paths: Vec<PathBuf>,
        list: PathBuf,
        /// The list begins with this hash of the commands. Each path follows it after a NUL.
        key: String,
    },
}

impl Products {
    /// Those that these commands have left in the worktree of this folder.
    pub fn of(commands: &str, folder: &Path) -> Result<Self> {
        let (list, key) = (folder.join(LIST), hex::encode(Sha256::digest(commands)));
        let saved = std::fs::read(&list).unwrap_or_default();
        let mut records = saved.split(|&byte| byte == 0);
        let mut paths = Vec::new();
        if records.next() == Some(key.as_bytes()) {
            paths.extend(records.map(paths::from_bytes));
        } else {
            remove_all(&list)?;
        }
        Ok(Self::Kept { paths, list, key })
    }

    pub fn paths(&self) -> &[PathBuf] {
        match self {
            Self::Kept { paths, .. } => paths,
            Self::Removed => &[],
        }
    }

    /// Whether some untracked file is surely a compiler's or a build tool's.
    pub fn are_compiled(git: &Git) -> Result<bool> {
        let made = regex!(r"\.(o|obj|a|rlib|class|tsbuildinfo)$|(CMakeCache\.txt|build\.ninja)$");
        let others = git
            .run(["ls-files", "-z", "-o", "--exclude-standard"])
            .paths()?;
        Ok(others.iter().any(|it| made.is_match(&it.to_string_lossy())))
    }

    /// Takes all that is untracked now for a product.
    pub fn note(&mut self, git: &Git) -> Result<()> {
        let Self::Kept { paths, list, key } = self else {
            return Ok(());
        };
        let others = ["ls-files", "-z", "-o", "--exclude-standard", "--directory"];
        *paths = git.run(others).paths()?;
        if paths.len() > MOST_PRODUCTS {
            paths.clear();
        }
        let mut records = vec![key.as_bytes().into()];
        records.extend(paths.iter().map(|path| paths::to_bytes(path)));
        write_atomically(list, &records.join(&0))
    }

    /// Keeps them no longer, if any were kept. Returns whether any were.
    pub fn give_up(&mut self) -> bool {
        let had_any = !self.paths().is_empty();
        if had_any {
            *self = Self::Removed;
        }
        had_any
    }
}
