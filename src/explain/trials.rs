//! Runs of a few jobs, each on its own or by coin against the one before it.

use super::effect::Effect;
use crate::engine::confirm::{Guess, Reading};
use crate::engine::flaky::draws::{Draw, Draws};
use crate::engine::search::{Observation, Outcome, Request, Search};

/// A job that is untestable this often, and never anything else, is given up.
const MOST_SKIPS: u64 = 2;

/// Most steps end within a few runs, so one more worker joins in only after so many.
const RUNS_FOR_A_WORKER: usize = 4;

pub enum Next {
    Run(usize),
    /// A block by coin, on the job `subject` or on the one before it, unless those begun may
    /// already win the stake.
    Toss {
        subject: usize,
        stake: f64,
    },
}

#[derive(Clone)]
pub struct Turn {
    pub job: usize,
    /// Whether it takes a new build.
    pub fresh: bool,
    draw: Option<Draw<usize>>,
}

/// What the runs of one job showed.
#[derive(Clone, Default)]
pub struct JobRuns {
    pub readings: Vec<Reading>,
    /// The number of the run that gave each reading.
    pub numbers: Vec<u64>,
    skips: u64,
    skip_reason: String,
}

impl JobRuns {
    /// Why no run could be judged, if so.
    pub fn untestable(&self) -> Option<&str> {
        (self.readings.is_empty() && self.skips > 0).then_some(&self.skip_reason)
    }
}

/// What the runs of all jobs showed.
pub struct Seen {
    pub jobs: Vec<JobRuns>,
    pub draws: Draws<usize>,
}

impl Seen {
    /// The draws are numbered after `last_number`.
    pub fn new(jobs: usize, seed: u64, last_number: u64) -> Self {
        Self {
            jobs: vec![JobRuns::default(); jobs],
            draws: Draws::new(seed, last_number),
        }
    }

    pub fn finished(&self) -> usize {
        self.jobs.iter().map(|job| job.readings.len()).sum()
    }
}

/// How blocks are run, which is as the search ran its own.
#[derive(Clone, Copy, Default)]
pub struct Blocks {
    pub own_builds: bool,
    pub warm_up: bool,
    /// What a new checkout costs, in runs.
    pub switch_cost: f64,
}

pub struct Trials<'a> {
    pub effect: &'a Effect,
    pub blocks: Blocks,
    pub seen: Seen,
    /// Picks what to do from the results so far, until it picks nothing.
    pub choose: &'a dyn Fn(&Seen) -> Option<Next>,
}

impl Trials<'_> {
    fn guess(&self, subject: usize) -> Guess {
        let [control, subject] = [subject - 1, subject].map(|job| &self.seen.jobs[job].readings);
        self.effect.guess(control, subject)
    }

    fn toss(&mut self, subject: usize) -> Turn {
        let blocks = self.blocks;
        // Without a build of its own, every other block stays in the checkout.
        let switches = if blocks.own_builds { 1.0 } else { 0.5 };
        let overhead = switches * blocks.switch_cost + f64::from(blocks.warm_up);
        let length = self.guess(subject).block_length(overhead);
        let draw = self.seen.draws.draw(vec![subject], length, blocks.warm_up);
        Turn::of_draw(draw, blocks.own_builds)
    }
}

impl Turn {
    fn of_draw(draw: Draw<usize>, fresh: bool) -> Self {
        Self {
            job: draw.drawn.unwrap_or(draw.among[0] - 1),
            fresh,
            draw: Some(draw),
        }
    }

    fn is_of(&self, draw: &Draw<usize>) -> bool {
        self.draw.as_ref() == Some(draw)
    }
}

impl Search for Trials<'_> {
    type Subject = Turn;

    fn propose(&mut self, request: &Request<'_, Turn>) -> Option<Turn> {
        if self
            .seen
            .jobs
            .iter()
            .any(|job| job.readings.is_empty() && job.skips >= MOST_SKIPS)
        {
            return None;
        }
        // A block that nobody runs goes on first, by the worker that has built it if that is free.
        let owed = self
            .seen
            .draws
            .unfinished()
            .iter()
            .filter(|draw| !request.pending.iter().any(|turn| turn.is_of(draw)))
            .max_by_key(|draw| request.current.is_some_and(|turn| turn.is_of(draw)));
        if let Some(draw) = owed {
            return Some(Turn::of_draw(draw.clone(), false));
        }
        if request.pending.len() > self.seen.finished() / RUNS_FOR_A_WORKER {
            return None;
        }
        match (self.choose)(&self.seen)? {
            Next::Run(job) => Some(Turn {
                job,
                fresh: false,
                draw: None,
            }),
            Next::Toss { subject, stake } => {
                let experiment = self.seen.draws.experiment(&subject);
                let may_suffice = experiment.is_some_and(|it| it.has_won_so_far(stake));
                (!may_suffice).then(|| self.toss(subject))
            }
        }
    }

    fn observe(&mut self, turn: &Turn, observation: &Observation) {
        let reading = self.effect.reading(observation);
        if let Some(draw) = &turn.draw {
            let guess = self.guess(draw.among[0]);
            self.seen.draws.observe(draw, reading, |_| guess);
        }
        let job = &mut self.seen.jobs[turn.job];
        job.readings.extend(reading);
        job.skips += u64::from(reading.is_none());
        if let Some(Outcome::Untestable { reason }) = observation.outcomes.first() {
            job.skip_reason.clone_from(reason);
        }
    }
}
