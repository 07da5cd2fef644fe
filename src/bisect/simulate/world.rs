//! What a simulated search runs in: the change that is planted, and what the machine does to runs.

use std::ops::RangeInclusive;

use fastrand::Rng;
use statrs::distribution::{ContinuousCDF, Normal};

use crate::engine::bisect::{Commits, Index};
use crate::engine::search::{Measurement, Observation, Outcome};
use crate::workers::simulated::Turn;

/// A number is this high before the change. Its step, drift and outliers are in the same unit.
const LEVEL: f64 = 10.0;
const OUTLIER: f64 = 10.0;

/// The share of the drift that is left after one run.
const DRIFT_MEMORY: f64 = 0.99;

#[derive(Clone, Copy, Debug)]
pub enum Change {
    Rate {
        old: f64,
        new: f64,
    },
    Number {
        step: f64,
        noise: f64,
        drift: f64,
        outliers: f64,
    },
}

impl Change {
    pub fn is_none(self) -> bool {
        match self {
            Self::Rate { old, new } => old == new,
            Self::Number { step, .. } => step == 0.0,
        }
    }
}

/// `rate` is how often a disturbed run fails.
#[derive(Clone, Debug)]
pub enum World {
    Independent,
    /// `starts` and `ends` are chances at each run.
    Storms {
        rate: f64,
        starts: f64,
        ends: f64,
    },
    OutageEnds {
        rate: f64,
        after: RangeInclusive<u64>,
    },
    OutageStarts {
        rate: f64,
        after: RangeInclusive<u64>,
    },
    /// This share of all builds is disturbed.
    UnluckyBuilds {
        rate: f64,
        share: f64,
    },
    /// Only this share of the builds after the culprit shows the change.
    LuckyBuilds {
        share: f64,
    },
    /// The first run of each build is disturbed.
    ColdStart {
        rate: f64,
    },
    /// An earlier commit makes this share of the change.
    TwoSteps {
        share: f64,
    },
    /// The change had landed before, and was reverted.
    Relanded,
}

/// The truth of one search.
pub struct Planted<'a> {
    world: &'a World,
    change: Change,
    /// How much of the change each commit has, from 0 to 1.
    shares: Vec<f64>,
    /// The commits that it is right to name.
    pub culprits: Vec<Index>,
    /// A commit and its revert, which git's history would show.
    pub revert: Option<(Index, Index)>,
    rng: Rng,
    runs: u64,
    /// The run at which an outage starts or ends.
    turning_point: u64,
    is_stormy: bool,
    /// The luck of each worker's build, from 0 to 1.
    luck: Vec<f64>,
    drift: f64,
}

impl<'a> Planted<'a> {
    pub fn new(
        world: &'a World,
        change: Change,
        commits: &Commits,
        culprit: Index,
        mut rng: Rng,
    ) -> Self {
        let mut shares: Vec<f64> = commits
            .descendants(culprit)
            .into_iter()
            .map(f64::from)
            .collect();
        let mut add = |commit: Index, share: f64| {
            shares
                .iter_mut()
                .zip(commits.descendants(commit))
                .for_each(|(sum, has)| *sum += share * f64::from(has));
        };
        let earlier = commits
            .first_parents(culprit)
            .skip(1)
            .filter(|&commit| commits.role(commit).in_range());
        let (mut culprits, mut revert) = (vec![culprit], None);
        match (world, &mut rng.choose_multiple(earlier, 2)[..]) {
            (World::TwoSteps { share }, [first, ..]) => {
                add(*first, *share);
                add(culprit, -share);
                culprits.push(*first);
            }
            (World::Relanded, [one, other]) => {
                let (first, undone) = (*one.min(other), *one.max(other));
                add(first, 1.0);
                add(undone, -1.0);
                revert = Some((first, undone));
            }
            _ => {}
        }
        culprits.retain(|_| !change.is_none());
        Self {
            turning_point: match world {
                World::OutageEnds { after, .. } | World::OutageStarts { after, .. } => {
                    rng.u64(after.clone())
                }
                _ => 0,
            },
            is_stormy: matches!(world, World::Storms { starts, ends, .. } if rng.f64() < starts / (starts + ends)),
            drift: normal(&mut rng),
            world,
            change,
            shares,
            culprits,
            revert,
            rng,
            runs: 0,
            luck: Vec::new(),
        }
    }

    pub fn run(&mut self, commit: Index, turn: &Turn) -> Observation {
        self.runs += 1;
        self.luck.resize(self.luck.len().max(turn.worker + 1), 0.0);
        if turn.is_new_build {
            self.luck[turn.worker] = self.rng.f64();
        }
        let is_hidden =
            matches!(*self.world, World::LuckyBuilds { share } if self.luck[turn.worker] >= share);
        let share = if is_hidden {
            0.0
        } else {
            self.shares[commit as usize]
        };
        let disturbed = self.disturbance(turn);
        match self.change {
            Change::Rate { old, new } => {
                let rate = (old + share * (new - old)).max(disturbed);
                Observation::of(Outcome::from_failed(self.rng.f64() < rate))
            }
            Change::Number {
                step,
                noise,
                drift,
                outliers,
            } => {
                self.drift = DRIFT_MEMORY * self.drift
                    + (1.0 - DRIFT_MEMORY.powi(2)).sqrt() * normal(&mut self.rng);
                let outlier = OUTLIER * f64::from(self.rng.f64() < outliers.max(disturbed));
                let value = LEVEL
                    + share * step
                    + noise * normal(&mut self.rng)
                    + drift * self.drift
                    + outlier;
                Observation {
                    measurement: Some(Measurement {
                        value,
                        unit: String::new(),
                    }),
                    ..Observation::of(Outcome::Pass)
                }
            }
        }
    }

    /// The chance that the machine spoils this run.
    fn disturbance(&mut self, turn: &Turn) -> f64 {
        let (rate, applies) = match *self.world {
            World::Storms { rate, starts, ends } => {
                self.is_stormy ^= self.rng.f64() < if self.is_stormy { ends } else { starts };
                (rate, self.is_stormy)
            }
            World::OutageEnds { rate, .. } => (rate, self.runs <= self.turning_point),
            World::OutageStarts { rate, .. } => (rate, self.runs > self.turning_point),
            World::UnluckyBuilds { rate, share } => (rate, self.luck[turn.worker] < share),
            World::ColdStart { rate } => (rate, turn.is_new_build),
            _ => (0.0, false),
        };
        rate * f64::from(applies)
    }
}

fn normal(rng: &mut Rng) -> f64 {
    Normal::standard().inverse_cdf(rng.f64().max(f64::EPSILON))
}
