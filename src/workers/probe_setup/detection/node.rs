//! Finding a Node project's installed packages.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::findings::{Findings, UserTree, listed};
use crate::environment::LinkKind;
use crate::sys::paths::Canonical;
use crate::text::decode;

/// What Yarn installs in place of `node_modules`.
const PLUG_AND_PLAY: [&str; 5] = [
    ".pnp.cjs",
    ".pnp.loader.mjs",
    ".yarn",
    ".yarn/cache",
    ".yarn/unplugged",
];

pub fn detect(tree: &UserTree, found: &mut Findings) -> Result<()> {
    let mut copied = Vec::new();
    for path in &tree.untracked {
        let is_installed = path.ends_with("node_modules")
            || PLUG_AND_PLAY.iter().any(|name| path.ends_with(name))
            || path.ends_with(".yarn/install-state.gz");
        if is_installed && tree.top.join(path).exists() && found.link(path, LinkKind::Found) {
            copied.push(path);
            if path.ends_with("node_modules") && !tree.installs() {
                refuse_installed_sources(tree, &tree.top.join(path))?;
            }
        }
    }
    copied.sort_by_key(|path| path.iter().count());
    if !copied.is_empty() {
        let names = listed(copied.iter().map(|path| path.display()));
        (found.adapted).push(format!("Each checkout gets a copy of your {names}."));
    }
    Ok(())
}

/// Yarn and pnpm install a `file:` dependency by copying it, where npm makes a link.
fn refuse_installed_sources(tree: &UserTree, installed: &Path) -> Result<()> {
    let manifest = std::fs::read(installed.with_file_name("package.json")).unwrap_or_default();
    let manifest: Value = serde_json::from_str(&decode(&manifest)).unwrap_or_default();
    let lists = ["dependencies", "devDependencies"].map(|list| manifest[list].as_object());
    for (name, wanted) in lists.into_iter().flatten().flatten() {
        let folder = wanted.as_str().and_then(|it| it.strip_prefix("file:"));
        let source = folder.and_then(|it| installed.parent()?.join(it).canonical().ok());
        let (Some(source), Ok(used)) = (source, installed.join(name).canonical()) else {
            continue;
        };
        let inside = source.strip_prefix(tree.top).unwrap_or(&source);
        ensure!(
            used == source || !tree.tracked.contains(&inside.join("package.json")),
            "node_modules/{name} is a copy of {} as it was when you installed it, so every commit \
             would run that code. Install for each commit with --build, or add --no-detect and \
             --link node_modules if that is what you want",
            inside.display()
        );
    }
    Ok(())
}
