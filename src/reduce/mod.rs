//! `reduce`: the smallest part of a file, a commit, a configuration or a trace that still fails.

mod args;
mod commit;
mod config;
mod file;
mod output;
mod rejudged;
pub mod report;
mod run_totals;
mod session;
mod stored;
mod summary;
mod trace;
pub mod units;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::config::{Options, Settings};
use crate::engine::reduce::{Algorithm, Method, Minimizer, Selection, Units};
use crate::output::{Context, Format, targets};
use crate::probe::Job;
use crate::reduce::report::{Reduction, Verdict};
use crate::repo::Repo;
use crate::sys::files::write_atomically;
use crate::workers::driver::Ending;
use crate::workers::probe_setup::{Ends, ProbeSetup};
pub use args::Command;
pub use commit::{commit, narrow_commit};
pub use config::{ConfigRequest, config};
pub use file::{FileRequest, file};
use output::Output;
use session::{Ran, Session};
use stored::Fingerprint;
pub use trace::{TraceRequest, trace};

/// The most that an input may hold, since every candidate is built in memory.
const LARGEST_INPUT: u64 = 512 << 20;

/// What every kind of reduction is asked.
pub struct Request {
    pub flags: Options,
    pub out: PathBuf,
    /// Where to write the result less one unit, which passes.
    pub passing_out: Option<PathBuf>,
    /// Reports whose format is given, whatever their names.
    pub reports: Vec<(PathBuf, Format)>,
    pub algorithm: Algorithm,
    pub invert: bool,
    pub any_failure: bool,
    pub cache: bool,
}

/// How one kind of input is put before the probe, written and described.
trait Kind {
    type Units: Units;

    /// What it means if the probe fails with nothing kept, and whether that is a result.
    const EMPTY: (&'static str, Verdict);

    /// Whether the probe runs in a worktree, and not where the user stands.
    const CHECKS_OUT: bool = false;

    /// What the user calls the input.
    fn name(&self) -> String;

    fn job(&self, units: &Self::Units, kept: &Selection) -> Job;

    fn output(&self, units: &Self::Units, kept: &Selection) -> Output;

    /// The size in the units that the result is counted in, and what those are called.
    fn size(&self, units: &Self::Units, kept: &Selection) -> (usize, &'static str);

    /// Fills in `kept`, `listing` and `details`.
    fn describe(&self, units: &Self::Units, kept: &Selection, reduction: &mut Reduction);

    /// Takes out of the probe's words what no report may show.
    fn redact(&self, text: &str) -> String {
        text.into()
    }
}

/// The settings in force, and the repository if there is one.
struct Place {
    settings: Settings,
    repo: Option<Repo>,
}

impl Request {
    /// `bisect.toml` describes a test of commits. Its probe serves `reduce commit`, but for other
    /// input only if `--probe` asks; its reports and its way to check out never do.
    fn place(&self, context: &mut Context, repo: Option<Repo>, of_commits: bool) -> Result<Place> {
        let mut options =
            crate::config::resolve(self.flags.clone(), repo.as_ref().and_then(Repo::top))?;
        if !of_commits && !self.flags.has("probe") {
            options = options.without(&["Probe", "-env"]);
        }
        let of_searches = ["Output", "find", "in-place", "no-checkout"];
        let settings = self
            .flags
            .clone()
            .or(options.without(&of_searches))
            .settings()?;
        context.json |= settings.state.json;
        Ok(Place { settings, repo })
    }

    fn session<'a, K: Kind>(
        &'a self,
        kind: &'a K,
        units: K::Units,
        place: &'a Place,
        fingerprint: Fingerprint,
        ends: Option<Ends>,
    ) -> Result<Session<'a, K>> {
        let (settings, repo) = (&place.settings, place.repo.as_ref());
        let mut setup = ProbeSetup::new(settings, repo.filter(|_| K::CHECKS_OUT), ends)?;
        setup.probe.invert = self.invert;
        Ok(Session {
            kind,
            units,
            method: self.method(settings)?,
            settings,
            repo,
            setup,
            rule: None,
            fingerprint,
            budget: settings.budget,
            out: Some(&self.out),
            within: None,
        })
    }

    fn method(&self, settings: &Settings) -> Result<Method> {
        Ok(Method {
            algorithm: self.algorithm,
            cache: self.cache,
            same_failure: !self.any_failure && !self.invert && settings.probe.pattern.is_none(),
            ..method(settings)?
        })
    }

    /// Refuses, before any run is spent, outputs that could not be written or would hit an input.
    fn check_outputs(&self, settings: &Settings, inputs: &[&Path], whole: &Output) -> Result<()> {
        targets::check_targets(settings)?;
        let results: Vec<&PathBuf> = [&self.out].into_iter().chain(&self.passing_out).collect();
        let named = self.reports.iter().map(|(path, _)| path);
        named
            .clone()
            .try_for_each(|path| targets::check_writable(path))?;
        let outputs = results
            .iter()
            .copied()
            .chain(named)
            .chain(settings.output.report.iter());
        output::check_apart(&Vec::from_iter(outputs.map(PathBuf::as_path)), inputs)?;
        results.into_iter().try_for_each(|path| whole.check(path))
    }

    /// Writes the result and its reports. Returns the exit status.
    fn finish<K: Kind>(
        &self,
        context: &mut Context,
        kind: &K,
        settings: &Settings,
        ran: &Ran<K::Units>,
    ) -> Result<u8> {
        let mut reduction = summary::summarize(kind, ran);
        let minimizer: &Minimizer<_> = &ran.minimizer;
        let write = |candidate, path| session::save(kind, minimizer, candidate, path);
        let best = minimizer
            .best()
            .filter(|_| reduction.verdict != Verdict::NotReproduced);
        let passing = self
            .passing_out
            .as_ref()
            .map(|path| (path, minimizer.nearest_passing()));
        if let Some(best) = &best {
            write(best, &self.out)?;
            reduction.out = Some(self.out.display().to_string());
        }
        match &passing {
            _ if reduction.verdict != Verdict::Minimal => {}
            Some((path, Some(candidate))) => {
                write(candidate, path)?;
                let (path, noun) = (
                    path.display().to_string(),
                    minimizer.units(candidate).noun(),
                );
                reduction
                    .notes
                    .push(format!("{path} has one {noun} less, and passes."));
                reduction.details.insert("passing_out".into(), path.into());
            }
            Some((path, None)) => reduction.warnings.push(format!(
                "{} was not written: nothing that is one unit smaller than the result has passed",
                path.display()
            )),
            None => {}
        }
        ran.mark_if_finished()?;
        match context.json {
            true => context.ui.print(&crate::output::json::render(&reduction)),
            false => context.ui.print_lines(&reduction.lines()),
        }
        targets::write_reports(context, settings, |format| reduction.render(format));
        for (path, format) in &self.reports {
            match write_atomically(path, reduction.render(*format).as_bytes()) {
                Ok(()) => context.ui.note(&format!("Wrote {}", path.display())),
                Err(error) => context.ui.warn(&format!("{error:#}")),
            }
        }
        Ok(match ran.ending {
            Ending::Interrupted { signal } => 128 + signal as u8,
            _ => reduction.verdict.exit_status(),
        })
    }
}

fn method(settings: &Settings) -> Result<Method> {
    let min_rate = settings.certainty.min_rate;
    ensure!(
        (1e-4..1.0).contains(&min_rate),
        "--min-rate must be at least 0.0001 and below 1"
    );
    Ok(Method {
        confidence: settings.certainty.confidence,
        min_rate,
        deterministic: settings.certainty.deterministic,
        same_failure: settings.probe.pattern.is_none(),
        switch_cost: settings.knowledge.build_cost,
        others_pass: settings.judging.on_other == crate::probe::OnOther::Pass,
        ..Method::default()
    })
}
