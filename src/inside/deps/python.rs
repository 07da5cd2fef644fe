//! The packages of a Python project at one end, as a pinned requirements file.

use std::fs;
use std::path::Path;

use anyhow::Result;
use regex::regex;
use toml::{Table, Value};

use super::ends::When;
use crate::environment::python_name;
use crate::inside::packages::Format;
use crate::inside::packages::requirements::{Requirements, compile};
use crate::inside::packages::tools::Tools;
use crate::text::decode;

/// The extras and groups in which projects list what their tests need. `dev` serves if there is none.
const FOR_TESTS: [&str; 3] = ["test", "tests", "testing"];

/// What a project asks for.
#[derive(Default)]
pub struct Project {
    /// uv's arguments for its files, extras and groups.
    sources: Vec<String>,
    /// Lines for both ends: where packages come from, and what the tests need that uv cannot read.
    indexes: String,
    for_tests: String,
    own_name: String,
    /// The manifest whose extras only a build can tell, as those of `setup.py`.
    dynamic_manifest: Option<&'static str>,
    /// Whether it is a package, whose scripts and metadata come only from installing it.
    pub is_package: bool,
}

impl Project {
    /// `words` are those of the probe.
    pub fn read(folder: &Path, words: &[String]) -> Result<Self> {
        let mut project = Self::default();
        let listed = regex!(
            r"^(((dev|tests?)[-_])?requirements([-_](dev|tests?))?|requirements/(tests?|testing))\.(txt|in)$"
        );
        let mut names = Vec::new();
        for prefix in ["", "requirements/"] {
            let files = fs::read_dir(folder.join(prefix))
                .into_iter()
                .flatten()
                .flatten();
            names.extend(files.map(|file| format!("{prefix}{}", file.file_name().display())));
        }
        names.sort();
        for name in names.iter().filter(|name| listed.is_match(name)) {
            project.indexes += &Requirements::parse(&decode(&fs::read(folder.join(name))?)).indexes;
            // A list that was compiled from another holds the versions of one time.
            if !names.contains(&name.replace(".txt", ".in")) || name.ends_with(".in") {
                project.sources.push(name.clone());
            }
        }
        let manifest = fs::read(folder.join("pyproject.toml")).unwrap_or_default();
        let manifest =
            Value::Table(toml::from_str::<Table>(&decode(&manifest)).unwrap_or_default());
        let own = manifest
            .get("project")
            .or_else(|| manifest.get("tool")?.get("poetry"));
        let has_script = folder.join("setup.py").is_file();
        project.is_package = has_script || manifest.get("build-system").is_some() && own.is_some();
        if let Some(own) = own {
            project.own_name =
                python_name(own.get("name").and_then(Value::as_str).unwrap_or_default());
            project.sources.push("pyproject.toml".into());
            let extras = for_tests("--extra", |name| lists(own, "optional-dependencies", name));
            project.sources.extend(extras);
            let mut dynamic = own
                .get("dynamic")
                .and_then(Value::as_array)
                .into_iter()
                .flatten();
            if dynamic.any(|field| field.as_str() == Some("optional-dependencies")) {
                project.dynamic_manifest = Some("pyproject.toml");
            }
        } else if has_script {
            project.sources.push("setup.py".into());
            project.dynamic_manifest = Some("setup.py");
        }
        let groups = for_tests("--group", |name| {
            lists(&manifest, "dependency-groups", name)
        });
        project.sources.extend(groups);
        // Otherwise the probe would find the user's own pytest, and with it the user's packages.
        if words.iter().any(|word| word.ends_with("pytest")) {
            project.for_tests += "pytest\n";
        }
        project.for_tests += &poetry_groups(&manifest).unwrap_or_default();
        Ok(project)
    }

    /// Adds the extras for tests that only a build can tell. uv refuses one that there is not.
    pub fn find_dynamic_extras(&mut self, tools: &Tools, folder: &Path) {
        let Some(manifest) = self.dynamic_manifest else {
            return;
        };
        let extras = for_tests("--extra", |name| {
            let arguments = [
                manifest.into(),
                "--no-deps".into(),
                format!("--extra={name}"),
            ];
            compile(tools, folder, &self.indexes, "", &arguments).is_ok()
        });
        self.sources.extend(extras);
    }

    /// The requirements file of the end `when`. `other` is the other end.
    pub fn resolve(
        &self,
        tools: &Tools,
        folder: &Path,
        when: &When,
        other: &When,
    ) -> Result<String> {
        let (mut input, mut preferred) = (self.for_tests.clone(), String::new());
        let (mut indexes, mut arguments) = (self.indexes.clone(), self.sources.clone());
        match when {
            When::Lock(Format::Requirements, text) => {
                let list = self.list(text);
                input.extend(list.pins.iter().map(|pin| pin.exact()));
                indexes += &list.indexes;
                arguments.clear();
            }
            // These hold packages for every platform, so the project says which are needed here.
            When::Lock(format, text) => {
                let lock = format.read(text)?;
                for name in lock.names() {
                    preferred.extend(lock.versions_of(name).map(|it| format!("{name}=={it}\n")));
                }
            }
            When::Time(time) => arguments.push(format!("--exclude-newer={time}")),
            When::Today => {}
        }
        // A frozen environment also has the tools that the probe needs, and that no manifest names.
        if let (When::Time(_) | When::Today, When::Lock(Format::Requirements, text)) = (when, other)
        {
            let list = self.list(text);
            input.extend(list.pins.iter().map(|pin| pin.any_version()));
            indexes += &list.indexes;
        }
        let resolved = compile(
            tools,
            folder,
            &(indexes.clone() + &input),
            &preferred,
            &arguments,
        )?;
        Ok(indexes + &resolved)
    }

    /// `pip freeze` lists the project too, and on Debian a package that no index has.
    fn list(&self, text: &str) -> Requirements {
        let mut list = Requirements::parse(text);
        list.pins
            .retain(|pin| pin.name != self.own_name && pin.name != "pkg-resources");
        list
    }
}

fn lists(manifest: &Value, table: &str, name: &str) -> bool {
    manifest.get(table).is_some_and(|it| it.get(name).is_some())
}

fn for_tests(flag: &str, is_listed: impl Fn(&str) -> bool) -> Vec<String> {
    let names = names_for_tests(is_listed).into_iter();
    names.map(|name| format!("{flag}={name}")).collect()
}

fn names_for_tests(is_listed: impl Fn(&str) -> bool) -> Vec<&'static str> {
    let mut names = Vec::from_iter(FOR_TESTS.into_iter().filter(|name| is_listed(name)));
    if names.is_empty() && is_listed("dev") {
        names.push("dev");
    }
    names
}

/// What Poetry's own groups list for the tests, as lines of a requirements file.
fn poetry_groups(manifest: &Value) -> Option<String> {
    let poetry = manifest.get("tool")?.get("poetry")?;
    let group = |name: &str| {
        let older = poetry.get("dev-dependencies").filter(|_| name == "dev");
        let listed = || poetry.get("group")?.get(name)?.get("dependencies");
        listed().or(older)?.as_table()
    };
    let groups = names_for_tests(|name| group(name).is_some()).into_iter();
    let mut lines = String::new();
    for (name, wanted) in groups.flat_map(group).flatten() {
        // A package from a path or from git has no releases to search.
        if let Some(range) = wanted.get("version").unwrap_or(wanted).as_str() {
            lines += &format!("{name}{}\n", standard_range(range));
        }
    }
    Some(lines)
}

/// Poetry writes ranges as npm does. Alternatives have no standard form, and allow any version.
fn standard_range(range: &str) -> String {
    let caret = regex!(r"^\^ *((?:0\.)*\d+)\S*$").captures(range);
    let tilde = || regex!(r"^~ *(\d+(?:\.\d+)?)\S*$").captures(range);
    match caret.or_else(tilde) {
        Some(fixed) => format!(">={},=={}.*", range[1..].trim(), &fixed[1]),
        None if range == "*" || range.contains(['|', '^']) => String::new(),
        None if range.starts_with(char::is_numeric) => format!("=={range}"),
        None => range.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_test_group_of_poetry_becomes_requirements() {
        let manifest = "
            [tool.poetry.dev-dependencies]
            black = '*'
            [tool.poetry.group.test.dependencies]
            a = '^7.1'
            b = { version = '^0.3.2' }
            c = '~1.2.3'
            d = '2.0'
            e = '>=1,<3'
            f = '^1 || ^2'
            g = { path = '../g' }";
        let groups = |text| poetry_groups(&Value::Table(toml::from_str(text).unwrap())).unwrap();
        let lines = "a>=7.1,==7.*\nb>=0.3.2,==0.3.*\nc>=1.2.3,==1.2.*\nd==2.0\ne>=1,<3\nf\n";
        assert_eq!(groups(manifest), lines);
        assert_eq!(
            groups(manifest.split("[tool.poetry.g").next().unwrap()),
            "black\n"
        );
    }
}
