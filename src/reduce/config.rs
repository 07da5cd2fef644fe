//! `reduce config`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde_json::json;

use super::output::{Output, read_file};
use super::report::{Kept, Listing, Reduction, Verdict};
use super::stored::Fingerprint;
use super::units::config::{Config, Settings, Syntax};
use super::{Kind, Request};
use crate::engine::reduce::{Selection, Units};
use crate::output::Context;
use crate::probe::{Input, Job};
use crate::repo::Repo;
use crate::sys::files::FileCopy;

pub struct ConfigRequest {
    pub good: PathBuf,
    pub bad: PathBuf,
    pub syntax: Option<Syntax>,
    /// Also give the probe every setting as a variable.
    pub export: bool,
    pub show_values: bool,
}

struct ConfigKind<'a> {
    request: &'a ConfigRequest,
    file_name: PathBuf,
    mode: Option<u32>,
    /// Every value of both files.
    secrets: Vec<String>,
}

pub fn config(context: &mut Context, request: &Request, input: &ConfigRequest) -> Result<u8> {
    let place = request.place(context, Repo::discover().ok(), false)?;
    let settings = &place.settings;
    let ((good, good_mode), (bad, bad_mode)) = (read_file(&input.good)?, read_file(&input.bad)?);
    let named = |file: &FileCopy| Syntax::of_name(&file.path.to_string_lossy());
    let fuller = if bad.bytes.len() > good.bytes.len() {
        &bad
    } else {
        &good
    };
    let syntax = input
        .syntax
        .or(named(&good))
        .or(named(&bad))
        .unwrap_or_else(|| Syntax::guess(&fuller.bytes));
    let fingerprint = Fingerprint::default()
        .with("config")
        .with(serde_json::to_vec(&(syntax, input.export))?);
    let fingerprint = fingerprint
        .with(good.path.as_os_str().as_encoded_bytes())
        .with(&good.bytes)
        .with(&bad.bytes);
    let read = |bytes, path: &Path| {
        Settings::read(bytes, syntax).with_context(|| {
            format!(
                "cannot read {} as {} (--format names another)",
                path.display(),
                syntax.name()
            )
        })
    };
    let units = Config::new(read(good.bytes, &input.good)?, read(bad.bytes, &input.bad)?);
    ensure!(
        units.count() > 0,
        "{} and {} differ in no key, so there is nothing to reduce",
        input.good.display(),
        input.bad.display()
    );
    let kind = ConfigKind {
        request: input,
        file_name: good.path,
        mode: Some(good_mode.unwrap_or(0o600) & bad_mode.unwrap_or(0o600)),
        secrets: units.values(),
    };
    request.check_outputs(
        settings,
        &[&input.good, &input.bad],
        &Output::File(Vec::new(), None),
    )?;
    let inherited = inherited(&units).filter(|_| input.export);
    let mut ran = request
        .session(&kind, units, &place, fingerprint, None)?
        .run(context)?;
    if let Some(name) = inherited {
        ran.ledger.warn(&format!("{name} is set in your environment, so the probe saw it even where a candidate has no such key"));
    }
    request.finish(context, &kind, settings, &ran)
}

/// A key that only one of the files has, and that the environment would stand in for.
fn inherited(units: &Config) -> Option<String> {
    let one_sided = units
        .differences
        .iter()
        .filter(|key| key.good.is_none() || key.bad.is_none());
    let mut names = one_sided.map(|difference| difference.key.replace('.', "_"));
    names.find(|name| std::env::vars_os().any(|(set, _)| set == name.as_str()))
}

impl Kind for ConfigKind<'_> {
    type Units = Config;

    const EMPTY: (&'static str, Verdict) = (
        "the empty change fails too: the good file fails as it is. Check that the probe reads {} \
         or $CULPRIT_INPUT, and name the failure with --match",
        Verdict::NotReproduced,
    );

    fn name(&self) -> String {
        self.request.bad.display().to_string()
    }

    fn job(&self, units: &Config, kept: &Selection) -> Job {
        let file = FileCopy {
            path: self.file_name.clone(),
            bytes: units.render(kept),
            executable: false,
        };
        Job {
            input: Some(Input::File(file)),
            env: if self.request.export {
                units.variables(kept)
            } else {
                Vec::new()
            },
            ..Job::default()
        }
    }

    fn output(&self, units: &Config, kept: &Selection) -> Output {
        Output::File(units.render(kept), self.mode)
    }

    fn size(&self, _: &Config, kept: &Selection) -> (usize, &'static str) {
        (kept.len(), "differing key")
    }

    fn describe(&self, units: &Config, kept: &Selection, reduction: &mut Reduction) {
        let mut columns = vec!["Key", "Change"];
        let (mut rows, mut changes) = (Vec::new(), Vec::new());
        for difference in kept.iter().map(|unit| &units.differences[unit]) {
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
            if self.request.show_values {
                row.extend([good, bad].map(|value| value.clone().unwrap_or_default()));
                (record["good"], record["bad"]) = (json!(good), json!(bad));
            }
            rows.push(row);
            changes.push(record);
        }
        if self.request.show_values {
            columns.extend(["Good", "Bad"]);
        }
        reduction.kept = Kept::Items(changes.iter().map(|it| it["key"].clone()).collect());
        reduction.details.insert("changes".into(), changes.into());
        reduction.listing = Listing::table(&columns, rows.into_iter());
    }

    /// Goes word by word, because a signature or a cut line may hold only a part of a value.
    fn redact(&self, text: &str) -> String {
        let reveals = |word: &str| {
            let holds = |value: &String| match word.len() {
                0 | 1 => false,
                2 | 3 => value
                    .split(|c: char| !c.is_alphanumeric())
                    .any(|own| own == word),
                _ => value.contains(word) || (value.len() >= 4 && word.contains(value.as_str())),
            };
            !self.request.show_values && self.secrets.iter().any(holds)
        };
        let pieces = text
            .split_inclusive(|c: char| !c.is_alphanumeric())
            .flat_map(|piece| {
                let (word, rest) =
                    piece.split_at(piece.trim_end_matches(|c: char| !c.is_alphanumeric()).len());
                [if reveals(word) { "***" } else { word }, rest]
            });
        pieces.collect()
    }
}
