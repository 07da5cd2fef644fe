//! What is run, and how its end is judged.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::Settings;
use crate::config::values::{assignment, one_of, span};
use crate::probe::{OnCrash, OnOther, OnTimeout, ProbeSpec};

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Probe")]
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
    /// Judge this one test in the report named by --junit
    #[arg(long, value_name = "NAME")]
    pub test: Option<String>,
    /// The JUnit XML that the probe writes: a file, a folder or a glob
    #[arg(long, value_name = "PATH")]
    pub junit: Option<String>,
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
        Ok(())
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
        let probe = self.probe.clone();
        ensure!(
            probe.test.is_some() == probe.junit.is_some(),
            "--test and --junit go together: the test's name, and the report that the probe writes"
        );
        Ok(self.judging.applied_to(ProbeSpec {
            command: probe.run,
            build: probe.build,
            env: probe.env.into_iter().collect(),
            pattern: probe.pattern,
            test: probe.test,
            junit: probe.junit,
            conditions: self.provoking.conditions(),
            ..ProbeSpec::default()
        }))
    }
}
