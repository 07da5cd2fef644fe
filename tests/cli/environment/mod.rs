//! The probe tests the checkout, with the user's dependencies.

mod builds;
mod forgotten_build;
mod links;
mod node;
mod own_packages;
mod python;
mod setup;
mod timing;
mod todays_code;
mod uncommitted;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::support::{Ran, Sandbox};

/// The commit of [`project`] that brings the bug.
const CULPRIT: usize = 4;

/// Commits 0 to 6. `edit` is told each one's number, and whether it has the bug.
fn project(ignored: &str, edit: impl Fn(&Sandbox, usize, bool)) -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", ignored);
    let commit = |n: usize| {
        sandbox.write("n", n.to_string());
        edit(&sandbox, n, n >= CULPRIT);
        sandbox.commit(&format!("commit {n}"))
    };
    let ids = (0..7).map(commit).collect();
    (sandbox, ids)
}

/// For [`project`]: the file `bug` is there from the culprit on.
fn with_bug_file(sandbox: &Sandbox, _: usize, is_bad: bool) {
    if is_bad {
        sandbox.write("bug", "");
    }
}

/// A search that trusts single runs. Its commands see `$NOTES`, a folder beside the repository.
fn steady(sandbox: &Sandbox, good: &str, arguments: &[&str]) -> Command {
    let mut command = sandbox.search_command(good, &[&["--deterministic"], arguments].concat());
    for name in ["VIRTUAL_ENV", "PYTHONPATH", "CARGO_TARGET_DIR"] {
        command.env_remove(name);
    }
    command.env("NOTES", sandbox.outside(""));
    command
}

fn search(sandbox: &Sandbox, good: &str, arguments: &[&str]) -> Ran {
    Ran::of(&mut steady(sandbox, good, arguments))
}

/// `PATH` with `folder` in front.
fn path_with(folder: &Path) -> String {
    format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())
}

/// The sentences of a list in the result, one to a line.
fn sentences(result: &Value, field: &str) -> String {
    let list = result[field].as_array().unwrap().iter();
    Vec::from_iter(list.map(|it| it.as_str().unwrap())).join("\n")
}

/// Each file and link below `folder`, with its content.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    let paths = entries.map(walkdir::DirEntry::into_path);
    let with_content = |path: PathBuf| (path.clone(), fs::read(path).unwrap_or_default());
    paths.map(with_content).collect()
}
