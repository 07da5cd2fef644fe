//! The user's uncommitted work: which of it is test, and so belongs in every checkout.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::repo::{Repo, tree_files};

/// How many files are kept to name in a message.
const MOST_NAMED: usize = 20;

const TEST_WORDS: [&str; 12] = [
    "test",
    "tests",
    "spec",
    "specs",
    "e2e",
    "testdata",
    "testsuite",
    "unittests",
    "snapshots",
    "mocks",
    "golden",
    "regress",
];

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
        self.files.sort_by_key(|file| !is_test(file));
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

/// Whether the file or one of its folders has a test's name.
pub fn is_test(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let endings = ["Test", "Tests", "Spec", "conftest"];
    has_word(path, &TEST_WORDS) || endings.iter().any(|ending| stem.ends_with(ending))
}

pub fn has_word(path: &Path, words: &[&str]) -> bool {
    let path = path.to_string_lossy().to_lowercase();
    (path.split(|c: char| !c.is_alphanumeric())).any(|word| words.contains(&word))
}
