//! The minimizer as a search: what each phase gives a free worker.

use super::cost::worth_staying;
use super::minimizer::{Minimizer, Phase};
use super::phases::FIRST_FAILURES;
use super::rate_check::RateComparison;
use super::selection::Selection;
use super::stage::{Candidate, Units};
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
        let switch_cost = self.method.switch_cost.unwrap_or(self.costs.of_switch());
        // What the worker has built is worth running again only if building costs more than a run.
        let built = match request.current.filter(here) {
            Some(built) if switch_cost >= 1.0 => Some(&built.kept),
            _ => None,
        };
        let undecided = |kept: &Selection| {
            let answers = self.evidence.answers(stage.units.identity(kept));
            !self.evidence.is_invalid(answers)
                && worth_staying(answers.misses(), self.evidence.rate(), switch_cost)
        };
        let kept = match &self.phase {
            Phase::Search(search)
                if built.is_some_and(|kept| search.is_open(kept) && undecided(kept)) =>
            {
                built?.clone()
            }
            Phase::Search(_) | Phase::Moves(_)
                if self.recheck.runs_left > 0 && idle(&self.best) =>
            {
                self.best.clone()
            }
            Phase::Whole => {
                let seen = self.evidence.answers(self.whole_identity());
                let wanted = if self.method.deterministic {
                    1
                } else {
                    FIRST_FAILURES.saturating_sub(seen.failures) + seen.misses()
                };
                (wanted > pending.len() as u64).then(|| self.best.clone())?
            }
            Phase::Empty => Some(Selection::default()).filter(idle)?,
            Phase::Search(search) => search.propose(stage, &self.evidence, &pending)?,
            Phase::Moves(moves) => moves.propose(stage, &self.evidence, &pending)?,
            Phase::Verify(verify) => verify.propose(&self.evidence, &pending, built)?,
            Phase::RateCheck if self.compare_rates().2 == RateComparison::RunInput => {
                return Some(self.whole());
            }
            Phase::RateCheck => self.best.clone(),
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
