//! Tests of this layer on real repositories.

mod bisect;
mod in_place;
mod reading;
mod submodules;
mod worktree;

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Checkout, Overlay, Repo, Switched};
use crate::sys::files::FileCopy;

/// A repository in `root/a project`, with room beside it.
struct Scratch {
    root: tempfile::TempDir,
    top: PathBuf,
}

impl Scratch {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let top = root.path().canonicalize().unwrap().join("a project");
        std::fs::create_dir(&top).unwrap();
        let scratch = Self { root, top };
        scratch.sh("git init -q -b main");
        scratch
    }

    /// Runs a script at the top, which must succeed. `commit NAME` commits everything and tags it.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let prelude =
            r#"commit() { git add -A; git commit -q --allow-empty -m "$1"; git tag "$1"; }"#;
        let mut command = Command::new("sh");
        command.args(["-ec", &format!("{prelude}\n{script}")]);
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"GIT_") {
                command.env_remove(name);
            }
        }
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "Test");
            command.env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        command.env("GIT_CONFIG_GLOBAL", "/dev/null");
        command.env("GIT_CONFIG_NOSYSTEM", "1");
        let output = command.current_dir(&self.top).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{script}\n{errors}");
        String::from_utf8_lossy(&output.stdout).trim_end().into()
    }

    fn repo(&self) -> Repo {
        Repo::open(&self.top).unwrap()
    }

    fn id(&self, revision: &str) -> String {
        self.sh(&format!("git rev-parse '{revision}^{{commit}}'"))
    }

    fn work_dir(&self) -> PathBuf {
        self.root.path().join("work")
    }

    fn worktree(&self, overlay: Overlay) -> Checkout {
        Checkout::worktree(&self.repo(), Some(&self.work_dir()), overlay).unwrap()
    }

    #[track_caller]
    fn switch(&self, checkout: &mut Checkout, revision: &str) {
        let switched = checkout.switch(&self.id(revision), None);
        assert_eq!(switched.unwrap(), Switched::Ready);
    }

    /// The reason why a commit cannot be tested.
    #[track_caller]
    fn refusal(&self, checkout: &mut Checkout, revision: &str) -> String {
        match checkout.switch(&self.id(revision), None).unwrap() {
            Switched::Untestable(reason) => reason,
            Switched::Ready => panic!("{revision} was checked out"),
        }
    }

    #[track_caller]
    fn sh_in(&self, checkout: &Checkout, script: &str) -> String {
        self.sh(&format!("cd '{}'\n{script}", checkout.root().display()))
    }

    /// All that the user could notice of their repository.
    fn state(&self) -> String {
        self.sh(
            "git rev-parse --symbolic-full-name HEAD; git show-ref --head; cat .git/config
            git ls-files --stage; git status --short --ignored
            find . -name .git -prune -o -type f -exec cksum {} + | sort",
        )
    }
}

/// The files below `root` as `path=content`, in order and set apart by spaces.
fn files(root: &Path) -> String {
    fn collect(folder: &Path, root: &Path, found: &mut Vec<String>) {
        for path in super::folders::entries(folder).filter(|path| !path.ends_with(".git")) {
            let name = path.strip_prefix(root).unwrap().display().to_string();
            match std::fs::read(&path) {
                _ if name.contains(".git") => {}
                Ok(bytes) => {
                    let content = String::from_utf8_lossy(&bytes).trim().replace('\n', ",");
                    found.push(format!("{name}={content}"));
                }
                Err(_) => collect(&path, root, found),
            }
        }
    }
    let mut found = Vec::new();
    collect(root, root, &mut found);
    found.sort();
    found.join(" ")
}

fn pinning(pins: &[(&str, &str)]) -> Overlay {
    let pin = |&(path, text): &(&str, &str)| FileCopy {
        path: path.into(),
        bytes: format!("{text}\n").into(),
        executable: false,
    };
    Overlay {
        pins: pins.iter().map(pin).collect(),
        ..Overlay::default()
    }
}

#[track_caller]
fn assert_fails<T>(result: anyhow::Result<T>, complaint: &str) {
    let error = format!("{:#}", result.err().expect("it succeeded"));
    assert!(error.contains(complaint), "{error}");
}
