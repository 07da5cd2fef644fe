//! The arguments of `locate`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;

use super::command::{Evidence, Request, locate};
use crate::config::{flags, span};
use crate::output::Context;

flags!(ReportFlags: "report");

#[derive(Args)]
#[command(after_help = "\
Examples:
  git culprit locate -- pytest tests/
  git culprit locate --commit HEAD~3 -- cargo test
  git culprit locate --coverage coverage.json --junit report.xml --report suspects.html
  git culprit locate --logs runs/")]
pub struct LocateArgs {
    /// coverage.py JSON with contexts; or LCOV, Cobertura or Go profiles, each named after its
    /// test. Files, folders or globs
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with_all = ["logs", "command"])]
    coverage: Vec<PathBuf>,
    /// JUnit XML with the outcomes of those tests
    #[arg(long, value_name = "PATH", num_args = 1.., conflicts_with_all = ["logs", "command"])]
    junit: Vec<PathBuf>,
    /// Rank log events and spans: DIR/pass and DIR/fail hold a file or folder for each run
    #[arg(long, value_name = "DIR", conflicts_with_all = ["command", "commit", "include_tests"])]
    logs: Option<PathBuf>,
    /// How suspects are scored
    #[arg(long, value_parser = ["ochiai", "tarantula", "dstar"], ignore_case = true, default_value = "ochiai")]
    formula: String,
    /// Keep to the lines that this commit touched
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    /// How many suspects to list [default: 10, and all in JSON]
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
    /// Rank the lines of test code too
    #[arg(long)]
    include_tests: bool,
    /// The limit for pytest as a whole, or for each test of cargo
    #[arg(long, value_name = "DUR", requires = "command", value_parser = span)]
    timeout: Option<std::time::Duration>,
    /// A pytest or cargo test command, to be run with coverage
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    command: Vec<String>,
    #[command(flatten)]
    reports: ReportFlags,
}

impl LocateArgs {
    pub fn execute(self, context: &mut Context) -> Result<u8> {
        let evidence = match (self.logs, self.coverage.is_empty(), self.junit.is_empty()) {
            (Some(folder), ..) => Evidence::Logs(folder),
            (None, false, false) => Evidence::Results {
                coverage: self.coverage,
                junit: self.junit,
            },
            (None, true, true) if !self.command.is_empty() => Evidence::Command {
                words: self.command,
                timeout: self.timeout,
            },
            (None, true, true) => bail!(
                "locate needs a test command (-- pytest), finished results (--coverage PATH \
                 --junit PATH) or logs (--logs DIR)"
            ),
            (None, ..) => bail!(
                "--coverage and --junit go together: which lines each test ran, and which tests \
                 failed"
            ),
        };
        let request = Request {
            evidence,
            formula: serde_json::from_value(self.formula.to_lowercase().into())?,
            commit: self.commit,
            include_tests: self.include_tests,
            top: self.top.map(NonZeroUsize::get),
            settings: self.reports.0.settings()?,
        };
        locate(context, &request)
    }
}
