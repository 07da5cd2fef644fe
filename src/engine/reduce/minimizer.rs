//! The state of a reduction. It follows from the observations alone, so a journal replays.

use std::collections::BTreeMap;

use super::cost::Costs;
use super::evidence::{Evidence, Proof, Reading};
use super::last_needed_unit::Hunt;
use super::moves::Moves;
use super::stage::Stage;
use super::verify::Verify;
use super::{Candidate, Method, Selection, Units};
use crate::engine::search::Outcome;
use crate::engine::stats::Tally;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conclusion {
    Minimal,
    /// Minimal, but it fails less often than the input does.
    Rarer,
    /// It fails with every unit gone.
    EmptyFails,
    NotReproduced,
    /// What had failed stopped failing, again and again.
    Vanished,
}

pub(super) enum Phase {
    /// Does the whole input fail, and how often?
    Whole,
    Empty,
    Hunt(Hunt),
    Moves(Moves),
    Verify(Verify),
    Audit,
    Done(Conclusion),
}

/// What is known of the best selection of the current stage.
#[derive(Default)]
pub(super) struct Finish {
    /// Untestable candidates stood in the hunt's way.
    pub obstructed: bool,
    /// Something could go after the hunt, so the probe is flaky or not monotone.
    pub surprised: bool,
    pub one_minimal: bool,
    pub polished: bool,
}

/// Runs of the best selection between the others, which show whether passes can be trusted.
#[derive(Default)]
pub(super) struct Recheck {
    /// Failures that the misses since the last check would have held, had they all had the bug.
    exposure: f64,
    done: u32,
    pub runs_left: u64,
    /// A whole check has gone by without a failure, so the one that was believed was a fluke.
    pub stale: bool,
}

pub struct Minimizer<U> {
    pub(super) settings: Method,
    /// Every cut so far: a run may finish after its stage has.
    pub(super) stages: Vec<Stage<U>>,
    pub(super) stage: usize,
    pub(super) best: Selection,
    pub(super) phase: Phase,
    pub(super) evidence: Evidence,
    pub(super) costs: Costs,
    pub(super) recheck: Recheck,
    /// Candidates whose proof needs more runs.
    pub(super) unproven: Vec<Candidate>,
    pub(super) finish: Finish,
    pub(super) verifications: u32,
    /// How often work has been given up because it rested on a fluke.
    pub(super) setbacks: u32,
    signature: Option<String>,
    other_failures: BTreeMap<String, u64>,
}

impl<U: Units> Minimizer<U> {
    pub fn new(units: U, settings: Method) -> Self {
        let mut evidence = Evidence::new(settings.proof);
        evidence.expect(settings.seen);
        Self {
            best: Selection::all(units.count()),
            stages: vec![Stage { name: 0, units }],
            stage: 0,
            phase: Phase::Whole,
            evidence,
            settings,
            costs: Costs::default(),
            recheck: Recheck::default(),
            unproven: Vec::new(),
            finish: Finish::default(),
            verifications: 0,
            setbacks: 0,
            signature: None,
            other_failures: BTreeMap::new(),
        }
    }

    pub fn conclusion(&self) -> Option<Conclusion> {
        match self.phase {
            Phase::Done(conclusion) => Some(conclusion),
            _ => None,
        }
    }

    pub fn settings(&self) -> &Method {
        &self.settings
    }

    /// Whether the input is known to fail, and the empty input not to.
    pub fn has_begun(&self) -> bool {
        matches!(
            self.phase,
            Phase::Hunt(_) | Phase::Moves(_) | Phase::Verify(_)
        )
    }

    pub fn doing(&self) -> &'static str {
        match self.phase {
            Phase::Whole => "checking that the input fails",
            Phase::Empty => "checking that the empty input does not fail",
            Phase::Hunt(_) => "searching",
            Phase::Moves(_) => "trying removals",
            Phase::Verify(_) => "confirming that no more can go",
            Phase::Audit | Phase::Done(_) => "comparing failure rates",
        }
    }

    /// The smallest candidate that has been seen to fail.
    pub fn best(&self) -> Option<Candidate> {
        let reproduced = match self.phase {
            Phase::Whole => self.evidence.readings(self.whole_identity()).failures > 0,
            Phase::Done(Conclusion::NotReproduced) => false,
            _ => true,
        };
        reproduced.then(|| self.stages[self.stage].candidate(self.best.clone()))
    }

    pub fn whole(&self) -> Candidate {
        self.stages[0].candidate(self.stages[0].whole())
    }

    /// The cut that a candidate of this minimizer refers to.
    pub fn units(&self, candidate: &Candidate) -> &U {
        &self.stage_of(candidate).unwrap_or(&self.stages[0]).units
    }

    /// The best candidate less one unit, if one of those has passed and never failed.
    pub fn nearest_passing(&self) -> Option<Candidate> {
        let stage = &self.stages[self.stage];
        let leaves = stage.leaves(&self.best);
        let mut smaller = (leaves.iter().rev()).map(|u| self.best.without(&Selection::one(u)));
        let passing = smaller.find(|kept| {
            let readings = self.evidence.readings(stage.units.identity(kept));
            readings.passes > 0 && readings.failures == 0
        });
        passing.map(|kept| stage.candidate(kept))
    }

    pub fn runs_of(&self, candidate: &Candidate) -> Tally {
        (self.evidence).runs(self.units(candidate).identity(&candidate.kept))
    }

    pub fn cache_hits(&self) -> u64 {
        self.evidence.cache_hits
    }

    pub fn proof(&self) -> Proof {
        self.evidence.proof
    }

    pub fn is_flaky(&self) -> bool {
        self.evidence.is_flaky()
    }

    /// The signature of the first failure, if only those like it count.
    pub fn signature(&self) -> Option<&str> {
        self.signature
            .as_deref()
            .filter(|_| self.settings.same_failure)
    }

    /// How often each other failure was turned down.
    pub fn other_failures(&self) -> &BTreeMap<String, u64> {
        &self.other_failures
    }

    fn stage_of(&self, candidate: &Candidate) -> Option<&Stage<U>> {
        let mut stages = self.stages.iter().rev();
        let stage = stages.find(|stage| stage.name == candidate.stage)?;
        (candidate.kept.end() <= stage.units.count()).then_some(stage)
    }

    pub(super) fn whole_identity(&self) -> u64 {
        self.stages[0].units.identity(&self.stages[0].whole())
    }

    pub(super) fn take_in(&mut self, candidate: &Candidate, outcome: &Outcome) {
        let Some(stage) = self.stage_of(candidate) else {
            return;
        };
        let identity = stage.units.identity(&candidate.kept);
        let run = self.classify(outcome);
        let reading = self.evidence.add(identity, run);
        self.unproven.retain(|other| other != candidate);
        match reading {
            None => self.unproven.push(candidate.clone()),
            Some(reading) if candidate.stage == self.stages[self.stage].name => {
                self.apply(&candidate.kept, identity, reading);
            }
            Some(_) => {}
        }
        while self.advance() {}
    }

    fn classify(&mut self, outcome: &Outcome) -> Reading {
        let signature = match outcome {
            Outcome::Pass => return Reading::Pass,
            Outcome::Untestable { .. } => return Reading::Invalid,
            Outcome::Fail { signature } => signature,
        };
        let first = self.signature.get_or_insert_with(|| signature.clone());
        if first == signature || !self.settings.same_failure {
            return Reading::Fail;
        }
        *self.other_failures.entry(signature.clone()).or_default() += 1;
        match self.settings.others_pass {
            true => Reading::Pass,
            false => Reading::Invalid,
        }
    }

    fn apply(&mut self, kept: &Selection, identity: u64, reading: Reading) {
        let failed = reading == Reading::Fail;
        if matches!(self.phase, Phase::Hunt(_) | Phase::Moves(_)) && !self.settings.deterministic {
            self.schedule_recheck(*kept == self.best, failed);
        }
        match &mut self.phase {
            Phase::Whole | Phase::Done(Conclusion::NotReproduced) if failed => {
                self.phase = Phase::Whole;
            }
            // Runs that were stored under other settings can come early. The cache keeps them.
            Phase::Whole | Phase::Empty => {}
            Phase::Hunt(hunt) => hunt.observe(kept, identity),
            _ if failed && *kept != self.best && kept.is_within(&self.best) => {
                self.adopt(kept.clone());
            }
            Phase::Verify(verify) => verify.observe(kept, reading),
            _ => {}
        }
    }

    fn schedule_recheck(&mut self, was_one: bool, failed: bool) {
        let recheck = &mut self.recheck;
        if was_one && failed {
            recheck.runs_left = 0;
        } else if was_one {
            recheck.stale = recheck.runs_left == 1;
            recheck.runs_left = recheck.runs_left.saturating_sub(1);
        } else if !failed && recheck.runs_left == 0 {
            recheck.exposure += self.evidence.rate();
            if recheck.exposure >= f64::from(4 + 3 * recheck.done) {
                (recheck.exposure, recheck.runs_left) = (0.0, self.settings.patience(0.01));
                recheck.done += 1;
            }
        }
    }
}
