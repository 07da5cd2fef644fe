//! `--out`: written whole or not at all, and never over an input.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::input::read_folder;
use crate::output::targets::{check_writable, resolved};
use crate::sys::files::{FileCopy, write_atomically};
use crate::sys::paths::exchange;
use crate::sys::permissions::set_mode;

pub enum Content {
    File(Vec<u8>),
    Folder(Vec<FileCopy>),
}

impl Content {
    /// Checks that parts of this, the whole input, can be written to `path`.
    pub fn check(&self, path: &Path) -> Result<()> {
        let Self::Folder(input) = self else {
            return check_writable(path);
        };
        check_writable(&path.join(".culprit"))?;
        if !path.exists() {
            return Ok(());
        }
        // The folder is replaced, so it must hold nothing that the input does not.
        let (files, skipped) = read_folder(path)?;
        let foreign = files.into_iter().find(|file| {
            let Ok(index) = input.binary_search_by(|own| own.path.cmp(&file.path)) else {
                return true;
            };
            let mut rest = input[index].bytes.iter();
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

    /// A folder or a new file gets the permissions `mode`.
    pub fn write(&self, path: &Path, mode: Option<u32>) -> Result<()> {
        match self {
            Self::File(bytes) => {
                // The file gets its permissions before its content.
                if let Some(mode) = mode
                    && !path.exists()
                {
                    write_atomically(path, b"")?;
                    set_mode(path, mode & 0o777 | 0o600)?;
                }
                write_atomically(path, bytes)
            }
            Self::Folder(files) => replace_folder(files, mode, &resolved(path)?)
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
    set_mode(&new, mode.unwrap_or(0o700))?;
    for file in files {
        file.write_in(&new)?;
    }
    if exchange(&new, target).is_ok() {
        return Ok(());
    }
    if target.exists() {
        fs::rename(target, scratch.path().join("old"))?;
    }
    Ok(fs::rename(new, target)?)
}
