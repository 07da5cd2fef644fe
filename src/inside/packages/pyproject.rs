//! `uv.lock` and `poetry.lock`, which are made from `pyproject.toml`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use regex::regex;
use toml::{Table, Value};

use super::lock::{Lock, Mix};
use super::toml_files::{self, each_requirement};
use super::tools::Tool;
use crate::environment::python_name;

pub fn read(text: &str) -> Result<Lock> {
    toml_files::read(text, is_from_registry, python_name)
}

/// Poetry names no source for PyPI.
fn is_from_registry(package: &Table) -> bool {
    !package.contains_key("source") || registry_of(package).is_some()
}

fn registry_of(package: &Table) -> Option<&str> {
    let source = package.get("source")?;
    match source.get("type").and_then(Value::as_str) {
        Some("legacy") => source.get("url")?.as_str(),
        _ => source.get("registry")?.as_str(),
    }
}

/// The line of a requirements file that leads to a package's registry, unless that is a usual one.
pub fn index_of(text: &str, name: &str) -> Result<String> {
    let packages = toml_files::packages(text)?;
    let own = packages.iter();
    let own = own.filter(|it| python_name(toml_files::text_at(it, "name")) == name);
    let mut urls = own.filter_map(registry_of);
    let url = urls.find(|url| url.starts_with("http") && !url.contains("//pypi.org/"));
    Ok(url
        .map(|url| format!("--extra-index-url {url}\n"))
        .unwrap_or_default())
}

pub fn write_with_uv(mix: &Mix) -> Result<()> {
    free_changed_packages(mix)?;
    let mut words = vec!["lock".to_owned(), "--quiet".into()];
    for (name, requirement) in wanted_requirements(mix) {
        words.push(format!("--upgrade-package={name}{requirement}"));
    }
    mix.tools.run(Tool::Uv, mix.folder(), words).map(drop)
}

/// Poetry cannot be told a version, so a group that nobody installs asks for the wanted ones.
pub fn write_with_poetry(mix: &Mix) -> Result<()> {
    free_changed_packages(mix)?;
    let group = Table::from_iter([
        ("optional".to_owned(), Value::from(true)),
        (
            "dependencies".to_owned(),
            Value::from(wanted_requirements(mix)),
        ),
    ]);
    toml_files::edit(&mix.folder().join("pyproject.toml"), |mut table| {
        for key in ["tool", "poetry", "group"] {
            match table.entry(key).or_insert(Table::new().into()) {
                Value::Table(inner) => table = inner,
                _ => return,
            }
        }
        table.insert("git-culprit".into(), group.into());
    })?;
    let words = ["lock", "--no-interaction"];
    mix.tools.run(Tool::Poetry, mix.folder(), words).map(drop)
}

/// By name. A lock file with a version for each of several Pythons gets only an upper bound.
fn wanted_requirements(mix: &Mix) -> BTreeMap<String, String> {
    let mut requirements = BTreeMap::new();
    for change in mix.wanted {
        let has_several = mix.new.lock.versions_of(&change.name).count() > 1;
        let operator = if has_several { "<=" } else { "==" };
        if let Some(version) = &change.to {
            requirements.insert(change.name.clone(), format!("{operator}{version}"));
        }
    }
    requirements
}

/// The commit may have raised its requirements along with the lock file.
fn free_changed_packages(mix: &Mix) -> Result<()> {
    let changed = mix.changes.iter().filter(|change| change.is_of_versions());
    let changed = BTreeSet::from_iter(changed.map(|change| &*change.name));
    for manifest in mix.manifests {
        toml_files::edit(manifest, |table| {
            each_requirement(table, &mut |name, requirement| {
                if changed.contains(&*python_name(name)) {
                    *requirement = "*".into();
                }
            });
            for (_, value) in table.iter_mut().filter(|(key, _)| *key != "build-system") {
                drop_specifiers(value, &changed);
            }
        })?;
    }
    Ok(())
}

/// Makes `name[extra]>=2 ; marker` into `name[extra] ; marker`, in any list below `value`.
fn drop_specifiers(value: &mut Value, names: &BTreeSet<&str>) {
    let requirement = regex!(r"^\s*(([\w.-]+)\s*(?:\[[^\]]*\])?)\s*\(?\s*[<>=!~][^;]*(;.*)?$");
    match value {
        Value::Table(table) => table
            .iter_mut()
            .for_each(|(_, it)| drop_specifiers(it, names)),
        Value::Array(items) => {
            for item in items {
                if let Value::String(text) = item
                    && let Some(found) = requirement.captures(text)
                    && names.contains(&*python_name(&found[2]))
                {
                    *text = requirement.replace(text, "$1 $3").trim().to_owned();
                }
            }
        }
        _ => {}
    }
}
