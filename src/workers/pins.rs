//! Giving a checkout its pins and the tests that are carried, and putting them back before each run
//! where the build or an earlier run has touched them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::carry::{Way, lacked_source, ways_to_carry};
use crate::engine::search::FailedCase;
use crate::probe::Carried;
use crate::repo::Overlay;
use crate::sys::files::remove_all;
use crate::sys::paths::Stamp;

pub struct Pins {
    pub overlay: Arc<Overlay>,
    /// In the user's own tree an edit may be the user's, so only what is gone is put back.
    in_place: bool,
    /// The pins that are in the checkout, as they should stay.
    stamps: HashMap<PathBuf, Stamp>,
    carried: Carried,
    /// The ways in which the present checkout can be given the tests that are carried.
    ways: Vec<Way>,
    /// Which of its ways a checkout is given.
    pub way: usize,
}

impl Pins {
    pub fn new(overlay: Arc<Overlay>, carried: Carried, in_place: bool) -> Self {
        Self {
            overlay,
            in_place,
            stamps: HashMap::new(),
            carried,
            ways: Vec::new(),
            way: 0,
        }
    }

    /// Completes a fresh checkout, which has only the content of the plain files.
    pub fn lay_out(&mut self, root: &Path, sought: &[FailedCase]) -> Result<()> {
        if !self.in_place {
            self.ways = ways_to_carry(&self.carried, sought, |path| own_copy(root, path));
            self.write(root, |_| true)?;
        }
        self.note_stamps(root);
        Ok(())
    }

    /// The source file for want of which the checkout cannot be given the test.
    pub fn lacked_source(&self, root: &Path, sought: &[FailedCase]) -> Option<PathBuf> {
        lacked_source(&self.carried, sought, |path| own_copy(root, path))
    }

    pub fn count_ways(&self) -> usize {
        self.ways.len()
    }

    fn write(&self, root: &Path, is_chosen: impl Fn(&Path) -> bool) -> Result<()> {
        let way = self.ways.get(self.way).into_iter().flatten();
        for (path, file) in way.filter(|(path, _)| is_chosen(path)) {
            match file {
                Some(file) => Overlay::write_file(root, file)?,
                None => remove_all(&root.join(path))?,
            }
        }
        self.overlay.write_pins(root, is_chosen)
    }

    /// What the build has changed belongs to the checkout, but a pin that it removed comes back.
    pub fn accept_build(&mut self, root: &Path) -> Result<()> {
        self.put_back(root, false)?;
        self.note_stamps(root);
        Ok(())
    }

    pub fn restore(&mut self, root: &Path) -> Result<()> {
        if self.put_back(root, !self.in_place)? {
            self.note_stamps(root);
        }
        Ok(())
    }

    /// Returns whether there was anything to put back.
    fn put_back(&self, root: &Path, edited_too: bool) -> Result<bool> {
        let is_touched = |path: &Path| {
            let was = self.stamps.get(path);
            was.is_some_and(|was| stamp(root, path).is_none_or(|now| edited_too && now != *was))
        };
        let any = self.stamps.keys().any(|path| is_touched(path));
        if any {
            tracing::debug!("putting pinned files back");
            self.write(root, is_touched)?;
        }
        Ok(any)
    }

    fn note_stamps(&mut self, root: &Path) {
        let stamped = |path: &PathBuf| Some((path.clone(), stamp(root, path)?));
        let carried = self.ways.get(self.way).into_iter().flat_map(Way::keys);
        self.stamps = self
            .overlay
            .pinned_paths()
            .chain(carried)
            .filter_map(stamped)
            .collect();
    }
}

/// A link is no copy of the commit's own, since it may lead anywhere.
fn own_copy(root: &Path, path: &Path) -> Option<Vec<u8>> {
    let mut parts = path.ancestors().filter(|part| *part != Path::new(""));
    if parts.any(|part| root.join(part).is_symlink()) {
        return None;
    }
    std::fs::read(root.join(path)).ok()
}

fn stamp(root: &Path, path: &Path) -> Option<Stamp> {
    let found = root.join(path).symlink_metadata().ok()?;
    Some(Stamp::of(&found))
}
