//! `package-lock.json`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use semver::Version;
use serde_json::{Map, Value};

use super::lock::{Lock, Mix};
use super::tools::{Tool, Tools};
use crate::text::decode;

/// Resolves and writes the lock file, and installs nothing.
pub const LOCK_ONLY: [&str; 6] = [
    "install",
    "--package-lock-only",
    "--package-lock",
    "--ignore-scripts",
    "--no-audit",
    "--no-fund",
];

const NEEDS: [&str; 4] = [
    "dependencies",
    "devDependencies",
    "optionalDependencies",
    "peerDependencies",
];

/// What a lock file holds of a release's manifest, beside what it needs.
const OF_MANIFEST: [&str; 6] = [
    "version",
    "bin",
    "engines",
    "os",
    "cpu",
    "peerDependenciesMeta",
];

/// What an entry says of its place in the tree, and not of the release.
const OF_PLACE: [&str; 4] = ["dev", "optional", "devOptional", "peer"];

/// The entries of a lock file, by their path.
fn entries(text: &str) -> Result<Map<String, Value>> {
    let mut file: Value = serde_json::from_str(text).context("it is not JSON")?;
    match file.get_mut("packages").map(Value::take) {
        Some(Value::Object(entries)) => Ok(entries),
        _ => anyhow::bail!(
            "it is no lock file of npm 7 or later. `npm install --package-lock-only` converts an older one"
        ),
    }
}

/// The name and the version of an entry that comes from a registry under its own name.
fn release<'a>(path: &'a str, entry: &'a Value) -> Option<(&'a str, &'a str)> {
    let name = path.rsplit_once("node_modules/")?.1;
    let address = entry["resolved"].as_str().unwrap_or("http");
    let is_plain = address.starts_with("http")
        && entry["inBundle"] != true
        && entry["name"].as_str().is_none_or(|real| real == name);
    is_plain.then_some((name, entry["version"].as_str()?))
}

/// The name and the range of each package that an entry asks for.
fn needs(entry: &Value) -> impl Iterator<Item = (&str, &str)> {
    let lists = NEEDS.iter().filter_map(|list| entry[list].as_object());
    lists
        .flatten()
        .filter_map(|(name, range)| Some((&**name, range.as_str()?)))
}

pub fn read(text: &str) -> Result<Lock> {
    let mut lock = Lock::default();
    for (path, entry) in &entries(text)? {
        if let Some((name, version)) = release(path, entry) {
            lock.add(name, version);
            needs(entry).for_each(|(need, _)| lock.add_need(name, need));
        }
    }
    Ok(lock)
}

/// Puts the wanted releases into the lock file, and has npm mend what no longer fits.
pub fn write(mix: &Mix) -> Result<()> {
    let (old, new) = (entries(&mix.old.texts[0])?, entries(&mix.new.texts[0])?);
    for folder in new.keys().filter(|path| !path.contains("node_modules/")) {
        require_as_mixed(mix, &new, folder)?;
    }
    let text = decode(&fs::read(&mix.files[0])?).into_owned();
    let (mut file, current): (Value, _) = (serde_json::from_str(&text)?, entries(&text)?);
    for (path, entry) in &current {
        let Some((name, version)) = release(path, entry) else {
            continue;
        };
        let mut wanted = mix.wanted.iter();
        let leap = wanted.find(|it| it.name == name && it.from.as_deref() == Some(version));
        let leap = leap.filter(|leap| takes_any_series(&current, &leap.name));
        let Some(version) = mix
            .replacement(name, version)
            .or(leap.and_then(|it| it.to.as_deref()))
        else {
            continue;
        };
        let mut known = new.iter().chain(&old);
        let mut other = match known.find(|(path, it)| release(path, it) == Some((name, version))) {
            Some((_, known)) => known.clone(),
            None => entry_from_registry(mix, name, version)?,
        };
        for key in OF_PLACE {
            other[key] = (entry[key] == true).into();
        }
        file["packages"][path] = other;
    }
    fs::write(&mix.files[0], serde_json::to_string_pretty(&file)?)?;
    mix.tools.run(Tool::Npm, mix.folder(), LOCK_ONLY).map(drop)
}

/// Whether some package asks for `name` with a range such as `*` or `>=2`.
fn takes_any_series(entries: &Map<String, Value>, name: &str) -> bool {
    let mut ranges = entries
        .values()
        .flat_map(needs)
        .filter(|(need, _)| *need == name);
    ranges.any(|(_, range)| range.contains(['*', '>', '|']) || ["", "x", "latest"].contains(&range))
}

/// Makes the project or workspace in `folder` ask for the mix's version of each changed package.
fn require_as_mixed(mix: &Mix, new: &Map<String, Value>, folder: &str) -> Result<()> {
    let path = mix.folder().join(folder).join("package.json");
    if !mix.manifests.contains(&path) {
        return Ok(());
    }
    let before: Value = serde_json::from_str(&decode(&fs::read(&path)?))?;
    let mut manifest = before.clone();
    for change in mix.changes.iter().filter(|change| change.is_of_versions()) {
        let hoisted = format!("node_modules/{}", change.name);
        let used = new
            .get(&format!("{folder}/{hoisted}"))
            .or(new.get(&hoisted));
        if used.and_then(|entry| entry["version"].as_str()) != change.to.as_deref() {
            continue;
        }
        for list in NEEDS.into_iter().chain(["overrides"]) {
            if before[list][&change.name].is_string() {
                manifest[list][&change.name] = mix.version_of(change).into();
            }
        }
    }
    if manifest != before {
        fs::write(path, serde_json::to_string_pretty(&manifest)?)?;
    }
    Ok(())
}

fn entry_from_registry(mix: &Mix, name: &str, version: &str) -> Result<Value> {
    let manifest = view(mix.tools, mix.folder(), &[&format!("{name}@{version}")])?;
    // Newer versions of npm answer with a list even for one release.
    let manifest = manifest.get(0).unwrap_or(&manifest);
    let keys = OF_MANIFEST
        .into_iter()
        .chain(NEEDS)
        .filter(|key| *key != "devDependencies");
    let mut entry =
        Map::from_iter(keys.filter_map(|key| Some((key.into(), manifest.get(key)?.clone()))));
    if let Some(integrity) = manifest["dist"].get("integrity") {
        entry.insert("integrity".into(), integrity.clone());
    }
    let scripts = ["preinstall", "install", "postinstall"];
    let has_script = scripts
        .iter()
        .any(|name| manifest["scripts"][name].is_string());
    entry.insert("hasInstallScript".into(), has_script.into());
    Ok(entry.into())
}

/// The releases above `low` and below `high`, oldest first, less pre-releases.
pub fn releases(
    tools: &Tools,
    folder: &Path,
    name: &str,
    [low, high]: [&str; 2],
) -> Result<Vec<String>> {
    let (low, high) = (Version::parse(low)?, Version::parse(high)?);
    let listed = view(tools, folder, &[name, "versions"])?;
    let listed = listed.get(0).filter(|it| it.is_array()).unwrap_or(&listed);
    let listed = listed.as_array().into_iter().flatten();
    let mut releases = Vec::from_iter(listed.filter_map(|it| Version::parse(it.as_str()?).ok()));
    releases.retain(|version| low < *version && *version < high && version.pre.is_empty());
    releases.sort();
    Ok(releases.iter().map(Version::to_string).collect())
}

fn view(tools: &Tools, folder: &Path, words: &[&str]) -> Result<Value> {
    let printed = tools.run(
        Tool::Npm,
        folder,
        [&["view", "--json", "--"], words].concat(),
    )?;
    serde_json::from_str(&printed).with_context(|| format!("npm knows nothing of {}", words[0]))
}
