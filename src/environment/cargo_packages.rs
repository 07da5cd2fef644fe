//! Giving a new checkout what cargo has built of other people's packages in the user's tree.
//!
//! A release in a registry never changes, so its build serves any commit that asks for it. Cargo
//! decides whether one fits. Nothing of the project's own code is copied.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;

use anyhow::{Result, ensure};
use regex::regex;
use serde::Deserialize;
use walkdir::WalkDir;

use super::copying::{Copier, Rewritten};
use super::relocation::Moves;

/// A larger folder holds mostly old builds, and to copy it may take longer than to build.
const MOST_BYTES: u64 = 2 << 30;

/// Cargo trusts a build that has a fingerprint, so those are copied last.
const FOLDERS: [&str; 3] = ["deps", "build", ".fingerprint"];

#[derive(Deserialize)]
struct LockFile {
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    #[serde(default)]
    source: String,
}

/// `target` is cargo's folder for the tree at `user_top`. Without the copy, a build only takes longer.
pub fn copy_built_packages(user_top: &Path, target: &Path, root: &Path, stop: &AtomicUsize) {
    for profile in ["debug", "release"] {
        let (from, to) = (target.join(profile), root.join("target").join(profile));
        if from.is_dir()
            && !to.exists()
            && let Err(error) = copy(user_top, &from, &to, stop)
        {
            tracing::debug!(%error, profile, "built packages not copied");
        }
    }
}

fn copy(user_top: &Path, from: &Path, to: &Path, stop: &AtomicUsize) -> Result<()> {
    let names = released_packages(user_top)?;
    let builds = builds_in(&from.join(".fingerprint"));
    let released = builds.filter(|(_, name, _)| names.contains(name));
    let hashes: HashSet<String> = released.map(|(_, _, hash)| hash).collect();
    let mut paths = Vec::new();
    for folder in FOLDERS {
        let wanted = builds_in(&from.join(folder)).filter(|(_, _, hash)| hashes.contains(hash));
        paths.extend(wanted.map(|(path, ..)| path));
    }
    let files = paths.iter().flat_map(WalkDir::new).flatten();
    let bytes: u64 = files.flat_map(|it| it.metadata()).map(|it| it.len()).sum();
    ensure!(bytes <= MOST_BYTES, "they have {bytes} bytes");
    let copier = Copier {
        moves: Moves::default(),
        rewritten: Rewritten::None,
        stop,
    };
    for path in paths {
        let copy = to.join(path.strip_prefix(from)?);
        fs::create_dir_all(copy.parent().unwrap_or(to))?;
        copier.copy(&path, &copy)?;
    }
    Ok(())
}

/// The packages that come from a registry. A project may also depend on a release of itself.
fn released_packages(top: &Path) -> Result<HashSet<String>> {
    let lock: LockFile = toml::from_str(&fs::read_to_string(top.join("Cargo.lock"))?)?;
    let is_released = |it: &&Package| regex!(r"^(?:registry|sparse)\+").is_match(&it.source);
    let (released, others): (Vec<_>, Vec<_>) = lock.package.iter().partition(is_released);
    let mut names: HashSet<String> = released.iter().map(|it| it.name.clone()).collect();
    names.retain(|name| others.iter().all(|it| it.name != *name));
    Ok(names)
}

/// The entries of a folder that are called `NAME-HASH`, each with those two parts.
fn builds_in(folder: &Path) -> impl Iterator<Item = (PathBuf, String, String)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        let file = entry.file_name().into_string().ok()?;
        let (_, [name, hash]) = regex!(r"^([^.]+)-([0-9a-f]{16})\b")
            .captures(&file)?
            .extract();
        Some((entry.path(), name.to_owned(), hash.to_owned()))
    })
}
