//! Reading the files that are pinned.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::environment::portable_target;
use crate::repo::{FileStatus, Repo};
use crate::sys::files::FileCopy;
use crate::sys::paths::Canonical;
use crate::sys::permissions::{is_executable, is_private};

/// Pinned files are held in memory, stored with the search and sent to every launched worker.
const MOST_BYTES: u64 = 256 << 20;

/// What there is to know about pins, beside the content of files. Paths are from the top.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PinDetails {
    pub private: BTreeSet<PathBuf>,
    pub symlinks: BTreeMap<PathBuf, PathBuf>,
    pub empty_folders: BTreeSet<PathBuf>,
}

#[derive(Default)]
pub struct Pinned {
    pub files: BTreeMap<PathBuf, FileCopy>,
    pub details: PinDetails,
    bytes: u64,
}

impl Pinned {
    /// Whether `path`, or anything in it, is pinned.
    pub fn has(&self, path: &Path) -> bool {
        let mut paths = self.files.keys().chain(self.details.symlinks.keys());
        paths.any(|pin| pin.starts_with(path))
    }

    /// As [`Self::add`], where the tree shows some older commit. Today's copy of a file that the user has
    /// not edited is then that of the `new` end.
    pub fn add_from(&mut self, repo: &Repo, path: &Path, new: &str) -> Result<()> {
        let (Some(top), Some(start)) = (repo.top(), repo.path_from_top(path)) else {
            return self.add(repo, path);
        };
        let mut committed = Vec::from_iter(repo.files_of(new)?.into_iter().map(PathBuf::from));
        committed.retain(|file| file.starts_with(&start));
        if path.exists() || committed.is_empty() {
            self.add(repo, path)?;
        }
        self.files.retain(|file, _| {
            let at_head = || repo.file_at("HEAD", file).ok().flatten();
            !file.starts_with(&start)
                || committed.is_empty()
                || is_edited(&top.join(file), at_head().as_deref())
        });
        for file in committed {
            if !is_edited(&top.join(&file), repo.file_at("HEAD", &file)?.as_deref())
                && !top.join(&file).is_symlink()
                && let Some(bytes) = repo.file_at(new, &file)?
            {
                let executable = bytes.starts_with(b"#!")
                    || top
                        .join(&file)
                        .metadata()
                        .is_ok_and(|it| is_executable(&it));
                self.files.insert(
                    file.clone(),
                    FileCopy {
                        path: file,
                        bytes,
                        executable,
                    },
                );
            }
        }
        Ok(())
    }

    /// Pins a file, or all that is in a folder. `path` is as the user typed it.
    pub fn add(&mut self, repo: &Repo, path: &Path) -> Result<()> {
        let shown = path.display();
        ensure!(path.exists(), "cannot pin {shown}: there is no such file");
        let Some((top, start)) = repo.top().zip(repo.path_from_top(path)) else {
            bail!(
                "cannot pin {shown}: it is outside the repository's tree, and is used from there anyway"
            )
        };
        let source = top.join(&start);
        // A named link is followed, unless each commit has its own copy of the target.
        let is_tracked = |path: &Path| matches!(repo.file_status(path), Ok(FileStatus::Tracked));
        if source.is_symlink() && is_tracked(&source.canonical()?) {
            let target = portable_target(&source, top, &start)?;
            self.details.symlinks.insert(start, target);
            return Ok(());
        }
        let is_wanted = |path: &Path| match path.file_name().and_then(|name| name.to_str()) {
            // What a test run leaves among its sources must not make it another probe.
            Some("__pycache__") => false,
            // A `.git` file leads to the user's own repository, and a submodule gets its own.
            Some(".git") => {
                path.is_dir() && path != top.join(".git") && !path.parent().is_some_and(is_tracked)
            }
            _ => true,
        };
        let entries = WalkDir::new(&source).into_iter();
        for entry in entries.filter_entry(|entry| is_wanted(entry.path())) {
            let entry = entry.with_context(|| format!("cannot pin {shown}"))?;
            let (source, at) = (entry.path(), entry.path().strip_prefix(top)?.to_owned());
            if entry.depth() > 0 && source.is_symlink() {
                let target = portable_target(source, top, &at)?;
                self.details.symlinks.insert(at, target);
                continue;
            }
            let found = source.metadata()?;
            if found.is_dir() && source.read_dir()?.next().is_none() {
                self.details.empty_folders.insert(at);
            } else if found.is_file() && !self.files.contains_key(&at) {
                self.bytes += found.len();
                ensure!(
                    self.bytes <= MOST_BYTES,
                    "cannot pin {shown}: pinned files are limited to 256 MiB in all. If git \
                     ignores it, use --link {shown}"
                );
                if is_private(&found) {
                    self.details.private.insert(at.clone());
                }
                self.files.insert(at.clone(), FileCopy::read(source, at)?);
            }
        }
        Ok(())
    }
}

/// Line endings are left aside, since git may convert them.
pub fn is_edited(path: &Path, committed: Option<&[u8]>) -> bool {
    let plain = |bytes: &[u8]| {
        bytes
            .iter()
            .copied()
            .filter(|&byte| byte != b'\r')
            .collect::<Vec<_>>()
    };
    !path.is_symlink() && std::fs::read(path).ok().as_deref().map(plain) != committed.map(plain)
}
