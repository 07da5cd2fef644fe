//! The record of a search in the user's tree, and how it is used to put the tree back after a kill.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::edits::{
    changed_files, edited_files, remove_files, switch_files, undo_edits, unlike_both,
    unlike_checkout,
};
use super::head::{Head, StartingPoint};
use super::hidden_edits::IndexMarks;
use super::moved_submodules::MovedSubmodules;
use super::rescue::rescue;
use crate::repo::folders::try_lock;
use crate::repo::repository::Repo;
use crate::sys::files::{remove_all, write_atomically};
use crate::sys::permissions::create_private_folder;

/// Written before each change to the tree, and removed once the tree is as the user left it.
#[derive(Serialize, Deserialize)]
pub struct InPlaceRecord {
    pub home: StartingPoint,
    /// Files that the user had edited at the start.
    #[serde(skip)]
    pub carried: Vec<PathBuf>,
    #[serde(default)]
    pub marks: IndexMarks,
    commit: String,
    /// What the files hold: the commit with its hot fixes and pins.
    pub tree: String,
    /// The commit and the tree of a checkout that is under way.
    pub next: Option<(String, String)>,
    /// Whether git was at work, so that a lock that is found later is ours and not the user's.
    is_busy: bool,
}

impl InPlaceRecord {
    pub fn new(home: StartingPoint, carried: Vec<PathBuf>, marks: IndexMarks) -> Self {
        Self {
            commit: home.head.commit.clone(),
            tree: home.head.commit.clone(),
            next: None,
            is_busy: false,
            home,
            carried,
            marks,
        }
    }

    pub fn set_busy(&mut self, repo: &Repo, is_busy: bool) -> Result<()> {
        self.is_busy = is_busy;
        save(&repo.record_file(), self)
    }

    pub fn begin_switch(&mut self, repo: &Repo, commit: &str, tree: &str) -> Result<()> {
        self.next = Some((commit.to_owned(), tree.to_owned()));
        save(&repo.record_file(), self)
    }

    pub fn end_switch(&mut self, repo: &Repo) -> Result<()> {
        if let Some(next) = self.next.take() {
            (self.commit, self.tree) = next;
        }
        save(&repo.record_file(), self)
    }

    pub fn moved_submodules<'a>(&'a self, repo: &'a Repo) -> MovedSubmodules<'a> {
        MovedSubmodules {
            repo,
            start: &self.home,
        }
    }

    pub fn end(&self, repo: &Repo) -> Result<()> {
        self.marks.put_back(&repo.git)?;
        Ok(remove_all(&repo.record_file())?)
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
        if let Some(note) = load(&self.last_warning_file())? {
            remove_all(&self.last_warning_file())?;
            return Ok(Some(self.recover_in_place()?.unwrap_or(note)));
        }
        if !self.record_file().exists() {
            return Ok(None);
        }
        match self.lock_tree()? {
            Some(_lock) => self.recover_locked(),
            None => Ok(None),
        }
    }

    pub(super) fn recover_locked(&self) -> Result<Option<String>> {
        let Some(record) = load::<InPlaceRecord>(&self.record_file())? else {
            return Ok(None);
        };
        if record.is_busy {
            self.remove_stale_locks()?;
        }
        let home = record.home.head.today(&self.git);
        let note = if record.is_at(&Head::of(&self.git)?) {
            let note = self.return_from(&record, &home).with_context(|| {
                format!(
                    "cannot return to {0} after a search in place that was cut short. Run `git \
                     checkout {0}` yourself",
                    home.name()
                )
            })?;
            Some(note)
        } else {
            self.take_back_overlay(&record)?;
            let submodules = record.moved_submodules(self);
            // What cannot come back is told of below.
            let _ = submodules.bring_back("HEAD");
            let moved = submodules.paths().next();
            moved.map(|path| {
                let (path, folder) = (path.display(), submodules.folder());
                format!(
                    "A search in place moved your submodule {path} to {}. Move it back from there.",
                    folder.display()
                )
            })
        };
        record.end(self)?;
        Ok(note)
    }

    fn return_from(&self, record: &InPlaceRecord, home: &Head) -> Result<String> {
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
        if let Some((_, next)) = &record.next {
            // Any file that the checkout was to change may be in either state, or half written.
            set_aside(&unlike_both(git, &record.tree, next)?)?;
            undo_edits(
                git,
                &record.tree,
                &changed_files(git, &record.tree, next, "ADMT")?,
            )?;
        }
        // Edits come along, unless they are to a file that is different at home. There they would
        // undo the commits between, so they are set aside, as is whatever else is in the way.
        let changed = changed_files(git, &record.tree, &home.commit, "ADMT")?;
        let mut edited = edited_files(git, &record.tree)?;
        edited.retain(|path| changed.contains(path));
        let mut in_the_way = changed_files(git, &record.tree, &home.commit, "A")?;
        in_the_way.retain(|path| git.root().join(path).is_file());
        set_aside(&[edited.as_slice(), &in_the_way].concat())?;
        undo_edits(git, &record.tree, &edited)?;
        remove_files(git, &in_the_way)?;
        record.moved_submodules(self).make_room(&home.commit)?;
        switch_files(git, &record.tree, &home.commit)?;
        home.point(git)?;
        record.moved_submodules(self).bring_back(&home.commit)?;
        record.home.restore_submodules(git)?;
        Ok(note)
    }

    /// Removes the hot fixes and pins that git carried along when the user left by themselves.
    fn take_back_overlay(&self, record: &InPlaceRecord) -> Result<()> {
        let git = &self.git;
        let mut laid = changed_files(git, &record.commit, &record.tree, "ADMT")?;
        let (theirs, uncommitted) = (edited_files(git, &record.tree)?, edited_files(git, "HEAD")?);
        let mut hidden = unlike_checkout(git, &record.tree, &laid)?;
        hidden.retain(|path| git.root().join(path).exists());
        laid.retain(|path| {
            uncommitted.contains(path) && !theirs.contains(path) && !hidden.contains(path)
        });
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
        Ok(locks.iter().try_for_each(|lock| remove_all(lock))?)
    }

    /// Our folder for what concerns this one tree of the repository.
    pub(super) fn tree_state(&self) -> PathBuf {
        self.git.dir().join("culprit/tree")
    }

    pub(super) fn record_file(&self) -> PathBuf {
        self.tree_state().join("in-place.json")
    }

    pub(super) fn last_warning_file(&self) -> PathBuf {
        self.tree_state().join("note.json")
    }

    pub(super) fn lock_tree(&self) -> Result<Option<File>> {
        let folder = self.tree_state();
        create_private_folder(&folder)
            .and_then(|()| try_lock(&folder.join("lock")))
            .with_context(|| format!("cannot write to {}", folder.display()))
    }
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
