//! Runs of a few jobs, each on its own or by coin against the next.

use super::effect::Effect;
use crate::engine::confirm::{Experiment, Guess, Reading, Toss};
use crate::engine::search::{Observation, Outcome, Request, Search};

/// A job that is untestable this often, and never anything else, is given up.
const MOST_SKIPS: u64 = 2;

pub enum Next {
    Run(usize),
    /// A block by coin, on this job or on the next, unless those begun may already win the stake.
    Toss {
        control: usize,
        stake: f64,
    },
}

#[derive(Clone, Copy)]
pub struct Turn {
    pub job: usize,
    /// Whether it takes a new checkout and build.
    pub fresh: bool,
    toss: Option<Toss>,
}

/// What the runs of one job showed.
#[derive(Clone, Default)]
pub struct JobRuns {
    pub readings: Vec<Reading>,
    /// The number of the run that gave each reading.
    pub numbers: Vec<u64>,
    /// Against the next job.
    pub experiment: Experiment,
    skips: u64,
    skip_reason: String,
}

impl JobRuns {
    /// Why no run could be judged, if so.
    pub fn untestable(&self) -> Option<&str> {
        (self.readings.is_empty() && self.skips > 0).then_some(&self.skip_reason)
    }
}

/// How blocks are run, which is as the search ran its own.
#[derive(Clone, Copy, Default)]
pub struct Coin {
    pub seed: u64,
    /// The number of the next toss.
    pub number: u64,
    pub own_builds: bool,
    pub warm_up: bool,
    /// What a new checkout costs, in runs.
    pub switch_cost: f64,
}

pub struct Trials<'a> {
    pub effect: &'a Effect,
    pub coin: Coin,
    pub seen: Vec<JobRuns>,
    /// Picks what to do from the results so far, until it picks nothing.
    pub choose: &'a dyn Fn(&[JobRuns]) -> Option<Next>,
}

impl Trials<'_> {
    pub fn finished(&self) -> usize {
        self.seen.iter().map(|job| job.readings.len()).sum()
    }

    fn guess(&self, control: usize) -> Guess {
        let [control, subject] = [control, control + 1].map(|job| &self.seen[job].readings);
        self.effect.guess(control, subject)
    }

    /// The next run of a block that has begun and that nobody runs, the worker's own first.
    fn continue_block(&self, request: &Request<'_, Turn>) -> Option<Turn> {
        let is_of = |turn: &Turn, toss: Toss| turn.toss == Some(toss);
        let blocks = self.seen.iter().enumerate().flat_map(|(control, job)| {
            let tosses = job.experiment.unfinished();
            tosses.map(move |toss| (control, toss))
        });
        let (control, toss) = blocks
            .filter(|&(_, toss)| !request.pending.iter().any(|turn| is_of(turn, toss)))
            .max_by_key(|&(_, toss)| request.current.is_some_and(|turn| is_of(turn, toss)))?;
        Some(Turn::of_toss(control, toss, false))
    }

    fn toss(&mut self, control: usize) -> Turn {
        let coin = self.coin;
        self.coin.number += 1;
        // Without a build of its own, every other block stays in the checkout.
        let switches = if coin.own_builds { 1.0 } else { 0.5 };
        let overhead = switches * coin.switch_cost + f64::from(coin.warm_up);
        let length = self.guess(control).block_length(overhead);
        let toss = Toss::new(coin.seed, coin.number, length, coin.warm_up);
        Turn::of_toss(control, toss, coin.own_builds)
    }
}

impl Turn {
    fn of_toss(control: usize, toss: Toss, fresh: bool) -> Self {
        Self {
            job: control + usize::from(toss.on_subject),
            fresh,
            toss: Some(toss),
        }
    }
}

impl Search for Trials<'_> {
    type Subject = Turn;

    fn propose(&mut self, request: &Request<'_, Turn>) -> Option<Turn> {
        if (self.seen.iter()).any(|job| job.readings.is_empty() && job.skips >= MOST_SKIPS) {
            return None;
        }
        if let Some(turn) = self.continue_block(request) {
            return Some(turn);
        }
        // Most steps end within a few runs, so workers join in only as one proves long.
        if request.pending.len() > self.finished() / 4 {
            return None;
        }
        match (self.choose)(&self.seen)? {
            Next::Run(job) => Some(Turn {
                job,
                fresh: false,
                toss: None,
            }),
            Next::Toss { control, stake } => {
                let may_suffice = self.seen[control].experiment.has_won_so_far(stake);
                (!may_suffice).then(|| self.toss(control))
            }
        }
    }

    fn observe(&mut self, turn: &Turn, observation: &Observation) {
        let reading = self.effect.reading(observation);
        if let Some(toss) = turn.toss {
            let control = turn.job - usize::from(toss.on_subject);
            let guess = self.guess(control);
            (self.seen[control].experiment).observe(toss, reading, || guess);
        }
        let job = &mut self.seen[turn.job];
        job.readings.extend(reading);
        job.skips += u64::from(reading.is_none());
        if let Some(Outcome::Untestable { reason }) = observation.outcomes.first() {
            job.skip_reason.clone_from(reason);
        }
    }
}
