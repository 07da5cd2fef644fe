//! The order of the phases, and when each is over.

use super::last_needed_unit::Hunt;
use super::minimizer::{Finish, Phase, Recheck};
use super::moves::{Moves, Plan, Settled};
use super::rate_check::{Audit, audit};
use super::verify::{Terms, Verify};
use super::{Algorithm, Conclusion, Minimizer, Proof, Selection, Units};
use crate::engine::stats::Tally;

/// How many failures of the whole input it takes to start, when single runs are not trusted.
pub(super) const FIRST_FAILURES: u64 = 3;

const MOST_SETBACKS: u32 = 3;

impl<U: Units> Minimizer<U> {
    /// Goes on from a smaller selection that has failed.
    pub(super) fn adopt(&mut self, smaller: Selection) {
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
        let cache = self.settings.cache;
        let next = match &mut self.phase {
            Phase::Hunt(_) | Phase::Moves(_) | Phase::Verify(_) if self.recheck.stale => {
                Some(Phase::Audit)
            }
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
        let deterministic = self.settings.deterministic;
        let seen = self.evidence.readings(self.whole_identity());
        let patience = match deterministic {
            true => 1,
            false => self.settings.patience(1.0 - self.settings.confidence),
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
        let stale = self.recheck.stale;
        let by_chance = self.best.is_empty() || result.rate() < self.settings.min_rate;
        let retry = self.setbacks < MOST_SETBACKS;
        Some(match verdict {
            Audit::RunInput | Audit::RunResult => return None,
            Audit::Rarer if retry && (stale || by_chance) => {
                let proof = Proof::between(result, input, self.settings.confidence);
                self.evidence.start_over(proof);
                self.evidence.expect(input);
                (self.stage, self.best) = (0, self.stages[0].whole());
                self.try_again()
            }
            _ if stale && retry => self.try_again(),
            _ if stale => Phase::Done(Conclusion::Vanished),
            _ if self.is_empty() => Phase::Done(Conclusion::EmptyFails),
            Audit::Rarer => Phase::Done(Conclusion::Rarer),
            Audit::Alike => Phase::Done(Conclusion::Minimal),
        })
    }

    fn try_again(&mut self) -> Phase {
        self.setbacks += 1;
        self.recheck = Recheck::default();
        self.begin_stage()
    }
}
