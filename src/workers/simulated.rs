//! Workers that run nothing: a clock that jumps, and results from a truth that the search
//! never sees.

use std::time::Duration;

use super::{WorkerEvent, Workers};
use crate::engine::search::{Observation, Outcome};
use crate::probe::{Job, Trial};

/// A run, as the truth sees it.
pub struct Turn<'a> {
    pub job: &'a Job,
    pub worker: usize,
    pub is_new_build: bool,
}

/// Gives a run's outcomes, its number or its tests, and any time that its build takes on top.
pub type Truth<'a> = &'a mut dyn FnMut(Turn) -> Observation;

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
    truth: Truth<'a>,
    now: f64,
    checkouts: Vec<Option<String>>,
    /// With the time at which each happens; the soonest last.
    coming: Vec<(f64, WorkerEvent)>,
}

impl<'a> Simulated<'a> {
    pub fn new(machines: Machines, truth: Truth<'a>) -> Self {
        let ready = |worker| WorkerEvent::Ready {
            worker,
            machine: machines.launched.then(|| format!("node{worker}")),
        };
        Self {
            machines,
            truth,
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
        let switched = self.checkouts[worker] != trial.job.commit || trial.job.fresh;
        let seen = (self.truth)(Turn {
            job: &trial.job,
            worker,
            is_new_build: switched,
        });
        self.checkouts[worker] = trial.job.commit;
        let observation = Observation {
            checkouts: switched.into(),
            started: self.now,
            build_seconds: if switched {
                self.machines.build_time + seen.build_seconds
            } else {
                0.0
            },
            probe_seconds: if seen.outcomes == [Outcome::Pass] {
                1.0
            } else {
                self.machines.failure_time
            },
            ..seen
        };
        let end = self.now + observation.seconds();
        let place = self.coming.partition_point(|&(time, _)| time > end);
        self.coming.insert(
            place,
            (
                end,
                WorkerEvent::Finished {
                    worker,
                    observation,
                },
            ),
        );
    }

    fn wait(&mut self, timeout: Duration) -> Option<WorkerEvent> {
        let (time, event) = self
            .coming
            .pop_if(|(time, _)| !timeout.is_zero() || *time <= self.now)?;
        self.now = time;
        Some(event)
    }

    fn shut_down(&mut self) -> Vec<WorkerEvent> {
        Vec::new()
    }

    fn elapsed(&self) -> f64 {
        self.now
    }
}
