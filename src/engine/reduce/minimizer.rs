//! The state of a reduction, and how a run changes it. It follows from the observations alone, so a
//! journal replays.

use std::collections::BTreeMap;

use super::cost::SwitchCosts;
use super::evidence::{Answer, Proof, RunEvidence};
use super::last_needed_unit::LastNeededUnit;
use super::method::Method;
use super::moves::Moves;
use super::selection::Selection;
use super::stage::{Candidate, UnitStage, Units};
use super::verify::Verify;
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

/// What the next runs are for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activity {
    CheckingInput,
    CheckingEmpty,
    Searching,
    Removing,
    Confirming,
    ComparingRates,
}

pub(super) enum Phase {
    /// Does the whole input fail, and how often?
    Whole,
    Empty,
    Search(LastNeededUnit),
    Moves(Moves),
    Verify(Verify),
    RateCheck,
    Done(Conclusion),
}

/// What is known of the best selection of the current stage.
#[derive(Default)]
pub(super) struct StageProgress {
    /// Untestable candidates stood in the way of the binary search.
    pub obstructed: bool,
    /// A unit could go after the binary search, so the probe is flaky or not monotone.
    pub surprised: bool,
    pub one_minimal: bool,
    /// No group of neighbours can go either.
    pub groups_tried: bool,
}

/// Runs of the best selection between the others, which show whether passes can be trusted.
#[derive(Default)]
pub(super) struct Recheck {
    /// How many of the runs since the last check would have failed, had they all had the bug.
    expected_failures: f64,
    done: u32,
    pub runs_left: u64,
    /// A whole check has gone by without a failure, so the failure that was believed came by chance.
    pub stale: bool,
}

pub struct Minimizer<U> {
    pub(super) method: Method,
    /// Every cut so far: a run may finish after its stage has.
    pub(super) stages: Vec<UnitStage<U>>,
    pub(super) stage: usize,
    pub(super) best: Selection,
    pub(super) phase: Phase,
    pub(super) evidence: RunEvidence,
    pub(super) costs: SwitchCosts,
    pub(super) recheck: Recheck,
    /// Candidates whose proof needs more runs.
    pub(super) unproven: Vec<Candidate>,
    pub(super) progress: StageProgress,
    pub(super) verifications: u32,
    /// How often the search has begun again, because it rested on a failure by chance.
    pub(super) restarts: u32,
    signature: Option<String>,
    other_failures: BTreeMap<String, u64>,
}

impl<U: Units> Minimizer<U> {
    pub fn new(units: U, method: Method) -> Self {
        let mut evidence = RunEvidence::new(method.proof);
        evidence.expect(method.seen);
        Self {
            best: Selection::all(units.count()),
            stages: vec![UnitStage { name: 0, units }],
            stage: 0,
            phase: Phase::Whole,
            evidence,
            method,
            costs: SwitchCosts::default(),
            recheck: Recheck::default(),
            unproven: Vec::new(),
            progress: StageProgress::default(),
            verifications: 0,
            restarts: 0,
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

    pub fn method(&self) -> &Method {
        &self.method
    }

    /// Whether the input is known to fail, and the empty input not to.
    pub fn has_begun(&self) -> bool {
        matches!(
            self.phase,
            Phase::Search(_) | Phase::Moves(_) | Phase::Verify(_)
        )
    }

    pub fn activity(&self) -> Activity {
        match self.phase {
            Phase::Whole => Activity::CheckingInput,
            Phase::Empty => Activity::CheckingEmpty,
            Phase::Search(_) => Activity::Searching,
            Phase::Moves(_) => Activity::Removing,
            Phase::Verify(_) => Activity::Confirming,
            Phase::RateCheck | Phase::Done(_) => Activity::ComparingRates,
        }
    }

    /// The smallest candidate that has been seen to fail.
    pub fn best(&self) -> Option<Candidate> {
        let reproduced = match self.phase {
            Phase::Whole => self.evidence.answers(self.whole_identity()).failures > 0,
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
        let mut smaller = leaves
            .iter()
            .rev()
            .map(|u| self.best.without(&Selection::one(u)));
        let passing = smaller.find(|kept| {
            let answers = self.evidence.answers(stage.units.identity(kept));
            answers.passes > 0 && answers.failures == 0
        });
        passing.map(|kept| stage.candidate(kept))
    }

    pub fn runs_of(&self, candidate: &Candidate) -> Tally {
        self.evidence
            .runs(self.units(candidate).identity(&candidate.kept))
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
        self.method
            .same_failure
            .then_some(self.signature.as_deref()?)
    }

    /// How often each other failure was turned down.
    pub fn other_failures(&self) -> &BTreeMap<String, u64> {
        &self.other_failures
    }

    fn stage_of(&self, candidate: &Candidate) -> Option<&UnitStage<U>> {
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
        let answer = self.evidence.add(identity, run);
        self.unproven.retain(|other| other != candidate);
        match answer {
            None => self.unproven.push(candidate.clone()),
            Some(answer) if candidate.stage == self.stages[self.stage].name => {
                self.apply(&candidate.kept, identity, answer);
            }
            Some(_) => {}
        }
        while self.advance() {}
    }

    fn classify(&mut self, outcome: &Outcome) -> Answer {
        let signature = match outcome {
            Outcome::Pass => return Answer::Pass,
            Outcome::Untestable { .. } => return Answer::Invalid,
            Outcome::Fail { signature } => signature,
        };
        let first = self.signature.get_or_insert_with(|| signature.clone());
        if first == signature || !self.method.same_failure {
            return Answer::Fail;
        }
        *self.other_failures.entry(signature.clone()).or_default() += 1;
        if self.method.others_pass {
            Answer::Pass
        } else {
            Answer::Invalid
        }
    }

    fn apply(&mut self, kept: &Selection, identity: u64, answer: Answer) {
        let failed = answer == Answer::Fail;
        if matches!(self.phase, Phase::Search(_) | Phase::Moves(_)) && !self.method.deterministic {
            self.schedule_recheck(*kept == self.best, failed);
        }
        match &mut self.phase {
            Phase::Whole | Phase::Done(Conclusion::NotReproduced) if failed => {
                self.phase = Phase::Whole;
            }
            // Runs that were stored under other settings can come early. The cache keeps them.
            Phase::Whole | Phase::Empty => {}
            Phase::Search(search) => search.observe(kept, identity),
            _ if failed && *kept != self.best && kept.is_within(&self.best) => {
                self.adopt(kept.clone());
            }
            Phase::Verify(verify) => verify.observe(kept, answer),
            _ => {}
        }
    }

    fn schedule_recheck(&mut self, is_recheck: bool, failed: bool) {
        let recheck = &mut self.recheck;
        if is_recheck && failed {
            recheck.runs_left = 0;
        } else if is_recheck {
            recheck.stale = recheck.runs_left == 1;
            recheck.runs_left = recheck.runs_left.saturating_sub(1);
        } else if !failed && recheck.runs_left == 0 {
            recheck.expected_failures += self.evidence.rate();
            // Checks become rarer as the probe proves steady.
            if recheck.expected_failures >= f64::from(4 + 3 * recheck.done) {
                (recheck.expected_failures, recheck.runs_left) = (0.0, self.method.patience(0.01));
                recheck.done += 1;
            }
        }
    }
}
