//! Finding the folders beside the repository that its files refer to, as `../shared` does.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::bytes::regex;

use super::user_tree::{Findings, UserTree};
use crate::environment::lock_files::is_usual_key;
use crate::environment::relocation::leads_to;
use crate::repo::tree_files;
use crate::sys::paths::{from_bytes, to_bytes, to_text, without_dots};
use crate::text::listed;

/// How much of a tree is read. Manifests come first, then the files nearest the top.
const MOST_BYTES: u64 = 4 << 20;

/// A larger file is data.
const LARGEST_FILE: u64 = 256 << 10;

pub fn detect(tree: &UserTree, found: &mut Findings) {
    let mut siblings = BTreeSet::new();
    let mut waiting = Vec::from_iter(named_by(tree.top, &tree.tracked));
    waiting.append(&mut found.plan.siblings);
    while let Some(folder) = waiting.pop() {
        if folder != tree.top && siblings.insert(folder.clone()) && folder.join(".git").exists() {
            waiting.extend(named_by(
                &folder,
                &tree_files::tracked(&folder).unwrap_or_default(),
            ));
        }
    }
    if !siblings.is_empty() {
        let names = siblings.iter().flat_map(|folder| folder.file_name());
        let names = listed(names.map(|name| format!("../{}", name.display())));
        found
            .adapted
            .push(format!("Each checkout gets your {names} beside it."));
    }
    found.plan.siblings = siblings.into_iter().collect();
}

/// The folders beside `top` that a relative path in one of its `files` leads into.
fn named_by(top: &Path, files: &[PathBuf]) -> BTreeSet<PathBuf> {
    let is_prose = |file: &Path| file.extension().is_some_and(|it| it == "md" || it == "rst");
    let mut files = Vec::from_iter(files.iter().filter(|file| !is_prose(file)));
    files.sort_by_cached_key(|file| {
        (
            !is_usual_key(file) && !file.ends_with("Cargo.toml"),
            file.iter().count(),
        )
    });
    let (mut folders, mut bytes) = (BTreeSet::new(), 0);
    for file in files.into_iter().map(|file| top.join(file)) {
        let size = file.symlink_metadata().map_or(0, |found| found.len());
        if size > LARGEST_FILE {
            continue;
        }
        // Opening a file costs about as much as reading a block of it.
        bytes += size.max(4096);
        if bytes > MOST_BYTES {
            break;
        }
        let target = file
            .read_link()
            .map(|target| to_bytes(&target).into_owned());
        let text = target.or_else(|_| fs::read(&file)).unwrap_or_default();
        for path in regex!(r"(?-u)(\.\./)+[\w-][\w.-]*").find_iter(&text) {
            let path = from_bytes(path.as_bytes());
            let mut folder = leads_to(&file, &path);
            // A script's paths start where it is run, which is mostly the top.
            if !folder.exists() {
                folder = without_dots(&top.join(path));
            }
            if folder.parent() == top.parent() && folder.is_dir() && !is_build_of(top, &folder) {
                folders.insert(folder);
            }
        }
    }
    folders
}

/// A build folder holds the whole path of its sources, so a copy would build the user's tree.
fn is_build_of(top: &Path, folder: &Path) -> bool {
    let records = ["CMakeCache.txt", "config.status", "build.ninja", "Makefile"];
    let mut texts = records
        .iter()
        .flat_map(|name| fs::read_to_string(folder.join(name)));
    texts.any(|text| text.contains(&to_text(top)))
}
