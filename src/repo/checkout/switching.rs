//! One worker's checkout: a worktree, the user's own tree, or none.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::edits::write_from_index;
use super::in_place::InPlace;
use super::overlay::Overlay;
use super::products::Products;
use super::stale::touch_differences;
use super::untestable::Untestable;
use super::worktree::Worktree;
use crate::repo::git::Git;
use crate::repo::repository::Repo;
use crate::text::short_id;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Switched {
    Ready,
    /// The commit cannot be laid out as asked, for this reason.
    Untestable(String),
}

/// Where one worker tests commits.
pub struct Checkout {
    root: PathBuf,
    location: Location,
    /// The tree that is laid out, and the last one that was another.
    tree: Option<String>,
    former_tree: Option<String>,
    warnings: Vec<String>,
}

enum Location {
    Worktree(Box<Worktree>),
    InPlace(Box<InPlace>),
    /// Holds the repository if a `git bisect` session expects `BISECT_HEAD` to follow.
    Nowhere(Option<Git>),
}

impl Checkout {
    /// Takes the first of the repository's warm worktrees that nobody is using, until dropped.
    pub fn worktree(repo: &Repo, work_dir: Option<&Path>, overlay: Overlay) -> Result<Self> {
        let worktree = Worktree::take(repo, work_dir, overlay)?;
        let root = worktree.root();
        Ok(Self::new(root, Location::Worktree(Box::new(worktree))))
    }

    /// Borrows the user's tree. Dropping the checkout returns HEAD to where it was.
    pub fn in_place(repo: &Repo, overlay: Overlay) -> Result<Self> {
        let mut warnings = Vec::new();
        let borrowed = InPlace::borrow(repo, overlay, &mut warnings)?;
        let location = Location::InPlace(Box::new(borrowed));
        Ok(Self {
            warnings,
            ..Self::new(repo.git.root().to_owned(), location)
        })
    }

    /// Leaves all files as they are.
    pub fn none(repo: &Repo) -> Self {
        // git takes the mere presence of BISECT_HEAD to mean --no-checkout, so never create it.
        let follows = repo.is_bisecting() && repo.git.object_id("BISECT_HEAD").is_some();
        let location = Location::Nowhere(follows.then(|| repo.git.clone()));
        Self::new(repo.git.root().to_owned(), location)
    }

    fn new(root: PathBuf, location: Location) -> Self {
        Self {
            root,
            location,
            tree: None,
            former_tree: None,
            warnings: Vec::new(),
        }
    }

    /// The top of the tree. A worktree's may not exist before the first switch.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Lays out `commit`, then `patch`, the hot fixes and the pins.
    pub fn switch(&mut self, commit: &str, patch: Option<&[u8]>) -> Result<Switched> {
        let switched = match &mut self.location {
            Location::Worktree(worktree) => worktree.switch(commit, patch, &mut self.warnings),
            Location::InPlace(tree) => tree.switch(commit, patch, &mut self.warnings),
            Location::Nowhere(None) => Ok(commit.into()),
            Location::Nowhere(Some(git)) => {
                let update = ["update-ref", "--no-deref", "BISECT_HEAD", commit];
                git.run(update).done().map(|()| commit.into())
            }
        };
        match switched.map_err(anyhow::Error::downcast) {
            Ok(tree) => {
                if self.tree.as_ref() != Some(&tree) {
                    self.former_tree = self.tree.replace(tree);
                }
                Ok(Switched::Ready)
            }
            Err(Ok(Untestable(reason))) => Ok(Switched::Untestable(reason)),
            Err(Err(error)) => {
                Err(error).with_context(|| format!("cannot check out {}", short_id(commit)))
            }
        }
    }

    /// Has the next switch leave nothing of an earlier commit or build. Only in a worktree are
    /// those files ours to remove.
    pub fn empty(&mut self) {
        if let Location::Worktree(worktree) = &mut self.location {
            worktree.is_emptied_next = true;
        }
    }

    /// Keeps what was kept when these commands last ran here, and nothing that they could not make.
    pub fn recall_products(&mut self, commands: &str, has_build: bool) -> Result<()> {
        match &mut self.location {
            Location::Worktree(worktree) => worktree.recall_products(commands, has_build),
            _ => Ok(()),
        }
    }

    /// Has later switches keep what the build has just made, also where git does not ignore it.
    pub fn keep_products(&mut self) -> Result<()> {
        match &mut self.location {
            Location::Worktree(worktree) => worktree.products.note(&worktree.git()?),
            _ => Ok(()),
        }
    }

    /// Does the same after a probe, if that has left compiled files. What a test alone leaves, such
    /// as a new snapshot, must not reach other commits.
    pub fn keep_compiled_products(&mut self) -> Result<()> {
        match &self.location {
            Location::Worktree(it) if Products::are_compiled(&it.git()?)? => self.keep_products(),
            _ => Ok(()),
        }
    }

    /// Undoes [`Self::keep_products`] for good. Returns whether that changes anything.
    pub fn drop_products(&mut self) -> bool {
        match &mut self.location {
            Location::Worktree(worktree) => worktree.products.give_up(),
            _ => false,
        }
    }

    /// Has the next build make again all that depends on the differences from `rival`, or without
    /// one, from what was here before.
    pub fn touch_differences(&self, rival: Option<&str>) -> Result<()> {
        let Some(rival) = rival.or(self.former_tree.as_deref()) else {
            return Ok(());
        };
        match &self.location {
            Location::Worktree(worktree) => touch_differences(&worktree.git()?, rival),
            Location::InPlace(tree) => touch_differences(tree.git(), rival),
            Location::Nowhere(_) => Ok(()),
        }
    }

    /// The files that [`Self::restore`] can put back, those in submodules included. That leaves
    /// out the user's own uncommitted work.
    pub fn tracked_files(&self) -> Result<Vec<PathBuf>> {
        let (git, carried) = match &self.location {
            Location::Worktree(worktree) => (worktree.git()?, &[][..]),
            Location::InPlace(tree) => (tree.git().clone(), tree.carried()),
            Location::Nowhere(_) => return Ok(Vec::new()),
        };
        let listed = git.run(["ls-files", "-z", "--recurse-submodules"]).paths();
        let mut files = listed.or_else(|_| git.run(["ls-files", "-z"]).paths())?;
        files.retain(|path| !carried.contains(path));
        Ok(files)
    }

    /// Writes tracked files again as the last switch left them.
    pub fn restore(&mut self, files: &[PathBuf]) -> Result<()> {
        match &mut self.location {
            Location::Worktree(worktree) => write_from_index(&worktree.git()?, files),
            Location::InPlace(tree) => tree.restore(files, &mut self.warnings),
            Location::Nowhere(_) => Ok(()),
        }
    }

    /// What the user should be told about the switches since the last call.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }
}
