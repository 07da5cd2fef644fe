//! Reading `bisect.toml`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Options;
use crate::sys::files;
use crate::text;

pub const FILE_NAME: &str = "bisect.toml";
const LARGEST_FILE: u64 = 1 << 20;

/// Flags over the chosen probe over the rest of the file.
///
/// The file is `explicit`, or else the nearest `bisect.toml` from the current folder up to `top`.
pub fn resolve(flags: Options, explicit: Option<&Path>, top: Option<&Path>) -> Result<Options> {
    let path = explicit.map(Path::to_owned).or_else(|| discover(top));
    let mut file = path.as_deref().map(load).transpose()?.unwrap_or_default();
    let mut probes = file.probes.take().unwrap_or_default();
    let default_probe = file.probe.take();
    // A command on the command line replaces the file's default probe, predicates and all.
    let name = match (&flags.probe, &flags.run) {
        (Some(name), _) => Some(name.clone()),
        (None, Some(_)) => None,
        (None, None) if probes.len() == 1 && file.run.is_none() => {
            default_probe.or_else(|| probes.keys().next().cloned())
        }
        (None, None) => default_probe,
    };
    let Some(name) = name else {
        return Ok(flags.or(file));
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
    Ok(flags.or(probe).or(file))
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

fn load(path: &Path) -> Result<Options> {
    let bytes = files::read_at_most(path, LARGEST_FILE)?;
    let mut options = parse(&text::decode(&bytes)).with_context(|| path.display().to_string())?;
    let folder = std::path::absolute(path)?.with_file_name("");
    anchor_paths(&mut options, &folder);
    Ok(options)
}

pub fn parse(source: &str) -> Result<Options> {
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let source = source.trim_end_matches(['\x1a', '\0']);
    let options: Options = toml::from_str(source).map_err(|error| explain(&error, source))?;
    for (name, probe) in options.probes.iter().flatten() {
        ensure!(
            probe.probes.is_none() && probe.probe.is_none(),
            "[probes.{name}] names another probe: move `probe` and `probes` to the top of the file"
        );
    }
    Ok(options)
}

fn explain(error: &toml::de::Error, source: &str) -> anyhow::Error {
    let offset = error.span().map_or(0, |span| span.start).min(source.len());
    let line = source.as_bytes()[..offset]
        .iter()
        .filter(|&&byte| byte == b'\n')
        .count()
        + 1;
    // serde's message quotes the unknown key and then every known one.
    let mut quoted = error.message().split('`').skip(1).step_by(2);
    if error.message().starts_with("unknown field")
        && let Some(key) = quoted.next()
        && let Some(known) = text::nearest(&key.to_lowercase().replace('_', "-"), quoted)
    {
        return anyhow!("line {line}: unknown key `{key}`. Did you mean `{known}`?");
    }
    let written: String = source
        .lines()
        .nth(line - 1)
        .unwrap_or("")
        .trim()
        .chars()
        .take(80)
        .collect();
    let hint = match written.contains(['\u{a0}', '\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}']) {
        true => {
            ". The line has a no-break space or a curly quote, as text copied from a page does: type it again"
        }
        false => "",
    };
    anyhow!(
        "line {line} (`{written}`): {}{hint}",
        error.message().trim()
    )
}

/// Paths in the file are relative to the file, wherever the user stands.
fn anchor_paths(options: &mut Options, folder: &Path) {
    for path in options.paths_mut() {
        *path = folder.join(&*path);
    }
    for probe in options
        .probes
        .iter_mut()
        .flat_map(|probes| probes.values_mut())
    {
        anchor_paths(probe, folder);
    }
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
        let flags = Options {
            max_runs: Some(4),
            ..Options::default()
        };
        let options = resolve(flags, Some(&path), None).unwrap();
        assert_eq!(
            (options.jobs, options.seed, options.max_runs),
            (Some(2), Some(3), Some(4))
        );
        assert_eq!(options.pin, Some(vec![folder.path().join("p")]));
    }
}
