//! The order of the phases. The state follows from the observations alone, so a journal replays.

use std::collections::BTreeMap;

use super::audit::{Audit, audit};
use super::evidence::{Evidence, Proof, Reading};
use super::hunt::Hunt;
use super::moves::{Moves, Plan, Settled};
use super::stage::Stage;
use super::verify::{Terms, Verify};
use super::{Candidate, Selection, Units};
use crate::search::Outcome;
use crate::stats::Tally;

/// How many failures of the whole input it takes to start, when single runs are not trusted.
pub(super) const FIRST_FAILURES: u64 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Algorithm {
    #[default]
    Adaptive,
    Ddmin,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub algorithm: Algorithm,
    pub confidence: f64,
    /// The rarest failure worth looking for.
    pub min_rate: f64,
    /// Trust single readings.
    pub deterministic: bool,
    pub proof: Proof,
    /// Runs of the whole input that were made elsewhere.
    pub seen: Tally,
    /// Count only failures with the signature of the first.
    pub same_failure: bool,
    /// Whether another failure is a pass, and not an invalid candidate.
    pub others_pass: bool,
    pub cache: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            algorithm: Algorithm::default(),
            confidence: 0.95,
            min_rate: 0.05,
            deterministic: false,
            proof: Proof::OneFailure,
            seen: Tally::default(),
            same_failure: true,
            others_pass: false,
            cache: true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conclusion {
    Minimal,
    /// Minimal, but it fails less often than the input does.
    Rarer,
    /// It fails with every unit gone.
    EmptyFails,
    NotReproduced,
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
struct Finish {
    /// Untestable candidates stood in the hunt's way.
    obstructed: bool,
    /// Something could go after the hunt, so the probe is flaky or not monotone.
    surprised: bool,
    one_minimal: bool,
    polished: bool,
}

/// Runs of the best selection between the others, which show whether passes can be trusted.
#[derive(Default)]
pub(super) struct Recheck {
    /// Failures that the misses since the last check would have held, had they all had the bug.
    exposure: f64,
    done: u32,
    pub runs_left: u32,
}

pub struct Minimizer<U> {
    pub(super) settings: Settings,
    /// Every cut so far: a run may finish after its stage has.
    pub(super) stages: Vec<Stage<U>>,
    pub(super) stage: usize,
    pub(super) best: Selection,
    pub(super) phase: Phase,
    pub(super) evidence: Evidence,
    pub(super) recheck: Recheck,
    /// Candidates whose proof needs more runs.
    pub(super) unproven: Vec<Candidate>,
    finish: Finish,
    verifications: u32,
    signature: Option<String>,
    other_failures: BTreeMap<String, u64>,
}

impl<U: Units> Minimizer<U> {
    pub fn new(units: U, settings: Settings) -> Self {
        let mut evidence = Evidence::new(settings.proof);
        evidence.expect(settings.seen);
        Self {
            best: Selection::all(units.count()),
            stages: vec![Stage { name: 0, units }],
            stage: 0,
            phase: Phase::Whole,
            evidence,
            settings,
            recheck: Recheck::default(),
            unproven: Vec::new(),
            finish: Finish::default(),
            verifications: 0,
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

    pub fn settings(&self) -> &Settings {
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
        if was_one {
            recheck.runs_left = if failed {
                0
            } else {
                recheck.runs_left.saturating_sub(1)
            };
        } else if !failed {
            recheck.exposure += self.evidence.rate();
            if recheck.exposure >= f64::from(4 + 3 * recheck.done) {
                (recheck.exposure, recheck.runs_left) = (0.0, 10);
                recheck.done += 1;
            }
        }
    }

    /// Goes on from a smaller selection that has failed.
    fn adopt(&mut self, smaller: Selection) {
        let removed = self.best.without(&smaller);
        self.best = smaller;
        (self.finish.one_minimal, self.finish.polished) = (false, false);
        self.finish.surprised = true;
        self.phase = match &self.phase {
            _ if self.is_empty() => Phase::Audit,
            Phase::Moves(moves) => Phase::Moves(moves.after(&self.stages[self.stage], &self.best)),
            _ => self.check_singles(removed.end()),
        };
    }

    /// Whether the best selection holds nothing of the input that could be removed.
    pub(super) fn is_empty(&self) -> bool {
        let nothing = Selection::default();
        let identity = |stage: usize| self.stages[stage].units.identity(&nothing);
        self.best.is_empty()
            && self.stages[0].units.count() > 0
            && identity(0) == identity(self.stage)
    }

    /// Takes a step that needs no run. Returns false if there is none.
    fn advance(&mut self) -> bool {
        let stage = &self.stages[self.stage];
        let cache = self.settings.cache;
        let next = match &mut self.phase {
            Phase::Whole => self.after_whole(),
            Phase::Empty => {
                let readings =
                    (self.evidence).readings(stage.units.identity(&Selection::default()));
                if readings.failures > 0 {
                    self.best = Selection::default();
                    Some(Phase::Audit)
                } else {
                    (readings.total() > 0).then(|| self.begin_stage())
                }
            }
            Phase::Hunt(hunt) => {
                let done = hunt.settle(stage, &mut self.evidence, cache);
                self.best = hunt.best();
                self.finish.obstructed = hunt.obstructed;
                match done {
                    true if self.finish.obstructed => Some(self.moves(Plan::Thorough)),
                    true => Some(self.next_check()),
                    false => None,
                }
            }
            Phase::Moves(moves) => match moves.settle(stage, &mut self.evidence, cache) {
                Settled::Waiting => None,
                Settled::Failed(smaller) => {
                    self.adopt(smaller);
                    return true;
                }
                Settled::Exhausted => {
                    match moves.plan {
                        Plan::Singles => self.finish.one_minimal = !moves.progressed,
                        Plan::Glance | Plan::Thorough => self.finish.polished = !moves.progressed,
                        Plan::Ddmin { .. } => {}
                    }
                    Some(match moves.finer() {
                        Some(plan) => self.moves(plan),
                        None => self.next_check(),
                    })
                }
            },
            Phase::Verify(verify) => verify.is_done().then(|| {
                self.finish.one_minimal = true;
                self.next_check()
            }),
            Phase::Audit => self.after_audit(),
            Phase::Done(_) => None,
        };
        next.map(|next| self.phase = next).is_some()
    }

    fn after_whole(&self) -> Option<Phase> {
        let Settings {
            confidence,
            min_rate,
            deterministic,
            ..
        } = self.settings;
        let seen = self.evidence.readings(self.whole_identity());
        let patience = match deterministic {
            true => 1,
            false => ((1.0 - confidence).ln() / (1.0 - min_rate).ln())
                .ceil()
                .max(1.0) as u64,
        };
        if seen.failures == 0 {
            let invalid = seen.only_invalid() && seen.invalid >= patience.min(5);
            let hopeless = invalid || seen.passes >= patience || seen.total() >= 4 * patience;
            return hopeless.then_some(Phase::Done(Conclusion::NotReproduced));
        }
        let measured = deterministic || self.settings.seen.failures >= FIRST_FAILURES;
        let enough = measured || seen.failures >= FIRST_FAILURES || seen.total() >= patience;
        enough.then_some(Phase::Empty)
    }

    fn begin_stage(&mut self) -> Phase {
        self.finish = Finish::default();
        match self.settings.algorithm {
            Algorithm::Adaptive => Phase::Hunt(Hunt::new(self.best.clone())),
            Algorithm::Ddmin => self.moves(Plan::Ddmin { parts: 2 }),
        }
    }

    fn moves(&self, plan: Plan) -> Phase {
        Phase::Moves(Moves::new(plan, &self.stages[self.stage], &self.best))
    }

    /// Only the last stage pays for the guarantee.
    fn check_singles(&mut self, first: usize) -> Phase {
        let stage = &self.stages[self.stage];
        if self.settings.deterministic || stage.finer(&self.best).is_some() {
            return self.moves(Plan::Singles);
        }
        // Each attempt could end wrongly, so they share the risk: 1/2, 1/6, 1/12 and so on.
        self.verifications += 1;
        let attempt = f64::from(self.verifications);
        let terms = Terms {
            risk: (1.0 - self.settings.confidence) / (attempt * (attempt + 1.0)),
            min_rate: self.settings.min_rate,
            expected_rate: self.evidence.rate(),
        };
        Phase::Verify(Verify::new(
            &self.best,
            &stage.leaves(&self.best),
            first,
            terms,
        ))
    }

    fn next_check(&mut self) -> Phase {
        if self.is_empty() {
            return Phase::Audit;
        }
        if !self.finish.one_minimal {
            return self.check_singles(0);
        }
        if !self.finish.polished && self.settings.algorithm == Algorithm::Adaptive {
            let rugged = self.finish.obstructed || (self.finish.surprised && !self.is_flaky());
            return self.moves(if rugged { Plan::Thorough } else { Plan::Glance });
        }
        let Some(finer) = self.stages[self.stage].finer(&self.best) else {
            return Phase::Audit;
        };
        self.best = finer.whole();
        self.stage = self.stages.len();
        self.stages.push(finer);
        self.begin_stage()
    }

    /// The runs of the whole input, those of the best selection, and what they call for.
    pub(super) fn audit(&self) -> (Tally, Tally, Audit) {
        let input = self.evidence.runs(self.whole_identity()) + self.settings.seen;
        let result = (self.evidence).runs(self.stages[self.stage].units.identity(&self.best));
        let empty = self.is_empty();
        let trusted = self.settings.deterministic || !(self.is_flaky() || self.best.is_empty());
        let verdict = if trusted {
            Audit::Alike
        } else {
            audit(input, result, empty)
        };
        (input, result, verdict)
    }

    fn after_audit(&mut self) -> Option<Phase> {
        let (input, result, verdict) = self.audit();
        let by_chance = self.best.is_empty() || result.rate() < self.settings.min_rate;
        Some(match verdict {
            Audit::RunInput | Audit::RunResult => return None,
            Audit::Rarer if by_chance && self.evidence.proof == Proof::OneFailure => {
                let proof = Proof::between(result, input, self.settings.confidence);
                self.evidence.start_over(proof);
                (self.stage, self.best) = (0, self.stages[0].whole());
                (self.recheck, self.verifications) = (Recheck::default(), 0);
                self.evidence.expect(input);
                self.begin_stage()
            }
            _ if self.is_empty() => Phase::Done(Conclusion::EmptyFails),
            Audit::Rarer => Phase::Done(Conclusion::Rarer),
            Audit::Alike => Phase::Done(Conclusion::Minimal),
        })
    }
}
