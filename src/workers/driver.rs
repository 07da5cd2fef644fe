//! The one loop: ask a search, run trials, record them, apply them, and keep to the budgets.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;

use super::pool::{WorkerEvent, Workers};
use super::trial_runner::TrialError;
use crate::config::Budget;
use crate::engine::search::{Observation, Request, Search};
use crate::journal::Run;
use crate::probe::{Job, Trial};

/// How often the loop looks at signals and the deadline while it waits.
const TICK: Duration = Duration::from_millis(100);

/// Why the loop ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// The search wants no more trials, and every trial that was started has been counted.
    Finished,
    OutOfRuns,
    OutOfTime,
    Interrupted {
        signal: i32,
    },
    Aborted(TrialError),
}

impl Ending {
    /// Why the runs ended before the search did, and how to go on.
    pub fn why_unfinished(&self) -> Option<String> {
        let cause = match self {
            Self::Finished => return None,
            Self::Aborted(reason) => return Some(format!("Stopped: {reason}")),
            Self::OutOfRuns => "--max-runs is spent",
            Self::OutOfTime => "--max-time is spent",
            Self::Interrupted { .. } => "It was interrupted",
        };
        Some(format!("{cause}. The same command goes on from here."))
    }

    /// The status of the verdict, unless a signal has ended the command.
    pub fn exit_status(&self, of_verdict: u8) -> u8 {
        match self {
            Self::Interrupted { signal } => 128 + *signal as u8,
            _ => of_verdict,
        }
    }
}

/// What the loop needs from whoever runs it: a session, or the simulator.
pub trait Host<S: Search> {
    fn job(&mut self, search: &S, subject: &S::Subject) -> Result<Job>;

    /// May decide a run's outcomes again, before it is stored or observed. An error aborts the
    /// search, and says why.
    fn judge(&mut self, _search: &S, _subject: &S::Subject, _seen: &mut Observation) -> Result<()> {
        Ok(())
    }

    /// Stores a finished run. The search sees it only after this has succeeded.
    fn record(&mut self, run: &Run<S::Subject>) -> Result<()>;

    /// Called once the search has taken `run` in.
    fn observed(&mut self, _search: &mut S, _run: &Run<S::Subject>) -> Result<()> {
        Ok(())
    }

    /// Called when trials have been started, and about ten times a second while they run.
    fn waiting(&mut self, _search: &mut S, _pending: &[S::Subject]) {}

    /// Called for a start of the probe that has no outcome to record.
    fn probe_aborted(&mut self) {}

    fn warn(&mut self, _message: &str) {}
}

pub struct Driver<'a> {
    pub budget: Budget,
    pub seed: u64,
    /// The number of the first trial; above that of any trial started before.
    pub first_run: u64,
    /// Holds the number of a signal once one has asked the search to stop; else 0.
    pub signal: &'a AtomicUsize,
}

impl Driver<'_> {
    /// Runs trials until the search is over or must stop, then shuts the workers down.
    pub fn drive<S: Search>(
        &self,
        search: &mut S,
        workers: &mut dyn Workers,
        host: &mut dyn Host<S>,
    ) -> Result<Ending> {
        let slots = (0..workers.count())
            .map(|_| Slot::new(Presence::Expected, None))
            .collect();
        let mut state = Loop {
            driver: self,
            search,
            host,
            slots,
            lost: VecDeque::new(),
            next_run: self.first_run,
            spent_runs: 0,
            abort: None,
        };
        let ending = state.run(workers);
        let leftovers = workers.shut_down();
        let ending = ending?;
        for event in leftovers {
            if let WorkerEvent::Finished {
                worker,
                observation,
            } = event
            {
                state.finish(worker, observation)?;
            }
        }
        Ok(ending)
    }
}

/// The seed that a search gives to one of its runs.
pub fn seed_of(search_seed: u64, run: u64) -> u32 {
    // 31 bits suit every test runner's seed option, and shell arithmetic.
    fastrand::Rng::with_seed(search_seed ^ run.wrapping_mul(0x9E37_79B9_7F4A_7C15)).u32(..) >> 1
}

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Expected,
    Ready,
    Gone,
}

struct Slot<Subject> {
    presence: Presence,
    machine: Option<String>,
    current: Option<Subject>,
    /// The run that made its checkout.
    build: u64,
    running: Option<(u64, Subject)>,
    /// Whether that run's job is a clean one.
    is_clean: bool,
}

impl<Subject> Slot<Subject> {
    fn new(presence: Presence, machine: Option<String>) -> Self {
        Self {
            presence,
            machine,
            current: None,
            build: 0,
            running: None,
            is_clean: false,
        }
    }
}

struct Loop<'a, S: Search> {
    driver: &'a Driver<'a>,
    search: &'a mut S,
    host: &'a mut dyn Host<S>,
    slots: Vec<Slot<S::Subject>>,
    /// Trials of lost workers, to be issued again.
    lost: VecDeque<S::Subject>,
    next_run: u64,
    spent_runs: u64,
    abort: Option<TrialError>,
}

impl<S: Search> Loop<'_, S> {
    fn run(&mut self, workers: &mut dyn Workers) -> Result<Ending> {
        let mut pending = Vec::new();
        let mut changed = true;
        loop {
            if let signal @ 1.. = self.driver.signal.load(Ordering::Relaxed) {
                return Ok(Ending::Interrupted {
                    signal: signal as i32,
                });
            }
            let limit = self.driver.budget.time;
            let out_of_time = limit.is_some_and(|limit| workers.elapsed() >= limit.as_secs_f64());
            if changed {
                pending = self.pending();
                let held_back = self.fill(workers, &mut pending, out_of_time)?;
                if let Some(ending) = self.ending(pending.is_empty(), held_back) {
                    return Ok(ending);
                }
            }
            if out_of_time {
                return Ok(Ending::OutOfTime);
            }
            self.host.waiting(self.search, &pending);
            changed = false;
            let mut timeout = TICK;
            while let Some(event) = workers.wait(timeout) {
                self.handle(event)?;
                changed = true;
                timeout = Duration::ZERO;
            }
        }
    }

    fn pending(&self) -> Vec<S::Subject> {
        let running = self.slots.iter().filter_map(|slot| slot.running.as_ref());
        running.map(|(_, subject)| subject.clone()).collect()
    }

    /// Gives every free worker a trial. Returns the budget that held one back, if any did.
    fn fill(
        &mut self,
        workers: &mut dyn Workers,
        pending: &mut Vec<S::Subject>,
        out_of_time: bool,
    ) -> Result<Option<Ending>> {
        if self.abort.is_some() {
            return Ok(None);
        }
        let count = self.slots.len();
        for (worker, slot) in self.slots.iter_mut().enumerate() {
            if slot.presence != Presence::Ready || slot.running.is_some() {
                continue;
            }
            let request = Request {
                worker,
                machine: slot.machine.as_deref(),
                current: slot.current.as_ref(),
                pending,
                workers: count,
            };
            let Some(subject) = self
                .lost
                .pop_front()
                .or_else(|| self.search.propose(&request))
            else {
                continue;
            };
            let committed = self.spent_runs + pending.len() as u64;
            if self
                .driver
                .budget
                .runs
                .is_some_and(|limit| committed >= limit)
            {
                return Ok(Some(Ending::OutOfRuns));
            }
            if out_of_time {
                return Ok(Some(Ending::OutOfTime));
            }
            let run = self.next_run;
            self.next_run += 1;
            let job = self.host.job(self.search, &subject)?;
            slot.is_clean = job.clean;
            tracing::debug!(run, worker, job.commit, job.fresh, "run chosen");
            workers.start(
                worker,
                Trial {
                    run,
                    seed: seed_of(self.driver.seed, run),
                    job,
                },
            );
            pending.push(subject.clone());
            slot.running = Some((run, subject));
        }
        Ok(None)
    }

    /// Started runs finish and count: dropping slow ones would favour whichever outcome is fast.
    fn ending(&mut self, idle: bool, held_back: Option<Ending>) -> Option<Ending> {
        if !idle {
            return None;
        }
        if let Some(error) = self.abort.take() {
            return Some(Ending::Aborted(error));
        }
        held_back.or_else(|| self.has(Presence::Ready).then_some(Ending::Finished))
    }

    fn has(&self, presence: Presence) -> bool {
        self.slots.iter().any(|slot| slot.presence == presence)
    }

    fn handle(&mut self, event: WorkerEvent) -> Result<()> {
        match event {
            WorkerEvent::Ready { worker, machine } => {
                self.slots[worker] = Slot::new(Presence::Ready, machine);
            }
            WorkerEvent::Finished {
                worker,
                observation,
            } => self.finish(worker, observation)?,
            WorkerEvent::Aborted { worker, error } => {
                if !matches!(error, TrialError::Machine(_)) {
                    self.host.probe_aborted();
                }
                self.slots[worker].running = None;
                self.abort.get_or_insert(error);
            }
            WorkerEvent::Lost {
                worker,
                reason,
                restarting,
            } => {
                let slot = &mut self.slots[worker];
                slot.presence = if restarting {
                    Presence::Expected
                } else {
                    Presence::Gone
                };
                self.lost
                    .extend(slot.running.take().map(|(_, subject)| subject));
                if !self.has(Presence::Ready) && !self.has(Presence::Expected) {
                    self.abort
                        .get_or_insert(TrialError::Machine(format!("no worker is left: {reason}")));
                } else {
                    self.host.warn(&reason);
                }
            }
        }
        Ok(())
    }

    fn finish(&mut self, worker: usize, mut observation: Observation) -> Result<()> {
        let slot = &mut self.slots[worker];
        let Some((run, subject)) = slot.running.take() else {
            return Ok(());
        };
        slot.current = Some(subject.clone());
        if observation.checkouts > 0 {
            slot.build = run;
        }
        (observation.worker, observation.build) = (worker, slot.build);
        observation.machine.clone_from(&slot.machine);
        observation.clean = slot.is_clean;
        // A failed build starts no probe, but a budget must bound those too.
        self.spent_runs += u64::from(observation.probe_starts.max(1));
        if let Err(reason) = self.host.judge(self.search, &subject, &mut observation) {
            self.host.probe_aborted();
            self.abort
                .get_or_insert(TrialError::Probe(format!("{reason:#}")));
            return Ok(());
        }
        let run = Run {
            run,
            subject,
            observation,
        };
        tracing::debug!(run.run, worker, outcomes = ?run.observation.outcomes, "run finished");
        self.host.record(&run)?;
        self.search.observe(&run.subject, &run.observation);
        self.host.observed(self.search, &run)
    }
}
