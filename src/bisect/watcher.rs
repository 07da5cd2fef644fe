//! What happens around each run of a search: its job, its place in the journal, and who hears of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::audience::Audience;
use super::live_search::{Errand, LiveSearch};
use super::project::Project;
use super::steering::Steering;
use super::stored::Stored;
use super::{early_warnings, hangs, progress, warnings};
use crate::engine::bisect::{Commits, Crowded, Index, Purpose, Trial};
use crate::engine::search::Outcome;
use crate::journal::Run;
use crate::output::ui::{Progress, Ui};
use crate::probe::{Job, Patience};
use crate::repo::Repo;
use crate::workers::probe_setup::ProbeSetup;
use crate::workers::session::{Inquiry, Totals};

/// Says whether the search must pause, so that the caller can look at how it is set up.
pub type NeedsPause<'a> = &'a dyn Fn(&LiveSearch, &Stored) -> bool;

pub struct Watcher<'a> {
    pub setup: &'a ProbeSetup,
    pub steering: &'a mut Steering,
    pub project: &'a Project,
    pub repo: &'a Repo,
    pub stored: &'a mut Stored,
    pub audience: &'a mut Audience,
    pub needs_pause: NeedsPause<'a>,
    pub state: WatcherState,
}

pub struct WatcherState {
    commits: Arc<Commits>,
    /// The tests that the typed names were taken for, at the end that should fail.
    test_ids: BTreeMap<String, String>,
    workers: usize,
    started: Instant,
    seconds_before: f64,
    progress: Progress,
    /// Whether a run has finished since the progress was worked out.
    is_stale: bool,
    /// When it may next be worked out.
    earliest: Instant,
}

impl WatcherState {
    pub fn new(stored: &Stored, commits: Arc<Commits>, workers: usize) -> Self {
        let mut resolved = stored.runs().map(|run| &run.observation.test_ids);
        Self {
            commits,
            test_ids: resolved
                .find(|ids| !ids.is_empty())
                .cloned()
                .unwrap_or_default(),
            workers,
            started: Instant::now(),
            seconds_before: stored.seconds(),
            progress: Progress {
                stepped_back: stored.ends().old.is_empty().then_some(0),
                ..Progress::default()
            },
            is_stale: true,
            earliest: Instant::now(),
        }
    }
}

impl Inquiry<LiveSearch> for Watcher<'_> {
    fn job(&mut self, live: &LiveSearch, trial: &Trial) -> Result<Job> {
        let is_checked =
            matches!(live.errand, Some(Errand::CleanRuns { commit, .. }) if commit == trial.commit);
        let is_comparison = live.errand == Some(Errand::Comparison(trial.commit))
            && trial.purpose == Purpose::Check;
        self.project.job(Job {
            selecting: self.steering.selection.words(self.stored, is_comparison),
            clean: is_checked || self.stored.needs_clean_builds(),
            fresh: trial.fresh,
            rival: trial.fresh.then(|| live.id(rival(live, trial))),
            tests: trial.narrowed.then(|| live.search.open_tests()),
            test_ids: self.state.test_ids.clone(),
            patience: Patience {
                idle: None,
                busy: hangs::longest_silence(self.stored, live, trial.commit),
            },
            patience_in_other_ways: (!self.setup.probe.carried.is_empty())
                .then(|| hangs::silence_in_other_ways(self.stored))
                .flatten(),
            may_crash: trial.commit == live.failing_end() && self.stored.may_seek_crash(),
            sought: self.stored.judgement.failures(),
            broken_parts: self.stored.judgement.broken_parts(),
            ..Job::at_commit(live.id(trial.commit))
        })
    }

    fn record(&mut self, run: &Run<Trial>) -> Result<()> {
        let run = self.stored.append_run(run, &self.state.commits)?;
        self.audience.tell_run(&run);
        let word = match run.observation.outcomes.last().and_then(Outcome::failed) {
            Some(true) => "fail",
            Some(false) => "pass",
            None => "skip",
        };
        if self.state.test_ids.is_empty() {
            self.state.test_ids = run.observation.test_ids;
        }
        self.state.progress.last = Some((run.subject, word));
        Ok(())
    }

    fn observed(&mut self, ui: &mut dyn Ui, live: &mut LiveSearch, run: &Run<Trial>) -> Result<()> {
        self.steering.note_failed_tests(&run.observation);
        self.steering
            .steer(ui, self.repo, self.setup, self.stored, live)?;
        let notices = live.search.notices().into_iter();
        let notices = notices.map(|notice| warnings::sentence(&notice, &self.state.commits));
        for warning in run.observation.warnings.iter().cloned().chain(notices) {
            self.audience.warn(ui, &warning);
        }
        if let Some(measured) = &run.observation.measurement
            && measured.value > 0.0
        {
            // This refuses a --min-change in another unit than the number's.
            let measuring = &self.stored.settings.probe.measuring;
            measuring.min_change.relative_to(measured)?;
        }
        if live.search.watches_tests() && !live.is_stepping_back() {
            self.audience.tell_verdicts(ui, self.repo, live);
        }
        live.pauses_on_leaving = self.stored.has_first_crash(&live.id(live.failing_end()));
        live.is_paused |= (self.needs_pause)(live, self.stored)
            || self.state.workers > 1 && live.search.crowded() == Crowded::Yes;
        early_warnings::give(self.audience, ui, self.stored, live, self.project.is_part());
        self.state.is_stale = true;
        Ok(())
    }

    fn show(&mut self, ui: &mut dyn Ui, live: &mut LiveSearch, pending: &[Trial], _: Totals) {
        let state = &mut self.state;
        let start = Instant::now();
        // A log gets a line whenever the runs double, and its figures must agree with that count.
        if state.is_stale && (start >= state.earliest || live.log.runs.is_power_of_two()) {
            progress::update(
                &mut state.progress,
                live,
                self.repo,
                self.stored.unit(),
                state.workers,
            );
            // On a huge range this takes a while, and must stay a small share of the time.
            state.earliest = Instant::now() + Duration::from_millis(50).max(start.elapsed() * 30);
            state.is_stale = false;
        }
        (state.progress.runs, state.progress.builds) = (live.log.runs, live.log.builds);
        state.progress.seconds = state.seconds_before + state.started.elapsed().as_secs_f64();
        state.progress.testing = pending
            .iter()
            .map(|trial| state.commits.id(trial.commit))
            .collect();
        ui.progress(&state.progress);
    }

    fn warn(&mut self, ui: &mut dyn Ui, message: &str) {
        self.audience.warn_of_worker(ui, message);
    }
}

/// The commit whose differences are written again for a new build: the other side of the toss, or
/// else a neighbour.
fn rival(live: &LiveSearch, trial: &Trial) -> Index {
    let commits = live.search.commits();
    match trial.tossed() {
        Some(tossed) if tossed.pair.commit == trial.commit => tossed.pair.parent,
        Some(tossed) => tossed.pair.commit,
        None => *commits
            .parents(trial.commit)
            .first()
            .unwrap_or(&commits.tip()),
    }
}
