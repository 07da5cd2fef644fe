//! Pinned `requirements*.txt` and the output of `pip freeze`, and the releases of Python packages.

use std::fs;
use std::path::Path;

use anyhow::Result;
use regex::regex;

use super::lock::{Lock, Mix};
use super::tools::{Conflict, Tool, Tools};
use crate::environment::python_name;
use crate::text::decode;

/// uv is given these in the folder of the requirements, from which relative paths in them start.
const INPUT: &str = ".culprit-input.txt";
const OUTPUT: &str = ".culprit-output.txt";

/// `name[extras]==version ; marker`, with the comments that follow it.
pub struct Pin {
    pub name: String,
    extras: String,
    version: String,
    marker: String,
    text: String,
}

impl Pin {
    /// As a requirement of this version, or of any.
    fn line(&self, version: Option<&str>) -> String {
        let version = version.map(|it| format!("=={it}")).unwrap_or_default();
        format!("{}{}{version} {}\n", self.name, self.extras, self.marker)
    }

    pub fn any_version(&self) -> String {
        self.line(None)
    }

    pub fn exact(&self) -> String {
        self.line(Some(&self.version))
    }
}

#[derive(Default)]
pub struct Requirements {
    pub pins: Vec<Pin>,
    /// The lines that say where packages come from.
    pub indexes: String,
    /// Every line that is no pin, those of `indexes` too.
    others: String,
}

impl Requirements {
    pub fn parse(text: &str) -> Self {
        let pin = regex!(
            r"^([A-Za-z0-9][\w.-]*)\s*(\[[^\]]*\])?\s*===?\s*([\w.!+-]+)\s*(;[^#]*?)?\s*(--hash.*|#.*)?$"
        );
        let index = regex!(r"^(-i|-f|--(extra-)?index-url|--find-links|--no-index)\b");
        let mut parsed = Self::default();
        let joined = text.replace("\r\n", "\n").replace("\\\n", " ");
        for line in joined.split(['\n', '\r']).map(str::trim) {
            if let Some(found) = pin.captures(line) {
                let part = |number| found.get(number).map_or("", |it| it.as_str()).to_owned();
                parsed.pins.push(Pin {
                    name: python_name(&found[1]),
                    extras: part(2),
                    version: part(3),
                    marker: part(4),
                    text: format!("{line}\n"),
                });
            } else if line.starts_with('#') {
                parsed
                    .pins
                    .last_mut()
                    .into_iter()
                    .for_each(|pin| pin.text += &format!("{line}\n"));
            } else if !line.is_empty() {
                parsed.others += &format!("{line}\n");
                if index.is_match(line) {
                    parsed.indexes += &format!("{line}\n");
                }
            }
        }
        parsed
    }
}

pub fn read(text: &str) -> Lock {
    let mut lock = Lock::default();
    for pin in Requirements::parse(text).pins {
        lock.add(&pin.name, &pin.version);
        // uv and pip-compile say in a comment who asks for each.
        let via = pin.text.split_once("# via").unwrap_or_default().1;
        for dependent in via.split([' ', ',', '#', '\n']).filter(|it| !it.is_empty()) {
            lock.add_need(&python_name(dependent), &pin.name);
        }
    }
    lock
}

/// Resolves `input` and any files among the `arguments`, keeping to the `preferred` pins where it can.
pub fn compile(
    tools: &Tools,
    folder: &Path,
    input: &str,
    preferred: &str,
    arguments: &[String],
) -> Result<String> {
    fs::write(folder.join(INPUT), input)?;
    fs::write(folder.join(OUTPUT), preferred)?;
    let mut words = vec![
        "pip",
        "compile",
        "--quiet",
        "--no-header",
        "--no-strip-extras",
    ];
    words.extend([INPUT, "--output-file", OUTPUT]);
    words.extend(tools.has_no_index.then_some("--no-index"));
    words.extend(arguments.iter().map(String::as_str));
    tools.run(Tool::Uv, folder, words)?;
    Ok(decode(&fs::read(folder.join(OUTPUT))?).into_owned())
}

pub fn write(mix: &Mix) -> Result<()> {
    let old = Requirements::parse(&mix.old.texts.join("\n"));
    let new = Requirements::parse(&mix.new.texts.join("\n"));
    let (mut input, mut preferred) = (new.indexes.clone(), String::new());
    let removed = old.pins.iter();
    let removed = removed.filter(|pin| mix.new.lock.versions_of(&pin.name).next().is_none());
    for pin in new.pins.iter().chain(removed) {
        let mut changes = mix.changes.iter().filter(|change| change.name == pin.name);
        let Some(change) = changes.find(|it| it.to.as_ref().is_none_or(|to| *to == pin.version))
        else {
            input += &pin.exact();
            continue;
        };
        // An added package that is not wanted yet comes in only if another asks for it.
        match (mix.version_of(change), mix.wanted_of(change)) {
            (None, _) => preferred += &pin.exact(),
            (version, Some(_)) => input += &pin.line(version),
            (version, None) => {
                input += &pin.line(None);
                preferred += &pin.line(version);
            }
        }
    }
    let has_hashes = new.pins.iter().any(|pin| pin.text.contains("--hash"));
    let arguments = Vec::from_iter(has_hashes.then(|| "--generate-hashes".to_owned()));
    let resolved = compile(mix.tools, mix.folder(), &input, &preferred, &arguments)?;
    let resolved = Requirements::parse(&resolved).pins;

    for ((file, old), new) in mix.files.iter().zip(&mix.old.texts).zip(&mix.new.texts) {
        let own = read(&format!("{old}\n{new}"));
        let mut text = Requirements::parse(new).others;
        for pin in &resolved {
            let is_in = |lock: &Lock| lock.versions_of(&pin.name).next().is_some();
            if is_in(&own) || !(is_in(&mix.old.lock) || is_in(&mix.new.lock)) {
                text += &pin.text;
            }
        }
        fs::write(file, text)?;
    }
    Ok(())
}

/// The releases above `low` and below `high`, oldest first. uv lists none, but names the newest in
/// a range.
pub fn releases(
    tools: &Tools,
    folder: &Path,
    indexes: &str,
    name: &str,
    [low, high]: [&str; 2],
) -> Result<Vec<String>> {
    let mut releases: Vec<String> = Vec::new();
    loop {
        let high = releases.first().map_or(high, String::as_str);
        let input = format!("{indexes}{name}>{low},<{high}\n");
        let newest = match compile(tools, folder, &input, "", &["--no-deps".into()]) {
            Ok(resolved) => read(&resolved).versions_of(name).next().map(Into::into),
            Err(error) => {
                // A release that does not build here is a release all the same.
                let Conflict(complaint) = error.downcast()?;
                let unbuilt = regex!(r"Failed to build `[^`=]+==([^`]+)`").captures(&complaint);
                unbuilt.map(|found| found[1].to_owned())
            }
        };
        match newest {
            Some(newest) if !releases.contains(&newest) => releases.insert(0, newest),
            _ => return Ok(releases),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pins_are_read_however_they_were_written() {
        let lock = read(
            "-i https://example.com/simple\r\nFlask[async] == 1.1.4  # the app\r\n\r\n\
             Jinja2==2.11.3 ; os_name != 'nt' \\\r\n    --hash=sha256:00\r\n    # via flask\r\n\
             Markup_Safe==2.0.1\n  # via\n  #   -r in.txt\n  #   jinja2\nloose>=1\nwild==1.*\n-e .\n",
        );
        assert_eq!(
            Vec::from_iter(lock.names()),
            ["flask", "jinja2", "markup-safe"]
        );
        assert!(lock.has("flask", "1.1.4") && lock.has("jinja2", "2.11.3"));
        assert_eq!(lock.required_by("markup-safe"), ["flask", "jinja2"]);
    }
}
