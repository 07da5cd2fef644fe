//! Telling tests from other files, by their names and by the command that runs them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use regex::regex;

use crate::language::Language;
use crate::probe::{CommandLine, ProbeSpec, Role};
use crate::repo::Repo;
use crate::repo::tree_files::{has_word, is_test};

/// A file with such a name is taken for a test only if the command or a test names it.
const PROBE_WORDS: [&str; 9] = [
    "check", "checks", "repro", "probe", "t", "cases", "expected", "fixture", "fixtures",
];

/// The file's name without any of its endings.
pub fn base_name(file: &Path) -> Option<&str> {
    let name = file.file_name()?.to_str()?.split('.').next();
    name.filter(|name| !name.is_empty())
}

pub fn is_probe(file: &Path) -> bool {
    let is_gherkin = file.extension().is_some_and(|ending| ending == "feature");
    is_test(file) || has_word(file, &PROBE_WORDS) || is_gherkin || test_program(file).is_some()
}

/// The program that is built from a file such as `testparser.c` or `runtests.cpp`.
fn test_program(file: &Path) -> Option<&str> {
    let name =
        regex!(r"^(test\w*|\w*tests?)\.(?:c|cc|cpp|cxx)$").captures(file.file_name()?.to_str()?);
    Some(name?.get(1)?.as_str())
}

/// Rust keeps tests in the file of the code that they test.
pub fn holds_own_tests(file: &Path) -> bool {
    Language::of(file) == Some(Language::Rust)
}

/// The files that the command names: by their paths, or tests as in `unittest tests.test_calc` and
/// `cargo test --test calc`.
pub fn files_named_by(repo: &Repo, probe: &ProbeSpec, tracked: &[PathBuf]) -> Vec<PathBuf> {
    let mut mentions = CommandLine::new(&probe.command).mentions();
    mentions.retain(|it| it.names_file() && !matches!(it.role, Role::Subject | Role::Output));
    let programs = mentions.iter().filter(|it| it.role == Role::Program);
    let programs =
        Vec::from_iter(programs.filter_map(|it| Path::new(&it.path).file_stem()?.to_str()));
    let is_built = |file: &&PathBuf| test_program(file).is_some_and(|it| programs.contains(&it));
    let of_tests = probe
        .named_tests()
        .filter_map(|name| name.split("::").next());
    let words = Vec::from_iter(mentions.iter().map(|it| &*it.path).chain(of_tests));
    let mut files = Vec::from_iter(tracked.iter().filter(is_built).cloned());
    let mut names = HashSet::new();
    for word in words {
        let path = repo.path_from_top(Path::new(word));
        match path.zip(repo.top()) {
            Some((path, top)) if top.join(&path).is_file() => files.push(path),
            Some((path, top)) if top.join(&path).is_dir() => {}
            _ => names.extend(word.split('.').chain([word])),
        }
    }
    names.retain(|name| !["test", "tests", "spec", "run"].contains(name));
    let has_name = |file: &&PathBuf| {
        let own = [file.file_name(), file.file_stem()];
        own.iter()
            .flatten()
            .any(|name| names.contains(&*name.to_string_lossy()))
    };
    files.extend(
        tracked
            .iter()
            .filter(has_name)
            .filter(|it| is_test(it))
            .cloned(),
    );
    files
}
