//! The files of a tree: which are tracked, which are not, and which are tests.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::git::Git;
use super::repository::Repo;
use crate::sys::paths::from_bytes;

/// The outermost files and folders that git does not track in the tree at `top`, ignored or not,
/// relative to `top`.
pub fn untracked(top: &Path) -> Result<Vec<PathBuf>> {
    let paths = git(top)?.run(["ls-files", "-z", "--others", "--directory"]);
    // This drops the slash that git puts after a folder.
    Ok((paths.paths()?.iter().map(|path| path.iter().collect())).collect())
}

/// The files of the tree at `top` that are edited, added, or untracked and not ignored.
pub fn uncommitted(top: &Path) -> Result<Vec<PathBuf>> {
    let status = git(top)?.run(["status", "--porcelain", "-z", "--no-renames"]);
    let status = status.args(["--untracked-files=all", "--ignore-submodules=all"]);
    let records = status.records()?;
    let paths = records.iter().filter_map(|record| record.get(3..));
    let paths = paths.map(from_bytes);
    Ok(paths.filter(|path| top.join(path).is_file()).collect())
}

/// The files that `git add -N` has listed, without their content.
pub fn only_announced(top: &Path) -> Result<Vec<PathBuf>> {
    let added = [
        "diff",
        "-z",
        "--name-only",
        "--no-renames",
        "--diff-filter=A",
    ];
    git(top)?.run(added).paths()
}

/// The files that git tracks in the tree at `top`.
pub fn tracked(top: &Path) -> Result<Vec<PathBuf>> {
    git(top)?.run(["ls-files", "-z"]).paths()
}

/// Whether the file or one of its folders has a test's name.
pub fn is_test(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let endings = ["Test", "Tests", "Spec", "conftest"];
    let words = [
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
    // Deeper down, a folder such as `testing` is often a part of the product.
    let top_folder = path.parent().and_then(|folder| folder.iter().next());
    top_folder.is_some_and(|name| name == "t" || name.as_encoded_bytes().starts_with(b"test"))
        || has_word(path, &words)
        || endings.iter().any(|ending| stem.ends_with(ending))
}

pub fn has_word(path: &Path, words: &[&str]) -> bool {
    let path = path.to_string_lossy().to_lowercase();
    (path.split(|c: char| !c.is_alphanumeric())).any(|word| words.contains(&word))
}

fn git(top: &Path) -> Result<Git> {
    // The user's tree has no `.git` if GIT_DIR names their repository.
    let users = || Repo::discover().ok().filter(|repo| repo.top() == Some(top));
    let git = Git::of_tree(top).or_else(|| Some(users()?.git));
    git.with_context(|| format!("{} has no .git", top.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_their_names_and_their_folders() {
        for (path, expected) in [
            ("t/basic.t", true),
            ("testing/helpers.py", true),
            ("src/cart_test.go", true),
            ("src/CartTest.java", true),
            ("lib/t/list.rb", false),
            ("numpy/testing/utils.py", false),
            ("src/latest.rs", false),
        ] {
            assert_eq!(is_test(Path::new(path)), expected, "{path}");
        }
    }
}
