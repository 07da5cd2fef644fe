//! Finding and undoing edits to the tracked files of a tree.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::repo::git::Git;
use crate::sys::paths;

/// The files that differ from `tree` in the index or on disk. Submodules are left out.
pub fn edited_files(git: &Git, tree: &str) -> Result<Vec<PathBuf>> {
    git.run(["update-index", "-q", "--unmerged", "--refresh"])
        .answer()?;
    let diff = ["diff-index", "--name-only", "-z", "--ignore-submodules"];
    let mut paths = git.run(diff).args([tree, "--"]).paths()?;
    paths.dedup();
    Ok(paths)
}

/// `kinds` is a value for git's `--diff-filter`.
pub fn changed_files(git: &Git, from: &str, to: &str, kinds: &str) -> Result<Vec<PathBuf>> {
    let diff = git.run([
        "diff-tree",
        "-r",
        "-z",
        "--name-only",
        "--ignore-submodules",
    ]);
    let diff = diff.arg(format!("--diff-filter={kinds}"));
    diff.args([from, to]).paths()
}

/// The files that differ between two trees, and on disk are as neither has them.
pub fn unlike_both(git: &Git, one: &str, other: &str) -> Result<Vec<PathBuf>> {
    let diff = git.run(["diff-tree", "-r", "-z", one, other]).records()?;
    let changes = diff.as_chunks().0.iter();
    let changes =
        changes.map(|[change, path]| (String::from_utf8_lossy(change), paths::from_bytes(path)));
    let on_disk: Vec<_> = changes
        .filter(|(_, path)| git.root().join(path).is_file())
        .collect();
    let mut unlike = Vec::new();
    for batch in on_disk.chunks(200) {
        let hash = git.run(["hash-object", "--"]);
        let ids = hash.args(batch.iter().map(|(_, path)| path)).lines()?;
        let others = batch
            .iter()
            .zip(ids)
            .filter(|((change, _), id)| !change.contains(id));
        unlike.extend(others.map(|((_, path), _)| path.clone()));
    }
    Ok(unlike)
}

/// Makes `paths` as `tree` has them, in the index and on disk.
pub fn undo_edits(git: &Git, tree: &str, paths: &[PathBuf]) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let reset = git
        .run(["reset", "--quiet", "--pathspec-file-nul"])
        .literal();
    let reset = reset.args(["--pathspec-from-file=-", &format!("{tree}^{{tree}}")]);
    reset.input_paths(paths).done()?;
    remove_files(git, paths)?;
    let chosen: std::collections::HashSet<&PathBuf> = paths.iter().collect();
    let mut missing = git.run(["ls-files", "-z", "--deleted"]).paths()?;
    missing.retain(|path| chosen.contains(path));
    write_from_index(git, &missing)
}

/// Removes files, and as git does, the folders that this leaves empty. The folder that we stand in
/// stays, because the user's shell stands there too.
pub fn remove_files(git: &Git, paths: &[PathBuf]) -> Result<()> {
    let here = std::env::current_dir().unwrap_or_default();
    for path in paths {
        let file = git.root().join(path);
        if file.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            fs::remove_file(&file)?;
        }
        for folder in file.ancestors().skip(1) {
            if folder == here || folder == git.root() || fs::remove_dir(folder).is_err() {
                break;
            }
        }
    }
    Ok(())
}

pub fn write_from_index(git: &Git, files: &[PathBuf]) -> Result<()> {
    let write = git.run(["checkout-index", "--force", "--index", "-z", "--stdin"]);
    write.input_paths(files).done()
}
