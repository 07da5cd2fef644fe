//! Keeping what stands in the way of a checkout in the user's tree. Nothing here is ever deleted.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::repo::repository::Repo;
use crate::sys::files::remove_all;
use crate::sys::permissions::create_private_folder;

impl Repo {
    pub(super) fn rescue_folder(&self) -> PathBuf {
        self.git.dir().join("culprit/rescued")
    }
}

/// Copies files that are about to be overwritten, and returns the folder of the copies if there
/// were any. It is named by their content, so that the same edits are kept once.
pub fn rescue(repo: &Repo, paths: &[PathBuf]) -> Result<Option<PathBuf>> {
    let root = repo.git.root();
    let files = paths.iter().filter(|path| root.join(path).is_file());
    let files: Vec<&PathBuf> = files.collect();
    let mut hash = Sha256::new();
    for path in &files {
        hash.update(path.as_os_str().as_encoded_bytes());
        hash.update(Sha256::digest(fs::read(root.join(path))?));
    }
    let name = hex::encode(&hash.finalize()[..6]);
    let folder = repo.rescue_folder().join(name);
    for path in &files {
        let copy = folder.join(path);
        create_private_folder(&repo.rescue_folder())
            .and_then(|()| fs::create_dir_all(copy.parent().unwrap_or(&folder)))
            .and_then(|()| remove_all(&copy))
            .and_then(|()| fs::copy(root.join(path), &copy))
            .with_context(|| format!("cannot keep a copy of {}", path.display()))?;
    }
    Ok((!files.is_empty()).then_some(folder))
}
