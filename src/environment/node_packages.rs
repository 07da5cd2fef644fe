//! What Node's package managers install, and the copies that they make of the project's own packages.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::sys::paths::Canonical;
use crate::text::decode;

/// `node_modules`, and what Yarn installs in its place.
const INSTALLED: [&str; 7] = [
    "node_modules",
    ".pnp.cjs",
    ".pnp.loader.mjs",
    ".yarn",
    ".yarn/cache",
    ".yarn/unplugged",
    ".yarn/install-state.gz",
];

pub fn is_installed(path: &Path) -> bool {
    INSTALLED.iter().any(|name| path.ends_with(name))
}

/// The version of the package that Node would load in `folder`, unless it is the project's own.
pub fn installed_version(folder: &Path, package: &str) -> Option<String> {
    let mut places = folder
        .ancestors()
        .map(|it| it.join("node_modules").join(package).join("package.json"));
    let manifest = places.find_map(|it| it.canonical().ok())?;
    manifest.iter().find(|part| *part == "node_modules")?;
    let manifest = fs::read(manifest).ok()?;
    let manifest: Value = serde_json::from_str(&decode(&manifest)).unwrap_or_default();
    Some(manifest["version"].as_str().unwrap_or_default().into())
}

/// Each package of the tree at `top` that another one uses through a copy: the copy, and the source.
///
/// Yarn and pnpm copy a `file:` dependency, pnpm an injected one, and npm any under `install-links`.
pub fn copies_of_own_packages(top: &Path, tracked: &[PathBuf]) -> Vec<(PathBuf, PathBuf)> {
    let mut manifests = Vec::new();
    for file in tracked.iter().filter(|file| file.ends_with("package.json")) {
        let text = decode(&fs::read(top.join(file)).unwrap_or_default()).to_string();
        let manifest: Value = serde_json::from_str(&text).unwrap_or_default();
        let folder = top
            .join(file)
            .with_file_name("")
            .components()
            .collect::<PathBuf>();
        manifests.push((folder, manifest));
    }
    let named = manifests
        .iter()
        .filter_map(|(folder, it)| Some((it["name"].as_str()?, folder)));
    let named: HashMap<&str, &PathBuf> = named.collect();

    let mut copies = Vec::new();
    for (folder, manifest) in &manifests {
        let lists = ["dependencies", "devDependencies"].map(|list| manifest[list].as_object());
        for (name, wanted) in lists.into_iter().flatten().flatten() {
            let Some((kind @ ("file" | "workspace"), path)) =
                wanted.as_str().and_then(|it| it.split_once(':'))
            else {
                continue;
            };
            let by_path = folder.join(path).canonical().ok();
            let by_path =
                by_path.filter(|it| kind == "file" && manifests.iter().any(|(own, _)| own == it));
            let source = by_path.or_else(|| named.get(&**name).map(|&it| it.clone()));
            let mut places = folder
                .ancestors()
                .map(|it| it.join("node_modules").join(name));
            let used = places.find_map(|place| place.canonical().ok());
            if let (Some(source), Some(used)) = (source, used)
                && used
                    .strip_prefix(top)
                    .is_ok_and(|it| it.iter().any(|part| part == "node_modules"))
                && used != source
                && !copies.iter().any(|(copy, _)| *copy == used)
            {
                copies.push((used, source));
            }
        }
    }
    copies
}
