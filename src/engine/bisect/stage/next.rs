//! What an open stage runs next: a check of the setup, or else the most informative commit.

use super::{DOUBTFUL_END_RUNS, Stage, Standing};
use crate::engine::bisect::choice::{Chooser, Position};
use crate::engine::bisect::evidence::Side;
use crate::engine::bisect::graph::Node;
use crate::engine::stats::Tally;

impl Stage {
    /// `None` if the stage is settled, or has nothing to run until a pending trial ends.
    pub fn propose(&mut self, position: &Position, rng: &mut fastrand::Rng) -> Option<Node> {
        let free = |nodes: Vec<Node>| {
            nodes
                .into_iter()
                .find(|node| !position.pending.contains(node))
        };
        let node = match self.standing() {
            Standing::Settled(_) => None,
            Standing::Owes(nodes) => free(nodes),
            Standing::Open => free(self.first_checks(position))
                .or_else(|| free(self.failure_to_compare(position)))
                .or_else(|| {
                    let next = self.most_informative(position, rng);
                    // A check that costs a build waits until the commit is left anyway.
                    let is_leaving = next.is_none() || next != position.current;
                    free(self.doubted_end(false))
                        .filter(|_| is_leaving)
                        .or(next)
                })
                .or_else(|| {
                    position
                        .pending
                        .is_empty()
                        .then(|| free(self.last_resorts()))?
                }),
        }?;
        if self.evidence.site(node).is_none() {
            self.evidence_mut().open_site(node);
        }
        Some(node)
    }

    fn most_informative(&mut self, position: &Position, rng: &mut fastrand::Rng) -> Option<Node> {
        let hidden = self.hidden_classes();
        self.refresh_shortlist();
        let Self {
            model,
            evidence,
            shortlist,
            posterior,
            ..
        } = &*self;
        let posterior = posterior.as_ref()?;
        let named = evidence.lookalikes(posterior.leader);
        let unchanged = posterior.no_change.probability + posterior.of(&hidden);
        let expected = if unchanged > posterior.of(&named) - 1e-9 {
            (&*hidden, true)
        } else {
            (&*named, false)
        };
        let is_hemmed_in = evidence
            .sites
            .iter()
            .any(|site| site.skips > 0 && named[evidence.class_of(site.node)]);
        let only_untried = is_hemmed_in && posterior.proves_culprit_among(&named, model, evidence);
        Chooser {
            model,
            evidence,
            posterior,
            shortlist,
            expected,
            only_untried,
        }
        .choose(position, rng)
    }

    /// Runs that promise nothing, but may let the stage settle.
    fn last_resorts(&mut self) -> Vec<Node> {
        let (_, evidence, posterior) = self.view();
        let likely = evidence
            .classes
            .iter()
            .zip(&posterior.classes)
            .filter(|(_, belief)| belief.probability > 1e-6);
        let untried: Vec<Node> = likely.filter_map(|(class, _)| class.untried).collect();
        [untried, self.retries(&self.every_class())].concat()
    }

    /// Runs that show soon whether the probe and the range are what the user thinks they are.
    fn first_checks(&self, position: &Position) -> Vec<Node> {
        let evidence = &self.evidence;
        let (failing, passing) = self.failing_and_passing_sides();
        let mut due = self.obligations();
        if evidence.total.runs() == 0 && evidence.sites.iter().any(|site| site.skips > 0) {
            due.extend(self.untried(self.reachable_ends(failing)));
            due.extend(self.untried(self.reachable_ends(passing)));
        }
        if position.affords_a_check {
            due.extend(self.doubted_end(true));
        }
        due
    }

    /// While every result is the same, the end that promises the other result is the test.
    fn doubted_end(&self, is_cheap: bool) -> Vec<Node> {
        let evidence = &self.evidence;
        if self.model.steady || evidence.sites.iter().any(|site| site.mark.is_some()) {
            return Vec::new();
        }
        let (failing, passing) = self.failing_and_passing_sides();
        let tested = evidence.sites.iter().filter(|site| site.tally.runs() > 0);
        let tested = tested.count();
        let soon = is_cheap && (tested >= 3 || evidence.total.runs() >= 4);
        let ends = match evidence.total {
            Tally { failures: 0, .. } if soon || tested >= 3 => self.reachable_ends(failing),
            Tally { passes: 0, .. } if soon || tested >= 5 => self.reachable_ends(passing),
            _ => &[],
        };
        let end = ends
            .iter()
            .copied()
            .find(|&end| !evidence.is_untestable(end));
        Vec::from_iter(end.filter(|&end| evidence.tally(end).runs() < DOUBTFUL_END_RUNS))
    }

    pub(super) fn reachable_ends(&self, side: Side) -> &[Node] {
        if self.open_ended && side == Side::Old {
            &[]
        } else {
            self.ends(side)
        }
    }

    /// The failing end, once one suspect leads: its failure shows whether the search has followed
    /// another bug. Stepping back goes by that failure, and so wants it after the first that it sees.
    fn failure_to_compare(&mut self, position: &Position) -> Vec<Node> {
        let (failing, _) = self.failing_and_passing_sides();
        let ends = self.reachable_ends(failing).to_vec();
        let steps_back = self.open_ended;
        let wanted = position.has_signatures && position.affords_a_check;
        let (_, evidence, posterior) = self.view();
        let belief = posterior.classes[posterior.leader];
        let leads = evidence.classes[posterior.leader].size == 1 && belief.probability > 0.5;
        let is_due = |&end: &Node| {
            let tally = evidence.tally(end);
            tally.failures == 0
                && (tally.runs() as f64) < 2.0 / belief.rates.high
                && !evidence.is_untestable(end)
        };
        ends.into_iter()
            .take(usize::from(wanted && (leads || steps_back)))
            .filter(is_due)
            .collect()
    }
}
