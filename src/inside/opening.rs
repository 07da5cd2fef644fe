//! The parts of a commit that have steps of their own: its submodules and its lock files.

use anyhow::Result;

use super::packages::Locked;
use super::submodule::Level;
use crate::bisect::report::{Inside, InsideKind};
use crate::repo::TreeEntry;

pub enum Opening {
    Submodule([TreeEntry; 2]),
    /// With the parent's entries for the lock file and its manifests.
    Packages(Locked, Vec<TreeEntry>),
}

impl Opening {
    pub fn all_of(level: &Level) -> Result<Vec<Self>> {
        let modified = level.repo.modified_entries(&level.parent, &level.culprit)?;
        let moved = modified
            .iter()
            .filter(|pair| pair.iter().all(TreeEntry::is_submodule));
        let mut openings = Vec::from_iter(moved.cloned().map(Self::Submodule));
        // What a project installs is decided by its own lock files, and not by its submodules'.
        if level.is_top() {
            let paths = Vec::from_iter(modified.iter().map(|[_, new]| &*new.path));
            for locked in Locked::among(&paths, &level.parent, &level.culprit) {
                let before = modified.iter().map(|[old, _]| old.clone());
                let before = before.filter(|old| locked.depends_on(&old.path)).collect();
                openings.push(Self::Packages(locked, before));
            }
        }
        Ok(openings)
    }

    /// What undoes it.
    pub fn before(&self) -> &[TreeEntry] {
        match self {
            Self::Submodule(pair) => &pair[..1],
            Self::Packages(_, before) => before,
        }
    }

    /// A result that names it, and has found nothing yet.
    pub fn inside(&self, level: &Level) -> Inside {
        let (kind, path) = match self {
            Self::Submodule([_, new]) => (InsideKind::Submodule, &new.path),
            Self::Packages(locked, _) => (InsideKind::Packages, &locked.paths[0]),
        };
        Inside {
            kind,
            path: level.path_from_top(path),
            ..Inside::default()
        }
    }

    pub fn name(&self, level: &Level) -> String {
        let path = self.inside(level).path;
        match self {
            Self::Submodule(_) => format!("the submodule {path}"),
            Self::Packages(..) => path,
        }
    }
}
