//! The files that say what a project depends on.

use std::collections::BTreeMap;
use std::path::Path;

use regex::regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::sys::paths::to_text;
use crate::text::decode;

/// One whose packages are installed once, for all commits. cargo and go fetch each commit's own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ecosystem {
    Node,
    Python,
    Php,
}

/// Whether this is a key file of `--setup` when none is named: a lock file or a manifest.
pub fn is_usual_key(path: &Path) -> bool {
    let names = regex!(
        r"(?x) (^|/) (
            package(-lock)?\.json | npm-shrinkwrap\.json | pnpm-(lock|workspace)\.yaml | bun\.lockb
          | pyproject\.toml | pylock\.toml | setup\.(py|cfg) | Pipfile | environment\.yml
          | [^/]*requirements[^/]*\.txt | requirements/[^/]*\.txt
          | Gemfile | composer\.json | go\.(mod|sum) | conanfile\.txt | vcpkg\.json
          | (yarn|bun|uv|poetry|pdm|Pipfile|Gemfile|composer|mix|Podfile|conan|Cargo)\.lock
          | packages\.lock\.json | gradle\.lockfile
        )$"
    );
    names.is_match(&to_text(path))
}

/// The file's content without the project's own version, which every release changes.
pub fn required_by(path: &Path, bytes: &[u8]) -> Vec<u8> {
    let text = decode(bytes);
    let plain = match path.file_name().and_then(|name| name.to_str()) {
        Some("package.json" | "package-lock.json" | "npm-shrinkwrap.json" | "composer.json") => {
            of_json(&text)
        }
        Some("pyproject.toml" | "Cargo.toml" | "uv.lock" | "Cargo.lock") => of_toml(&text),
        _ => None,
    };
    plain.map_or_else(|| bytes.into(), String::into_bytes)
}

/// What the file asks of each package, by name. `None` for a form that is only compared as a whole.
pub fn versions_in(path: &Path, bytes: &[u8]) -> Option<BTreeMap<String, String>> {
    let (text, mut versions) = (decode(bytes), BTreeMap::new());
    match path.file_name()?.to_str()? {
        "package.json" => {
            let manifest: BTreeMap<String, Value> = serde_json::from_str(&text).ok()?;
            let lists = manifest
                .iter()
                .filter(|(key, _)| key.ends_with("ependencies"));
            for (name, range) in lists.filter_map(|(_, list)| list.as_object()).flatten() {
                versions.insert(name.clone(), range.as_str()?.into());
            }
        }
        "Pipfile.lock" => {
            let lock: Value = serde_json::from_str(&text).ok()?;
            let lists = ["develop", "default"].map(|list| lock[list].as_object());
            for (name, package) in lists.into_iter().flatten().flatten() {
                let version = package["version"].as_str().unwrap_or_default();
                versions.insert(python_name(name), version.into());
            }
        }
        "uv.lock" | "poetry.lock" | "pdm.lock" => {
            let lock: Value = serde_json::from_str(&of_toml(&text)?).ok()?;
            for package in lock["package"].as_array()? {
                if let (Some(name), Some(version)) =
                    (package["name"].as_str(), package["version"].as_str())
                {
                    versions.insert(python_name(name), format!("=={version}"));
                }
            }
        }
        _ => return None,
    }
    Some(versions)
}

/// The one spelling of a package's name that all Python tools agree on.
pub fn python_name(name: &str) -> String {
    regex!(r"[-_.]+").replace_all(name, "-").to_lowercase()
}

fn of_json(text: &str) -> Option<String> {
    let mut file: Value = serde_json::from_str(text).ok()?;
    file.as_object_mut()?.shift_remove("version");
    let packages = file.get_mut("packages").and_then(Value::as_object_mut);
    for (place, package) in packages.into_iter().flatten() {
        if !place.contains("node_modules") {
            package.as_object_mut()?.shift_remove("version");
        }
    }
    Some(file.to_string())
}

fn of_toml(text: &str) -> Option<String> {
    let mut file: Value = toml::from_str(text).ok()?;
    let forget = |table: Option<&mut Value>| table?.as_object_mut()?.shift_remove("version");
    for table in ["/project", "/tool/poetry", "/package", "/workspace/package"] {
        forget(file.pointer_mut(table));
    }
    let locked = file.get_mut("package").and_then(Value::as_array_mut);
    for package in locked.into_iter().flatten() {
        let source = &package["source"];
        if source.is_null() || source.get("editable").or(source.get("virtual")).is_some() {
            forget(Some(package));
        }
    }
    Some(file.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_changes_no_requirement_and_an_upgrade_does() {
        let files = [
            (
                "package.json",
                "\u{feff}{\"version\": \"OWN\", \"dependencies\": {\"a\": \"DEP\"}}",
            ),
            (
                "package-lock.json",
                r#"{"version": "OWN", "packages": {"": {"version": "OWN"}, "node_modules/a": {"version": "DEP"}}}"#,
            ),
            (
                "pyproject.toml",
                "[project]\r\nversion = 'OWN'\r\ndependencies = ['a==DEP']",
            ),
            (
                "uv.lock",
                "[[package]]\nversion = 'OWN'\nsource = {editable = '.'}\n[[package]]\nversion = 'DEP'\nsource = {registry = 'r'}",
            ),
        ];
        for (name, form) in files {
            let with = |own, dependency| {
                let text = form.replace("OWN", own).replace("DEP", dependency);
                required_by(Path::new(name), text.as_bytes())
            };
            assert_eq!(with("1", "1"), with("2", "1"), "{name}");
            assert_ne!(with("1", "1"), with("1", "2"), "{name}");
        }
    }
}
