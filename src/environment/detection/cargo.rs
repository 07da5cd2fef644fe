//! Finding the folders in which cargo would build every checkout, and the user's tree too.
//!
//! There it takes one tree's build for another's.

use std::fs;
use std::path::{Path, PathBuf};

use super::user_tree::{Findings, UserTree};

/// Each setting, and the variables that override it, the strongest first.
const FOLDERS: [(&str, &[&str]); 2] = [
    (
        "target-dir",
        &["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"],
    ),
    ("build-dir", &["CARGO_BUILD_BUILD_DIR"]),
];

pub fn detect(tree: &UserTree, found: &mut Findings) {
    if !tree.tracked.iter().any(|file| file.ends_with("Cargo.toml")) {
        return;
    }
    for (setting, variables) in FOLDERS {
        if variables
            .iter()
            .any(|name| tree.probe.env.contains_key(*name))
        {
            continue;
        }
        let chosen = variables
            .iter()
            .find_map(std::env::var_os)
            .map(PathBuf::from);
        let folder = chosen.or_else(|| configured(tree, setting));
        if let Some(folder) = folder.filter(|it| it.is_absolute() || it.starts_with("..")) {
            found.plan.cargo_folders.push(variables[0].into());
            found.plan.shared_builds.push(tree.top.join(folder));
        }
    }
    let own = found.plan.shared_builds.last().cloned();
    let target = own.unwrap_or_else(|| tree.top.join("target"));
    let uses_cargo = tree.probe.build.is_some() || tree.programs().any(|(name, _)| name == "cargo");
    found.plan.cargo_target = (uses_cargo && target.is_dir()).then_some(target);
    if let Some(shared) = found.plan.shared_builds.first() {
        let note = format!(
            "cargo builds in the checkout, and not in {}.",
            shared.display()
        );
        found.adapted.push(note);
    }
}

/// The folder that the nearest of cargo's configuration files names. It is relative only if each
/// checkout has that file.
fn configured(tree: &UserTree, setting: &str) -> Option<PathBuf> {
    let home = tree.variable("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let folders = tree
        .here
        .ancestors()
        .map(|it| it.join(".cargo"))
        .chain(home);
    let mut files = folders.flat_map(|it| [it.join("config"), it.join("config.toml")]);
    files.find_map(|file| {
        let config: toml::Table = fs::read_to_string(&file).ok()?.parse().ok()?;
        let folder = Path::new(config.get("build")?.get(setting)?.as_str()?);
        let is_tracked = tree.tracked.iter().any(|it| tree.top.join(it) == file);
        let base = if is_tracked {
            "".as_ref()
        } else {
            file.ancestors().nth(2)?
        };
        Some(base.join(folder))
    })
}
