//! Keeping patches from damaging the user's store of git-LFS objects.
//!
//! git-lfs takes an object for corrupt, and deletes it, when it meets a pointer that gives it
//! another size. Part of a change to a pointer makes just such a one.

use anyhow::{Result, ensure};

use super::untestable::Untestable;
use crate::repo::repository::Repo;

/// Refuses a `tree`, made from `commit`, in which a pointer disagrees with the stored object.
pub fn check_pointers(repo: &Repo, commit: &str, tree: &str) -> Result<()> {
    if tree == commit {
        return Ok(());
    }
    let storage = repo
        .git
        .config("lfs.storage")
        .unwrap_or_else(|| "lfs".into());
    let objects = repo.common_dir.join(storage).join("objects");
    if !objects.is_dir() {
        return Ok(());
    }
    let changed = [
        "diff-tree",
        "-r",
        "-z",
        "--name-only",
        "-G(oid sha256:|size )",
    ];
    for path in repo.git.run(changed).args([commit, tree]).paths()? {
        let bytes = repo.file_at(tree, &path)?.unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let values = |key: &'static str| {
            text.lines()
                .filter_map(move |line| line.trim().strip_prefix(key))
        };
        if values("version http").next().is_none() {
            continue;
        }
        for id in values("oid sha256:").filter(|id| id.len() == 64 && id.is_ascii()) {
            let object = objects.join(&id[..2]).join(&id[2..4]).join(id);
            let Ok(object) = object.metadata() else {
                continue;
            };
            ensure!(
                values("size ").eq([object.len().to_string().as_str()]),
                Untestable(format!(
                    "the patch splits the LFS pointer {}",
                    path.display()
                ))
            );
        }
    }
    Ok(())
}
