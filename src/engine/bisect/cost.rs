//! What a run and a change of checkout cost, measured as the search goes.

use crate::engine::search::Observation;

/// A move over so many commits builds nearly everything again, so a longer one costs no more.
pub const FAR: u32 = 64;

/// A build's time is taken to grow with this power of the distance, until builds have shown it. A
/// move to a neighbour then costs a quarter of a far one.
const USUAL_GROWTH: f64 = 0.33;

/// How firmly that is believed: about as firmly as two moves show it, one seven times as long.
const WEIGHT_OF_USUAL_GROWTH: f64 = 2.0;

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
    /// The logarithm of the distance of the moves that `switch` is the mean of.
    ln_distance: Average,
    /// The logarithms of the distance and the seconds of each move from a built commit.
    moves: Vec<(f64, f64)>,
}

/// How the cost of a change of checkout depends on its distance.
#[derive(Clone, Copy, Debug)]
pub struct Growth {
    usual_distance: f64,
    power: f64,
}

impl Growth {
    /// The cost of a move, against that of the usual one.
    pub fn factor(self, distance: u32) -> f64 {
        (f64::from(distance.max(1)) / self.usual_distance).powf(self.power)
    }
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

    /// `distance` is that from the worker's last commit, if it had one.
    pub fn observe(&mut self, observation: &Observation, is_toss: bool, distance: Option<u32>) {
        // Results from a person or a file carry no times.
        if observation.probe_starts != 1 || observation.probe_seconds <= 0.0 {
            return;
        }
        // A hang that is skipped is never repeated, so its time would be put down to the checkout.
        if observation.timed_out() && observation.outcomes.iter().all(|it| it.failed().is_none()) {
            return;
        }
        if observation.checkouts == 0 {
            return self.repeat.add(observation.seconds());
        }
        self.first_probe.add(observation.probe_seconds);
        let ln_distance = f64::from(distance.unwrap_or(FAR).max(1)).ln();
        // A first build starts from nothing, so it stands for the others only until one is seen.
        if distance.is_some() && self.moves.is_empty() && !is_toss {
            (self.switch, self.ln_distance) = Default::default();
        }
        if is_toss {
            self.toss.add(observation.seconds());
        } else {
            self.switch.add(observation.seconds());
            self.ln_distance.add(ln_distance);
        }
        if distance.is_some() {
            self.moves.push((ln_distance, observation.seconds().ln()));
        }
    }

    /// The line that fits the moves so far, drawn towards the usual one. A stated cost does not grow.
    pub fn growth(&self) -> Option<Growth> {
        let usual_distance = self.ln_distance.mean?.exp();
        let mean = self.moves.iter().map(|&(x, _)| x).sum::<f64>() / self.moves.len() as f64;
        let (mut rise, mut run) = (
            USUAL_GROWTH * WEIGHT_OF_USUAL_GROWTH,
            WEIGHT_OF_USUAL_GROWTH,
        );
        for &(x, y) in &self.moves {
            rise += (x - mean) * y;
            run += (x - mean).powi(2);
        }
        self.stated.is_none().then_some(Growth {
            usual_distance,
            power: (rise / run).clamp(0.0, 1.0),
        })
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
        costs.observe(&trial(1, 0.0, 62.0), false, None);
        assert!(costs.needs_a_repeat() && costs.switch_cost() == 0.0);
        costs.observe(&trial(0, 0.0, 2.0), false, None);
        assert_eq!((costs.switch_cost(), costs.toss_cost()), (30.0, 30.0));
        costs.observe(&trial(1, 6.0, 2.0), true, Some(1));
        assert_eq!((costs.switch_cost(), costs.toss_cost()), (30.0, 3.0));
    }

    #[test]
    fn the_first_build_stops_counting_once_another_has_been_seen() {
        let mut costs = Costs::new(None);
        costs.observe(&trial(1, 99.0, 1.0), false, None);
        assert_eq!(costs.switch_cost(), 99.0);
        costs.observe(&trial(1, 4.0, 1.0), false, Some(FAR));
        assert_eq!(costs.switch_cost(), 4.0);
    }

    #[test]
    fn a_hang_that_is_skipped_does_not_make_checkouts_look_dear() {
        let mut costs = Costs::new(None);
        let reason = "the probe hung".into();
        let hang = Observation {
            outcomes: vec![Outcome::Untestable { reason }],
            log: Some("1.log".into()),
            ..trial(1, 0.0, 60.0)
        };
        for seen in [hang, trial(1, 0.0, 1.0), trial(0, 0.0, 1.0)] {
            costs.observe(&seen, false, None);
        }
        assert_eq!(costs.switch_cost(), 0.0);
    }

    #[test]
    fn a_near_move_is_cheap_until_builds_show_that_it_is_not() {
        let near_against_far = |seconds_of_near: &[f64]| {
            let mut costs = Costs::new(None);
            costs.observe(&trial(1, 99.0, 1.0), false, None);
            costs.observe(&trial(1, 99.0, 1.0), false, Some(FAR));
            for &seconds in seconds_of_near {
                costs.observe(&trial(1, seconds, 1.0), false, Some(1));
            }
            let growth = costs.growth().unwrap();
            growth.factor(1) / growth.factor(FAR)
        };
        assert!((0.2..0.3).contains(&near_against_far(&[])));
        assert!(near_against_far(&[4.0]) < 0.1);
        assert!(near_against_far(&[99.0, 99.0]) > 0.8);
    }
}
