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

/// The pins and plain ranges that the file has for each package. Tools write these files, so a
/// pattern finds them. One package can have several, side by side or for several platforms.
pub fn releases_in(path: &Path, bytes: &[u8]) -> BTreeMap<String, Vec<String>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let pattern = match &*name {
        "package-lock.json" | "npm-shrinkwrap.json" => regex!(
            r#""(?:[^"]*node_modules/)?([^"]+)":\s*\{\s*(?:"name":[^,]*,\s*)?"version":\s*"(\d[^"]*)""#
        ),
        "yarn.lock" => regex!(r#"(?m)^"?(@?[^@\s"]+)@.*\n\s+version:? "?(\d[^"\s]*)"#),
        "pnpm-lock.yaml" => regex!(r"(?m)^  '?/?((?:@[^/\s]+/)?[^@/\s]+)[@/](\d[^('_:\s]*)"),
        "bun.lock" => regex!(r#": \["(@?[^@"]+)@(\d[^"]*)""#),
        "composer.lock" | "installed.json" => {
            regex!(r#""name":\s*"([^"]+)",\s*"version":\s*"([^"]+)""#)
        }
        "uv.lock" | "poetry.lock" | "pdm.lock" => {
            regex!(
                r#"(?m)^name = "([^"]+)"\s+version = "([^"]+)"(\s+source = \{ (?:editable|virtual))?"#
            )
        }
        "requirements.txt" => regex!(r"(?m)^(\w[\w.-]*)(?:\[.*\])? *== *([\w.!+-]+)(?:[\s;\\]|$)"),
        _ => {
            let asked = versions_in(path, bytes).into_iter().flatten();
            let plain = asked.filter(|it| regex!(r"^(==|[\^~])?\d[\w.+-]*$").is_match(&it.1));
            return plain.map(|(name, range)| (name, vec![range])).collect();
        }
    };
    let is_python = regex!(r"^(uv|poetry|pdm|requirements)\.").is_match(&name);
    let mut releases: BTreeMap<_, Vec<_>> = BTreeMap::new();
    // The project's own version is no request.
    for found in pattern
        .captures_iter(&decode(bytes))
        .filter(|it| it.get(3).is_none())
    {
        let name = if is_python {
            python_name(&found[1])
        } else {
            found[1].into()
        };
        releases.entry(name).or_default().push(found[2].into());
    }
    releases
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
    fn the_pins_of_each_kind_of_lock_are_read() {
        let files = [
            (
                "package.json",
                r#"{"dependencies": {"@s/a": "1.2.3", "b": ">=1 <3"}}"#,
            ),
            (
                "package-lock.json",
                r#"{"packages": {"node_modules/b/node_modules/@s/a": {"version": "1.2.3"}}}"#,
            ),
            (
                "npm-shrinkwrap.json",
                "{\"dependencies\": {\n\"@s/a\": {\n\"version\": \"1.2.3\"}}}",
            ),
            (
                "yarn.lock",
                "\"@s/a@^1.0.0\", \"@s/a@^1.2\":\n  version \"1.2.3\"\n",
            ),
            ("yarn.lock", "\"@s/a@npm:^1.0.0\":\n  version: 1.2.3\n"),
            (
                "pnpm-lock.yaml",
                "packages:\n\n  '@s/a@1.2.3(b@2.0.0)':\n    b: 2.0.0\n",
            ),
            ("pnpm-lock.yaml", "packages:\n\n  /@s/a/1.2.3_b@2.0.0:\n"),
            (
                "bun.lock",
                r#"{"packages": {"b/@s/a": ["@s/a@1.2.3", "", {}]}}"#,
            ),
            (
                "composer.lock",
                "{\"packages\": [{\"name\": \"@s/a\",\n\"version\": \"1.2.3\"}]}",
            ),
            (
                "poetry.lock",
                "[[package]]\nname = \"S_a\"\nversion = \"1.2.3\"\n",
            ),
            (
                "uv.lock",
                "name = \"s-a\"\nversion = \"1.2.3\"\nname = \"own\"\nversion = \"1\"\nsource = { editable = \".\" }",
            ),
            (
                "requirements.txt",
                "\u{feff}S.a[x] == 1.2.3 ; os_name != 'nt'\nb>=1\nc==2.*\n# d==1\n",
            ),
        ];
        for (name, text) in files {
            let package = if text.contains("@s/a") { "@s/a" } else { "s-a" };
            for text in [text, &text.replace('\n', "\r\n")] {
                let expected = [(package.into(), vec!["1.2.3".into()])];
                assert_eq!(
                    releases_in(name.as_ref(), text.as_bytes()),
                    expected.into(),
                    "{text}"
                );
            }
        }
    }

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
