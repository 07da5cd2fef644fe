//! What a run and a change of checkout cost, measured as the search goes.

use crate::engine::search::Observation;

/// A probe that takes this long may be doing its own build, which only a repeat can show.
const SLOW_PROBE_SECONDS: f64 = 5.0;

/// A check that the verdict does not need is made if its change of checkout takes less than this.
const AFFORDABLE_SECONDS: f64 = 20.0;

/// Each toss gets a build of its own if that costs less than so many runs, or so many seconds.
const CHEAP_IN_RUNS: f64 = 2.0;
const CHEAP_IN_SECONDS: f64 = 1.0;

#[derive(Clone, Default)]
pub struct Costs {
    /// What the user says that a change of checkout costs, in runs.
    stated: Option<f64>,
    repeat: Average,
    /// The probe alone, and the whole trial, just after a change of checkout.
    first_probe: Average,
    first_trial: Average,
    /// The longest build, in seconds. A build of its own starts from nothing, and takes as long.
    longest_build: f64,
}

/// A mean that forgets, so that a cold first build soon stops counting.
#[derive(Clone, Default)]
struct Average {
    mean: Option<f64>,
    count: u32,
}

impl Average {
    fn add(&mut self, value: f64) {
        self.count += 1;
        let weight = (2.0 / f64::from(self.count + 1)).max(0.2);
        self.mean = Some(
            self.mean
                .map_or(value, |mean| mean + weight * (value - mean)),
        );
    }
}

impl Costs {
    pub fn new(stated: Option<f64>) -> Self {
        Self {
            stated,
            ..Self::default()
        }
    }

    pub fn observe(&mut self, observation: &Observation) {
        // Results from a person or a file carry no times.
        if observation.probe_starts != 1 || observation.probe_seconds <= 0.0 {
            return;
        }
        if observation.checkouts == 0 {
            self.repeat.add(observation.seconds());
        } else {
            self.first_probe.add(observation.probe_seconds);
            self.first_trial.add(observation.seconds());
            self.longest_build = self.longest_build.max(observation.build_seconds);
        }
    }

    pub fn run_seconds(&self) -> Option<f64> {
        self.repeat.mean.or(self.first_probe.mean)
    }

    /// What a change of checkout costs, in runs. That includes a build inside the probe.
    pub fn switch_cost(&self) -> f64 {
        let measured = self
            .first_trial
            .mean
            .zip(self.run_seconds())
            .map(|(first, run)| first / run - 1.0);
        self.stated.or(measured).unwrap_or(0.0).max(0.0)
    }

    pub fn affords_a_check(&self) -> bool {
        self.switch_cost() * self.run_seconds().unwrap_or(0.0) < AFFORDABLE_SECONDS
    }

    pub fn builds_are_cheap(&self) -> bool {
        self.run_seconds().is_some_and(|run| {
            let cost = self
                .stated
                .unwrap_or(self.switch_cost().max(self.longest_build / run));
            cost <= CHEAP_IN_RUNS || cost * run < CHEAP_IN_SECONDS
        })
    }

    pub fn needs_a_repeat(&self) -> bool {
        self.stated.is_none()
            && self.repeat.mean.is_none()
            && self
                .first_probe
                .mean
                .is_some_and(|seconds| seconds >= SLOW_PROBE_SECONDS)
    }
}
