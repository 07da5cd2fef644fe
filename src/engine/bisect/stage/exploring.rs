//! The next run of an open stage, when no check and no toss is due.

use super::choice::{Choice, Chooser, Position};
use super::shortlist::weigh_ancestors;
use super::standing::{Proof, Stage, Standing};
use crate::engine::bisect::model::{Chances, Node, Prospect};

// These two were set with the simulator. They change what a search costs, not how often it errs.
/// The weight of all that still fails the stopping rule, against 1 for the posterior.
const RIVALS_WEIGHT: f64 = 0.45;
/// No change has to be ruled out or proved in every search, so it counts for more than its chance.
const NO_CHANGE_WEIGHT: f64 = 2.2;

impl Stage {
    /// `None` if the stage is settled, or has nothing to run until a pending trial ends.
    pub fn explore(&mut self, position: &Position, rng: &mut fastrand::Rng) -> Option<Choice> {
        if !matches!(self.standing(), Standing::Open | Standing::Leads(_)) {
            return None;
        }
        let mut next = self.end_to_measure(position).map(Choice::of);
        if next.is_none() {
            self.refresh_shortlist();
            next = self.chooser(position)?.choose(rng);
        }
        // A check that costs a build waits until the commit is left anyway.
        let stays = next.is_some_and(|next| Some(next.node) == position.current);
        if !stays && let Some(end) = position.first_free(self.doubted_end(position, false)) {
            next = Some(Choice::of(end));
        }
        if next.is_none() && position.pending.is_empty() {
            next = self.last_resort(position).map(Choice::of);
        }
        let next = next?;
        let next = self.neglected_beside(next.node).map_or(next, Choice::of);
        self.opened(next.node);
        Some(next)
    }

    /// What one run of each of at most 64 nodes would tell, in nats.
    pub fn information(&mut self, nodes: &[Node], position: &Position) -> Vec<f64> {
        let shares = weigh_ancestors(&self.evidence, nodes);
        let chooser = self.chooser(position);
        chooser.map_or(Vec::new(), |it| it.information(&shares))
    }

    fn chooser<'a>(&'a mut self, position: &'a Position) -> Option<Chooser<'a>> {
        let stretch = self.stretch_to_halve();
        let prospects = match &stretch {
            Some(stretch) => self.prospects_of_halving(stretch),
            None => self.prospects(position),
        };
        let posterior = self.posterior.as_ref()?;
        let follows_gaps = posterior
            .values
            .as_ref()
            .is_some_and(|it| it.gaps.is_some());
        // In both cases the commits that have been run have told all that is needed of them.
        let only_untried = stretch.is_some() || follows_gaps;
        Some(Chooser::new(
            self,
            posterior,
            position,
            &prospects,
            only_untried,
        ))
    }

    /// Only the classes of the stretch count, as if each run told its side for certain.
    fn prospects_of_halving(&self, stretch: &[bool]) -> Vec<Prospect> {
        let mut weights = self.evidence.masses_among(stretch);
        weights.push(0.0);
        let certain = |weight| Prospect::at(weight, Chances::exactly(0.0, 1.0));
        weights.into_iter().map(certain).collect()
    }

    /// The hypotheses that the next run should tell apart: each class, and then no change.
    fn prospects(&mut self, position: &Position) -> Vec<Prospect> {
        let hidden = self.hidden_classes();
        let rivals = self.rivals(&hidden, position);
        let (model, evidence, posterior) = self.view();
        let mut prospects = posterior.prospects(evidence, position.horizons());
        let no_change = prospects.len() - 1;
        prospects[no_change].weight *= NO_CHANGE_WEIGHT;
        if evidence.total.runs() == 0 {
            // Nothing is known of the rates, and a person may answer with certainty: halve, as git does.
            for prospect in &mut prospects {
                prospect.rates = [Chances::exactly(0.0, 1.0); 2];
            }
            prospects[no_change].weight = 0.0;
            return prospects;
        }
        // Rivals fade as the rule is about to be met.
        let total: f64 = rivals.iter().map(|rival| rival.weight).sum();
        let scale = RIVALS_WEIGHT / total.max(4.0 * model.risk);
        for (prospect, mut rival) in prospects.iter_mut().zip(rivals) {
            rival.weight *= scale;
            prospect.join(rival);
        }
        // No single number shows that nothing changed, or that all were measured on one side of the
        // change. The ends are compared for that.
        if model.measure.is_some() && posterior.classes.iter().any(|it| it.probability > 0.0) {
            let uncompared = hidden.into_iter().chain([true]);
            let untold = prospects.iter_mut().zip(uncompared).filter(|it| it.1);
            untold.for_each(|(prospect, _)| prospect.weight = 0.0);
        }
        prospects
    }

    /// Once a conclusion that needs the stopping rule is in sight, what still fails that rule.
    fn rivals(&mut self, hidden: &[bool], position: &Position) -> Vec<Prospect> {
        let proof = self.proof;
        let (model, evidence, posterior) = self.view();
        let named = evidence.lookalikes(posterior.leader);
        if model.steady {
            Vec::new()
        } else if posterior.no_change.probability + posterior.of(hidden) > 0.5 {
            posterior.rivals_of_no_change(hidden, model, evidence, position.horizons())
        } else if proof == Proof::Rule
            && posterior.of(&named) > 0.5
            && evidence.is_exhausted(&named)
        {
            posterior.rivals_of_culprit(&named, model, evidence)
        } else {
            Vec::new()
        }
    }

    /// A run that promises nothing, but may let the stage settle.
    fn last_resort(&mut self, position: &Position) -> Option<Node> {
        let stretch = self.stretch_to_halve();
        let (model, evidence, posterior) = self.view();
        for (index, class) in evidence.classes.iter().enumerate() {
            let is_open = match &stretch {
                Some(stretch) => stretch[index],
                None => posterior.classes[index].probability > model.faint(),
            };
            if is_open && class.untried.is_some() {
                return class.untried;
            }
        }
        let retry = self.retries(&self.every_class()).first().copied();
        retry.or_else(|| self.less_measured_end(position))
    }
}
