//! The user's uncommitted files, and how they are named in messages.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::repo::{Repo, tree_files};

/// How many files are kept to name in a message.
const MOST_NAMED: usize = 20;

/// The user's edited and untracked files. Paths are from the top.
pub struct Uncommitted<'a> {
    repo: &'a Repo,
    pub files: Vec<PathBuf>,
}

impl<'a> Uncommitted<'a> {
    pub fn read(repo: &'a Repo) -> Result<Self> {
        let mut files = repo.top().map_or(Ok(Vec::new()), tree_files::uncommitted)?;
        files.retain(|path| path.iter().all(|part| part != "__pycache__"));
        Ok(Self { repo, files })
    }

    /// Those that no checkout gets, tests first, as they would be typed.
    pub fn left_out(mut self, is_given: impl Fn(&Path) -> bool) -> Vec<String> {
        self.files.retain(|file| !is_given(file));
        self.files.sort_by_key(|file| !tree_files::is_test(file));
        let first = self.files.iter().take(MOST_NAMED);
        first.map(|file| shown(self.repo, file)).collect()
    }
}

/// A path from the top, as the user would type it.
pub fn shown(repo: &Repo, file: &Path) -> String {
    let folder = repo.prefix();
    let shared = folder.iter().zip(file).take_while(|(a, b)| a == b).count();
    let up = folder.iter().skip(shared).map(|_| "..".as_ref());
    let path = PathBuf::from_iter(up.chain(file.iter().skip(shared)));
    path.display().to_string()
}

pub fn laid_over(file: &str) -> String {
    format!("Your uncommitted {file} is laid over every commit.")
}
