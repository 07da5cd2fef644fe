//! What a run and a change of checkout cost, measured as the search goes.

use crate::engine::search::Observation;

/// A probe that takes this long may be doing its own build, which only a repeat can show.
const SLOW_PROBE_SECONDS: f64 = 5.0;

/// A check that the verdict does not need is made if its change of checkout takes less than this.
const AFFORDABLE_SECONDS: f64 = 20.0;

/// The newest time always has this much weight, so that a cold first build soon stops counting.
const LEAST_WEIGHT: f64 = 0.2;

#[derive(Clone, Default)]
pub struct Costs {
    /// What the user says that a change of checkout costs, in runs.
    stated: Option<f64>,
    repeat: Average,
    /// The probe alone, just after a change of checkout.
    first_probe: Average,
    /// The whole trial after a change of checkout, and after the small one that a toss makes.
    switch: Average,
    toss: Average,
}

/// A mean that forgets.
#[derive(Clone, Default)]
struct Average {
    mean: Option<f64>,
    count: u32,
}

impl Average {
    fn add(&mut self, value: f64) {
        self.count += 1;
        let weight = (2.0 / f64::from(self.count + 1)).max(LEAST_WEIGHT);
        let mean = self.mean.unwrap_or(value);
        self.mean = Some(mean + weight * (value - mean));
    }
}

impl Costs {
    pub fn new(stated: Option<f64>) -> Self {
        Self {
            stated,
            ..Self::default()
        }
    }

    pub fn observe(&mut self, observation: &Observation, is_toss: bool) {
        // Results from a person or a file carry no times.
        if observation.probe_starts != 1 || observation.probe_seconds <= 0.0 {
            return;
        }
        if observation.checkouts == 0 {
            return self.repeat.add(observation.seconds());
        }
        self.first_probe.add(observation.probe_seconds);
        if is_toss {
            self.toss.add(observation.seconds());
        } else {
            self.switch.add(observation.seconds());
        }
    }

    pub fn run_seconds(&self) -> Option<f64> {
        self.repeat.mean.or(self.first_probe.mean)
    }

    /// What a change of checkout costs, in runs. That includes a build inside the probe.
    pub fn switch_cost(&self) -> f64 {
        self.in_runs(self.switch.mean)
    }

    /// What the build for a toss costs, in runs.
    pub fn toss_cost(&self) -> f64 {
        self.in_runs(self.toss.mean.or(self.switch.mean))
    }

    fn in_runs(&self, trial_seconds: Option<f64>) -> f64 {
        let seconds = trial_seconds.zip(self.run_seconds());
        let measured = seconds.map_or(0.0, |(trial, run)| trial / run - 1.0);
        self.stated.unwrap_or(measured).max(0.0)
    }

    pub fn affords_a_check(&self) -> bool {
        self.switch_cost() * self.run_seconds().unwrap_or(0.0) < AFFORDABLE_SECONDS
    }

    pub fn needs_a_repeat(&self) -> bool {
        let is_slow = self.first_probe.mean >= Some(SLOW_PROBE_SECONDS);
        self.stated.is_none() && self.repeat.mean.is_none() && is_slow
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::search::Outcome;

    fn trial(checkouts: u32, build_seconds: f64, probe_seconds: f64) -> Observation {
        Observation {
            checkouts,
            build_seconds,
            probe_seconds,
            ..Observation::of(Outcome::Pass)
        }
    }

    #[test]
    fn a_repeat_shows_a_build_inside_the_probe_and_tosses_have_their_own_cost() {
        let mut costs = Costs::new(None);
        costs.observe(&trial(1, 0.0, 62.0), false);
        assert!(costs.needs_a_repeat() && costs.switch_cost() == 0.0);
        costs.observe(&trial(0, 0.0, 2.0), false);
        assert_eq!((costs.switch_cost(), costs.toss_cost()), (30.0, 30.0));
        costs.observe(&trial(1, 6.0, 2.0), true);
        assert_eq!((costs.switch_cost(), costs.toss_cost()), (30.0, 3.0));
    }
}
