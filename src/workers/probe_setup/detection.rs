//! Passes on to `environment`.

use anyhow::Result;

use super::named_files::Ends;
use super::pinning::Pinned;
use crate::config::Checkouts;
use crate::environment;
pub use crate::environment::Findings;
use crate::probe::ProbeSpec;
use crate::repo::Repo;

pub struct UserTree;

impl UserTree {
    pub fn read<'a>(
        repo: &'a Repo,
        probe: &'a ProbeSpec,
        pins: &Pinned,
    ) -> Result<environment::UserTree<'a>> {
        environment::UserTree::read(repo, probe, |path| pins.has(path))
    }
}

pub fn detect(
    tree: &environment::UserTree,
    options: &Checkouts,
    ends: Option<Ends>,
) -> Result<Findings> {
    environment::detect(tree, options, ends.map(|ends| (ends.old, ends.new)))
}
