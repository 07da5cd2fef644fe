//! The hints that the user gives, and those that their command holds.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};

use crate::config::Settings;
use crate::engine::bisect::{Commits, Role};
use crate::repo::Repo;
use crate::suspects::{Files, Hint};
use crate::text;

/// The limit on one hint, in megabytes. It is far above the log of one failing job.
const MOST_MEGABYTES: u64 = 32;

#[derive(Default)]
pub struct Hints {
    texts: Vec<String>,
    /// Why each hint that is of no use was left out. None of them quotes a hint.
    pub warnings: Vec<String>,
}

impl Hints {
    /// Reads `--hint` and `--hint-file`. Standard input can be read only once.
    pub fn read(settings: &Settings) -> Result<Self> {
        let (mut hints, known) = (Self::default(), &settings.knowledge);
        if known.no_hints {
            return Ok(hints);
        }
        for text in &known.hint {
            hints.add("--hint", text.as_bytes());
        }
        for path in &known.hint_file {
            let name = format!("--hint-file {}", path.display());
            let bytes = read_start(path).with_context(|| format!("cannot read {name}"))?;
            hints.add(&name, &bytes);
        }
        Ok(hints)
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    fn add(&mut self, name: &str, bytes: &[u8]) {
        let text = text::decode(bytes);
        let fault = if bytes.len() as u64 > MOST_MEGABYTES << 20 {
            format!("is over {MOST_MEGABYTES} MB. Cut it to the failure, as with `tail -n 2000`")
        } else if text::is_binary(text.as_bytes()) {
            "is not text. Give a test, a traceback, a log or a sentence".into()
        } else if text.trim().is_empty() {
            "is empty".into()
        } else {
            return self.texts.push(text.into_owned());
        };
        self.warnings.push(format!("{name} {fault}"));
    }

    /// What the user's texts and the words of the command say.
    pub(super) fn with_command(&self, settings: &Settings, files: &Files) -> Hint {
        let mut hint = Hint::default();
        for text in &self.texts {
            hint.add_text(text, files);
        }
        hint.add_command(&settings.probe.run, files);
        hint
    }
}

/// The files of the end at which the probe fails.
pub(super) fn failing_files<'a>(
    repo: &'a Repo,
    settings: &Settings,
    commits: &Commits,
) -> Files<'a> {
    let old = commits
        .indices()
        .find(|&commit| commits.role(commit) == Role::Old);
    let end = match old {
        Some(old) if settings.range.seeks_fix() => old,
        _ => commits.tip(),
    };
    Files::at(repo, commits.id(end))
}

/// Reads one byte more than a hint may have.
fn read_start(path: &Path) -> std::io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    source
        .take((MOST_MEGABYTES << 20) + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}
