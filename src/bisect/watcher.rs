//! What happens around each run: the journal, the event log, progress and early warnings.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::live_search::{Errand, LiveSearch, verdict_of};
use super::project::Project;
use super::report::Report;
use super::report::events::EventLog;
use super::result::range;
use super::steering::Steering;
use super::stored::Stored;
use super::{culprits, hangs, notes, progress, warnings};
use crate::engine::bisect::{Commits, Conclusion, Crowded, DoubtfulEnd, Index, Side, Test, Trial};
use crate::engine::search::Outcome;
use crate::journal::Run;
use crate::output::ui::{Progress, Ui};
use crate::probe::{Job, Patience};
use crate::repo::Repo;
use crate::text::{count, short_id};
use crate::workers::probe_setup::ProbeSetup;
use crate::workers::session::{Inquiry, Totals};

/// Passes at the end that should fail are no cause for alarm until this many failures were to be
/// expected there at `--min-rate`.
const MISSING_FAILURES: f64 = 2.25;

/// With this many commits untestable and none testable, the user should look at the probe.
const WORRYING_SKIPS: usize = 3;

/// Everyone who is told about a search while it runs.
pub struct Audience {
    events: Option<EventLog>,
    told: HashSet<String>,
    worker_warnings: Vec<String>,
    /// The tests whose verdicts have been shown.
    settled: BTreeSet<Test>,
}

impl Audience {
    pub fn new(project: &Project, live: &mut LiveSearch, stored: &Stored) -> Result<Self> {
        let resumed = stored.runs().next().is_some();
        let mut events = stored
            .settings
            .output
            .events
            .as_ref()
            .map(|path| project.event_log(path, resumed))
            .transpose()?;
        if let Some(events) = &mut events {
            events.started(&range(stored, live.search.suspects()), live.log.runs);
        }
        Ok(Self {
            events,
            told: HashSet::new(),
            worker_warnings: Vec::new(),
            settled: BTreeSet::new(),
        })
    }

    /// Gives each warning once.
    pub fn warn(&mut self, ui: &mut dyn Ui, message: &str) {
        if self.is_news(message) {
            ui.warn(message);
            self.events
                .iter_mut()
                .for_each(|events| events.warning(message));
        }
    }

    fn is_news(&mut self, topic: &str) -> bool {
        self.told.insert(topic.to_owned())
    }

    pub fn worker_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.worker_warnings)
    }

    pub fn finish(self, ui: &mut dyn Ui, report: &Report) {
        if let Some(Err(error)) = self.events.map(|events| events.finished(report)) {
            ui.warn(&format!("{error:#}"));
        }
    }
}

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

impl Watcher<'_> {
    fn warn_of_setup(&mut self, ui: &mut dyn Ui, live: &mut LiveSearch) {
        if !live.search.is_open() {
            return;
        }
        if let Some(note) = notes::about_obstacle(self.stored)
            && self.audience.is_news("obstacle")
        {
            ui.note(&note);
        }
        if self.has_only_skipped(&live.id(live.failing_end())) && self.audience.is_news("skips") {
            let cause = notes::why_untestable(self.stored);
            let warning = format!("{WORRYING_SKIPS} commits could not be tested so far. {cause}");
            self.audience.warn(ui, &warning);
        }
        let (search, steps) = (&mut live.search, &live.log.steps);
        let ends = search.doubtful_ends();
        let never_failed = steps.iter().all(|step| step.failed != Some(true));
        let min_rate = self.stored.settings.certainty.min_rate;
        let is_overdue = |end: &DoubtfulEnd| end.tally.runs() as f64 * min_rate >= MISSING_FAILURES;
        let is_plain = ends.iter().any(|end| end.side == Side::Old)
            && ends.iter().any(|end| end.side == Side::New)
            || self.stored.settings.certainty.deterministic && !self.project.is_part()
            || never_failed && ends.iter().any(is_overdue)
            || self.stored.settings.certainty.keep_going
                && steps.iter().all(|step| step.failed != Some(false));
        for end in ends.iter().filter(|_| is_plain) {
            if self.audience.is_news(&format!("end {}", end.commit)) {
                let warning = warnings::doubtful_end(&self.state.commits, self.stored, end);
                self.audience.warn(ui, &warning);
            }
        }
    }

    /// That the failing end can be tested says nothing: it has the user's failure, whatever that is.
    fn has_only_skipped(&self, failing_end: &str) -> bool {
        let mut skipped = HashSet::new();
        for run in self.stored.runs() {
            let mut outcomes = run.observation.outcomes.iter();
            if outcomes.all(|outcome| outcome.failed().is_none()) {
                skipped.insert(&run.subject);
            } else if run.subject != failing_end {
                return false;
            }
        }
        skipped.len() == WORRYING_SKIPS
    }

    /// Shows the verdict of each test as soon as it has one.
    fn tell_verdicts(&mut self, ui: &mut dyn Ui, live: &mut LiveSearch) {
        for finding in live.search.new_verdicts(&self.audience.settled) {
            let (Some(conclusion), [first, others @ ..]) =
                (&finding.conclusion, &finding.tests[..])
            else {
                continue;
            };
            self.audience.settled.extend(&finding.tests);
            let culprit = match conclusion {
                Conclusion::Found(commit) => Some(live.id(*commit)),
                _ => None,
            };
            let outcome = match &culprit {
                Some(id) => format!(
                    "{} {}",
                    short_id(id),
                    self.repo.subject(id).unwrap_or_default()
                ),
                None => culprits::why_no_culprit(live, &finding).unwrap_or_default(),
            };
            let mut names = live.test_name(*first);
            if !others.is_empty() {
                names += &format!(" and {}", count(others.len(), "other test"));
            }
            ui.note(&format!("{names}: {outcome}"));
            if let Some(events) = &mut self.audience.events {
                for &test in &finding.tests {
                    let verdict = verdict_of(conclusion);
                    events.test_verdict(&live.test_name(test), verdict, culprit.as_deref());
                }
            }
        }
    }
}

impl Inquiry<LiveSearch> for Watcher<'_> {
    fn job(&mut self, live: &LiveSearch, trial: &Trial) -> Result<Job> {
        let is_checked =
            matches!(live.errand, Some(Errand::CleanRuns { commit, .. }) if commit == trial.commit);
        self.project.job(Job {
            clean: is_checked || self.stored.needs_clean_builds(),
            fresh: trial.fresh,
            rival: trial.fresh.then(|| live.id(rival(live, trial))),
            tests: trial.narrowed.then(|| live.search.open_tests()),
            test_ids: self.state.test_ids.clone(),
            patience: Patience {
                idle: None,
                busy: hangs::longest_silence(self.stored, live, trial.commit),
            },
            may_crash: trial.commit == live.failing_end() && self.stored.may_seek_crash(),
            sought: self.stored.judgement.failures(),
            ..Job::at_commit(live.id(trial.commit))
        })
    }

    fn record(&mut self, run: &Run<Trial>) -> Result<()> {
        let run = self.stored.append_run(run, &self.state.commits)?;
        self.audience
            .events
            .iter_mut()
            .for_each(|events| events.run(&run));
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
        (self.steering).steer(ui, self.repo, self.setup, self.stored, live)?;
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
            self.tell_verdicts(ui, live);
        }
        live.is_paused |= (self.needs_pause)(live, self.stored)
            || self.state.workers > 1 && live.search.crowded() == Crowded::Yes;
        self.warn_of_setup(ui, live);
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
        if !self.audience.told.contains(message) {
            self.audience.worker_warnings.push(message.to_owned());
        }
        self.audience.warn(ui, message);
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
