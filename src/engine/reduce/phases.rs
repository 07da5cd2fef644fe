//! The order of the phases, and when each is over.

use super::evidence::Proof;
use super::last_needed_unit::LastNeededUnit;
use super::method::Algorithm;
use super::minimizer::{Conclusion, Minimizer, Phase, Recheck, StageProgress};
use super::moves::{MovePlan, Moves, Settled};
use super::rate_check::{RateComparison, compare_rates};
use super::selection::Selection;
use super::stage::Units;
use super::verify::{Verify, VerifyTerms};
use crate::engine::stats::Tally;

/// The input must fail so often before the search starts, which shows most flaky probes for what
/// they are.
pub(super) const FIRST_FAILURES: u64 = 3;

/// A failure that vanishes more often than this is too rare to be followed.
const MOST_RESTARTS: u32 = 3;

impl<U: Units> Minimizer<U> {
    /// Goes on from a smaller selection that has failed.
    pub(super) fn adopt(&mut self, smaller: Selection) {
        let removed = self.best.without(&smaller);
        self.best = smaller;
        (self.progress.one_minimal, self.progress.groups_tried) = (false, false);
        self.progress.surprised = true;
        self.phase = match &self.phase {
            _ if self.is_empty() => Phase::RateCheck,
            Phase::Moves(moves) => Phase::Moves(moves.after(&self.stages[self.stage], &self.best)),
            _ => self.check_singles(removed.end()),
        };
    }

    /// Whether the best selection holds nothing of the input that could be removed.
    fn is_empty(&self) -> bool {
        let nothing = Selection::default();
        let identity = |stage: usize| self.stages[stage].units.identity(&nothing);
        self.best.is_empty()
            && self.stages[0].units.count() > 0
            && identity(0) == identity(self.stage)
    }

    /// Takes a step that needs no run. Returns false if there is none.
    pub(super) fn advance(&mut self) -> bool {
        let stage = &self.stages[self.stage];
        let cache = self.method.cache;
        let next = match &mut self.phase {
            Phase::Search(_) | Phase::Moves(_) | Phase::Verify(_) if self.recheck.stale => {
                Some(Phase::RateCheck)
            }
            Phase::Whole => self.after_whole(),
            Phase::Empty => {
                let answers = self
                    .evidence
                    .answers(stage.units.identity(&Selection::default()));
                if answers.failures > 0 {
                    self.best = Selection::default();
                    Some(Phase::RateCheck)
                } else {
                    (answers.total() > 0).then(|| self.begin_stage())
                }
            }
            Phase::Search(search) => {
                let done = search.settle(stage, &mut self.evidence, cache);
                self.best = search.best();
                self.progress.obstructed = search.obstructed;
                if done && self.progress.obstructed {
                    Some(self.moves(MovePlan::Thorough))
                } else {
                    done.then(|| self.next_check())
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
                        MovePlan::Singles => self.progress.one_minimal = !moves.progressed,
                        MovePlan::Brief | MovePlan::Thorough => {
                            self.progress.groups_tried = !moves.progressed
                        }
                        MovePlan::Ddmin { .. } => {}
                    }
                    Some(match moves.finer() {
                        Some(plan) => self.moves(plan),
                        None => self.next_check(),
                    })
                }
            },
            Phase::Verify(verify) => verify.is_done().then(|| {
                self.progress.one_minimal = true;
                self.next_check()
            }),
            Phase::RateCheck => self.after_rate_check(),
            Phase::Done(_) => None,
        };
        next.map(|next| self.phase = next).is_some()
    }

    fn after_whole(&self) -> Option<Phase> {
        let deterministic = self.method.deterministic;
        let seen = self.evidence.answers(self.whole_identity());
        let patience = if deterministic {
            1
        } else {
            self.method.patience(1.0 - self.method.confidence)
        };
        if seen.failures == 0 {
            let invalid = seen.only_invalid() && seen.invalid >= patience.min(5);
            let hopeless = invalid || seen.passes >= patience || seen.total() >= 4 * patience;
            return hopeless.then_some(Phase::Done(Conclusion::NotReproduced));
        }
        let measured = deterministic || self.method.seen.failures >= FIRST_FAILURES;
        let enough = measured || seen.failures >= FIRST_FAILURES || seen.total() >= patience;
        enough.then_some(Phase::Empty)
    }

    fn begin_stage(&mut self) -> Phase {
        self.progress = StageProgress::default();
        match self.method.algorithm {
            Algorithm::Adaptive => Phase::Search(LastNeededUnit::new(self.best.clone())),
            Algorithm::Ddmin => self.moves(MovePlan::Ddmin { parts: 2 }),
        }
    }

    fn moves(&self, plan: MovePlan) -> Phase {
        Phase::Moves(Moves::new(plan, &self.stages[self.stage], &self.best))
    }

    /// Checks that no single unit can go. Only the last stage does so at the confidence.
    fn check_singles(&mut self, first: usize) -> Phase {
        let stage = &self.stages[self.stage];
        if self.method.deterministic || stage.finer(&self.best).is_some() {
            return self.moves(MovePlan::Singles);
        }
        // Each attempt could end wrongly, so they share the risk: 1/2, 1/6, 1/12 and so on.
        self.verifications += 1;
        let attempt = f64::from(self.verifications);
        let terms = VerifyTerms {
            risk: (1.0 - self.method.confidence) / (attempt * (attempt + 1.0)),
            min_rate: self.method.min_rate,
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
            return Phase::RateCheck;
        }
        if !self.progress.one_minimal {
            return self.check_singles(0);
        }
        if !self.progress.groups_tried && self.method.algorithm == Algorithm::Adaptive {
            let is_irregular = self.method.has_groups
                || self.progress.obstructed
                || (self.progress.surprised && !self.is_flaky());
            return self.moves(if is_irregular {
                MovePlan::Thorough
            } else {
                MovePlan::Brief
            });
        }
        let Some(finer) = self.stages[self.stage].finer(&self.best) else {
            return Phase::RateCheck;
        };
        self.best = finer.whole();
        self.stage = self.stages.len();
        self.stages.push(finer);
        self.begin_stage()
    }

    /// The runs of the whole input, those of the best selection, and what they call for.
    pub(super) fn compare_rates(&self) -> (Tally, Tally, RateComparison) {
        let input = self.evidence.runs(self.whole_identity()) + self.method.seen;
        let result = self
            .evidence
            .runs(self.stages[self.stage].units.identity(&self.best));
        let empty = self.is_empty();
        let trusted = self.method.deterministic || !(self.is_flaky() || self.best.is_empty());
        let verdict = if trusted {
            RateComparison::Alike
        } else {
            compare_rates(input, result, empty)
        };
        (input, result, verdict)
    }

    fn after_rate_check(&mut self) -> Option<Phase> {
        let (input, result, verdict) = self.compare_rates();
        let stale = self.recheck.stale;
        let by_chance = self.best.is_empty() || result.rate() < self.method.min_rate;
        let retry = self.restarts < MOST_RESTARTS;
        Some(match verdict {
            RateComparison::RunInput | RateComparison::RunResult => return None,
            RateComparison::Rarer if retry && (stale || by_chance) => {
                let proof = Proof::between(result, input, self.method.confidence);
                self.evidence.start_over(proof);
                self.evidence.expect(input);
                (self.stage, self.best) = (0, self.stages[0].whole());
                self.try_again()
            }
            _ if stale && retry => self.try_again(),
            _ if stale => Phase::Done(Conclusion::Vanished),
            _ if self.is_empty() => Phase::Done(Conclusion::EmptyFails),
            RateComparison::Rarer => Phase::Done(Conclusion::Rarer),
            RateComparison::Alike => Phase::Done(Conclusion::Minimal),
        })
    }

    fn try_again(&mut self) -> Phase {
        self.restarts += 1;
        self.recheck = Recheck::default();
        self.begin_stage()
    }
}
