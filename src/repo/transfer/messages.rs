//! What the sender and the receiver of commits tell each other.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

/// What a receiver must know of the repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub(super) name: String,
    /// Tells repositories apart, and the ways of sending one.
    pub(super) key: String,
    pub(super) object_format: String,
    pub(super) with_history: bool,
    pub(super) settings: BTreeMap<String, String>,
}

/// Some commits that a receiver has, by the place of their repository in its git folder.
pub type KnownCommits = BTreeMap<PathBuf, Vec<String>>;

/// Says what a pack holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PackHeader {
    /// Empty for the repository itself; `modules/NAME` for a submodule.
    pub(super) module: PathBuf,
    pub(super) commit: String,
    /// Commits whose parents are not sent.
    pub(super) shallow: Vec<String>,
    /// Tags in the commit's history, for `git describe`: id and name.
    pub(super) tags: Vec<(String, String)>,
}

/// Whether a path from the other side stays inside the folder that it is joined to.
pub(super) fn is_plain(path: &Path) -> bool {
    path.components()
        .all(|part| matches!(part, Component::Normal(_)))
}
