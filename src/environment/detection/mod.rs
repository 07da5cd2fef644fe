//! Deciding, from the options and the user's tree, what each checkout needs beside its commit.

mod cargo;
mod installed;
mod options;
mod package_folders;
mod python;
mod search_paths;
mod siblings;
mod user_tree;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use user_tree::{Findings, UserTree};

use super::lock_files::{Ecosystem, releases_in};
use super::node_packages::installed_version;
use super::own_packages::requests;
use super::plan::{LinkKind, Lock};
use crate::config::Checkouts;
use crate::repo::tree_files::is_test;

/// `ends` holds the old ends of the range and the new one, if there is a range.
pub fn detect(
    tree: &UserTree,
    options: &Checkouts,
    ends: Option<(&[String], &str)>,
) -> Result<Findings> {
    let mut found = Findings::default();
    options::add_links(tree, options, &mut found)?;
    if !options.no_detect {
        // With `--setup`, the dependencies are each commit's own.
        let has_setup = options.setup.is_some();
        let locks = if has_setup {
            Vec::new()
        } else {
            changing_locks(tree, ends)
        };
        let sources = changing_sources(tree, ends)?;
        if !has_setup {
            package_folders::detect(tree, &mut found);
        }
        let may_install = has_setup || locks.iter().any(|it| it.ecosystem == Ecosystem::Python);
        python::detect(tree, &sources, has_setup, may_install, &mut found);
        search_paths::detect(tree, &mut found);
        cargo::detect(tree, &mut found);
        siblings::detect(tree, &mut found);
        installed::detect(tree, &sources, &mut found);
        let locks = locks
            .into_iter()
            .filter(|lock| gets_users_packages(lock, tree, &found));
        found.plan.locks = locks.collect();
        let python_packages = python::installed_packages(&found.python_sites);
        for lock in &mut found.plan.locks {
            let (ecosystem, folder) = (lock.ecosystem, tree.top.join(&lock.folder));
            let record = folder.join("vendor/composer/installed.json");
            let php_packages = releases_in(&record, &fs::read(&record).unwrap_or_default());
            lock.note_installed(tree.top, |package| match ecosystem {
                Ecosystem::Node => installed_version(&folder, package),
                Ecosystem::Python => python_packages.get(package).cloned(),
                Ecosystem::Php => php_packages.get(package)?.first().cloned(),
            });
        }
        if !found.plan.locks.is_empty() {
            let note = "Some commits ask for other packages than you have installed. Such a \
                        culprit is checked with its own.";
            found.adapted.push(note.into());
        }
    }
    options::add_setup(tree, options, &mut found)?;
    Ok(found)
}

/// The project's code, as far as it differs between the ends and each commit should have its own.
fn changing_sources(tree: &UserTree, ends: Option<(&[String], &str)>) -> Result<Vec<PathBuf>> {
    let mut sources = match ends {
        // A partial clone may lack an old end's tree, and be unable to fetch it.
        Some(([old, ..], new)) => tree.repo.files_changed(old, new).unwrap_or_default(),
        Some(_) => tree.tracked.clone(),
        None => Vec::new(),
    };
    let chosen = Vec::from_iter(tree.probe.env.values().map(Path::new));
    sources.retain(|file| {
        !is_test(file) && !tree.pinned.contains(file) && !chosen.contains(&&*tree.top.join(file))
    });
    Ok(sources)
}

/// The locks that ask for other packages at an end of the range than in the user's tree.
fn changing_locks(tree: &UserTree, ends: Option<(&[String], &str)>) -> Vec<Lock> {
    let Some((old, new)) = ends else {
        return Vec::new();
    };
    if tree.installs() {
        return Vec::new();
    }
    let mut locks = Lock::all(tree.top, &tree.tracked);
    locks.retain(|lock| {
        let is_pinned = lock.files().any(|file| tree.pinned.contains(&file));
        let mut ends = old.iter().map(String::as_str).chain([new]);
        !is_pinned
            && (old.is_empty()
                || ends.any(|end| {
                    let read = |file: &Path| tree.repo.file_at(end, file).ok()?;
                    requests(std::slice::from_ref(lock), read)
                        .iter()
                        .any(|it| !it.is_todays)
                }))
    });
    locks
}

/// Packages that `--link` names are today's on purpose.
fn gets_users_packages(lock: &Lock, tree: &UserTree, found: &Findings) -> bool {
    let mut links = found.plan.links.iter();
    match lock.ecosystem {
        Ecosystem::Python => {
            links.any(|link| link.is_venv())
                && python::is_installed_from(lock, tree, &found.python_sites)
        }
        Ecosystem::Node | Ecosystem::Php => links.any(|link| {
            link.kind == LinkKind::Found
                && lock.installs_into(&link.path)
                && link.path.parent() == Some(&lock.folder)
        }),
    }
}
