//! Finding and undoing edits to the tracked files of a tree.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::draft::Draft;
use crate::repo::git::Git;
use crate::sys::paths;
use crate::sys::permissions::is_executable;
use crate::sys::scratch::Scratch;

/// The files that differ from `tree` in the index or on disk. Submodules are left out.
pub fn edited_files(git: &Git, tree: &str) -> Result<Vec<PathBuf>> {
    Ok(edited_and_phantom(git, tree)?.0)
}

/// The edited files, and those that git calls modified though they are just as it wrote them. It
/// does so, for one, with a file that was committed with CRLF and has since become `text`.
pub fn edited_and_phantom(git: &Git, tree: &str) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let refresh = ["update-index", "-q", "--unmerged", "--refresh"];
    git.run(refresh).answer()?;
    let diff = || git.run(["diff-index", "--name-only", "-z", "--ignore-submodules"]);
    let mut modified = diff().args([tree, "--"]).paths()?;
    modified.dedup();
    if modified.is_empty() {
        return Ok(Default::default());
    }
    let staged = diff().args(["--cached", tree, "--"]).paths()?;
    let on_disk = unlike_checkout(git, tree, &modified)?;
    let edited: HashSet<PathBuf> = staged.into_iter().chain(on_disk).collect();
    Ok(modified.into_iter().partition(|path| edited.contains(path)))
}

/// Those of `paths` that on disk are not what a checkout of `tree` would write. The index has no
/// say in this, nor have its times and flags.
pub fn unlike_checkout(git: &Git, tree: &str, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let (draft, copies) = (Draft::of(git, tree)?, Scratch::new()?);
    let prefix = format!("--prefix={}/", paths::to_text(copies.path()));
    let write = draft.run(&["checkout-index", "--quiet", &prefix, "-z", "--stdin"]);
    // It fails for a path that the tree lacks. Whatever is not written counts as different.
    let _ = write.input_paths(paths).done();
    let is_unlike = |path: &&PathBuf| {
        let expected = content(&copies.path().join(path));
        expected.is_none() || expected != content(&git.root().join(path))
    };
    Ok(paths.iter().filter(is_unlike).cloned().collect())
}

#[derive(PartialEq)]
enum Content {
    Link(PathBuf),
    File { bytes: Vec<u8>, is_executable: bool },
}

fn content(path: &Path) -> Option<Content> {
    let found = path.symlink_metadata().ok()?;
    if !found.is_file() {
        return path.read_link().ok().map(Content::Link);
    }
    Some(Content::File {
        bytes: fs::read(path).ok()?,
        is_executable: is_executable(&found),
    })
}

/// Changes the index and the files from one tree to another. It fails rather than lose an edit.
pub fn switch_files(git: &Git, from: &str, to: &str) -> Result<()> {
    let switch = || git.run_here(["read-tree", "-m", "-u", from, to]).done();
    switch().or_else(|refusal| {
        let changed = HashSet::<PathBuf>::from_iter(changed_files(git, from, to, "DMT")?);
        let (_, mut phantom) = edited_and_phantom(git, from)?;
        phantom.retain(|path| changed.contains(path));
        if phantom.is_empty() {
            return Err(refusal);
        }
        // git has no objection to a file that is missing.
        remove_files(git, &phantom)?;
        switch().or_else(|refusal| write_from_index(git, &phantom).and(Err(refusal)))
    })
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
    let chosen: HashSet<&PathBuf> = paths.iter().collect();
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
