//! What each checkout is given beside its commit. It is decided once, and stored with the search.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::lock_files::Ecosystem;
use crate::sys::paths::without_dots;

/// Paths are from the top of the tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EnvironmentPlan {
    pub links: Vec<Link>,
    pub setup: Option<Setup>,
    /// Whether variables that lead into the user's tree are made to lead into the checkout.
    pub moves_variables: bool,
    /// The folders of `PATH` in the user's tree that no commit has. Their tools must still be found.
    pub tool_folders: Vec<PathBuf>,
    /// The variables that would have cargo build every checkout in one folder.
    pub cargo_folders: Vec<String>,
    /// The folders that they or cargo's configuration name.
    pub shared_builds: Vec<PathBuf>,
    /// Where cargo has built the user's tree, as a whole path.
    pub cargo_target: Option<PathBuf>,
    /// The project's programs that are installed in `PATH`, and the file that each stands for.
    pub programs: BTreeMap<String, PathBuf>,
    /// The folders beside the user's tree that the project refers to, as whole paths.
    pub siblings: Vec<PathBuf>,
    /// What the user's installed packages were asked for by, if some commits ask for others.
    pub locks: Vec<Lock>,
    pub twins: Vec<Twin>,
    /// Set if Python's imports are to be watched. Holds the project's own packages.
    pub python: Option<Vec<Package>>,
    /// A Python project of which the user has compiled modules, and checkouts have none.
    pub compiled_project: Option<PathBuf>,
    /// The first such module.
    pub compiled_module: Option<PathBuf>,
}

impl EnvironmentPlan {
    /// Whether each checkout has its own copy of `path`, at the same way from its top.
    pub fn copies(&self, user_top: &Path, path: &Path) -> bool {
        let path = without_dots(path);
        let links = self.links.iter().map(|link| user_top.join(&link.path));
        let mut copied = links.chain(self.siblings.iter().cloned());
        copied.any(|folder| path.starts_with(folder))
    }
}

/// A file or folder of the user's, of which each checkout gets a copy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub path: PathBuf,
    /// Where the original is, if not at `path` in the user's tree.
    pub outside: Option<PathBuf>,
    pub kind: LinkKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LinkKind {
    /// Named by `--link`.
    Asked,
    /// Of use only to commits that have the folder that it is in.
    Found,
    Venv {
        is_active: bool,
    },
    /// A new, active virtual environment on top of a Python that is none. `outside` is that Python.
    Layer,
    /// Anything else in the user's tree, which may hold that tree's path anywhere, as a build does.
    Leftover,
}

impl Link {
    pub fn source(&self, user_top: &Path) -> PathBuf {
        user_top.join(self.outside.as_ref().unwrap_or(&self.path))
    }

    pub fn is_venv(&self) -> bool {
        matches!(self.kind, LinkKind::Venv { .. } | LinkKind::Layer)
    }
}

/// What one folder of the user's tree asks for, in one ecosystem.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    pub folder: PathBuf,
    pub ecosystem: Ecosystem,
    /// A digest of each of its files, by name.
    pub(super) todays: BTreeMap<String, String>,
    /// For each of its files that can be read package by package, those that the user has.
    #[serde(default)]
    pub(super) installed: BTreeMap<String, BTreeMap<String, Installed>>,
    /// Whether the user has other versions than these files ask for, as after a forgotten install.
    #[serde(default)]
    pub(super) is_out_of_step: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Installed {
    /// What today's file asks for.
    pub asked: String,
    pub version: String,
}

/// A file outside the checkout that holds today's code. No run should open it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Twin {
    /// The whole path.
    pub today: PathBuf,
    /// What a run should open in its place. `None` for a program that was built from many files.
    pub tracked: Option<PathBuf>,
}

impl Twin {
    pub fn of(today: PathBuf, tracked: &Path) -> Self {
        let tracked = Some(tracked.into());
        Self { today, tracked }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub command: String,
    /// Globs for the key files, or for folders of them.
    pub keys: Vec<String>,
    /// Whether the usual lock files and manifests are key files too.
    pub has_usual_keys: bool,
    /// A digest of all else that decides what the command installs.
    pub context: String,
}

/// A top-level Python package or module of the project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Package {
    pub name: String,
    /// The folder with `pyproject.toml` or the like.
    pub project: PathBuf,
    /// Where in that folder the user's tree has the package: `src`, `lib` or nothing.
    pub layout: String,
}
