//! What happens around each run: the journal, the event log, progress and early warnings.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::report::Report;
use super::report::events::EventLog;
use super::result::range;
use super::session::{Session, verdict_of};
use super::stored::Stored;
use super::{culprits, notes, progress, warnings};
use crate::config::Settings;
use crate::engine::bisect::{Commits, Conclusion, DoubtfulEnd, Index, Side, Test, Trial};
use crate::engine::search::{Measurement, Outcome};
use crate::journal::Run;
use crate::output::Context;
use crate::output::ui::Progress;
use crate::probe::Job;
use crate::repo::Repo;
use crate::text::{count, short_id};
use crate::workers::driver::Host;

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
    pub aborted_runs: u64,
}

impl Audience {
    pub fn new(settings: &Settings, session: &mut Session, stored: &Stored) -> Result<Self> {
        let resumed = stored.runs().next().is_some();
        let mut events = settings
            .output
            .events
            .as_ref()
            .map(|path| EventLog::create(path, resumed))
            .transpose()?;
        if let Some(events) = &mut events {
            events.started(&range(stored, session.search.suspects()), session.log.runs);
        }
        Ok(Self {
            events,
            told: HashSet::new(),
            worker_warnings: Vec::new(),
            settled: BTreeSet::new(),
            aborted_runs: 0,
        })
    }

    /// Gives each warning once.
    pub fn warn(&mut self, context: &mut Context, message: &str) {
        if self.is_news(message) {
            context.ui.warn(message);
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

    pub fn finish(self, context: &mut Context, report: &Report) {
        if let Some(Err(error)) = self.events.map(|events| events.finished(report)) {
            context.ui.warn(&format!("{error:#}"));
        }
    }
}

/// Says whether the search must pause, so that the caller can look at how it is set up.
pub type NeedsPause<'a> = &'a dyn Fn(&Session, &Stored) -> bool;

pub struct Watcher<'a, 'c> {
    pub context: &'a mut Context<'c>,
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

impl Watcher<'_, '_> {
    fn warn_of_setup(&mut self, session: &mut Session) {
        let (search, steps) = (&mut session.search, &session.log.steps);
        if steps.len() == WORRYING_SKIPS
            && steps.iter().all(|step| step.failed.is_none())
            && search.is_open()
        {
            let cause = notes::why_untestable(self.stored);
            self.audience.warn(
                self.context,
                &format!("no commit could be tested so far. {cause}"),
            );
        }
        if !search.is_open() {
            return;
        }
        let ends = search.doubtful_ends();
        let never_failed = steps.iter().all(|step| step.failed != Some(true));
        let min_rate = self.stored.settings.certainty.min_rate;
        let is_overdue = |end: &DoubtfulEnd| end.tally.runs() as f64 * min_rate >= MISSING_FAILURES;
        let is_plain = ends.iter().any(|end| end.side == Side::Old)
            && ends.iter().any(|end| end.side == Side::New)
            || self.stored.settings.certainty.deterministic
            || never_failed && ends.iter().any(is_overdue)
            || self.stored.settings.certainty.keep_going
                && steps.iter().all(|step| step.failed != Some(false));
        for end in ends.iter().filter(|_| is_plain) {
            if self.audience.is_news(&format!("end {}", end.commit)) {
                let warning = warnings::doubtful_end(&self.state.commits, self.stored, end);
                self.audience.warn(self.context, &warning);
            }
        }
    }

    fn check_unit(&mut self, session: &mut Session, measured: &Measurement) -> Result<()> {
        let measuring = &self.stored.settings.probe.measuring;
        if measured.value > 0.0 {
            measuring.min_change.relative_to(measured)?;
        }
        if measured.unit.ends_with("/s") && !measuring.higher_is_better {
            let warning = format!(
                "the number is in {}, but lower counts as better. If more is better, start again with --higher-is-better",
                measured.unit
            );
            session.log.warn(&warning);
            self.audience.warn(self.context, &warning);
        }
        Ok(())
    }

    /// Shows the verdict of each test as soon as it has one.
    fn tell_verdicts(&mut self, session: &mut Session) {
        for finding in session.search.new_verdicts(&self.audience.settled) {
            let (Some(conclusion), [first, others @ ..]) =
                (&finding.conclusion, &finding.tests[..])
            else {
                continue;
            };
            self.audience.settled.extend(&finding.tests);
            let culprit = match conclusion {
                Conclusion::Found(commit) => Some(session.id(*commit)),
                _ => None,
            };
            let outcome = match &culprit {
                Some(id) => format!(
                    "{} {}",
                    short_id(id),
                    self.repo.subject(id).unwrap_or_default()
                ),
                None => culprits::why_no_culprit(session, &finding).unwrap_or_default(),
            };
            let mut names = session.test_name(*first);
            if !others.is_empty() {
                names += &format!(" and {}", count(others.len(), "other test"));
            }
            self.context.ui.note(&format!("{names}: {outcome}"));
            if let Some(events) = &mut self.audience.events {
                for &test in &finding.tests {
                    let verdict = verdict_of(conclusion);
                    events.test_verdict(&session.test_name(test), verdict, culprit.as_deref());
                }
            }
        }
    }
}

impl Host<Session> for Watcher<'_, '_> {
    fn job(&mut self, session: &Session, trial: &Trial) -> Result<Job> {
        Ok(Job {
            fresh: trial.fresh,
            rival: trial.fresh.then(|| session.id(rival(session, trial))),
            tests: trial.narrowed.then(|| session.search.open_tests()),
            test_ids: self.state.test_ids.clone(),
            ..Job::at_commit(session.id(trial.commit))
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

    fn observed(&mut self, session: &mut Session, run: &Run<Trial>) -> Result<()> {
        let notices = session.search.notices().into_iter();
        let notices = notices.map(|notice| warnings::sentence(&notice, &self.state.commits));
        for warning in run.observation.warnings.iter().cloned().chain(notices) {
            self.audience.warn(self.context, &warning);
        }
        if let Some(measured) = &run.observation.measurement {
            self.check_unit(session, measured)?;
        }
        if session.search.watches_tests() && !session.is_stepping_back() {
            self.tell_verdicts(session);
        }
        session.is_paused |= (self.needs_pause)(session, self.stored);
        self.warn_of_setup(session);
        self.state.is_stale = true;
        Ok(())
    }

    fn waiting(&mut self, session: &mut Session, pending: &[Trial]) {
        let state = &mut self.state;
        let start = Instant::now();
        // A log gets a line whenever the runs double, and its figures must agree with that count.
        if state.is_stale && (start >= state.earliest || session.log.runs.is_power_of_two()) {
            progress::update(
                &mut state.progress,
                session,
                self.repo,
                self.stored.unit(),
                state.workers,
            );
            // On a huge range this takes a while, and must stay a small share of the time.
            state.earliest = Instant::now() + Duration::from_millis(50).max(start.elapsed() * 30);
            state.is_stale = false;
        }
        (state.progress.runs, state.progress.builds) = (session.log.runs, session.log.builds);
        state.progress.seconds = state.seconds_before + state.started.elapsed().as_secs_f64();
        state.progress.testing = pending
            .iter()
            .map(|trial| state.commits.id(trial.commit))
            .collect();
        self.context.ui.progress(&state.progress);
    }

    fn probe_aborted(&mut self) {
        self.audience.aborted_runs += 1;
    }

    fn warn(&mut self, message: &str) {
        if !self.audience.told.contains(message) {
            self.audience.worker_warnings.push(message.to_owned());
        }
        self.audience.warn(self.context, message);
    }
}

/// The commit whose differences are written again for a new build: the other side of the toss, or
/// else a neighbour.
fn rival(session: &Session, trial: &Trial) -> Index {
    let commits = session.search.commits();
    match trial.tossed() {
        Some(tossed) if tossed.pair.commit == trial.commit => tossed.pair.parent,
        Some(tossed) => tossed.pair.commit,
        None => *commits
            .parents(trial.commit)
            .first()
            .unwrap_or(&commits.tip()),
    }
}
