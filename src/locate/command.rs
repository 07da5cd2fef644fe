//! `locate`: from coverage or logs to a ranking, and from that to reports.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use clap::Args;

use super::gather::TestCommand;
use super::ranking::Ranking;
use super::render::RankingView;
use super::sources::Sources;
use super::{inputs, log_folder};
use crate::config::{Settings, flags, span};
use crate::output::{Context, targets};
use crate::repo::Repo;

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
        ensure!(
            self.coverage.is_empty() == self.junit.is_empty(),
            "--coverage and --junit go together: which lines each test ran, and which tests failed"
        );
        ensure!(
            self.logs.is_some() || !self.junit.is_empty() || !self.command.is_empty(),
            "locate needs a test command (-- pytest), finished results (--coverage PATH --junit \
             PATH) or logs (--logs DIR)"
        );
        let settings = self.reports.0.clone().settings()?;
        targets::check_targets(&settings)?;
        let ranked = self.rank(context, &settings);
        if let Some(status) = context.interrupted() {
            context.ui.note("Interrupted.");
            return Ok(status);
        }
        let (ranking, sources) = ranked?;
        for warning in &ranking.warnings {
            context.ui.warn(warning);
        }
        let view = RankingView {
            ranking: &ranking,
            sources: &sources.texts,
            of_logs: self.logs.is_some(),
            commit: self.commit.as_deref(),
            top: self.top.map(NonZeroUsize::get),
        };
        context.publish(&view, &settings.output.report);
        Ok(0)
    }

    fn rank(&self, context: &mut Context, settings: &Settings) -> Result<(Ranking, Sources)> {
        let formula = serde_json::from_value(self.formula.to_lowercase().into())?;
        // Folders and globs hide which files are inputs, so each is checked as it is found.
        let protect = |input: &Path| targets::check_targets_with(settings, &[], &[input]);
        if let Some(folder) = &self.logs {
            let logs = log_folder::read_folder(folder, protect, context.signal)?;
            return Ok((logs.rank(formula), Sources::default()));
        }
        let here = std::env::current_dir().context("cannot read the current folder")?;
        let repo = Repo::discover();
        let top = repo.as_ref().ok().and_then(Repo::top).map(Path::to_owned);
        let commit = match (&self.commit, repo) {
            (Some(revision), Ok(repo)) => Some((repo.resolve(revision)?, repo)),
            (Some(_), Err(error)) => return Err(error),
            (None, _) => None,
        };
        let mut spectrum = if self.command.is_empty() {
            inputs::read(&self.coverage, &self.junit, protect, context.signal)?
        } else {
            let tests = TestCommand {
                words: &self.command,
                dir: &here,
                env: &[],
                timeout: self.timeout,
                deadline: None,
            };
            tests.gather(context)?
        };
        spectrum.outcomes.check()?;
        spectrum.check()?;
        let sources = Sources::find(&mut spectrum, &here, top.as_deref());
        ensure!(
            self.include_tests || sources.leave_out_tests(&mut spectrum),
            "the coverage holds only test code. Measure the code under test, not an installed copy \
         (for pytest: --cov=PACKAGE), or rank the tests too with --include-tests"
        );
        if let Some((id, repo)) = &commit {
            ensure!(
                sources.keep_to_commit(&mut spectrum, repo, id)?,
                "no test runs a line that {} touched and that is still there. Leave out --commit to \
             rank every line, or find what matters in it with `git culprit reduce commit`",
                crate::text::short_id(id)
            );
        }
        let unread = sources.warning(&spectrum);
        let mut ranking = spectrum.rank(formula, &sources.texts);
        ranking.warnings.extend(unread);
        Ok((ranking, sources))
    }
}
