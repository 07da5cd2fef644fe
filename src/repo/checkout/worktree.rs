//! A linked worktree of our own, which is kept between searches so that builds stay incremental.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use super::fixes::Fixes;
use super::leftovers::Leftovers;
use super::overlay::{Overlay, write_pin};
use super::products::Products;
use super::stale::StaleFiles;
use super::submodules::{self, Submodule};
use super::untestable::Untestable;
use super::worktree_folder::{self, WorktreeFolder};
use crate::repo::folders::entries;
use crate::repo::git::{Git, GitError};
use crate::repo::repository::Repo;
use crate::sys::files::{remove_all, write_atomically};
use crate::sys::paths::{self, Canonical};
use crate::sys::permissions::make_writable;
use crate::text::short_id;

/// The submodule that a warning of a checkout says is left empty.
pub fn empty_submodule_in(warning: &str) -> Option<&str> {
    let (path, _) = warning
        .strip_prefix("The submodule ")?
        .split_once(" is left empty: ")?;
    Some(path)
}

/// This file lies beside a worktree that a search with a build has used.
const BUILT: &str = ".built";

const SPARSE_PATTERNS: &str = "info/sparse-checkout";
const SPARSE_SETTING: &str = "core.sparseCheckout";

pub struct Worktree {
    source: Source,
    folder: WorktreeFolder,
    overlay: Overlay,
    fixes: Fixes,
    /// Submodules that the user has no copy of, and that could not be cloned.
    unavailable: HashSet<PathBuf>,
    /// Whether the next switch removes ignored files too.
    pub is_emptied_next: bool,
    pub products: Products,
}

/// A repository to make a worktree of: the user's, or one of its submodules.
#[derive(Clone)]
struct Source {
    git: Git,
    common_dir: PathBuf,
}

impl Worktree {
    pub fn take(repo: &Repo, work_dir: Option<&Path>, overlay: Overlay) -> Result<Self> {
        let fixes = Fixes::new(repo, &overlay)?;
        let folder = WorktreeFolder::take(repo, work_dir)?;
        // A new worktree inherits the user's sparse patterns; an old one may have others.
        if let Some(ours) = Git::of_tree(&folder.tree)
            && sparse_patterns(&ours) != sparse_patterns(&repo.git)
        {
            remove_all(&folder.tree)?;
        }
        Ok(Self {
            source: Source {
                git: repo.git.clone(),
                common_dir: repo.common_dir.clone(),
            },
            folder,
            overlay,
            fixes,
            unavailable: HashSet::new(),
            is_emptied_next: false,
            products: Products::default(),
        })
    }

    pub fn root(&self) -> PathBuf {
        self.folder.tree.clone()
    }

    pub fn git(&self) -> Result<Git> {
        let git = self.source.worktree_at(&self.folder.tree);
        git.context("the worktree is gone")
    }

    /// Returns the id of the tree that it laid out.
    pub fn switch(
        &mut self,
        commit: &str,
        patch: Option<&[u8]>,
        warnings: &mut Vec<String>,
    ) -> Result<String> {
        let tree = self.fixes.tree(commit, patch, warnings)?;
        self.folder.renew()?;
        self.lay_out(&self.source.clone(), &self.root(), commit, &tree, warnings)?;
        self.is_emptied_next = false;
        let mut pins = self.overlay.pins.iter();
        pins.try_for_each(|pin| write_pin(&self.folder.tree, pin))?;
        Ok(tree)
    }

    pub fn recall_products(&mut self, commands: &str, has_build: bool) -> Result<()> {
        let mark = self.folder.path.join(BUILT);
        if has_build {
            write_atomically(&mark, b"")?;
        } else if mark.exists() {
            // Nothing would make an earlier search's products again, so they would serve every commit.
            remove_all(&self.folder.tree)?;
            remove_all(&mark)?;
        }
        self.products = Products::of(commands, &self.folder.path)?;
        Ok(())
    }

    /// Makes `root` hold `tree` and nothing else, with HEAD at `commit`; then its submodules.
    fn lay_out(
        &mut self,
        source: &Source,
        root: &Path,
        commit: &str,
        tree: &str,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let git = match source.worktree_at(root) {
            Some(git) => git,
            None => self.add(source, root, commit)?,
        };
        let submodules = match self.force(&git, commit, tree) {
            Err(error) if GitError::is_refusal(&error) => {
                self.repair(source, &git, commit, tree)?
            }
            submodules => submodules?,
        };
        for submodule in submodules {
            let root = root.join(&submodule.path);
            if let Some(source) = self.source_of(&submodule, source, &root, warnings)? {
                let commit = &submodule.commit;
                self.lay_out(&source, &root, commit, commit, warnings)?;
            }
        }
        Ok(())
    }

    fn add(&self, source: &Source, root: &Path, commit: &str) -> Result<Git> {
        let _registry = self.folder.registry_lock()?;
        remove_all(root).with_context(|| format!("cannot remove {}", root.display()))?;
        worktree_folder::unregister(&source.common_dir, &|tree| tree == root)?;
        let add = source.git.run(["-c", "worktree.useRelativePaths=false"]);
        let add = add.args(["worktree", "add", "--quiet", "--detach", "--no-checkout"]);
        add.arg(root).arg(commit).done()?;
        let added = source.worktree_at(root);
        let added = added.with_context(|| format!("git made no worktree at {}", root.display()))?;
        // Before 2.36, git does not pass sparse patterns on.
        if let Some(patterns) = sparse_patterns(&source.git) {
            write_atomically(&added.dir().join(SPARSE_PATTERNS), &patterns)?;
            if !added.is_enabled(SPARSE_SETTING) {
                added
                    .run(["config", "--worktree", SPARSE_SETTING, "true"])
                    .done()?;
            }
        }
        Ok(added)
    }

    /// Checks out and cleans one repository, and returns its submodules.
    fn force(&self, git: &Git, commit: &str, tree: &str) -> Result<Vec<Submodule>> {
        // The folder is ours, so any lock in it was left by a process that was killed.
        for file in entries(git.dir()).chain(entries(&git.dir().join("reftable"))) {
            if file.extension().is_some_and(|end| end == "lock") {
                remove_all(&file)?;
            }
        }
        let former_submodules = submodules::list(git).unwrap_or_default();
        let stale = StaleFiles::before(git, tree)?;
        let leftovers = Leftovers::before(git.root(), &stale.changed);
        if tree == commit {
            let checkout = ["checkout", "--quiet", "--force", "--detach", commit, "--"];
            git.run(checkout).done()?;
        } else {
            git.run(["read-tree", "--reset", "-u", tree]).done()?;
            git.run(["update-ref", "--no-deref", "HEAD", commit])
                .done()?;
        }
        stale.refresh(git, &[])?;

        let submodules = submodules::list(git)?;
        for former in former_submodules {
            let folder = git.root().join(&former.path);
            let is_gone = submodules.iter().all(|kept| kept.path != former.path);
            // Without its link it is an ordinary folder, which the next step cleans.
            if is_gone && folder.canonical().is_ok_and(|real| real == folder) && folder.is_dir() {
                remove_all(&folder.join(".git"))?;
            }
        }
        self.clean(git)?;
        leftovers.remove(git)?;
        Ok(submodules)
    }

    fn clean(&self, git: &Git) -> Result<()> {
        let mut clean = git.run(["clean", "--quiet", "-ffd"]);
        let mut kept = Vec::from_iter(self.overlay.pins.iter().map(|pin| &pin.path));
        if self.overlay.clean || self.is_emptied_next {
            clean = clean.arg("-x");
        } else {
            kept.extend(self.products.paths());
        }
        let kept = kept.into_iter().map(|path| self.folder.tree.join(path));
        let kept = kept.filter_map(|path| Some(exclusion(path.strip_prefix(git.root()).ok()?)));
        clean.args(kept).done()
    }

    /// Tries again after undoing what a probe or a kill may have done, at first keeping the build.
    fn repair(
        &self,
        source: &Source,
        git: &Git,
        commit: &str,
        tree: &str,
    ) -> Result<Vec<Submodule>> {
        make_writable(git.root());
        remove_all(&git.dir().join("index"))?;
        // Cleaning comes first, or git would obey a `.gitattributes` that the commit does not have.
        let retried = (git.run(["read-tree", tree]).done())
            .and_then(|()| self.clean(git))
            .and_then(|()| self.force(git, commit, tree));
        let error = match retried {
            Err(error) if GitError::is_refusal(&error) => error.to_string(),
            result => return result,
        };
        let lies_with_commit = ["smudge filter", "invalid path", "File name too long"];
        let mut lines = error.lines().map(|line| line.trim_start_matches("git: "));
        match lines.find(|line| lies_with_commit.iter().any(|sign| line.contains(sign))) {
            Some(line) => bail!(Untestable(format!("git cannot check it out ({line})"))),
            None => self.force(&self.add(source, git.root(), commit)?, commit, tree),
        }
    }

    /// A repository that has the commit of a submodule; `None` to leave the submodule empty.
    fn source_of(
        &mut self,
        submodule: &Submodule,
        parent: &Source,
        root: &Path,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Source>> {
        let shown = root.strip_prefix(&self.folder.tree)?;
        let hash = Sha256::digest(shown.as_os_str().as_encoded_bytes());
        let clone = format!(".modules/{}", hex::encode(&hash[..8]));
        let clone = self.folder.path.join(clone);
        let shown = shown.display();
        let url = || submodule.url(&parent.git);

        let git = match submodule.local_copy(&parent.git, &parent.common_dir) {
            Some(git) => git,
            None if self.unavailable.contains(root) || submodule.is_declined(&parent.git) => {
                return Ok(None);
            }
            None => match submodules::clone(&parent.git, url(), &clone) {
                Ok(git) => git,
                Err(error) => {
                    let error = format!("{error:#}");
                    let error = error.lines().next().unwrap_or_default();
                    warnings.push(format!(
                        "The submodule {shown} is left empty: you have no copy of it, and cloning \
                         it failed ({error}). If the probe needs it, run `git submodule update \
                         --init --recursive` and start again with --fresh."
                    ));
                    self.unavailable.insert(root.to_owned());
                    return Ok(None);
                }
            },
        };
        if !submodules::obtain(&git, &submodule.commit, url) {
            bail!(Untestable(format!(
                "the submodule {shown} is at {}, which neither your copy nor its remote has",
                short_id(&submodule.commit)
            )));
        }
        let common_dir = common_dir_of(git.dir());
        Ok(Some(Source { git, common_dir }))
    }
}

impl Source {
    /// Our worktree at `root`, if it and this repository still point at each other.
    fn worktree_at(&self, root: &Path) -> Option<Git> {
        let git = Git::of_tree(root)?;
        let back = fs::read(git.dir().join("gitdir")).ok()?;
        let is_whole = paths::from_bytes(back.trim_ascii_end()) == root.join(".git")
            && common_dir_of(git.dir()) == self.common_dir;
        is_whole.then_some(git)
    }
}

fn common_dir_of(git_dir: &Path) -> PathBuf {
    let link = fs::read(git_dir.join("commondir")).unwrap_or_default();
    let common_dir = git_dir.join(paths::from_bytes(link.trim_ascii_end()));
    common_dir.canonical().unwrap_or(common_dir)
}

fn sparse_patterns(git: &Git) -> Option<Vec<u8>> {
    let patterns = fs::read(git.dir().join(SPARSE_PATTERNS)).ok()?;
    git.is_enabled(SPARSE_SETTING).then_some(patterns)
}

/// The option that makes `git clean` leave exactly this file.
fn exclusion(path: &Path) -> OsString {
    let mut option = b"--exclude=/".to_vec();
    for &byte in paths::to_bytes(path).iter() {
        if b"\\*?[ ".contains(&byte) {
            option.push(b'\\');
        }
        option.push(byte);
    }
    paths::from_bytes(&option).into()
}
