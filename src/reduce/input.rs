//! Reading the file or folder to reduce.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::{DirEntry, WalkDir};

use crate::sys::files::{FileCopy, read_at_most};
use crate::sys::permissions;

/// The most that an input may hold, since every candidate is built in memory.
const LARGEST_INPUT: u64 = 512 << 20;

/// A file under its bare name, and its permissions unless it is a pipe.
pub fn read_file(path: &Path) -> Result<(FileCopy, Option<u32>)> {
    let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file);
    check_size(path, metadata.as_ref().map_or(0, fs::Metadata::len))?;
    let bytes = read_at_most(path, LARGEST_INPUT)?;
    let mode = metadata.map(|file| permissions::mode(&file));
    let file = FileCopy {
        path: path.file_name().unwrap_or_default().into(),
        bytes,
        executable: mode.is_some_and(|mode| mode & 0o100 != 0),
    };
    Ok((file, mode))
}

/// The files in order of their paths, and what was left out: `.git`, and all that is neither a
/// folder nor a file nor a link to a file.
pub fn read_folder(root: &Path) -> Result<(Vec<FileCopy>, Vec<PathBuf>)> {
    let (mut found, mut skipped, mut size) = (Vec::new(), Vec::new(), 0);
    for entry in entries(root)?.iter().skip(1) {
        let path = entry.path().strip_prefix(root)?.to_owned();
        if entry.file_name() != ".git" && entry.path().is_file() {
            size += fs::metadata(entry.path())?.len();
            found.push(path);
        } else if entry.file_name() == ".git" || !entry.file_type().is_dir() {
            skipped.push(path);
        }
    }
    check_size(root, size)?;
    let read = |path: PathBuf| FileCopy::read(&root.join(&path), path);
    Ok((found.into_iter().map(read).collect::<Result<_>>()?, skipped))
}

/// The permissions of a folder that shows copies to nobody who could not read the originals.
pub fn folder_mode(root: &Path) -> Result<u32> {
    let mut readers = 0o044;
    for entry in entries(root)? {
        readers &= fs::metadata(entry.path()).map_or(readers, |file| permissions::mode(&file));
    }
    Ok(0o700 | readers | readers >> 2)
}

/// The folder itself and all that is in it, in order, without what is inside a `.git`.
fn entries(root: &Path) -> Result<Vec<DirEntry>> {
    let is_in_git = |entry: &DirEntry| entry.path().parent().is_some_and(|it| it.ends_with(".git"));
    let walk = WalkDir::new(root).sort_by_file_name().into_iter();
    let walk = walk.filter_entry(|entry| entry.depth() < 2 || !is_in_git(entry));
    let entries: Result<_, _> = walk.collect();
    entries.with_context(|| format!("cannot read {}", root.display()))
}

fn check_size(path: &Path, size: u64) -> Result<()> {
    let (path, limit) = (path.display(), LARGEST_INPUT >> 20);
    ensure!(
        size <= LARGEST_INPUT,
        "{path} is over the limit of {limit} MiB"
    );
    Ok(())
}
