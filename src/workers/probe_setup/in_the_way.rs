//! The user's files that must be stashed before a run is repeated in their own tree.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::stored::ProbeSetup;
use crate::repo::{Repo, tree_files};
use crate::workers::carry::Way;

#[derive(Default)]
pub struct InTheWay {
    /// The edits that the search has run without, and whatever a checkout would overwrite.
    pub files: BTreeSet<PathBuf>,
    /// Those that git must be told of first, or the stash would fail or could not be applied.
    pub unadded: BTreeSet<PathBuf>,
    pub has_untracked: bool,
    /// Whether the commit has any file that HEAD lacks.
    pub brings_files: bool,
}

impl InTheWay {
    /// `commit` is to get these `tests`. Of the pins, only the `edited_pins` are in its way.
    pub fn of(
        setup: &ProbeSetup,
        repo: &Repo,
        commit: &str,
        tests: &Way,
        edited_pins: &[PathBuf],
    ) -> Result<Self> {
        let top = repo.top().context("the repository has no tree")?;
        let committed =
            HashSet::<PathBuf>::from_iter(repo.files_of("HEAD")?.into_iter().map(PathBuf::from));
        let tracked = HashSet::<PathBuf>::from_iter(tree_files::tracked(top)?);
        let mut arriving = repo.files_changed("HEAD", commit)?;
        arriving.retain(|file| !committed.contains(file));

        let mut files = BTreeSet::from_iter(tree_files::uncommitted(top)?);
        files.retain(|file| committed.contains(file) || setup.probe.carried.has(file));
        // Carried tests are overwritten later, so the user's are put by even if they have no edits yet.
        files.extend(
            tests
                .keys()
                .filter(|file| top.join(file).is_file())
                .cloned(),
        );
        // What git tracks, such as a submodule, it moves by itself.
        let is_untracked = |file: &&PathBuf| !file.ancestors().any(|it| tracked.contains(it));
        files.extend(
            arriving
                .iter()
                .filter(is_untracked)
                .filter_map(|file| at_place_of(file, top)),
        );
        files.retain(|file| !setup.is_pinned(file));
        files.extend(edited_pins.iter().cloned());

        // git stashes nothing beside a file from `add -N`, and one from `rm --cached` twice. Pins come back
        // from the tracked files of the stash.
        let mut unadded = BTreeSet::from_iter(tree_files::only_announced(top)?);
        let untracked = Vec::from_iter(
            files
                .iter()
                .filter(|file| !tracked.contains(*file))
                .cloned(),
        );
        unadded.extend(
            untracked
                .iter()
                .filter(|file| committed.contains(*file) || edited_pins.contains(file))
                .cloned(),
        );
        Ok(Self {
            files,
            unadded,
            has_untracked: !untracked.is_empty(),
            brings_files: !arriving.is_empty(),
        })
    }
}

/// Whatever has the path of `file`, or a file or a link that has the path of one of its folders.
fn at_place_of(file: &Path, top: &Path) -> Option<PathBuf> {
    let places = file.ancestors().filter(|path| {
        let found = top.join(path).symlink_metadata();
        found.is_ok_and(|found| *path == file || !found.is_dir())
    });
    places.last().map(Path::to_path_buf)
}
