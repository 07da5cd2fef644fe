//! What `Cargo.lock`, `uv.lock` and `poetry.lock` have in common, and their manifests.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use toml::{Table, Value};

use super::lock::Lock;
use crate::text::decode;

/// The `[[package]]` tables of a lock file.
pub fn packages(text: &str) -> Result<Vec<Table>> {
    let mut file: Table = toml::from_str(text).map_err(|error| {
        // The whole error quotes a line, which may hold a registry's address.
        anyhow::anyhow!("it is not TOML: {}", error.message())
    })?;
    let packages = file.remove("package").unwrap_or(Value::Array(Vec::new()));
    packages.try_into().context("its packages are not tables")
}

pub fn text_at<'a>(table: &'a Table, key: &str) -> &'a str {
    table.get(key).and_then(Value::as_str).unwrap_or_default()
}

/// `spelled` gives a name as the ecosystem normalises it.
pub fn read(
    text: &str,
    is_from_registry: fn(&Table) -> bool,
    spelled: fn(&str) -> String,
) -> Result<Lock> {
    let mut lock = Lock::default();
    for package in packages(text)?.iter().filter(|it| is_from_registry(it)) {
        let name = spelled(text_at(package, "name"));
        lock.add(&name, text_at(package, "version"));
        // Cargo lists "name version", uv lists tables, and Poetry has a key for each.
        let needs: Vec<&str> = match package.get("dependencies") {
            Some(Value::Table(needs)) => needs.keys().map(String::as_str).collect(),
            Some(Value::Array(needs)) => {
                let names = needs.iter().map(|need| need.get("name").unwrap_or(need));
                names
                    .filter_map(|it| it.as_str()?.split(' ').next())
                    .collect()
            }
            _ => Vec::new(),
        };
        for need in needs {
            lock.add_need(&name, &spelled(need));
        }
    }
    Ok(lock)
}

/// Lets `change` edit a manifest. One that is not TOML is a test's sample, and stays.
pub fn edit(path: &Path, change: impl FnOnce(&mut Table)) -> Result<()> {
    let Ok(before) = toml::from_str::<Table>(&decode(&fs::read(path)?)) else {
        return Ok(());
    };
    let mut after = before.clone();
    change(&mut after);
    if after != before {
        fs::write(path, toml::to_string(&after)?)?;
    }
    Ok(())
}

/// Calls `change` with the name and the requirement of each entry in a table of dependencies, as
/// Cargo and Poetry write them.
pub fn each_requirement(table: &mut Table, change: &mut impl FnMut(&str, &mut String)) {
    for (key, value) in table {
        let Value::Table(inner) = value else { continue };
        if !key.ends_with("dependencies") {
            each_requirement(inner, change);
            continue;
        }
        for (name, entry) in inner {
            let renamed = entry.get("package").and_then(Value::as_str);
            let name = renamed.unwrap_or(name).to_owned();
            let requirement = match entry {
                Value::Table(details) => details.get_mut("version"),
                plain => Some(plain),
            };
            if let Some(Value::String(requirement)) = requirement {
                change(&name, requirement);
            }
        }
    }
}
