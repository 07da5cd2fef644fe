//! Putting back, before each run, the pins that the build or an earlier run has touched.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use crate::repo::Overlay;
use crate::sys::paths::Stamp;

pub struct Pins {
    pub overlay: Arc<Overlay>,
    /// In the user's own tree an edit may be the user's, so only what is gone is put back.
    in_place: bool,
    /// The pins that are in the checkout, as they should stay.
    stamps: HashMap<PathBuf, Stamp>,
}

impl Pins {
    pub fn new(overlay: Arc<Overlay>, in_place: bool) -> Self {
        Self {
            overlay,
            in_place,
            stamps: HashMap::new(),
        }
    }

    /// Completes a fresh checkout, which has only the content of the plain files.
    pub fn lay_out(&mut self, root: &Path) -> Result<()> {
        if !self.in_place {
            self.overlay.write_pins(root, |_| true)?;
        }
        self.note_stamps(root);
        Ok(())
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
            self.overlay.write_pins(root, is_touched)?;
        }
        Ok(any)
    }

    fn note_stamps(&mut self, root: &Path) {
        let stamped = |path: &PathBuf| Some((path.clone(), stamp(root, path)?));
        self.stamps = self.overlay.pinned_paths().filter_map(stamped).collect();
    }
}

fn stamp(root: &Path, path: &Path) -> Option<Stamp> {
    let found = root.join(path).symlink_metadata().ok()?;
    Some(Stamp::of(&found))
}
