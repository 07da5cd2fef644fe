//! Finding variables and programs that lead into the user's tree.

use std::env::split_paths;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::findings::{Findings, UserTree, listed};
use crate::environment::SEARCH_PATHS;
use crate::sys::paths::Canonical;

/// In a folder that several trees share, cargo takes one tree's build for another's.
const CARGO_FOLDERS: [&str; 3] = [
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_BUILD_BUILD_DIR",
];

pub fn detect(tree: &UserTree, found: &mut Findings) -> Result<()> {
    found.plan.moves_variables = true;
    let inside = |path: &Path| {
        let real = path.canonical().ok().filter(|_| path.is_absolute())?;
        Some(real.strip_prefix(tree.top).ok()?.to_owned())
    };
    let leads_to_sources = |name: &&str| {
        let value = tree.variable(name).unwrap_or_default();
        split_paths(&value).any(|folder| inside(&folder).is_some_and(|it| !found.is_linked(&it)))
    };
    let is_shared = |name: &&str| {
        let folder = std::env::var_os(name).unwrap_or_default();
        Path::new(&folder).is_absolute()
            && !tree.probe.env.contains_key(*name)
            && tree.tracked.iter().any(|file| file.ends_with("Cargo.toml"))
    };
    let moved = SEARCH_PATHS.into_iter().filter(leads_to_sources);
    let shared = Vec::from_iter(CARGO_FOLDERS.into_iter().filter(is_shared));
    let moved = Vec::from_iter(moved.chain(shared.clone()));
    found.plan.cargo_folders = shared.into_iter().map(String::from).collect();
    if !moved.is_empty() {
        let verb = if moved.len() == 1 { "leads" } else { "lead" };
        let names = listed(moved);
        (found.adapted).push(format!("{names} {verb} into the checkout."));
    }

    let is_untracked = |folder: &PathBuf| {
        !found.is_linked(folder) && !tree.tracked.iter().any(|file| file.starts_with(folder))
    };
    let path = tree.variable("PATH").unwrap_or_default();
    let folders = split_paths(&path).filter_map(|folder| inside(&folder));
    found.plan.tool_folders = folders.filter(is_untracked).collect();

    for (name, program) in tree.programs() {
        let Some(real) = inside(&program).filter(|real| !found.is_linked(real)) else {
            continue;
        };
        let shown = real.display();
        if tree.tracked.contains(&real) {
            ensure!(
                program.parent().and_then(inside).is_some(),
                "`{name}` in PATH is a link to {shown} in your own tree, so every commit would run \
                 today's code. Write its path from this folder in place of `{name}`, or add \
                 --no-detect if that is what you want"
            );
        } else if tree.probe.build.is_none() || program.parent().and_then(inside).is_none() {
            found.warnings.push(format!(
                "`{name}` is {shown} in your own tree, and is the same at every commit. If it is \
                 the program under test, make it with --build and run it by its path."
            ));
        }
    }
    Ok(())
}
