//! Telling from a run's output that it missed a file, and which of the user's files that is.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::PathBuf;

use regex::{Regex, regex};

use crate::repo::{Repo, tree_files};

/// Each tool has words of its own for an empty folder, so any mention counts that is no part of
/// a longer name.
pub fn names_path(printed: &str, path: &str) -> bool {
    let name = format!(r"(^|[^\w.-]){}($|[^\w.-]|\.\s)", regex::escape(path));
    Regex::new(&name).is_ok_and(|name| name.is_match(printed))
}

/// The lines that say that a file is missing.
pub fn complaints(printed: &str) -> impl Iterator<Item = &str> {
    let complaint = regex!(
        r"(?imx) ^.* (?: no\ module\ named | (?:no|load)\ such\ file | ENOENT
          | cannot\ find\ (?:module|package|file|the\ |-l|[^\w\s]|\S+[./]\w)
          | failed\ to\ (?:resolve\ (?:import|entry)|load\ url) ) .*$"
    );
    complaint.find_iter(printed).map(|line| line.as_str())
}

/// An untracked file or folder of the user's that a complaint about something missing names.
pub fn untracked_and_missed(repo: &Repo, printed: &str) -> Option<PathBuf> {
    let words = complaints(printed).flat_map(|line| regex!(r"[\w.-]+").find_iter(line));
    let words = HashSet::<&OsStr>::from_iter(words.map(|word| word.as_str().as_ref()));
    if words.is_empty() {
        return None;
    }
    let untracked = tree_files::untracked(repo.top()?).ok()?;
    untracked.into_iter().find(|path| {
        let mut names = [path.file_name(), path.file_stem()].into_iter().flatten();
        names.any(|name| words.contains(name))
    })
}

/// How to give checkouts the file that they lack, whose `path` may not be known.
pub fn advice_on_lacked(path: Option<PathBuf>) -> String {
    let path = path.map(|it| it.to_string_lossy().into_owned());
    let lack = match &path {
        Some(path) => format!("Git does not track your {path}, so checkouts lack it"),
        None => "Checkouts lack a file of yours that git does not track".into(),
    };
    let link = crate::sys::secrets::shell_command(["--link", path.as_deref().unwrap_or("PATH")]);
    format!(
        "{lack}. If it is made from the sources, name the command with --build. If every commit \
         can use yours, add {link}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_not_named_by_a_longer_name() {
        assert!(names_path("The source directory\n  /a/deps/z\n", "deps/z"));
        assert!(names_path("failed to read `deps/z/Cargo.toml`", "deps/z"));
        assert!(!names_path("cc run-test262.c test262.o", "test262"));
    }

    #[test]
    fn a_missing_name_is_no_missing_file() {
        for (line, is_file) in [
            ("Error: Cannot find module '../dist'", true),
            ("ld: cannot find -lshop", true),
            ("cannot find data/a.json", true),
            ("Error: Failed to resolve entry for package", true),
            ("cannot load such file -- shop (LoadError)", true),
            (
                "error[E0425]: cannot find function `f` in this scope",
                false,
            ),
            (
                "error[E0433]: failed to resolve: use of undeclared type",
                false,
            ),
            ("Shop.java:3: error: cannot find symbol", false),
        ] {
            assert_eq!(complaints(line).count(), usize::from(is_file), "{line}");
        }
    }
}
