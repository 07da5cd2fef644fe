//! `reduce config`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use serde_json::json;

use super::input::read_file;
use super::output::Content;
use super::reducible::{Origin, Reducible};
use super::report::{Kept, Listing, Reduction, ReductionVerdict};
use super::task::CommonArgs;
use super::units::config::{ConfigDiff, SettingsFile, Syntax};
use crate::config::one_of;
use crate::engine::reduce::{Selection, Units, identity_of};
use crate::output::Context;
use crate::sys::files::FileCopy;
use crate::workers::session::Fingerprint;

#[derive(Args)]
pub struct ConfigArgs {
    /// Settings that work: .env, JSON, TOML, YAML or INI
    good: PathBuf,
    /// Settings that fail
    bad: PathBuf,
    /// The files' format [default: by their names, else by their content]
    #[arg(long, value_parser = one_of::<Syntax>(&["env", "json", "toml", "yaml", "ini"]))]
    format: Option<Syntax>,
    /// Also export each candidate's settings to the probe
    #[arg(long)]
    env: bool,
    /// Show values in the result and in reports, although they may be secrets
    #[arg(long)]
    show_values: bool,
    /// Where to write GOOD with the fewest keys of BAD
    #[arg(long, short)]
    out: PathBuf,
    #[command(flatten)]
    common: CommonArgs,
}

/// The keys that differ, as units.
struct ConfigKeys {
    diff: ConfigDiff,
    /// Whether the probe also gets every setting as a variable.
    export: bool,
    show_values: bool,
    /// Every value of both files.
    secrets: Vec<String>,
}

impl ConfigArgs {
    pub fn execute(self, context: &mut Context) -> Result<u8> {
        let task = self.common.resolve(context, self.out, None)?;
        let ((good, good_mode), (bad, bad_mode)) = (read_file(&self.good)?, read_file(&self.bad)?);
        let named = |file: &FileCopy| Syntax::of_name(&file.path.to_string_lossy());
        let fuller = std::cmp::max_by_key(&bad.bytes, &good.bytes, |bytes| bytes.len());
        let syntax = self.format.or(named(&good)).or(named(&bad));
        let syntax = syntax.unwrap_or_else(|| Syntax::guess(fuller));
        let mut origin = Origin {
            name: self.bad.display().to_string(),
            file_name: good.path.clone(),
            mode: Some(good_mode.unwrap_or(0o600) & bad_mode.unwrap_or(0o600)),
            fingerprint: Fingerprint::default()
                .with("config")
                .with(serde_json::to_vec(&(syntax, self.env))?)
                .with_file(&good)
                .with(&bad.bytes),
            ..Origin::default()
        };
        let read = |bytes, path: &Path| {
            let (path, format) = (path.display(), syntax.name());
            SettingsFile::read(bytes, syntax)
                .with_context(|| format!("cannot read {path} as {format} (--format names another)"))
        };
        let diff = ConfigDiff::new(read(good.bytes, &self.good)?, read(bad.bytes, &self.bad)?);
        ensure!(
            !diff.differences.is_empty(),
            "{} and {} differ in no key, so there is nothing to reduce",
            self.good.display(),
            self.bad.display()
        );
        task.check_outputs(&[&self.good, &self.bad], None)?;
        if self.env
            && let Some(name) = inherited(&diff)
        {
            origin.warnings.push(format!(
                "{name} is set in your environment, so the probe saw it even where a candidate has \
                 no such key"
            ));
        }
        let keys = ConfigKeys {
            export: self.env,
            show_values: self.show_values,
            secrets: diff.values(),
            diff,
        };
        task.run(context, keys, &origin)
    }
}

/// A key that only one of the files has, and that the environment would stand in for.
fn inherited(diff: &ConfigDiff) -> Option<String> {
    let one_sided = diff
        .differences
        .iter()
        .filter(|key| key.good.is_none() || key.bad.is_none());
    let mut names = one_sided.map(|difference| difference.key.replace('.', "_"));
    names.find(|name| std::env::vars_os().any(|(set, _)| set == name.as_str()))
}

/// Short words occur in many values by chance, so they count only as whole words of one.
fn reveals(word: &str, value: &str) -> bool {
    match word.len() {
        0 | 1 => false,
        2 | 3 => (value.split(|c: char| !c.is_alphanumeric())).any(|own| own == word),
        _ => value.contains(word) || (value.len() >= 4 && word.contains(value)),
    }
}

impl Units for ConfigKeys {
    fn count(&self) -> usize {
        self.diff.differences.len()
    }

    fn identity(&self, kept: &Selection) -> u64 {
        identity_of(kept)
    }
}

impl Reducible for ConfigKeys {
    const EMPTY: (&'static str, ReductionVerdict) = (
        "the empty change fails too: the good file fails as it is. Check that the probe reads {} \
         or $CULPRIT_INPUT, and name the failure with --match",
        ReductionVerdict::NotReproduced,
    );

    fn noun(&self) -> &'static str {
        "key"
    }

    fn content(&self, kept: &Selection) -> Content {
        Content::File(self.diff.render(kept))
    }

    fn variables(&self, kept: &Selection) -> Vec<(String, String)> {
        let exported = self.export.then(|| self.diff.variables(kept));
        exported.unwrap_or_default()
    }

    fn size(&self, kept: &Selection) -> (usize, &'static str) {
        (kept.len(), "differing key")
    }

    fn describe(&self, kept: &Selection, reduction: &mut Reduction) {
        let mut columns = vec!["Key", "Change"];
        let (mut rows, mut changes) = (Vec::new(), Vec::new());
        for difference in kept.iter().map(|unit| &self.diff.differences[unit]) {
            let (key, good, bad) = (&difference.key, &difference.good, &difference.bad);
            let change = match (good, bad) {
                (None, _) => "added",
                (_, None) => "removed",
                _ => "changed",
            };
            let (mut row, mut record) = (
                vec![key.clone(), change.into()],
                json!({ "key": key, "change": change }),
            );
            if self.show_values {
                row.extend([good, bad].map(|value| value.clone().unwrap_or_default()));
                (record["good"], record["bad"]) = (json!(good), json!(bad));
            }
            rows.push(row);
            changes.push(record);
        }
        if self.show_values {
            columns.extend(["Good", "Bad"]);
        }
        reduction.kept = Kept::Items(changes.iter().map(|it| it["key"].clone()).collect());
        reduction.details.insert("changes".into(), changes.into());
        reduction.listing = Listing::table(&columns, rows.into_iter());
    }

    /// Masks word by word, because a signature or a cut line may hold only a part of a value.
    fn redact(&self, text: &str) -> String {
        if self.show_values {
            return text.into();
        }
        let pieces = text
            .split_inclusive(|c: char| !c.is_alphanumeric())
            .flat_map(|piece| {
                let (word, rest) =
                    piece.split_at(piece.trim_end_matches(|c: char| !c.is_alphanumeric()).len());
                [
                    if self.secrets.iter().any(|value| reveals(word, value)) {
                        "***"
                    } else {
                        word
                    },
                    rest,
                ]
            });
        pieces.collect()
    }
}
