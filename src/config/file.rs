//! Reading `bisect.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use toml::de::{DeTable, ValueDeserializer};

use super::Options;
use super::options::{DECLARED, declared, key_of};
use crate::sys::files;
use crate::text;

pub const FILE_NAME: &str = "bisect.toml";

/// Settings take a few kilobytes, so a larger file is something else.
const LARGEST_FILE: u64 = 1 << 20;

#[derive(Debug, Default)]
struct File {
    top: Options,
    probes: BTreeMap<String, Options>,
}

/// Flags over the chosen probe over the rest of the file.
///
/// The file is that of `--config`, or else the nearest `bisect.toml` from the current folder up
/// to `top`.
pub fn resolve(flags: Options, top: Option<&Path>) -> Result<Options> {
    let path = flags.word("config").map(PathBuf::from);
    let path = path.or_else(|| discover(top));
    let File { top, mut probes } = path.as_deref().map(load).transpose()?.unwrap_or_default();
    // A command on the command line replaces the file's default probe, predicates and all.
    let default = if flags.has("run") {
        None
    } else if probes.len() == 1 && !top.has("run") {
        top.word("probe")
            .or(probes.keys().next().map(String::as_str))
    } else {
        top.word("probe")
    };
    let name = flags.word("probe").or(default).map(str::to_owned);
    let top = top.without(&["probe"]);
    let Some(name) = name else {
        return Ok(flags.or(top));
    };
    let Some(probe) = probes.remove(&name) else {
        let Some(path) = path else {
            bail!("--probe {name} needs a {FILE_NAME}; `git culprit init` writes one")
        };
        let known: Vec<&str> = probes.keys().map(String::as_str).collect();
        let known = if known.is_empty() {
            "none".into()
        } else {
            known.join(", ")
        };
        bail!(
            "{} has no [probes.{name}]. Its probes: {known}",
            path.display()
        );
    };
    // A probe's own variables replace those at the top of the file.
    let top = if probe.has("env") {
        top.without(&["env"])
    } else {
        top
    };
    Ok(flags.or(probe).or(top))
}

fn discover(top: Option<&Path>) -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    let top = top.filter(|top| here.starts_with(top)).unwrap_or(&here);
    let folders = here
        .ancestors()
        .take_while(|folder| folder.starts_with(top));
    folders
        .map(|folder| folder.join(FILE_NAME))
        .find(|path| path.is_file())
}

/// Paths in the file are relative to the file, wherever the user stands.
fn load(path: &Path) -> Result<File> {
    let bytes = files::read_at_most(path, LARGEST_FILE)?;
    let mut file = parse(&text::decode(&bytes)).with_context(|| path.display().to_string())?;
    let folder = std::path::absolute(path)?.with_file_name("");
    for options in file.probes.values_mut().chain([&mut file.top]) {
        *options = std::mem::take(options).anchored_at(&folder)?;
    }
    Ok(file)
}

fn parse(source: &str) -> Result<File> {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let source = source.trim_end_matches(['\x1a', '\0']);
    let table = DeTable::parse(source).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        at_line(source, offset, error.message().trim())
    });
    let mut table = table?.into_inner();
    let mut probes = BTreeMap::new();
    if let Some(all) = table.remove("probes") {
        let refusal = || {
            at_line(
                source,
                all.span().start,
                "write each probe as [probes.NAME]",
            )
        };
        for (name, probe) in all.get_ref().as_table().ok_or_else(refusal)? {
            let probe = probe.get_ref().as_table().ok_or_else(refusal)?;
            ensure!(
                !probe.contains_key("probe") && !probe.contains_key("probes"),
                "[probes.{name}] names another probe: move `probe` and `probes` to the top of the file"
            );
            probes.insert(name.to_string(), options_of(probe, source)?);
        }
    }
    let top = options_of(&table, source)?;
    Ok(File { top, probes })
}

fn options_of(table: &DeTable, source: &str) -> Result<Options> {
    let mut options = Options::default();
    for (key, value) in table {
        let (offset, key) = (key.span().start, key.get_ref());
        let Some(option) = declared(key).filter(|option| key_of(option) != "config") else {
            let keys = DECLARED.get_arguments().map(key_of).chain(["probes"]);
            let keys = keys.filter(|&known| known != "config");
            let known = text::nearest(&key.to_lowercase().replace('_', "-"), keys);
            let (line, known) = (line_of(source, offset), known.unwrap_or_default());
            bail!("line {line}: unknown key `{key}`. Did you mean `{known}`?");
        };
        let read = || {
            let value = serde_json::Value::deserialize(ValueDeserializer::from(value.clone()))?;
            ensure!(!value.is_object() || key == "env", "{key} takes no table");
            let one = Options::default().with(key_of(option), Options::words_of(&value)?);
            one.parse().map(|_| one)
        };
        let one = read().map_err(|error| at_line(source, offset, &error.to_string()));
        options = options.or(one?);
    }
    Ok(options)
}

fn line_of(source: &str, offset: usize) -> usize {
    let before = source.bytes().take(offset);
    before.filter(|&byte| byte == b'\n').count() + 1
}

/// Quotes the line only up to its key, since a value that could not be read cannot be masked.
fn at_line(source: &str, offset: usize, problem: &str) -> anyhow::Error {
    let line = line_of(source, offset);
    let written = source.lines().nth(line - 1).unwrap_or("").trim();
    let key = regex::regex!(r"^([\w.-]{1,80})\s*=").captures(written);
    let key = key.map_or(String::new(), |key| format!(" (`{}`)", &key[1]));
    let hint = if written.contains(['\u{a0}', '\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}']) {
        ". The line has a no-break space or a curly quote, as text copied from a page does: type \
         it again"
    } else {
        ""
    };
    anyhow!("line {line}{key}: {problem}{hint}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_key_is_named_with_its_line_and_the_nearest_known_key() {
        let error = parse("jobs = 2\n\n[probes.unit]\ntimeot = 3\n")
            .unwrap_err()
            .to_string();
        assert_eq!(
            error,
            "line 4: unknown key `timeot`. Did you mean `timeout`?"
        );
        let error = parse("max_runs = 2").unwrap_err().to_string();
        assert!(error.ends_with("`max-runs`?"), "{error}");
    }

    #[test]
    fn a_bad_value_is_named_with_its_line() {
        let error = parse("jobs = 2\r\nconfidence = 95\r\n")
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("line 2") && error.contains("95%"),
            "{error}"
        );
        let error = parse("jobs =\u{a0}2").unwrap_err().to_string();
        assert!(error.contains("no-break space"), "{error}");
    }

    #[test]
    fn flags_win_over_the_probe_and_the_probe_over_the_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(FILE_NAME);
        let source = "jobs = 2\nseed = 2\nmax-runs = 2\n[probes.a]\nrun = 'x'\nseed = 3\nmax-runs = 3\npin = 'p'";
        std::fs::write(&path, source).unwrap();
        let flags = Options::default().with("max-runs", [4]);
        let flags = flags.with("config", [path.display()]);
        let settings = resolve(flags, None).unwrap().settings().unwrap();
        assert_eq!(
            (
                settings.running.jobs(),
                settings.state.seed,
                settings.budget.runs
            ),
            (2, Some(3), Some(4))
        );
        assert_eq!(settings.checkouts.pin, [folder.path().join("p")]);
    }
}
