//! Copies of the folders outside the user's tree that the project leads to.
//!
//! A build may write there as it does in `node_modules`, and the user's folders must stay as they are.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::AtomicUsize;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::copying::{Copier, Rewritten};
use super::relocation::Moves;
use crate::repo::Overlay;
use crate::sys::files::remove_all;
use crate::sys::paths::{Canonical, symlink};

/// A larger folder is data, and takes too long to copy.
const MOST_FILES: usize = 100_000;
const MOST_BYTES: u64 = 2 << 30;

pub struct Neighbours {
    user_top: PathBuf,
    root: PathBuf,
    /// Where each folder that is up to date is read from.
    places: HashMap<PathBuf, PathBuf>,
    pub warnings: Vec<String>,
}

impl Neighbours {
    pub fn new(user_top: &Path, root: &Path) -> Self {
        Self {
            user_top: user_top.into(),
            root: root.into(),
            places: HashMap::new(),
            warnings: Vec::new(),
        }
    }

    /// Has what runs have done to the copies undone, when they are next asked for.
    pub fn renew(&mut self) {
        self.places.clear();
    }

    /// Makes each of these links, which lead to folders outside, lead to a copy.
    pub fn turn_to_copies(&mut self, links: &[PathBuf], stop: &AtomicUsize) -> Result<()> {
        for link in links {
            let real = link.canonical()?;
            // A package in an installer's store needs those beside it.
            if real.iter().all(|part| part != "node_modules") && !self.user_top.starts_with(&real) {
                let place = self.bring(&real, stop)?;
                remove_all(link).and_then(|()| symlink(place, link))?;
            }
        }
        Ok(())
    }

    /// Returns where the checkout has `folder`. What is beside the user's tree is beside the checkout.
    pub fn bring(&mut self, folder: &Path, stop: &AtomicUsize) -> Result<PathBuf> {
        let known = folder
            .ancestors()
            .find_map(|outer| Some((outer, self.places.get(outer)?)));
        if let Some((outer, place)) = known {
            return Ok(place.iter().chain(folder.strip_prefix(outer)?).collect());
        }
        let real = folder.canonical()?;
        let place = self.make_place_for(folder)?;
        self.places.insert(folder.into(), place.clone());
        if self.root.starts_with(&real) || is_large(&real) {
            self.warnings.push(format!(
                "{} is too large to copy, so what a build or a run writes there reaches the original.",
                folder.display()
            ));
            remove_all(&place).and_then(|()| symlink(real, &place))?;
            return Ok(place);
        }
        let copier = Copier {
            moves: Moves(vec![
                (real.clone(), place.clone()),
                (self.user_top.clone(), self.root.clone()),
            ]),
            rewritten: Rewritten::Installed,
            stop,
        };
        let links = copier.copy(&real, &place)?;
        self.turn_to_copies(&links, stop)?;
        // Node looks for a package's dependencies in the folders above it.
        for (above, above_copy) in real.ancestors().zip(place.ancestors()).skip(1) {
            let (hoisted, link) = (above.join("node_modules"), above_copy.join("node_modules"));
            if hoisted.is_dir()
                && above_copy.starts_with(self.home()?)
                && !link.is_symlink()
                && !link.exists()
            {
                symlink(hoisted, link)?;
            }
        }
        Ok(place)
    }

    fn make_place_for(&self, folder: &Path) -> Result<PathBuf> {
        let home = self.home()?;
        let beside = self
            .user_top
            .parent()
            .and_then(|it| folder.strip_prefix(it).ok());
        let path = match beside {
            Some(path) if !home.join(path).starts_with(&self.root) => path.into(),
            _ => {
                let names = folder
                    .components()
                    .filter(|it| matches!(it, Component::Normal(_)));
                Path::new(".outside").join(PathBuf::from_iter(names))
            }
        };
        Overlay::make_way(home, &path)
    }

    /// The folder that holds the worktree, and is ours too.
    fn home(&self) -> Result<&Path> {
        self.root.parent().context("the worktree is in no folder")
    }
}

fn is_large(folder: &Path) -> bool {
    let files = WalkDir::new(folder).into_iter().flatten().take(MOST_FILES);
    let sizes = Vec::from_iter(files.map(|file| file.metadata().map_or(0, |it| it.len())));
    sizes.len() == MOST_FILES || sizes.iter().sum::<u64>() > MOST_BYTES
}
