//! What the four commands share: their options, the checks before the runs, and the result.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::breakdowns::Breakdowns;
use super::output::Content;
use super::reducer::{Reduced, ReducedFor, Reducer, save};
use super::reducible::{Origin, Reducible};
use super::report::ReductionVerdict;
use super::summary::summarize;
use crate::config::{Options, Settings, flags};
use crate::engine::reduce::{Algorithm, Method};
use crate::output::{Context, Format, targets};
use crate::repo::Repo;
use crate::workers::probe_setup::{Ends, ProbeSetup};
use crate::workers::session::resolve_options;

flags!(CommonFlags: "confidence", "min-rate", "deterministic", "Probe", "-env", "Judging", "Running", "Budget", "State", "-search", "report");

#[derive(Args)]
pub struct CommonArgs {
    /// The probe. It fails while the bug is there, and exits with 125 for an invalid candidate.
    /// {} and $CULPRIT_INPUT give the path of a candidate file
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
    /// Also write the result less one unit, which passes
    #[arg(long, value_name = "PATH")]
    passing_out: Option<PathBuf>,
    /// Status 0 means that the bug is there, as in C-Reduce's scripts
    #[arg(long)]
    invert: bool,
    /// Take any failure for the bug, not only those like the first
    #[arg(long, conflicts_with = "pattern")]
    any_failure: bool,
    /// `ddmin` is the classic algorithm, which takes more runs
    #[arg(long, default_value = "adaptive", value_parser = ["adaptive", "ddmin"])]
    algorithm: String,
    /// Run a candidate again even if its outcome is known
    #[arg(long, conflicts_with = "passing_out")]
    no_cache: bool,
    #[command(flatten)]
    flags: CommonFlags,
}

/// A command's options, resolved.
pub struct ReductionTask {
    breakdowns: Breakdowns,
    pub settings: Settings,
    pub repo: Option<Repo>,
    pub method: Method,
    /// Reports whose format is given, whatever their names.
    pub reports: Vec<(PathBuf, Format)>,
    out: PathBuf,
    passing_out: Option<PathBuf>,
    invert: bool,
}

impl CommonArgs {
    /// Only `reduce commit` has `checkouts`, and needs a repository.
    ///
    /// `bisect.toml` describes a test of commits. Its probe serves `reduce commit`, but other input
    /// only if `--probe` asks. Its reports and its way to check out are never used.
    pub fn resolve(
        self,
        context: &mut Context,
        out: PathBuf,
        checkouts: Option<Options>,
    ) -> Result<ReductionTask> {
        let of_commit = checkouts.is_some();
        let repo = match Repo::discover() {
            Err(error) if of_commit => return Err(error),
            repo => repo.ok(),
        };
        let flags = self.flags.0.with_command(&self.command);
        let flags = flags.or(checkouts.unwrap_or_default());
        let ignored: &[&str] = if of_commit || flags.has("probe") {
            &[]
        } else {
            &["Probe", "-env"]
        };
        let (options, settings) = resolve_options(context, &flags, repo.as_ref(), ignored)?;
        let mut method = method_of(&settings);
        method.cache = !self.no_cache;
        method.same_failure &= !self.any_failure && !self.invert;
        if self.algorithm == "ddmin" {
            method.algorithm = Algorithm::Ddmin;
        }
        Ok(ReductionTask {
            breakdowns: Breakdowns::new(&options, self.invert),
            settings,
            repo,
            method,
            reports: Vec::new(),
            out,
            passing_out: self.passing_out,
            invert: self.invert,
        })
    }
}

impl ReductionTask {
    /// Refuses, before any run is spent, outputs that could not be written or would hit an input.
    /// `folder` is the whole input, if that is one.
    pub fn check_outputs(&self, inputs: &[&Path], folder: Option<Content>) -> Result<()> {
        let mut results = [&self.out].into_iter().chain(&self.passing_out);
        let mut reports = self.reports.iter().map(|(path, _)| path);
        let outputs = results.clone().chain(reports.clone()).map(PathBuf::as_path);
        targets::check_targets_with(&self.settings, &Vec::from_iter(outputs), inputs)?;
        reports.try_for_each(|path| targets::check_writable(path))?;
        let whole = folder.unwrap_or(Content::File(Vec::new()));
        results.try_for_each(|path| whole.check(path))
    }

    pub fn reducer(&self, origin: &Origin) -> Result<Reducer<'_>> {
        let ends = origin.commits.as_ref().map(|[new, old]| Ends {
            old: std::slice::from_ref(old),
            new,
        });
        let repo = self.repo.as_ref();
        let mut setup = ProbeSetup::new(&self.settings, origin.commits.as_ref().and(repo), ends)?;
        setup.probe.invert = self.invert;
        Ok(Reducer {
            method: self.method.clone(),
            settings: &self.settings,
            repo,
            setup,
            rule: None,
            purpose: ReducedFor::Command { out: &self.out },
            breakdowns: self.breakdowns,
        })
    }

    /// Reduces with the probe, and then does as [`Self::finish`].
    pub fn run(&self, context: &mut Context, units: impl Reducible, origin: &Origin) -> Result<u8> {
        let reduced = self.reducer(origin)?.run(context, units, origin)?;
        self.finish(context, origin, &reduced)
    }

    /// Writes the result and its reports. Returns the exit status.
    pub fn finish(
        &self,
        context: &mut Context,
        origin: &Origin,
        reduced: &Reduced<impl Reducible>,
    ) -> Result<u8> {
        let (minimizer, mut reduction) = (&reduced.minimizer, summarize(origin, reduced));
        if let Some(best) = minimizer.best()
            && reduction.verdict != ReductionVerdict::NotReproduced
        {
            save(minimizer, origin, &best, &self.out)?;
            reduction.out = Some(self.out.display().to_string());
        }
        if let Some(path) = &self.passing_out
            && reduction.verdict == ReductionVerdict::Minimal
        {
            let name = path.display().to_string();
            if let Some(passing) = minimizer.nearest_passing() {
                save(minimizer, origin, &passing, path)?;
                let noun = minimizer.units(&passing).noun();
                reduction
                    .notes
                    .push(format!("{name} has one {noun} less, and passes."));
                reduction.details.insert("passing_out".into(), name.into());
            } else {
                reduction.warnings.push(format!(
                    "{name} was not written: nothing that is one unit smaller than the result has passed"
                ));
            }
        }
        reduced.leave()?;
        context.publish(&reduction, &self.settings.output.report);
        for (path, format) in &self.reports {
            if let Err(error) = context.write_report(&reduction, path, *format) {
                context.ui.warn(&format!("{error:#}"));
            }
        }
        Ok(reduced.ending.exit_status(reduction.verdict.exit_status()))
    }
}

/// The method that the settings ask for.
pub fn method_of(settings: &Settings) -> Method {
    Method {
        confidence: settings.certainty.confidence,
        min_rate: settings.certainty.min_rate,
        deterministic: settings.certainty.deterministic,
        same_failure: settings.probe.pattern.is_none(),
        switch_cost: settings.knowledge.build_cost,
        others_pass: settings.judging.on_other == crate::probe::OnOther::Pass,
        ..Method::default()
    }
}
