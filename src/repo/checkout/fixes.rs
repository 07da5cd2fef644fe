//! Hot fixes. They are applied to a tree object, not to files, so that a conflict leaves nothing
//! behind, and a fixed file that two commits share keeps its time.

use anyhow::{Context, Result, bail, ensure};

use super::draft::Draft;
use super::lfs;
use super::overlay::Overlay;
use super::untestable::Untestable;
use crate::repo::git::{Git, GitError};
use crate::repo::repository::Repo;
use crate::text::{self, short_id};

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
    /// A commit that has the files which it changes.
    reference: Option<String>,
}

impl Repo {
    /// The id of the tree that `patch` makes of a commit.
    pub fn patched_tree(&self, commit: &str, patch: &[u8]) -> Result<String> {
        Fixes::new(self, &Overlay::default())?.tree(commit, Some(patch), &mut Vec::new())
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
                reference: Some(id.clone()),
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
                reference: repo.git.object_id("HEAD"),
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
    pub fn tree(
        &self,
        commit: &str,
        patch: Option<&[u8]>,
        warnings: &mut Vec<String>,
    ) -> Result<String> {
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
            match fix.apply(git, &tree) {
                Err(conflict) if conflict.is::<Untestable>() && fix.is_too_early(git, &tree)? => {
                    warnings.push(format!(
                        "The hot fix {} is left out at commits from before its files existed.",
                        fix.name
                    ));
                }
                Err(conflict) if conflict.is::<Untestable>() => {
                    tree = fix.merge(git, &tree).ok_or(conflict)?;
                }
                fixed => tree = fixed?,
            }
        }
        lfs::check_pointers(&self.repo, commit, &tree)?;
        Ok(tree)
    }
}

impl Fix {
    fn apply(&self, git: &Git, tree: &str) -> Result<String> {
        // A fix that can be taken out is there already. That is asked first, because lines that a
        // patch only adds can often be added twice.
        let mut ways: Vec<&[&str]> = vec![&["--reverse", "--check"], &["--3way"], &[]];
        // With little context, lines that a patch only removes could be put back anywhere.
        let mut lines = self.patch.split(|&byte| byte == b'\n');
        if lines.any(|line| line.starts_with(b"+") && !line.starts_with(b"+++ ")) {
            ways.push(&["--reverse", "--check", "-C1", "--ignore-whitespace"]);
        }
        ways.push(&["-C1", "--ignore-whitespace"]);
        let conflict = format!("the hot fix {} conflicts with this commit", self.name);
        apply(git, tree, &self.patch, &ways, &conflict)
    }

    /// Picks the commit as `git cherry-pick` does, which follows renames. An older git cannot.
    fn merge(&self, git: &Git, tree: &str) -> Option<String> {
        let origin = self.origin.as_ref()?;
        let base = format!("--merge-base={origin}^");
        let merge = git.run([
            "merge-tree",
            "--write-tree",
            "--no-messages",
            &base,
            tree,
            origin,
        ]);
        merge.text().ok()
    }

    /// Whether every file that it changes was written after `tree`, and not renamed from one in it.
    fn is_too_early(&self, git: &Git, tree: &str) -> Result<bool> {
        let Some(reference) = &self.reference else {
            return Ok(false);
        };
        let diff = git.run(["diff-tree", "-r", "-z", "--name-only", "--find-renames"]);
        let added = diff.args(["--diff-filter=A", tree, reference]).records()?;
        let counts = git
            .run(["apply", "--numstat", "-z"])
            .input(self.patch.clone());
        Ok(counts.records()?.iter().all(|record| {
            let path = record.splitn(3, |&byte| byte == b'\t').last();
            added.iter().any(|added| path == Some(added))
        }))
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
            Err(error) if GitError::is_refusal(&error) => complaint = error.to_string(),
            Err(error) => return Err(error),
        }
    }
    // git also tells of the files that went well.
    let mut lines = complaint.trim_start_matches("git: ").lines();
    let detail = lines.rfind(|line| !line.ends_with(" cleanly.") && !line.ends_with("..."));
    let detail = detail.unwrap_or_default();
    bail!(Untestable(match detail.strip_prefix("U ") {
        Some(unmerged) => format!("{conflict} (both change the same lines of {unmerged})"),
        None => format!("{conflict} ({detail})"),
    }))
}

/// Undoes what PowerShell and Notepad do to a patch. Other bytes are content, and stay as they are.
fn as_utf8(patch: &[u8]) -> Vec<u8> {
    match patch {
        [0xEF, 0xBB, 0xBF, rest @ ..] => rest.to_vec(),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => text::decode(patch).replace("\r\n", "\n").into(),
        _ => patch.to_vec(),
    }
}
