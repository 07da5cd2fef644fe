//! Noticing, without asking git, that a run has changed the tracked files of its checkout.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;

use crate::repo::{Checkout, Overlay};
use crate::sys::paths::Stamp;

/// A scan of the files that is quicker than this is made before every repeat.
const NEGLIGIBLE_SECONDS: f64 = 0.001;

/// Slower scans take at most this share of the probe's time, until an edit has been seen.
const SHARE: f64 = 0.02;

struct Tracked {
    path: PathBuf,
    stamp: Option<Stamp>,
    /// Whether it is as git wrote it, and neither pinned nor changed by the build.
    from_git: bool,
}

#[derive(Default)]
pub struct Edits {
    root: PathBuf,
    files: Vec<Tracked>,
    /// What the last scan of this checkout took; 0 before the first.
    scan_seconds: f64,
    probe_seconds_since_scan: f64,
    /// A file that a probe has changed, once one has.
    pub example: Option<PathBuf>,
}

impl Edits {
    /// Takes note of a fresh checkout. In a worktree, pinned files are left to `Pins`.
    pub fn watch(&mut self, checkout: &Checkout, overlay: &Overlay, in_place: bool) -> Result<()> {
        let root = checkout.root();
        let pins: HashSet<&PathBuf> = overlay.pinned_paths().collect();
        let note = |path: PathBuf| Tracked {
            stamp: stamp(root, &path),
            from_git: !pins.contains(&path),
            path,
        };
        self.files = checkout.tracked_files()?.into_iter().map(note).collect();
        self.files.retain(|file| file.from_git || in_place);
        self.root = root.into();
        self.scan_seconds = 0.0;
        Ok(())
    }

    /// What the build has changed belongs to the checkout.
    pub fn accept_build(&mut self) {
        for file in &mut self.files {
            let now = stamp(&self.root, &file.path);
            file.from_git &= now == file.stamp;
            file.stamp = now;
        }
    }

    pub fn count_run(&mut self, seconds: f64) {
        self.probe_seconds_since_scan += seconds;
    }

    /// Puts back what runs have changed. False if that takes a new checkout and build.
    pub fn undo(&mut self, checkout: &mut Checkout) -> bool {
        let allowance = NEGLIGIBLE_SECONDS.max(SHARE * self.probe_seconds_since_scan);
        if self.scan_seconds > allowance && self.example.is_none() {
            return true;
        }
        let start = Instant::now();
        let root = &self.root;
        let is_edited = |file: &&mut Tracked| stamp(root, &file.path) != file.stamp;
        let edited: Vec<&mut Tracked> = self.files.iter_mut().filter(is_edited).collect();
        self.scan_seconds = start.elapsed().as_secs_f64();
        self.probe_seconds_since_scan = 0.0;
        let Some(first) = edited.first() else {
            return true;
        };
        self.example.get_or_insert_with(|| first.path.clone());
        let paths: Vec<PathBuf> = edited.iter().map(|file| file.path.clone()).collect();
        if !edited.iter().all(|file| file.from_git) || checkout.restore(&paths).is_err() {
            return false;
        }
        for file in edited {
            file.stamp = stamp(root, &file.path);
        }
        true
    }
}

fn stamp(root: &Path, path: &Path) -> Option<Stamp> {
    let found = root.join(path).symlink_metadata().ok();
    found
        .filter(|file| !file.is_dir())
        .map(|file| Stamp::of(&file))
}
