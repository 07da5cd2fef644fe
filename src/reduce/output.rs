//! `--out`: written whole or not at all, and never over an input.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use walkdir::{DirEntry, WalkDir};

use super::LARGEST_INPUT;
use crate::output::targets::check_writable;
use crate::sys::files::{FileCopy, read_at_most, write_atomically};

pub enum Output {
    /// The bytes, and the input's permissions, which a new file takes: it may hold secrets.
    File(Vec<u8>, Option<u32>),
    Folder(Vec<FileCopy>, Option<u32>),
}

impl Output {
    /// Checks that parts of this, the whole input, can be written to `path`.
    pub fn check(&self, path: &Path) -> Result<()> {
        let Self::Folder(input, _) = self else {
            return check_writable(path);
        };
        check_writable(&path.join(".culprit"))?;
        if !path.exists() {
            return Ok(());
        }
        // The folder is replaced, so it must hold nothing that the input does not.
        let (files, skipped) = read_folder(path)?;
        let foreign = files.into_iter().find(|file| {
            let Ok(place) = input.binary_search_by(|own| own.path.cmp(&file.path)) else {
                return true;
            };
            let mut rest = input[place].bytes.iter();
            !file.bytes.iter().all(|byte| rest.any(|own| own == byte))
        });
        if let Some(foreign) = foreign.map(|file| file.path).or(skipped.into_iter().next()) {
            bail!(
                "{} would be replaced, and its {} is no part of the input. Name a new folder",
                path.display(),
                foreign.display()
            );
        }
        Ok(())
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        match self {
            Self::File(bytes, mode) => {
                // The file gets its permissions before its content.
                if let Some(mode) = mode.filter(|_| !path.exists()) {
                    write_atomically(path, b"")?;
                    fs::set_permissions(path, Permissions::from_mode(mode & 0o777 | 0o600))?;
                }
                write_atomically(path, bytes)
            }
            Self::Folder(files, mode) => replace_folder(files, *mode, &resolved(path)?)
                .with_context(|| format!("cannot write {}", path.display())),
        }
    }
}

fn replace_folder(files: &[FileCopy], mode: Option<u32>, target: &Path) -> Result<()> {
    let parent = target.parent().context("it is the root folder")?;
    fs::create_dir_all(parent)?;
    let scratch = tempfile::Builder::new()
        .prefix(".culprit-")
        .tempdir_in(parent)?;
    let new = scratch.path().join("new");
    fs::create_dir(&new)?;
    fs::set_permissions(&new, Permissions::from_mode(mode.unwrap_or(0o700)))?;
    for file in files {
        file.write_in(&new)?;
    }
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if renameat_with(CWD, &new, CWD, target, RenameFlags::EXCHANGE).is_ok() {
            return Ok(());
        }
    }
    if target.exists() {
        fs::rename(target, scratch.path().join("old"))?;
    }
    Ok(fs::rename(new, target)?)
}

/// Absolute, with links and `..` followed as far as the path exists.
fn resolved(path: &Path) -> Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path)
        .context("a path is empty")?
        .components()
    {
        match component {
            std::path::Component::ParentDir => drop(resolved.pop()),
            _ => resolved.push(component),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    Ok(resolved)
}

/// No output may be an input or another output, hold one, or lie inside one.
pub fn check_apart(outputs: &[&Path], inputs: &[&Path]) -> Result<()> {
    let overlap = |a: &Path, b: &Path| {
        let inode = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
        let (a, b) = (resolved(a)?, resolved(b)?);
        anyhow::Ok(
            a.starts_with(&b)
                || b.starts_with(&a)
                || inode(&a).is_some_and(|own| Some(own) == inode(&b)),
        )
    };
    let is_stream =
        |path: &Path| fs::metadata(path).is_ok_and(|file| !file.is_file() && !file.is_dir());
    for (place, output) in outputs
        .iter()
        .enumerate()
        .filter(|(_, path)| !is_stream(path))
    {
        for input in inputs {
            ensure!(
                !overlap(output, input)?,
                "writing {} would change the input {}. Name another place for it",
                output.display(),
                input.display()
            );
        }
        for other in &outputs[..place] {
            ensure!(
                !overlap(output, other)?,
                "the outputs {} and {} overlap. Give each a place of its own",
                other.display(),
                output.display()
            );
        }
    }
    Ok(())
}

/// A file under its bare name, and its permissions unless it is a pipe.
pub fn read_file(path: &Path) -> Result<(FileCopy, Option<u32>)> {
    let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file);
    check_size(path, metadata.as_ref().map_or(0, fs::Metadata::len))?;
    let bytes = read_at_most(path, LARGEST_INPUT)?;
    let mode = metadata.map(|file| file.mode());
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
        readers &= fs::metadata(entry.path()).map_or(readers, |file| file.mode());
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
