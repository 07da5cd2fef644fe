//! The minimizer as a search: what each phase gives a free worker.

use super::cost::worth_staying;
use super::minimizer::Phase;
use super::phases::FIRST_FAILURES;
use super::rate_check::Audit;
use super::{Candidate, Minimizer, Selection, Units};
use crate::engine::search::{Observation, Request, Search};

impl<U: Units> Search for Minimizer<U> {
    type Subject = Candidate;

    fn propose(&mut self, request: &Request<'_, Candidate>) -> Option<Candidate> {
        let stage = &self.stages[self.stage];
        let here = |candidate: &&Candidate| candidate.stage == stage.name;
        let pending = request.pending.iter().filter(here);
        let pending: Vec<&Selection> = pending.map(|candidate| &candidate.kept).collect();
        let idle = |kept: &Selection| !pending.contains(&kept);

        if self.has_begun() {
            let mut unproven = self.unproven.iter().filter(here);
            if let Some(open) = unproven.find(|c| idle(&c.kept) && c.kept.is_within(&self.best)) {
                return Some(open.clone());
            }
        }
        let switch_cost = self
            .settings
            .switch_cost
            .unwrap_or_else(|| self.costs.of_switch());
        let built = request
            .current
            .filter(here)
            .map(|built| &built.kept)
            .filter(|_| switch_cost >= 1.0);
        let undecided = |kept: &Selection| {
            let readings = self.evidence.readings(stage.units.identity(kept));
            !self.evidence.is_invalid(readings)
                && worth_staying(readings.misses(), self.evidence.rate(), switch_cost)
        };
        let kept = match &self.phase {
            Phase::Hunt(hunt)
                if built.is_some_and(|kept| hunt.is_open(kept) && undecided(kept)) =>
            {
                built?.clone()
            }
            Phase::Hunt(_) | Phase::Moves(_) if self.recheck.runs_left > 0 && idle(&self.best) => {
                self.best.clone()
            }
            Phase::Whole => {
                let seen = self.evidence.readings(self.whole_identity());
                let wanted = match self.settings.deterministic {
                    true => 1,
                    false => FIRST_FAILURES.saturating_sub(seen.failures) + seen.misses(),
                };
                (wanted > pending.len() as u64).then(|| self.best.clone())?
            }
            Phase::Empty => Some(Selection::default()).filter(idle)?,
            Phase::Hunt(hunt) => hunt.propose(stage, &self.evidence, &pending)?,
            Phase::Moves(moves) => moves.propose(stage, &self.evidence, &pending)?,
            Phase::Verify(verify) => verify.propose(&self.evidence, &pending, built)?,
            Phase::Audit if self.audit().2 == Audit::RunInput => return Some(self.whole()),
            Phase::Audit => self.best.clone(),
            Phase::Done(_) => return None,
        };
        Some(stage.candidate(kept))
    }

    fn observe(&mut self, candidate: &Candidate, observation: &Observation) {
        self.costs.add(observation);
        for outcome in &observation.outcomes {
            self.take_in(candidate, outcome);
        }
    }
}
