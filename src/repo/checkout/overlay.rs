//! What is laid over every commit: hot fixes and pinned files.
//!
//! Fixes are applied to a tree object, not to files. A conflict so leaves nothing behind, and a
//! fixed file that two commits share keeps its time.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::Untestable;
use crate::probe::FileCopy;
use crate::repo::Repo;
use crate::repo::git::{Call, Failure, Git};
use crate::text::{self, short_id};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overlay {
    /// Their paths are relative to the top.
    pub pins: Vec<FileCopy>,
    pub patches: Vec<Vec<u8>>,
    pub cherry_picks: Vec<String>,
    /// Whether ignored files are removed at each change of commit.
    pub clean: bool,
}

/// The hot fixes of an overlay, ready to apply.
pub struct Fixes {
    repo: Repo,
    fixes: Vec<Fix>,
}

struct Fix {
    name: String,
    patch: Vec<u8>,
    /// The commit that it comes from, whose descendants have it already.
    origin: Option<String>,
}

impl Repo {
    /// The id of the tree that `patch` makes of a commit.
    pub fn patched_tree(&self, commit: &str, patch: &[u8]) -> Result<String> {
        Fixes::new(self, &Overlay::default())?.tree(commit, Some(patch))
    }

    /// Refuses what is not a patch, before any commit is found untestable because of it.
    pub fn check_patch(&self, patch: &[u8]) -> Result<()> {
        let listed = self.git.run(["apply", "--numstat"]).input(as_utf8(patch));
        let listed = listed.done();
        listed.context("this is not a patch that `git apply` reads. Make one with `git diff`")
    }
}

impl Fixes {
    pub fn new(repo: &Repo, overlay: &Overlay) -> Result<Self> {
        let mut fixes = Vec::new();
        for revision in &overlay.cherry_picks {
            let id = repo.resolve(revision)?;
            let parent = repo.git.object_id(&format!("{id}^"));
            ensure!(
                !repo.is_shallow_boundary(&id),
                "cannot cherry-pick {}: this clone lacks its parent. Run `{}`",
                short_id(&id),
                repo.deepen_command()
            );
            fixes.push(Fix {
                name: format!("--cherry-pick {}", short_id(&id)),
                patch: repo.diff(parent.as_deref(), &id, 3)?,
                origin: Some(id),
            });
        }
        for (place, patch) in overlay.patches.iter().enumerate() {
            let name = match overlay.patches.len() {
                1 => "--patch".to_owned(),
                _ => format!("--patch number {}", place + 1),
            };
            repo.check_patch(patch).context(name.clone())?;
            fixes.push(Fix {
                name,
                patch: as_utf8(patch),
                origin: None,
            });
        }
        fixes.retain(|fix| !fix.patch.is_empty());
        Ok(Self {
            repo: repo.clone(),
            fixes,
        })
    }

    /// The tree of `commit` with `patch` and every fix that it lacks; `commit` itself if that
    /// changes nothing.
    pub fn tree(&self, commit: &str, patch: Option<&[u8]>) -> Result<String> {
        let git = &self.repo.git;
        let mut tree = commit.to_owned();
        if let Some(patch) = patch.filter(|patch| !patch.is_empty()) {
            let ways: [&[&str]; 2] = [&["--unidiff-zero"], &["--3way"]];
            tree = apply(
                git,
                &tree,
                patch,
                &ways,
                "the change under test does not apply",
            )?;
        }
        for fix in &self.fixes {
            if let Some(origin) = &fix.origin
                && self.repo.is_ancestor(origin, commit)?
            {
                continue;
            }
            // A fix that can be taken out is there already. That is asked first, because lines
            // that a patch only adds can often be added twice.
            let ways: [&[&str]; 5] = [
                &["--reverse", "--check"],
                &["--3way"],
                &[],
                &["--reverse", "--check", "-C1", "--ignore-whitespace"],
                &["-C1", "--ignore-whitespace"],
            ];
            let conflict = format!("the hot fix {} conflicts with this commit", fix.name);
            tree = apply(git, &tree, &fix.patch, &ways, &conflict)?;
        }
        Ok(tree)
    }
}

/// Applies a patch to a tree with the first set of options that works.
fn apply(git: &Git, tree: &str, patch: &[u8], ways: &[&[&str]], conflict: &str) -> Result<String> {
    let mut complaint = String::new();
    for &options in ways {
        let draft = Draft::of(git, tree)?;
        let apply = draft.run(&["apply", "--cached", "--whitespace=nowarn"]);
        match apply.args(options).input(patch).done() {
            Ok(()) if options.contains(&"--check") => return Ok(tree.to_owned()),
            Ok(()) => return draft.finish(),
            Err(error) if Failure::is_refusal(&error) => complaint = error.to_string(),
            Err(error) => return Err(error),
        }
    }
    let detail = complaint.lines().last().unwrap_or_default();
    let detail = detail.trim_start_matches("git: ");
    bail!(Untestable(format!("{conflict} ({detail})")))
}

/// Undoes what PowerShell and Notepad do to a patch. Other bytes are content, and stay as they are.
fn as_utf8(patch: &[u8]) -> Vec<u8> {
    match patch {
        [0xEF, 0xBB, 0xBF, rest @ ..] => rest.to_vec(),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => text::decode(patch).replace("\r\n", "\n").into(),
        _ => patch.to_vec(),
    }
}

/// A tree that is being edited, in an index of its own.
pub struct Draft<'a> {
    git: &'a Git,
    folder: tempfile::TempDir,
}

impl<'a> Draft<'a> {
    pub fn of(git: &'a Git, tree: &str) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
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

/// Writes a pinned file below `root`, unless it is there already.
pub fn write_pin(root: &Path, pin: &FileCopy) -> Result<()> {
    let is_plain = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    ensure!(
        pin.path.components().all(is_plain),
        "cannot pin {}: it is outside the repository",
        pin.path.display()
    );
    let path = root.join(&pin.path);
    let write = || -> std::io::Result<()> {
        // A commit may have a link or a file where the pin needs a folder. Writing through a link
        // could reach outside the worktree.
        let folders: Vec<&Path> = pin.path.ancestors().skip(1).collect();
        for folder in folders.iter().rev().skip(1).map(|folder| root.join(folder)) {
            if folder.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                fs::remove_file(folder)?;
            }
        }
        if is_in_place(&path, pin) {
            return Ok(());
        }
        super::slot::remove(&path)?;
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        fs::write(&path, &pin.bytes)?;
        let mode = if pin.executable { 0o755 } else { 0o644 };
        fs::set_permissions(&path, fs::Permissions::from_mode(mode))
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Whether the file at `path` is just as it was pinned.
pub fn is_in_place(path: &Path, pin: &FileCopy) -> bool {
    path.symlink_metadata().is_ok_and(|found| {
        found.is_file() && (found.permissions().mode() & 0o100 != 0) == pin.executable
    }) && fs::read(path).is_ok_and(|bytes| bytes == pin.bytes)
}
