//! Testing in the user's own tree. Nothing here may lose a byte that the user wrote.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::draft::Draft;
use super::edits::{
    edited_and_phantom, edited_files, remove_files, switch_files, undo_edits, unlike_checkout,
    write_from_index,
};
use super::fixes::Fixes;
use super::head::{Head, StartingPoint, follow_submodules};
use super::hidden_edits;
use super::overlay::{Overlay, is_in_place};
use super::recovery::{InPlaceRecord, save};
use super::rescue::rescue;
use super::stale::StaleFiles;
use super::untestable::Untestable;
use crate::repo::git::Git;
use crate::repo::repository::Repo;
use crate::sys::files::FileCopy;
use crate::sys::paths;

/// What git leaves in its folder while it waits for the user to finish something.
const UNFINISHED: [(&str, &str); 5] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
];

pub struct InPlace {
    repo: Repo,
    fixes: Fixes,
    /// Input for `git update-index --index-info` that puts the pins in a tree.
    pins: Vec<u8>,
    record: InPlaceRecord,
    /// Files and whole folders, ignored or not, that git did not track at the start.
    untracked: Vec<PathBuf>,
    /// The carried files whose edits git does not show.
    hidden: Vec<PathBuf>,
    has_warned_of_edits: bool,
    _lock: File,
}

impl InPlace {
    pub fn borrow(repo: &Repo, overlay: Overlay, warnings: &mut Vec<String>) -> Result<Self> {
        let git = &repo.git;
        repo.top()
            .context("a bare repository has no tree to work in. Leave out --in-place")?;
        ensure!(
            !overlay.clean,
            "--clean would delete your own ignored files in place. Name the range with --good and \
             --bad and leave out --in-place, so that the search gets a worktree of its own"
        );
        let lock = repo.lock_tree()?;
        let lock = lock.context("another search is running in this tree. Wait for it to end")?;
        warnings.extend(repo.recover_locked()?);
        for (file, operation) in UNFINISHED {
            ensure!(
                !git.dir().join(file).exists(),
                "a {operation} is in progress. Finish or abort it, or leave out --in-place"
            );
        }
        let home = StartingPoint::of(git)?;
        // git carries edits from commit to commit, and people who bisect rely on that.
        let mut carried = if repo.is_bisecting() {
            edited_files(git, &home.head.commit)?
        } else {
            refuse_uncommitted_changes(git)?;
            Vec::new()
        };
        let (hidden, marks) = hidden_edits::find(git)?;
        carried.extend(hidden.iter().cloned());
        let mut borrowed = Self {
            fixes: Fixes::new(repo, &overlay)?,
            pins: pin_entries(git, &overlay.pins, &carried)?,
            untracked: git.run(["ls-files", "-z", "-o", "--directory"]).paths()?,
            record: InPlaceRecord::new(home, carried, marks),
            hidden,
            repo: repo.clone(),
            has_warned_of_edits: false,
            _lock: lock,
        };
        if !borrowed.record.marks.is_empty() {
            borrowed.while_busy(|this| this.record.marks.take_off(git))?;
        }
        Ok(borrowed)
    }

    /// Returns the id of the tree that it laid out.
    pub fn switch(
        &mut self,
        commit: &str,
        patch: Option<&[u8]>,
        warnings: &mut Vec<String>,
    ) -> Result<String> {
        let mut tree = self.fixes.tree(commit, patch, warnings)?;
        if !self.pins.is_empty() {
            let draft = Draft::of(&self.repo.git, &tree)?;
            let update = draft.run(&["update-index", "-z", "--replace", "--index-info"]);
            update.input(self.pins.clone()).done()?;
            tree = draft.finish()?;
        }
        self.go(&Head::detached(commit), &tree, warnings)?;
        follow_submodules(&self.repo.git)?;
        Ok(tree)
    }

    pub fn git(&self) -> &Git {
        &self.repo.git
    }

    pub fn carried(&self) -> &[PathBuf] {
        &self.record.carried
    }

    pub fn restore(&mut self, files: &[PathBuf], warnings: &mut Vec<String>) -> Result<()> {
        self.while_busy(|tree| {
            let edited = unlike_checkout(&tree.repo.git, &tree.record.tree, files)?;
            tree.keep_copies(&edited, warnings)?;
            write_from_index(&tree.repo.git, &edited)
        })
    }

    fn go(&mut self, head: &Head, tree: &str, warnings: &mut Vec<String>) -> Result<()> {
        self.while_busy(|this| this.move_to(head, tree, warnings))
    }

    fn while_busy(&mut self, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        ensure!(
            self.record.is_at(&Head::of(&self.repo.git)?),
            "HEAD was moved during the search, by you or by the probe, and is left where it is"
        );
        self.record.set_busy(&self.repo, true)?;
        let changed = change(self);
        self.record.set_busy(&self.repo, false)?;
        changed
    }

    /// Most likely the probe made these edits, but the user may have, in another window.
    fn keep_copies(&mut self, edited: &[PathBuf], warnings: &mut Vec<String>) -> Result<()> {
        if rescue(&self.repo, edited)?.is_some()
            && !std::mem::replace(&mut self.has_warned_of_edits, true)
        {
            warnings.push(format!(
                "Tracked files such as {} were edited during the search. The edits are undone \
                 between runs; copies are kept in {}.",
                edited[0].display(),
                self.repo.rescue_folder().display()
            ));
        }
        Ok(())
    }

    fn move_to(&mut self, head: &Head, tree: &str, warnings: &mut Vec<String>) -> Result<()> {
        let git = self.repo.git.clone();
        let from = self.record.tree.clone();
        let mut edited = edited_files(&git, &from)?;
        edited.retain(|path| !self.record.carried.contains(path));
        self.keep_copies(&edited, warnings)?;
        undo_edits(&git, &from, &edited)?;
        let cleared = self.remove_obstacles(&from, tree);
        // The tree stays at `from`, so that must get its submodules back.
        cleared.or_else(|error| {
            self.record
                .moved_submodules(&self.repo)
                .bring_back(&from)
                .and(Err(error))
        })?;

        let stale = StaleFiles::before(&git, tree)?;
        self.record.begin_switch(&self.repo, &head.commit, tree)?;
        switch_files(&git, &from, tree)?;
        head.point(&git)?;
        self.record.end_switch(&self.repo)?;
        self.record.moved_submodules(&self.repo).bring_back(tree)?;
        stale.refresh(&git, &self.record.carried)
    }

    /// Checks that going from one tree to another overwrites nothing of the user's. git would
    /// overwrite ignored files without a word. What a build left in the way is moved aside.
    fn remove_obstacles(&self, from: &str, to: &str) -> Result<()> {
        let git = &self.repo.git;
        let diff = git.run(["diff-tree", "-r", "-z", "--no-renames", from, to]);
        let mut added = Vec::new();
        for [change, path] in diff.records()?.as_chunks().0 {
            let path = paths::from_bytes(path);
            ensure!(
                !self.hidden.contains(&path),
                "that would overwrite your edits to {0}, which is marked skip-worktree or \
                 assume-unchanged. Keep them in every commit with --pin {0}, or leave out --in-place",
                path.display()
            );
            if self.record.carried.contains(&path) {
                bail!(
                    "that would overwrite your uncommitted changes to {0}. Commit or stash them, \
                     or keep them in every commit with --pin {0}",
                    path.display()
                );
            }
            let is_new = change.starts_with(b":000000") || change.starts_with(b":160000");
            let new_mode = change.get(8..14).unwrap_or_default();
            if is_new && new_mode != b"160000" && new_mode != b"000000" {
                added.push(path);
            }
        }
        let submodules = self.record.moved_submodules(&self.repo);
        submodules.make_room(to)?;
        submodules.move_aside_for(&added)?;
        let obstacles = added.iter().filter_map(|path| obstacle(git.root(), path));
        let obstacles: Vec<PathBuf> = obstacles.collect();
        if obstacles.is_empty() {
            return Ok(());
        }
        let others = git.run(["ls-files", "-z", "-o", "--"]).literal();
        let mut others = others.args(&obstacles).paths()?;
        // git looks neither into a submodule, nor into one that the last commit did not have.
        let nested = obstacles.iter().flat_map(|path| path.ancestors());
        let nested = nested.filter(|path| !path.as_os_str().is_empty());
        let nested = nested.filter(|path| git.root().join(path).join(".git").exists());
        others.extend(nested.map(Path::to_owned));
        let is_users = |path: &&PathBuf| {
            git.root().join(path).join(".git").exists()
                || self.untracked.iter().any(|known| path.starts_with(known))
        };
        if let Some(path) = others.iter().find(is_users) {
            bail!(Untestable(format!(
                "checking it out would overwrite your untracked {}. Move that away, or search in a \
                 worktree",
                path.display()
            )));
        }
        rescue(&self.repo, &others)?;
        remove_files(git, &others)
    }

    fn put_back(&mut self) -> Result<()> {
        let head = self.record.home.head.today(&self.repo.git);
        let mut warnings = Vec::new();
        self.go(&head, &head.commit, &mut warnings)?;
        if !warnings.is_empty() {
            save(&self.repo.last_warning_file(), &warnings.join(" "))?;
        }
        self.record.home.restore_submodules(&self.repo.git)?;
        self.record.end(&self.repo)
    }
}

impl Drop for InPlace {
    fn drop(&mut self) {
        let is_settled = self.record.next.is_none();
        if self.repo.record_file().exists() && !(is_settled && self.put_back().is_ok()) {
            // If this fails too, the record stays, and the next command tries again and says why.
            let _ = self.repo.recover_locked();
        }
    }
}

fn refuse_uncommitted_changes(git: &Git) -> Result<()> {
    let status = git.run(["status", "--porcelain", "-z", "--no-renames"]);
    let status = status.args(["--untracked-files=no", "--ignore-submodules=untracked"]);
    let changes = status.records()?;
    let (_, phantom) = edited_and_phantom(git, "HEAD")?;
    let mut changed = changes
        .iter()
        .map(|change| paths::from_bytes(change.get(3..).unwrap_or_default()));
    match changed.find(|path| !phantom.contains(path)) {
        None => Ok(()),
        Some(path) => bail!(
            "there are uncommitted changes, such as in {}. Commit or stash them, or leave out \
             --in-place",
            path.display()
        ),
    }
}

/// What stands where `path` is to be written: itself, or a file in the place of one of its folders.
fn obstacle(root: &Path, path: &Path) -> Option<PathBuf> {
    let mut outermost_first: Vec<&Path> = path.ancestors().collect();
    outermost_first.reverse();
    let blocks = |part: &&Path| {
        let found = root.join(part).symlink_metadata();
        found.is_ok_and(|found| *part == path || !found.is_dir())
    };
    outermost_first.into_iter().find(blocks).map(Path::to_owned)
}

/// Index entries that keep each pin as it is in every commit. A pinned file that is already in the
/// tree keeps the entry that it has, or has none, so that git never touches it.
fn pin_entries(git: &Git, pins: &[FileCopy], carried: &[PathBuf]) -> Result<Vec<u8>> {
    let mut entries = Vec::new();
    for pin in pins {
        let path = git.root().join(&pin.path);
        let present = git.run(["ls-tree", "-z", "HEAD", "--"]).literal();
        let present = present.arg(&pin.path).bytes()?;
        let is_tracked = !present.is_empty();
        if is_tracked && (is_in_place(&path, pin) || carried.contains(&pin.path)) {
            entries.extend(present);
            continue;
        }
        let stays_untracked = !is_tracked && path.symlink_metadata().is_ok();
        let hash = git.run(["hash-object", "--stdin", "--path"]).arg(&pin.path);
        let hash = hash.args((!stays_untracked).then_some("-w"));
        let id = hash.input(pin.bytes.clone()).text()?;
        let mode = match (stays_untracked, pin.executable) {
            (true, _) => "0",
            (false, true) => "100755",
            (false, false) => "100644",
        };
        entries.extend(format!("{mode} {id}\t").bytes());
        entries.extend(paths::to_bytes(&pin.path).iter());
        entries.push(0);
    }
    Ok(entries)
}
