//! Tosses of the coin for `flaky`, `polluter` and `--explain`: which side a block of runs is made
//! on, which blocks are still owed runs, and what the bets on them prove.
//!
//! A draw picks the control or one of several subjects, each with the same chance. A draw of the
//! control counts in every subject's experiment. Among the draws that one experiment sees, its two
//! sides are then equally likely, which is all that its guarantee needs.

use std::collections::HashSet;

use crate::engine::confirm::{Experiment, Guess, Reading, Toss};

/// Random numbers that depend only on the search's seed and on `number`.
pub fn random(seed: u64, number: u64) -> fastrand::Rng {
    // Another constant than that of the runs' seeds, so that no probe can follow the draws.
    let base = fastrand::Rng::with_seed(seed ^ 0xA076_1D64_78BD_642F).u64(..);
    fastrand::Rng::with_seed(base ^ number.wrapping_mul(0xD1B5_4A32_D192_ED03))
}

/// One draw, and the block of runs that it decides.
#[derive(Clone, Debug, PartialEq)]
pub struct Draw<Subject> {
    pub number: u64,
    /// The subjects that could have been drawn.
    pub among: Vec<Subject>,
    /// `None` for the control.
    pub drawn: Option<Subject>,
    /// The most runs that count.
    pub length: u32,
    /// Whether one run comes first that does not count.
    pub warm_up: bool,
}

pub struct Draws<Subject> {
    seed: u64,
    last_number: u64,
    experiments: Vec<(Subject, Experiment)>,
    /// The numbers of the draws that have had a run.
    begun: HashSet<u64>,
    unfinished: Vec<Draw<Subject>>,
}

impl<Subject: Clone + PartialEq> Draws<Subject> {
    /// Its draws are numbered after `last_number`.
    pub fn new(seed: u64, last_number: u64) -> Self {
        Self {
            seed,
            last_number,
            experiments: Vec::new(),
            begun: HashSet::new(),
            unfinished: Vec::new(),
        }
    }

    /// For other experiments, whose draws must not repeat these.
    pub fn successor(&self) -> Self {
        Self::new(self.seed, self.last_number)
    }

    pub fn draw(&mut self, among: Vec<Subject>, length: u32, warm_up: bool) -> Draw<Subject> {
        self.last_number += 1;
        let place = random(self.seed, self.last_number).u64(..=among.len() as u64);
        Draw {
            number: self.last_number,
            drawn: among.get(place as usize).cloned(),
            among,
            length,
            warm_up,
        }
    }

    /// Takes in one run of a draw; `None` if it was untestable. `guess` is asked at the block's
    /// first run, and must not have seen that run.
    pub fn observe(
        &mut self,
        draw: &Draw<Subject>,
        reading: Option<Reading>,
        guess: impl Fn(&Subject) -> Guess,
    ) {
        self.last_number = self.last_number.max(draw.number);
        let is_first_run = self.begun.insert(draw.number);
        let toss = Toss {
            on_subject: draw.drawn.is_some(),
            ..Toss::new(self.seed, draw.number, draw.length, draw.warm_up)
        };
        let mut is_unfinished = false;
        for subject in &draw.among {
            if draw.drawn.as_ref().is_some_and(|drawn| drawn != subject) {
                continue;
            }
            let experiment = self.experiment_mut(subject);
            // A block can be settled before its last run has come in.
            if is_first_run || experiment.unfinished().any(|open| open == toss) {
                experiment.observe(toss, reading, || guess(subject));
                is_unfinished |= experiment.unfinished().any(|open| open == toss);
            }
        }
        self.unfinished.retain(|other| other.number != draw.number);
        if is_unfinished {
            self.unfinished.push(draw.clone());
        }
    }

    /// The draws that need more runs. A block must be finished whatever it shows, or the losing
    /// ones could be dropped.
    pub fn unfinished(&self) -> &[Draw<Subject>] {
        &self.unfinished
    }

    /// Settles the unfinished blocks as they stand. The reason must not depend on their draws.
    pub fn cut_short(&mut self) {
        for draw in self.unfinished.drain(..) {
            for (_, experiment) in &mut self.experiments {
                experiment.close(draw.number);
            }
        }
    }

    /// `None` until a draw has concerned this subject.
    pub fn experiment(&self, subject: &Subject) -> Option<&Experiment> {
        let (_, experiment) = self.experiments.iter().find(|(it, _)| it == subject)?;
        Some(experiment)
    }

    /// Whether the subject differs from the control. If it does not, this is ever true with a
    /// chance of at most `stake`.
    pub fn proves(&self, subject: &Subject, stake: f64) -> bool {
        self.experiment(subject).is_some_and(|it| it.proves(stake))
    }

    fn experiment_mut(&mut self, subject: &Subject) -> &mut Experiment {
        let known = self.experiments.iter().position(|(it, _)| it == subject);
        let index = known.unwrap_or_else(|| {
            self.experiments
                .push((subject.clone(), Experiment::default()));
            self.experiments.len() - 1
        });
        &mut self.experiments[index].1
    }
}
