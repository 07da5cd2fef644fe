//! Every option under the name that it has as a flag and as a key. `None` is "not given".

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::values::{Chance, PathPrior, Span, one_or_many};
use crate::probe::{OnCrash, OnOther, OnTimeout, ProbeSpec};
use crate::workers::driver::Budget;

const MOST_JOBS: usize = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Find {
    #[default]
    Regression,
    Fix,
}

/// Declares the options once, so that none can be left out of `or`.
macro_rules! options {
    ($($(#[$attribute:meta])* $name:ident: $kind:ty,)*) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
        pub struct Options {
            $($(#[$attribute])*
            #[serde(skip_serializing_if = "Option::is_none")]
            pub $name: Option<$kind>,)*
        }

        impl Options {
            /// These options, with `fallback`'s where they give none.
            pub fn or(self, fallback: Self) -> Self {
                Self { $($name: self.$name.or(fallback.$name),)* }
            }
        }
    };
}

options! {
    #[serde(alias = "old", deserialize_with = "one_or_many")] good: Vec<String>,
    #[serde(alias = "new")] bad: String,
    find: Find,
    #[serde(deserialize_with = "one_or_many")] path: Vec<String>,
    first_parent: bool,
    descend: bool,
    deepen: bool,

    confidence: Chance,
    min_rate: Chance,
    deterministic: bool,
    old_rate: Chance,
    new_rate: Chance,
    #[serde(deserialize_with = "one_or_many")] prior: Vec<PathPrior>,
    history: PathBuf,
    reads_history: bool,
    build_cost: f64,

    #[serde(deserialize_with = "one_or_many")] run: Vec<String>,
    probe: String,
    build: String,
    env: BTreeMap<String, String>,
    #[serde(rename = "match")] pattern: String,
    test: String,
    junit: String,
    on_other: OnOther,
    timeout: Span,
    on_timeout: OnTimeout,
    on_crash: OnCrash,
    #[serde(deserialize_with = "one_or_many")] pin: Vec<PathBuf>,
    #[serde(deserialize_with = "one_or_many")] patch: Vec<PathBuf>,
    #[serde(deserialize_with = "one_or_many")] cherry_pick: Vec<String>,

    jobs: usize,
    #[serde(deserialize_with = "one_or_many")] launcher: Vec<String>,
    worker_program: String,
    worker_timeout: Span,
    in_place: bool,
    no_checkout: bool,
    clean: bool,

    max_runs: u64,
    max_time: Span,
    explain: bool,
    seed: u64,
    fresh: bool,
    state_dir: PathBuf,
    work_dir: PathBuf,

    json: bool,
    #[serde(deserialize_with = "one_or_many")] report: Vec<PathBuf>,
    events: PathBuf,
    otlp_file: PathBuf,
    probes: BTreeMap<String, Options>,
}

impl Options {
    pub fn confidence(&self) -> Result<f64> {
        let confidence = self.confidence.map_or(0.95, |chance| chance.0);
        ensure!(
            (0.5..1.0).contains(&confidence),
            "--confidence must be at least 0.5 and below 1; --deterministic trusts single runs"
        );
        Ok(confidence)
    }

    /// One worker for each launcher unless `--jobs` says otherwise.
    pub fn jobs(&self) -> Result<usize> {
        let jobs = self
            .jobs
            .unwrap_or(self.launcher.as_ref().map_or(1, |all| all.len().max(1)));
        ensure!(
            (1..=MOST_JOBS).contains(&jobs),
            "--jobs must be from 1 to {MOST_JOBS}"
        );
        Ok(jobs)
    }

    pub fn min_rate(&self) -> f64 {
        self.min_rate.map_or(0.05, |chance| chance.0)
    }

    /// Every option that names a file or a folder.
    pub fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let lists = [&mut self.pin, &mut self.patch, &mut self.report];
        let single = [
            &mut self.history,
            &mut self.state_dir,
            &mut self.work_dir,
            &mut self.events,
            &mut self.otlp_file,
        ];
        lists
            .into_iter()
            .flatten()
            .flatten()
            .chain(single.into_iter().flatten())
    }

    /// Makes the paths mean the same from any folder.
    pub fn make_paths_absolute(&mut self) -> Result<()> {
        for path in self.paths_mut() {
            *path = std::path::absolute(&*path).context("a path is empty")?;
        }
        Ok(())
    }

    /// Less the options that say which search this is.
    pub fn without_range(self) -> Self {
        Self {
            good: None,
            bad: None,
            find: None,
            path: None,
            prior: None,
            first_parent: None,
            descend: None,
            seed: None,
            ..self
        }
    }

    pub fn budget(&self) -> Budget {
        Budget {
            runs: self.max_runs,
            time: self.max_time.map(|span| span.0),
        }
    }

    /// The probe as the user wrote it. Its command is empty if none was given.
    pub fn probe_spec(&self) -> Result<ProbeSpec> {
        if let Some(pattern) = &self.pattern {
            regex::bytes::Regex::new(pattern).context("--match is not a regular expression")?;
        }
        ensure!(
            self.test.is_some() == self.junit.is_some(),
            "--test and --junit go together: the test's name, and the report that the probe writes"
        );
        Ok(ProbeSpec {
            command: self.run.clone().unwrap_or_default(),
            build: self.build.clone(),
            env: self.env.clone().unwrap_or_default(),
            pattern: self.pattern.clone(),
            test: self.test.clone(),
            junit: self.junit.clone(),
            on_other: self.on_other.unwrap_or_default(),
            timeout: self.timeout.map(|span| span.0),
            on_timeout: self.on_timeout.unwrap_or_default(),
            on_crash: self.on_crash.unwrap_or_default(),
            invert: false,
        })
    }
}
