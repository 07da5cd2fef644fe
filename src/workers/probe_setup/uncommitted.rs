//! The test that was just written: laid over each commit if the command names it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::pinning::Pinned;
use crate::probe::{Mention, Role};
use crate::repo::{Repo, tree_files};
use crate::sys::paths::has_folder;
use crate::text::decode;

/// How many files are kept to name in a message.
const MOST_NAMED: usize = 20;

const TEST_WORDS: [&str; 5] = ["test", "tests", "spec", "specs", "e2e"];

/// A file with such a name is taken for a test only if the command gives its path.
const PROBE_WORDS: [&str; 5] = ["check", "checks", "repro", "probe", "t"];

/// The user's edited and untracked files. Paths are from the top.
pub struct Uncommitted<'a> {
    repo: &'a Repo,
    top: &'a Path,
    pub files: Vec<PathBuf>,
}

impl<'a> Uncommitted<'a> {
    pub fn read(repo: &'a Repo) -> Result<Self> {
        let top = repo.top().unwrap_or(repo.common_dir());
        let mut files = repo.top().map_or(Ok(Vec::new()), tree_files::uncommitted)?;
        files.retain(|path| path.iter().all(|part| part != "__pycache__"));
        Ok(Self { repo, top, files })
    }

    /// Pins the tests that the probe's words or `--test` name, and returns a sentence for each.
    /// An edit to any other file may be the user's attempt at a fix, which would hide the bug.
    pub fn pin_named_tests(
        &self,
        mentions: &[Mention],
        test_names: &[&str],
        pins: &mut Pinned,
    ) -> Result<Vec<String>> {
        let is_part_of_probe = |it: &&Mention| !matches!(it.role, Role::Subject | Role::Output);
        let mentions = mentions.iter().filter(is_part_of_probe);
        let words = mentions.filter(|it| it.names_file()).map(|it| &*it.path);
        let words = Vec::from_iter(words.chain(test_names.iter().copied()));
        let as_path = |word: &&str| self.repo.path_from_top(Path::new(word));
        let paths = Vec::from_iter(words.iter().filter_map(as_path));
        let mut sentences = Vec::new();
        for file in &self.files {
            let is_named = match paths.contains(file) {
                true => is_test(file) || has_word(file, &PROBE_WORDS),
                false => is_test(file) && self.is_named_otherwise(file, &words)?,
            };
            if is_named && !pins.has(file) {
                pins.add(self.repo, &self.top.join(file))?;
                sentences.push(laid_over(&self.shown(file)));
            }
        }
        Ok(sentences)
    }

    /// As in `unittest tests.test_calc`, `cargo test --test calc` and `go test -run TestSum`.
    fn is_named_otherwise(&self, file: &Path, words: &[&str]) -> Result<bool> {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let is_telling = |word: &&str| !TEST_WORDS.contains(word) && !PROBE_WORDS.contains(word);
        let words = words.iter().copied().filter(is_telling);
        let is_its_name = |word: &str| {
            let is_module = !has_folder(word) && word.split('.').any(|part| part == stem);
            word == name || word == stem || is_module && is_telling(&&*stem)
        };
        if words.clone().any(is_its_name) {
            return Ok(true);
        }
        let mut cases = Vec::from_iter(words.flat_map(identifiers));
        cases.retain(|case| is_telling(case) && case.to_lowercase().starts_with("test"));
        if cases.is_empty() {
            return Ok(false);
        }
        let now = std::fs::read(self.top.join(file)).unwrap_or_default();
        let committed = self.repo.file_at("HEAD", file)?.unwrap_or_default();
        let has = |bytes, case: &str| identifiers(&decode(bytes)).any(|word| word == case);
        Ok((cases.iter()).any(|case| has(&now, case) && !has(&committed, case)))
    }

    /// Those that no checkout gets, tests first, as they would be typed. Also a warning of the tests.
    pub fn left_out(mut self, pins: &Pinned) -> (Vec<String>, Option<String>) {
        self.files.retain(|file| !pins.has(file));
        self.files.sort_by_key(|file| !is_test(file));
        let tests = self.files.iter().filter(|file| is_test(file)).count();
        let shown = Vec::from_iter(self.files.iter().take(MOST_NAMED).map(|it| self.shown(it)));
        let warning = shown.first().filter(|_| tests > 0).map(|first| {
            let others = match tests - 1 {
                0 => String::new(),
                more => format!(" (and {more} more)"),
            };
            format!(
                "The test file {first}{others} has uncommitted work, which no commit has. If that \
                 is what shows the bug, add --pin {}",
                shell_words::quote(first)
            )
        });
        (shown, warning)
    }

    fn shown(&self, file: &Path) -> String {
        let folder = self.repo.prefix();
        let shared = folder.iter().zip(file).take_while(|(a, b)| a == b).count();
        let up = folder.iter().skip(shared).map(|_| "..".as_ref());
        let path = PathBuf::from_iter(up.chain(file.iter().skip(shared)));
        path.display().to_string()
    }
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

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
}
