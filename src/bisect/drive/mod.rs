//! Running the probe until a search ends, and what follows from how it ended.

mod adapting;
mod checking;

use anyhow::Result;

use super::audience::Audience;
use super::explaining::explained;
use super::finding::Explainer;
use super::git_log::record_in_bisect;
use super::hints::Hints;
use super::judgement::{Helpers, Spoiled};
use super::live_search::LiveSearch;
use super::plan::Loaded;
use super::project::Project;
use super::report::{Report, Verdict, otlp};
use super::result::{conclude, final_stop, last_report};
use super::same_test::{Doubt, SameTest};
use super::steering::Steering;
use super::stored::{Entry, Stop, Stored};
use super::watcher::{Watcher, WatcherState};
use super::{
    adopted, descent, early_stop, first_pass, follow_ups, forgotten_build, selection,
    without_a_pass,
};
use crate::output::Context;
use crate::repo::Repo;
use crate::sys::files::write_atomically;
use crate::text::{count, short_id};
use crate::workers::driver::Ending;
use crate::workers::probe_setup::ProbeSetup;
use crate::workers::session::Session;
use crate::workers::trace_ids::new_trace_id;

pub const GO_ON: &str = "Every finished run is saved: `git culprit resume` goes on from here.";

/// A result, and the exit status that goes with it.
pub struct Finished {
    pub report: Report,
    pub status: u8,
}

/// A search while one command runs it.
struct Running<'a, 'c> {
    context: &'a mut Context<'c>,
    project: &'a Project,
    stored: &'a mut Stored,
    setup: ProbeSetup,
    live: LiveSearch,
    audience: Audience,
    /// For the result, beside those of the setup.
    warnings: Vec<String>,
    steering: Steering,
    session: Session,
    /// Whether a new end that misses a file has been looked into.
    has_checked_checkout: bool,
    same_test: SameTest,
}

/// What a command has read before it takes a search up. A search that is resumed needs none of it.
#[derive(Default)]
pub struct Start {
    /// Spares reading the range again.
    pub loaded: Option<Loaded>,
    pub hints: Hints,
    /// To give at the start, and with the result.
    pub warnings: Vec<String>,
}

pub fn carry_on(
    context: &mut Context,
    project: &Project,
    stored: &mut Stored,
    mut setup: ProbeSetup,
    start: Start,
    explainer: Explainer,
) -> Result<Finished> {
    setup.trace_id = stored
        .settings
        .output
        .otlp_file
        .as_ref()
        .map(|_| new_trace_id());
    take_amendments(&mut setup, stored, &project.repo)?;
    let mut live = match start.loaded {
        Some(loaded) => LiveSearch::replay_on(loaded, stored)?,
        None => project.deepening(context, &stored.settings, || {
            LiveSearch::replay(&project.repo, stored)
        })?,
    };
    let mut audience = Audience::new(project, &mut live, stored)?;
    setup
        .adapted()
        .iter()
        .for_each(|sentence| context.ui.note(sentence));
    let warnings: Vec<String> = start
        .warnings
        .into_iter()
        .chain(start.hints.warnings.clone())
        .chain(stored.warning.clone())
        .collect();
    setup
        .warnings()
        .iter()
        .chain(&warnings)
        .chain(&live.log.warnings)
        .for_each(|warning| audience.warn(context.ui, warning));
    let seed = stored.settings.state.seed.unwrap_or(0);
    let mut session = Session::new(stored.dir.clone(), seed, &stored.settings);
    stored
        .runs_as_made
        .iter()
        .for_each(|run| session.recall(run));
    let mut running = Running {
        steering: Steering::new(start.hints, stored),
        has_checked_checkout: project.is_part(),
        same_test: SameTest::default(),
        context,
        project,
        stored,
        setup,
        live,
        audience,
        warnings,
        session,
    };
    let report = match final_stop(&project.repo, running.stored)? {
        Some(stop) => running.repeat(stop)?,
        None => running.search().and_then(|stop| running.conclude(stop))?,
    };
    running.finish(report, explainer)
}

impl Running<'_, '_> {
    /// Drives the search, and again for as long as what it finds calls for more.
    fn search(&mut self) -> Result<Stop> {
        self.announce();
        loop {
            let ending = self.drive()?;
            if self.follow_crash()? {
                continue;
            }
            if ending != Ending::Finished {
                return Ok(self.stop_for(&ending));
            }
            let was_paused = std::mem::take(&mut self.live.is_paused);
            if let Some(stop) = self.check_checkout()? {
                return Ok(stop);
            }
            if self.follow_renamed_cases()? || self.move_ends()? {
                self.live = LiveSearch::replay(&self.project.repo, self.stored)?;
                self.announce();
                continue;
            }
            if self.stop_crowding()? || self.leave_out_added_cases()? {
                continue;
            }
            if let Some(reason) = self.steering.cannot_tell.take() {
                return Ok(Stop {
                    notes: vec![format!(
                        "The likeliest commit was tested with today's packages, and not with its own. So it is not blamed: {reason}"
                    )],
                    ..Stop::default()
                });
            }
            if !was_paused && follow_ups::tell_failures_apart(self.stored, &mut self.live)? {
                continue;
            }
            if let Some(stop) = self.early_stop(was_paused) {
                return Ok(stop);
            }
            match self.doubt_about_test() {
                Some(Doubt::Stop(stop)) => return Ok(*stop),
                Some(Doubt::Helpers(helpers, note)) => {
                    self.start_over_with(helpers, note)?;
                    self.announce();
                    continue;
                }
                None => {}
            }
            let further = follow_ups::start(&self.project.repo, self.stored, &mut self.live)?;
            further.iter().for_each(|note| self.context.ui.note(note));
            if further.is_empty() && !was_paused {
                return Ok(self.stop_for(&ending));
            }
        }
    }

    fn announce(&mut self) {
        if !self.live.search.is_open() {
            return;
        }
        let suspects = count(self.live.search.suspects(), "commit");
        let new = short_id(&self.live.ends.new);
        self.context.ui.note(&if self.live.is_stepping_back() {
            format!("No good commit was named, so the search steps back from {new} to find one.")
        } else {
            format!("Searching {suspects} up to {new}.")
        });
    }

    fn drive(&mut self) -> Result<Ending> {
        if !self.live.search.is_open() && self.stored.runs().next().is_none() {
            return Ok(Ending::Finished);
        }
        let repo = &self.project.repo;
        let (stored, live) = (&mut *self.stored, &mut self.live);
        self.steering
            .steer(self.context.ui, repo, &self.setup, stored, live)?;
        if self.setup.passing.is_none() {
            self.setup.passing = live.ends.old.first().cloned();
        }
        let workers = self.setup.start(
            &stored.settings,
            self.project.tested_repo(),
            &stored.dir.logs(),
        )?;
        let setup = &self.setup;
        let checks_checkout = !self.has_checked_checkout;
        let needs_pause = |live: &LiveSearch, stored: &Stored| {
            adopted::wider_ends(stored).is_some()
                || first_pass::ends(stored, live).is_some()
                || first_pass::is_in_doubt(stored)
                || without_a_pass::ends_for_written_cases(stored, live).is_some()
                || early_stop::at_once(live, stored).is_some()
                || checks_checkout
                    && forgotten_build::run_that_misses_a_file(stored, live).is_some()
                || early_stop::is_time_to_compare(live, stored, setup)
        };
        let mut watcher = Watcher {
            state: WatcherState::new(
                self.stored,
                self.live.search.commits().clone(),
                workers.count(),
            ),
            setup,
            steering: &mut self.steering,
            project: self.project,
            repo,
            stored: self.stored,
            audience: &mut self.audience,
            needs_pause: &needs_pause,
        };
        self.session
            .drive(self.context, workers, &mut self.live, &mut watcher)
    }

    fn stop_for(&mut self, ending: &Ending) -> Stop {
        let open = |cause: &str| (Verdict::Inconclusive, vec![format!("{cause} {GO_ON}")]);
        let search = &mut self.live.search;
        let seeks_more = search.seeks_earlier_step() && !selection::is_usual(self.stored);
        let is_budget = matches!(ending, Ending::OutOfRuns | Ending::OutOfTime);
        let conclusion = search
            .conclusion()
            .filter(|_| *ending == Ending::Finished || is_budget && seeks_more);
        let has_given_up = conclusion.is_none() && search.findings().has_given_up;
        let (verdict, notes) = match (conclusion, ending) {
            (Some(conclusion), _) => (self.live.verdict_of(&conclusion), Vec::new()),
            (_, Ending::Finished) if has_given_up => open(
                "One commit after another looked guilty, and then did no worse than its parent: the results follow something other than the commit.",
            ),
            (_, Ending::Finished) => (
                Verdict::Inconclusive,
                vec!["No commit that can still be run would tell anything more.".into()],
            ),
            (_, Ending::OutOfRuns) => open("--max-runs is used up."),
            (_, Ending::OutOfTime) => open("--max-time is used up."),
            (_, Ending::Interrupted { .. }) => open("Interrupted."),
            (_, Ending::Aborted(reason)) => {
                // Under --json the result goes to a program, and whoever watches must learn the way out too.
                if self.context.json {
                    self.context.ui.warn(&reason.to_string());
                }
                (
                    Verdict::Aborted,
                    vec![format!("Cause: {reason}"), GO_ON.to_owned()],
                )
            }
        };
        Stop {
            verdict,
            notes,
            ..Stop::default()
        }
    }

    fn conclude(&mut self, mut stop: Stop) -> Result<Report> {
        let repo = &self.project.repo;
        // Giving the user's tree back may have failed, or set edits aside.
        let left_in_tree = repo.recover_in_place();
        let left_in_tree = left_in_tree.unwrap_or_else(|error| Some(format!("{error:#}")));
        stop.warnings = self.setup.warnings();
        stop.warnings.append(&mut self.warnings);
        stop.warnings.extend(self.audience.worker_warnings());
        stop.warnings.extend(left_in_tree);
        stop.aborted_runs = self.session.aborted_runs;
        let report = conclude(repo, self.stored, &mut self.live, stop)?;
        if adopted::is_in_progress(repo, self.stored)?
            && matches!(report.verdict, Verdict::Found | Verdict::Ambiguous)
        {
            record_in_bisect(repo, &report)?;
        }
        Ok(report)
    }

    /// Gives the verdict of a finished search again. What it cost is counted already.
    fn repeat(&mut self, stop: Stop) -> Result<Report> {
        self.stored.append(Entry::Stop(Stop {
            aborted_runs: 0,
            explaining: None,
            ..stop
        }))?;
        last_report(&self.project.repo, self.stored)
    }

    fn finish(self, report: Report, explainer: Explainer) -> Result<Finished> {
        let budget = self.session.budget_left();
        let Self {
            context,
            project,
            stored,
            setup,
            ..
        } = self;
        let (mut report, budget) =
            descent::go_on(context, project, stored, &setup, report, budget)?;
        // The verdict is stored by now, so nothing that happens while it is explained can lose it.
        if let Some(stop) = explained(context, project, explainer, stored, &setup, &report, budget)
        {
            stored.append(Entry::Stop(Stop {
                aborted_runs: 0,
                ..stop
            }))?;
            report = last_report(&project.repo, stored)?;
        }
        write_trace(context, stored, &setup, &report);
        self.audience.finish(context.ui, &report);
        let status = context
            .interrupted()
            .unwrap_or(report.verdict.exit_status());
        Ok(Finished { report, status })
    }
}

/// Adds what the search has found that checkouts need. The journal keeps that, since each `run` makes its
/// setup anew.
fn take_amendments(setup: &mut ProbeSetup, stored: &Stored, repo: &Repo) -> Result<()> {
    for entry in &stored.entries {
        match entry {
            Entry::Spoiled {
                cause: Spoiled::Unbuilt(build),
                ..
            } => setup.probe.build = Some(build.clone()),
            Entry::Spoiled {
                cause: Spoiled::Helpers(Helpers { commit, way, files }),
                ..
            } => {
                let copies = files
                    .iter()
                    .filter_map(|file| setup.helper(repo, commit, file, *way));
                setup.carry_helpers(copies.collect());
            }
            _ => continue,
        }
        setup.save(&stored.dir)?;
    }
    Ok(())
}

fn write_trace(context: &mut Context, stored: &Stored, setup: &ProbeSetup, report: &Report) {
    let Some((path, trace_id)) = stored
        .settings
        .output
        .otlp_file
        .as_ref()
        .zip(setup.trace_id.as_ref())
    else {
        return;
    };
    let runs: Vec<_> = stored.runs_as_made.clone();
    if let Err(error) = write_atomically(path, otlp::render(trace_id, report, &runs).as_bytes()) {
        context.ui.warn(&format!("{error:#}"));
    }
}
