//! Workers that run nothing: a clock that jumps, and outcomes drawn from rates that the search
//! never sees.

use std::time::Duration;

use super::{Event, Workers};
use crate::engine::search::{Observation, Outcome};
use crate::probe::Trial;

/// The failure rate of a commit on a worker; `None` if it cannot be tested.
pub type FailureRate<'a> = &'a dyn Fn(&str, usize) -> Option<f64>;

/// Times are in units of one passing run.
#[derive(Clone, Copy, Debug)]
pub struct Machines {
    pub count: usize,
    pub build_time: f64,
    pub failure_time: f64,
    /// Whether they stand for launched workers, not local ones.
    pub launched: bool,
}

pub struct Simulated<'a> {
    machines: Machines,
    failure_rate: FailureRate<'a>,
    rng: fastrand::Rng,
    now: f64,
    checkouts: Vec<Option<String>>,
    /// With the time at which each happens; the soonest last.
    coming: Vec<(f64, Event)>,
}

impl<'a> Simulated<'a> {
    pub fn new(machines: Machines, failure_rate: FailureRate<'a>, seed: u64) -> Self {
        let ready = |worker| Event::Ready {
            worker,
            machine: machines.launched.then(|| format!("node{worker}")),
        };
        Self {
            machines,
            failure_rate,
            rng: fastrand::Rng::with_seed(seed),
            now: 0.0,
            checkouts: vec![None; machines.count],
            coming: (0..machines.count)
                .rev()
                .map(|worker| (0.0, ready(worker)))
                .collect(),
        }
    }
}

impl Workers for Simulated<'_> {
    fn count(&self) -> usize {
        self.machines.count
    }

    fn start(&mut self, worker: usize, trial: Trial) {
        let commit = trial.job.commit;
        let outcome = match (self.failure_rate)(commit.as_deref().unwrap_or_default(), worker) {
            Some(rate) => Outcome::from_failed(self.rng.f64() < rate),
            None => Outcome::Untestable {
                reason: String::new(),
            },
        };
        let switched = self.checkouts[worker] != commit;
        self.checkouts[worker] = commit;
        let observation = Observation {
            checkouts: switched.into(),
            started: self.now,
            build_seconds: if switched {
                self.machines.build_time
            } else {
                0.0
            },
            probe_seconds: if outcome == Outcome::Pass {
                1.0
            } else {
                self.machines.failure_time
            },
            ..Observation::of(outcome)
        };
        let end = self.now + observation.seconds();
        let place = self.coming.partition_point(|&(time, _)| time > end);
        self.coming.insert(
            place,
            (
                end,
                Event::Finished {
                    worker,
                    observation,
                },
            ),
        );
    }

    fn wait(&mut self, timeout: Duration) -> Option<Event> {
        let (time, event) = self
            .coming
            .pop_if(|(time, _)| !timeout.is_zero() || *time <= self.now)?;
        self.now = time;
        Some(event)
    }

    fn shut_down(&mut self) -> Vec<Event> {
        Vec::new()
    }

    fn elapsed(&self) -> f64 {
        self.now
    }
}
