//! The record of a visit to other commits in the user's tree, and the way home after a kill.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::head::{Head, Home};
use super::slot;
use crate::repo::Repo;
use crate::repo::git::{Git, to_path};
use crate::sys::files::write_atomically;

/// Written before each change to the tree, and removed once it is home again.
#[derive(Serialize, Deserialize)]
pub struct Visit {
    pub home: Home,
    /// Files that the user had edited at the start.
    #[serde(skip)]
    pub carried: Vec<PathBuf>,
    commit: String,
    /// What the files hold: the commit with its hot fixes and pins.
    pub tree: String,
    /// The commit and the tree of a checkout that is under way.
    pub next: Option<(String, String)>,
    /// Whether git was at work, so that a lock that is found later is ours and not the user's.
    is_busy: bool,
}

impl Visit {
    pub fn new(home: Home, carried: Vec<PathBuf>) -> Self {
        Self {
            commit: home.head.commit.clone(),
            tree: home.head.commit.clone(),
            next: None,
            is_busy: false,
            home,
            carried,
        }
    }

    pub fn set_busy(&mut self, repo: &Repo, is_busy: bool) -> Result<()> {
        self.is_busy = is_busy;
        save(&repo.visit_file(), self)
    }

    pub fn depart(&mut self, repo: &Repo, commit: &str, tree: &str) -> Result<()> {
        self.next = Some((commit.to_owned(), tree.to_owned()));
        save(&repo.visit_file(), self)
    }

    pub fn arrive(&mut self, repo: &Repo) -> Result<()> {
        if let Some(next) = self.next.take() {
            (self.commit, self.tree) = next;
        }
        save(&repo.visit_file(), self)
    }

    pub fn end(repo: &Repo) -> Result<()> {
        Ok(slot::remove(&repo.visit_file())?)
    }

    /// Whether HEAD is where the search put it, as opposed to where the user has gone since.
    pub fn is_at(&self, head: &Head) -> bool {
        let is_next = |(commit, _): &(String, String)| *commit == head.commit;
        let is_ours = head.commit == self.commit || self.next.as_ref().is_some_and(is_next);
        is_ours && (head.branch.is_none() || *head == self.home.head)
    }
}

impl Repo {
    /// Returns HEAD to where it was before a search in place that was killed, and says what was
    /// done; or says what one that ended by itself could no longer say. Does nothing while one runs.
    pub fn recover_in_place(&self) -> Result<Option<String>> {
        if let Some(note) = load(&self.parting_note_file())? {
            slot::remove(&self.parting_note_file())?;
            return Ok(Some(self.recover_in_place()?.unwrap_or(note)));
        }
        if !self.visit_file().exists() {
            return Ok(None);
        }
        match self.lock_tree()? {
            Some(_lock) => self.recover_locked(),
            None => Ok(None),
        }
    }

    pub(super) fn recover_locked(&self) -> Result<Option<String>> {
        let Some(visit) = load::<Visit>(&self.visit_file())? else {
            return Ok(None);
        };
        if visit.is_busy {
            self.remove_stale_locks()?;
        }
        let home = visit.home.head.today(&self.git);
        let note = if visit.is_at(&Head::of(&self.git)?) {
            let note = self.return_from(&visit, &home).with_context(|| {
                format!(
                    "cannot return to {0} after a search in place that was cut short. Run `git \
                     checkout {0}` yourself",
                    home.name()
                )
            })?;
            Some(note)
        } else {
            self.take_back_overlay(&visit)?;
            None
        };
        Visit::end(self)?;
        Ok(note)
    }

    fn return_from(&self, visit: &Visit, home: &Head) -> Result<String> {
        let git = &self.git;
        let mut note = format!(
            "A search in place was cut short; HEAD is back at {}.",
            home.name()
        );
        let mut set_aside = |paths: &[PathBuf]| -> Result<()> {
            if let Some(folder) = rescue(self, paths)? {
                note += &format!(
                    " Edited files that could not come along, such as {}, were moved to {}.",
                    paths[0].display(),
                    folder.display()
                );
            }
            Ok(())
        };
        if let Some((_, next)) = &visit.next {
            // Any file that the checkout was to change may be in either state, or half written.
            set_aside(&unlike_both(git, &visit.tree, next)?)?;
            undo_edits(
                git,
                &visit.tree,
                &changed_files(git, &visit.tree, next, "ADMT")?,
            )?;
        }
        // Edits come along, unless they are to a file that is different at home. There they would
        // undo the commits between, so they are set aside, as is whatever else is in the way.
        let changed = changed_files(git, &visit.tree, &home.commit, "ADMT")?;
        let mut edited = edited_files(git, &visit.tree)?;
        edited.retain(|path| changed.contains(path));
        let mut in_the_way = changed_files(git, &visit.tree, &home.commit, "A")?;
        in_the_way.retain(|path| git.root().join(path).is_file());
        set_aside(&[edited.as_slice(), &in_the_way].concat())?;
        undo_edits(git, &visit.tree, &edited)?;
        remove_files(git, &in_the_way)?;
        let switch = ["read-tree", "-m", "-u", &visit.tree, &home.commit];
        git.run_here(switch).done()?;
        home.point(git)?;
        visit.home.restore_submodules(git)?;
        Ok(note)
    }

    /// Removes the hot fixes and pins that git carried along when the user left by themselves.
    fn take_back_overlay(&self, visit: &Visit) -> Result<()> {
        let git = &self.git;
        let mut laid = changed_files(git, &visit.commit, &visit.tree, "ADMT")?;
        let (theirs, uncommitted) = (edited_files(git, &visit.tree)?, edited_files(git, "HEAD")?);
        laid.retain(|path| uncommitted.contains(path) && !theirs.contains(path));
        rescue(self, &laid)?;
        undo_edits(git, "HEAD", &laid)
    }

    /// git may have outlived the search, so it gets time before its locks are called stale.
    fn remove_stale_locks(&self) -> Result<()> {
        let locks = ["index.lock", "HEAD.lock"].map(|name| self.git.dir().join(name));
        let start = Instant::now();
        while locks.iter().any(|lock| lock.exists()) && start.elapsed() < Duration::from_secs(2) {
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(locks.iter().try_for_each(|lock| slot::remove(lock))?)
    }

    /// Our folder for what concerns this one tree of the repository.
    pub(super) fn tree_state(&self) -> PathBuf {
        self.git.dir().join("culprit/tree")
    }

    pub(super) fn visit_file(&self) -> PathBuf {
        self.tree_state().join("in-place.json")
    }

    pub(super) fn parting_note_file(&self) -> PathBuf {
        self.tree_state().join("note.json")
    }

    pub(super) fn rescue_folder(&self) -> PathBuf {
        self.git.dir().join("culprit/rescued")
    }

    pub(super) fn lock_tree(&self) -> Result<Option<File>> {
        let folder = self.tree_state();
        fs::create_dir_all(&folder)
            .and_then(|()| slot::try_lock(&folder.join("lock")))
            .with_context(|| format!("cannot write to {}", folder.display()))
    }
}

/// The files that differ from `tree` in the index or on disk. Submodules are left out.
pub fn edited_files(git: &Git, tree: &str) -> Result<Vec<PathBuf>> {
    git.run(["update-index", "-q", "--unmerged", "--refresh"])
        .answer()?;
    let diff = ["diff-index", "--name-only", "-z", "--ignore-submodules"];
    let mut paths = git.run(diff).args([tree, "--"]).paths()?;
    paths.dedup();
    Ok(paths)
}

/// `kinds` is a value for git's `--diff-filter`.
fn changed_files(git: &Git, from: &str, to: &str, kinds: &str) -> Result<Vec<PathBuf>> {
    let diff = git.run([
        "diff-tree",
        "-r",
        "-z",
        "--name-only",
        "--ignore-submodules",
    ]);
    let diff = diff.arg(format!("--diff-filter={kinds}"));
    diff.args([from, to]).paths()
}

/// The files that differ between two trees, and on disk are as neither has them.
fn unlike_both(git: &Git, one: &str, other: &str) -> Result<Vec<PathBuf>> {
    let diff = git.run(["diff-tree", "-r", "-z", one, other]).records()?;
    let changes = diff.as_chunks().0.iter();
    let changes = changes.map(|[change, path]| (String::from_utf8_lossy(change), to_path(path)));
    let on_disk: Vec<_> = changes
        .filter(|(_, path)| git.root().join(path).is_file())
        .collect();
    let mut unlike = Vec::new();
    for batch in on_disk.chunks(200) {
        let hash = git.run(["hash-object", "--"]);
        let ids = hash.args(batch.iter().map(|(_, path)| path)).lines()?;
        let others = batch
            .iter()
            .zip(ids)
            .filter(|((change, _), id)| !change.contains(id));
        unlike.extend(others.map(|((_, path), _)| path.clone()));
    }
    Ok(unlike)
}

/// Makes `paths` as `tree` has them, in the index and on disk.
pub fn undo_edits(git: &Git, tree: &str, paths: &[PathBuf]) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let reset = git
        .run(["reset", "--quiet", "--pathspec-file-nul"])
        .literal();
    let reset = reset.args(["--pathspec-from-file=-", &format!("{tree}^{{tree}}")]);
    reset.input_paths(paths).done()?;
    remove_files(git, paths)?;
    let chosen: std::collections::HashSet<&PathBuf> = paths.iter().collect();
    let mut missing = git.run(["ls-files", "-z", "--deleted"]).paths()?;
    missing.retain(|path| chosen.contains(path));
    super::write_from_index(git, &missing)
}

/// Removes files, and as git does, the folders that this leaves empty. The folder that we stand in
/// stays, because the user's shell stands there too.
pub fn remove_files(git: &Git, paths: &[PathBuf]) -> Result<()> {
    let here = std::env::current_dir().unwrap_or_default();
    for path in paths {
        let file = git.root().join(path);
        if file.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            fs::remove_file(&file)?;
        }
        for folder in file.ancestors().skip(1) {
            if folder == here || folder == git.root() || fs::remove_dir(folder).is_err() {
                break;
            }
        }
    }
    Ok(())
}

/// Copies files that are about to be overwritten, and returns the folder of the copies if there
/// were any. It is named by their content, so that the same edits are kept once.
pub fn rescue(repo: &Repo, paths: &[PathBuf]) -> Result<Option<PathBuf>> {
    let root = repo.git.root();
    let files = paths.iter().filter(|path| root.join(path).is_file());
    let files: Vec<&PathBuf> = files.collect();
    let mut hash = Sha256::new();
    for path in &files {
        hash.update(path.as_os_str().as_encoded_bytes());
        hash.update(Sha256::digest(fs::read(root.join(path))?));
    }
    let name = hex::encode(&hash.finalize()[..6]);
    let folder = repo.rescue_folder().join(name);
    for path in &files {
        let copy = folder.join(path);
        fs::create_dir_all(copy.parent().unwrap_or(&folder))
            .and_then(|()| slot::remove(&copy))
            .and_then(|()| fs::copy(root.join(path), &copy))
            .with_context(|| format!("cannot keep a copy of {}", path.display()))?;
    }
    Ok((!files.is_empty()).then_some(folder))
}

pub fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, &serde_json::to_vec(value)?)
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
    };
    serde_json::from_slice(&bytes).with_context(|| {
        let path = path.display();
        format!("{path} is damaged. Check out your branch, then delete that file")
    })
}
