//! `Cargo.lock`.

use std::fs;
use std::path::Path;

use anyhow::Result;
use semver::{Version, VersionReq};
use toml::Table;

use super::lock::{Lock, Mix, series};
use super::toml_files::{self, each_requirement, text_at};
use super::tools::{Conflict, Tool, Tools};

const CRATES_IO: &str = "registry+https://github.com/rust-lang/crates.io-index";

pub fn read(text: &str) -> Result<Lock> {
    toml_files::read(text, is_from_registry, str::to_owned)
}

fn is_from_registry(package: &Table) -> bool {
    let source = text_at(package, "source");
    source.starts_with("registry+") || source.starts_with("sparse+")
}

/// Puts the wanted versions into the lock file, and has Cargo make it whole. Asked to update only
/// the workspace, Cargo keeps to the versions that it finds there wherever it can.
pub fn write(mix: &Mix) -> Result<()> {
    for manifest in mix.manifests {
        toml_files::edit(manifest, |table| {
            each_requirement(table, &mut |name, requirement| {
                require_as_mixed(mix, name, requirement)
            });
        })?;
    }
    let mut packages = toml_files::packages(&fs::read_to_string(&mix.files[0])?)?;
    for package in packages.iter_mut().filter(|it| is_from_registry(it)) {
        if let Some(version) =
            mix.replacement(text_at(package, "name"), text_at(package, "version"))
        {
            package.insert("version".into(), version.into());
            package.remove("checksum");
        }
    }
    // Another series can stand beside the old one, ready for whichever package comes to ask for it.
    for mut package in toml_files::packages(&mix.new.texts[0])? {
        let (name, version) = (text_at(&package, "name"), text_at(&package, "version"));
        let mut wanted = mix.wanted.iter().filter(|it| it.name == name);
        let wanted =
            wanted.find_map(|it| it.to.as_deref().filter(|to| series(to) == series(version)));
        let is_there = packages.iter().any(|it| {
            text_at(it, "name") == name && series(text_at(it, "version")) == series(version)
        });
        if !is_there && is_from_registry(&package) {
            if let Some(wanted) = wanted {
                package.insert("version".into(), wanted.into());
                package.remove("checksum");
            }
            packages.push(package);
        }
    }
    toml_files::edit(&mix.files[0], |file| {
        file.insert("package".into(), packages.into());
    })?;
    let update = ["update", "--quiet", "--workspace"];
    mix.tools.run(Tool::Cargo, mix.folder(), update)?;
    fetch(mix.tools, mix.folder())
}

/// Left to the probe, a failed download would count as a failure.
pub fn fetch(tools: &Tools, folder: &Path) -> Result<()> {
    tools
        .run(Tool::Cargo, folder, ["fetch", "--quiet"])
        .map(drop)
}

/// Makes a requirement that leads to a changed package ask for the version of this mix.
fn require_as_mixed(mix: &Mix, name: &str, requirement: &mut String) {
    for change in mix.changes.iter().filter(|change| change.name == name) {
        let Some((new, mixed)) = change.to.as_deref().zip(mix.version_of(change)) else {
            continue;
        };
        let is_other_series = series(mixed) != series(new);
        if allows(requirement, new) && (is_other_series || !allows(requirement, mixed)) {
            *requirement = format!("={mixed}");
            return;
        }
    }
}

fn allows(requirement: &str, version: &str) -> bool {
    let parsed = VersionReq::parse(requirement)
        .ok()
        .zip(Version::parse(version).ok());
    parsed.is_some_and(|(requirement, version)| requirement.matches(&version))
}

/// The releases above `low` and below `high`, oldest first. Cargo lists none, but locks the newest
/// in a range.
pub fn releases(
    tools: &Tools,
    folder: &Path,
    lock_text: &str,
    name: &str,
    [low, high]: [&str; 2],
) -> Result<Vec<String>> {
    let packages = toml_files::packages(lock_text)?;
    let own = packages.iter().find(|it| text_at(it, "name") == name);
    let registry = match own.map_or(CRATES_IO, |package| text_at(package, "source")) {
        CRATES_IO => String::new(),
        other => format!(
            "registry-index = {:?}",
            other.trim_start_matches("registry+")
        ),
    };
    // Below the project, its Cargo settings hold.
    let asking = folder.join(".culprit-releases");
    fs::create_dir_all(&asking)?;
    let mut releases: Vec<String> = Vec::new();
    loop {
        let high = releases.first().map_or(high, String::as_str);
        let manifest = format!(
            "[package]\nname = 'culprit-releases'\n[lib]\npath = 'lib.rs'\n[workspace]\n\
             [dependencies.{name}]\nversion = '>{low}, <{high}'\ndefault-features = false\n{registry}"
        );
        fs::write(asking.join("Cargo.toml"), manifest)?;
        if let Err(error) = tools.run(Tool::Cargo, &asking, ["generate-lockfile", "--quiet"]) {
            return error.downcast::<Conflict>().map(|_| releases);
        }
        let lock = read(&fs::read_to_string(asking.join("Cargo.lock"))?)?;
        let range = format!(">{low}, <{high}");
        match lock.versions_of(name).find(|it| allows(&range, it)) {
            Some(newest) => releases.insert(0, newest.into()),
            None => return Ok(releases),
        }
    }
}
