//! What is run, and how its end is judged.

mod metric;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::Settings;
use crate::config::values::{assignment, one_of, span};
use crate::probe::{OnCrash, OnOther, OnTimeout, ProbeSpec};
pub use metric::{Measuring, MinChange};

// Only a search of commits takes `each-test` and `Measuring`, so they are no members of the group.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Probe")]
#[group(args = ["run", "probe", "build", "env", "pattern", "test", "junit"])]
pub struct Probe {
    #[arg(long)]
    pub run: Vec<String>,
    /// Use [probes.NAME] of bisect.toml
    #[arg(long, value_name = "NAME")]
    pub probe: Option<String>,
    /// A shell command to run once per commit or candidate; its failure makes that untestable
    #[arg(long, value_name = "CMD")]
    pub build: Option<String>,
    /// Set a variable for the build and the probe (repeatable)
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub env: Vec<(String, String)>,
    /// Count a failure only if its output matches
    #[arg(long = "match", value_name = "REGEX")]
    pub pattern: Option<String>,
    /// Judge this test in the report named by --junit (repeatable)
    #[arg(long, value_name = "NAME")]
    pub test: Vec<String>,
    /// Give a verdict for each test of --junit that fails at the new end
    #[arg(long)]
    pub each_test: bool,
    /// The JUnit XML that the probe writes: a file, a folder or a glob
    #[arg(long, value_name = "PATH")]
    pub junit: Option<String>,
    #[command(flatten)]
    pub measuring: Measuring,
}

/// These may change when a search is resumed.
#[derive(Args, Clone, Debug, PartialEq)]
#[command(next_help_heading = "Running")]
pub struct Judging {
    /// What a failure other than the one asked for counts as
    #[arg(long, default_value = "skip", value_parser = one_of::<OnOther>(&["pass", "skip"]))]
    pub on_other: OnOther,
    /// The limit for one run, as 90s or 10m
    #[arg(long, value_name = "DUR", value_parser = span)]
    pub timeout: Option<Duration>,
    /// What a run that hits --timeout counts as
    #[arg(long, default_value = "skip", value_parser = one_of::<OnTimeout>(&["skip", "fail"]))]
    pub on_timeout: OnTimeout,
    /// What death by signal, or a status of 128 and above, leads to
    #[arg(long, default_value = "abort", value_parser = one_of::<OnCrash>(&["abort", "fail", "skip"]))]
    pub on_crash: OnCrash,
}

impl Probe {
    pub(super) fn check(&self) -> Result<()> {
        if let Some(pattern) = &self.pattern {
            regex::bytes::Regex::new(pattern).context("--match is not a regular expression")?;
        }
        self.measuring.check()
    }
}

impl Judging {
    /// `spec`, with these rules in place of its own.
    pub fn applied_to(&self, spec: ProbeSpec) -> ProbeSpec {
        ProbeSpec {
            on_other: self.on_other,
            timeout: self.timeout,
            on_timeout: self.on_timeout,
            on_crash: self.on_crash,
            ..spec
        }
    }
}

impl Settings {
    /// The probe as the user wrote it. Its command is empty if none was given.
    pub fn probe_spec(&self) -> Result<ProbeSpec> {
        let mut probe = self.probe.clone();
        let metric = probe.measuring.metric();
        let mut seen = std::collections::HashSet::new();
        probe.test.retain(|name| seen.insert(name.clone()));
        let judges_tests = probe.each_test || !probe.test.is_empty();
        ensure!(
            probe.junit.is_some() || !probe.each_test,
            "--each-test needs --junit, the report that the probe writes"
        );
        ensure!(
            judges_tests == probe.junit.is_some(),
            "--test and --junit go together: the test's name, and the report that the probe \
             writes. --each-test judges every test that fails"
        );
        ensure!(
            !probe.each_test || probe.test.is_empty(),
            "give either --each-test or --test. --no-each-test overrides bisect.toml"
        );
        ensure!(
            metric.is_none() || !judges_tests && probe.pattern.is_none(),
            "a search for a number judges no failure, so it takes none of --test, --each-test and \
             --match"
        );
        if probe.run.is_empty() && !probe.measuring.needs_probe() {
            probe.run = vec!["exit 0".into()];
        }
        let (test, tests) = match probe.test.len() {
            1 => (probe.test.pop(), Vec::new()),
            _ => (None, probe.test),
        };
        Ok(self.judging.applied_to(ProbeSpec {
            command: probe.run,
            build: probe.build,
            env: probe.env.into_iter().collect(),
            pattern: probe.pattern,
            test,
            tests,
            each_test: probe.each_test,
            junit: probe.junit,
            metric,
            warmup: probe.measuring.warmup(),
            trusts_status: self.checkouts.no_detect,
            conditions: self.provoking.conditions(),
            ..ProbeSpec::default()
        }))
    }
}
