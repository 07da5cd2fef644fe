//! What happens around each run: the journal, the event log, progress and early warnings.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::notes;
use super::report::events::EventLog;
use super::report::{CommitSummary, Report};
use super::result::range;
use super::session::{RunLog, Session};
use super::stored::{Entry, Stored};
use crate::config::Settings;
use crate::engine::bisect::{Bisection, Commits, Index};
use crate::engine::search::Outcome;
use crate::journal::Run;
use crate::output::Context;
use crate::output::ui::Progress;
use crate::probe::Job;
use crate::repo::Repo;
use crate::workers::driver::Host;

const PROFILE_SLICES: usize = 60;

/// With this many commits untestable and none testable, the user should look at the probe.
const WORRYING_SKIPS: usize = 3;

/// Everyone who is told about a search while it runs.
pub struct Audience {
    events: Option<EventLog>,
    told: HashSet<String>,
    worker_warnings: Vec<String>,
    pub aborted_runs: u64,
}

impl Audience {
    pub fn new(settings: &Settings, session: &Session, stored: &Stored) -> Result<Self> {
        let resumed = stored.runs().next().is_some();
        let mut events = settings
            .output
            .events
            .as_ref()
            .map(|path| EventLog::create(path, resumed))
            .transpose()?;
        if let Some(events) = &mut events {
            events.started(&range(stored, session), session.log.runs);
        }
        Ok(Self {
            events,
            told: HashSet::new(),
            worker_warnings: Vec::new(),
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

pub struct Watcher<'a, 'c> {
    context: &'a mut Context<'c>,
    repo: &'a Repo,
    stored: &'a mut Stored,
    log: &'a mut RunLog,
    audience: &'a mut Audience,
    commits: Arc<Commits>,
    is_looking_back: bool,
    workers: usize,
    started: Instant,
    seconds_before: f64,
    progress: Progress,
    /// Whether a run has finished since the progress was worked out.
    is_stale: bool,
    /// When it may next be worked out.
    earliest: Instant,
}

impl<'a, 'c> Watcher<'a, 'c> {
    pub fn new(
        context: &'a mut Context<'c>,
        repo: &'a Repo,
        stored: &'a mut Stored,
        log: &'a mut RunLog,
        audience: &'a mut Audience,
        commits: Arc<Commits>,
        workers: usize,
    ) -> Self {
        let started = Instant::now();
        let seconds_before = stored.seconds();

        Self {
            is_looking_back: stored.ends().old.is_empty(),
            context,
            repo,
            stored,
            log,
            audience,
            commits,
            workers,
            started,
            seconds_before,
            progress: Progress::default(),
            is_stale: true,
            earliest: started,
        }
    }

    fn update_progress(&mut self, search: &mut Bisection) {
        let start = Instant::now();
        (self.progress.old_rate, self.progress.new_rate) = search.estimated_rates();
        self.progress.profile = search.profile(PROFILE_SLICES);
        if self.is_looking_back {
            let tip = self.commits.tip();
            self.progress.stepped_back = Some(tip - search.oldest_tested().unwrap_or(tip));
        } else {
            self.update_suspects(search);
        }
        // On a huge range this takes a while, and must stay a small share of the time.
        self.earliest = Instant::now() + Duration::from_millis(50).max(start.elapsed() * 30);
        self.is_stale = false;
    }

    fn update_suspects(&mut self, search: &mut Bisection) {
        let (leader, probability) = search.leader();
        let id = search.commits().id(leader);
        let known = self
            .progress
            .leader
            .take()
            .map(|(commit, _)| commit)
            .filter(|commit| commit.id == id);
        let look_up = || {
            let subject = self.repo.subject(&id).ok()?;
            Some(CommitSummary {
                id: id.clone(),
                subject,
            })
        };
        let leader = (probability >= 0.1)
            .then(|| known.or_else(look_up))
            .flatten();
        self.progress.leader = leader.map(|commit| (commit, probability));
        self.progress.suspects_left = search.suspects_left();
        self.progress.seconds_left = search.seconds_left(self.workers);
    }

    fn warn_of_setup(&mut self, search: &Bisection) {
        for end in search.doubtful_ends() {
            if self.audience.is_news(&format!("end {}", end.commit)) {
                self.audience.warn(
                    self.context,
                    &notes::doubtful_end(search, self.stored, &end),
                );
            }
        }
        let only_skips = self.log.steps.iter().all(|step| step.failed.is_none());
        if only_skips && self.log.steps.len() == WORRYING_SKIPS {
            let cause = notes::why_untestable(self.stored);
            self.audience.warn(
                self.context,
                &format!("no commit could be tested so far. {cause}"),
            );
        }
    }
}

impl Host<Bisection> for Watcher<'_, '_> {
    fn job(&mut self, search: &Bisection, &commit: &Index) -> Result<Job> {
        Ok(Job::at_commit(search.commits().id(commit)))
    }

    fn record(&mut self, run: &Run<Index>) -> Result<()> {
        let run = Run {
            run: run.run,
            subject: self.commits.id(run.subject),
            observation: run.observation.clone(),
        };
        self.stored.append(Entry::Run(run.clone()))?;
        self.audience
            .events
            .iter_mut()
            .for_each(|events| events.run(&run));
        let word = match run.observation.outcomes.last().and_then(Outcome::failed) {
            Some(true) => "fail",
            Some(false) => "pass",
            None => "skip",
        };
        self.progress.last = Some((run.subject, word));
        Ok(())
    }

    fn observed(&mut self, search: &mut Bisection, run: &Run<Index>) -> Result<()> {
        self.log.add(search, Some(run.subject), &run.observation);
        for warning in run.observation.warnings.iter().chain(&search.notices()) {
            self.audience.warn(self.context, warning);
        }
        self.warn_of_setup(search);
        self.is_stale = true;
        Ok(())
    }

    fn waiting(&mut self, search: &mut Bisection, pending: &[Index]) {
        if self.is_stale && Instant::now() >= self.earliest {
            self.update_progress(search);
        }
        (self.progress.runs, self.progress.builds) = (self.log.runs, self.log.builds);
        self.progress.seconds = self.seconds_before + self.started.elapsed().as_secs_f64();
        self.progress.testing = pending
            .iter()
            .map(|&commit| search.commits().id(commit))
            .collect();
        self.context.ui.progress(&self.progress);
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
