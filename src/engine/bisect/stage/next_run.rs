//! What an open stage runs next: a check of the setup, or else the most informative commit.

use super::standing::{DOUBTFUL_END_RUNS, Stage, Standing};
use crate::engine::bisect::choice::{Chooser, Position};
use crate::engine::bisect::evidence::Side;
use crate::engine::bisect::failure_kinds::RUNS_AT_A_FAILING_END;
use crate::engine::bisect::graph::Node;
use crate::engine::bisect::shortlist::weigh_ancestors;
use crate::engine::stats::Tally;

/// A number tells only how it differs from others, and those grow stale as the machine drifts.
const LONGEST_ON_ONE_SIDE: f64 = 7.0;

const NEGLECTING_RUNS: u64 = 100;

impl Stage {
    /// A run that is due before any other, to see whether the search is set up rightly.
    pub fn due_check(&mut self, position: &Position) -> Option<Node> {
        let node = match self.standing() {
            Standing::Settled(_) | Standing::Confirmed(_) => None,
            Standing::Owes(nodes) => free(nodes, position),
            Standing::Open | Standing::Leads(_) => self
                .end_to_repeat(position)
                .or_else(|| free(self.first_checks(position), position))
                .or_else(|| free(self.failure_to_compare(position), position)),
        };
        node.map(|node| self.opened(node))
    }

    /// `None` if the stage is settled, or has nothing to run until a pending trial ends.
    pub fn explore(&mut self, position: &Position, rng: &mut fastrand::Rng) -> Option<Node> {
        if !matches!(self.standing(), Standing::Open | Standing::Leads(_)) {
            return None;
        }
        let next = self.end_to_measure(position);
        let next = next.or_else(|| self.choosing(|chooser| chooser.choose(position, rng))?);
        // A check that costs a build waits until the commit is left anyway.
        let is_leaving = next.is_none() || next != position.current;
        let check = free(self.doubted_end(false, position), position).filter(|_| is_leaving);
        let last_resort = || {
            position
                .pending
                .is_empty()
                .then(|| free(self.last_resorts(), position))?
        };
        let node = check.or(next).or_else(last_resort)?;
        Some(self.opened(self.neglected_beside(node).unwrap_or(node)))
    }

    /// A number tells only how it differs from others. So once one commit has been measured far
    /// more often than another, the doubt lies with the other.
    fn neglected_beside(&self, node: Node) -> Option<Node> {
        let sites = self.evidence.sites.iter();
        let testable = sites.filter(|site| !self.evidence.is_untestable(site.node));
        let least = testable.min_by_key(|site| site.tally.runs())?;
        let most = NEGLECTING_RUNS + NEGLECTING_RUNS / 10 * least.tally.runs();
        (self.model.measure.is_some() && self.evidence.tally(node).runs() > most)
            .then_some(least.node)
    }

    /// Other workers can reckon with a pending run only once its commit is a site.
    fn opened(&mut self, node: Node) -> Node {
        if self.evidence.site(node).is_none() {
            self.evidence_mut().open_site(node);
        }
        node
    }

    /// What one run of each of at most 64 nodes would tell, in nats.
    pub fn information(&mut self, nodes: &[Node], position: &Position) -> Vec<f64> {
        let shares = weigh_ancestors(&self.evidence, nodes);
        self.view();
        self.with_chooser(|chooser| chooser.information(position, &shares))
            .unwrap_or_default()
    }

    /// The end that the worker has just measured for the first time, while it is still built.
    fn end_to_repeat(&self, position: &Position) -> Option<Node> {
        let is_end = |node: &Node| {
            [Side::Old, Side::New]
                .iter()
                .any(|&side| self.ends(side).contains(node))
        };
        let is_due = |node: &Node| {
            self.model.measure.is_some() && is_end(node) && self.evidence.tally(*node).runs() == 1
        };
        position
            .current
            .filter(|node| is_due(node) && !self.evidence.is_untestable(*node))
    }

    /// Until a number is seen to change, its ends are measured in turn: nothing differs more. Later
    /// an end serves to compare with, when runs have long been on one side of the change. Where
    /// it moves at many commits, the ends are those of a gap whose size is in doubt.
    fn end_to_measure(&mut self, position: &Position) -> Option<Node> {
        let (of_range, is_flat) = (self.outermost_testable(), self.waits_for_hidden());
        let (_, evidence, posterior) = self.view();
        let values = posterior.values.as_ref()?;
        let gaps = values.gaps.as_ref();
        let ends = match gaps {
            Some(gaps) => gaps.widest.as_ref().filter(|gap| !gap.is_evident)?.ends,
            None => of_range?,
        };
        if ends.iter().any(|&end| evidence.is_untestable(end)) {
            return None;
        }
        let runs = |end| {
            let here = evidence
                .samples()
                .filter(|sample| sample.node == end && sample.machine == position.machine);
            (here.count() + position.pending.iter().filter(|&&node| node == end).count()) as f64
        };
        // A single value could be an outlier.
        let is_known = ends.iter().all(|&end| runs(end) >= 2.0);
        if is_known && is_flat {
            return None;
        }
        if is_known && gaps.is_none() && (posterior.no_change.probability < 0.3 || values.creeps())
        {
            let leader = &evidence.classes[posterior.leader];
            let here: Vec<_> = evidence
                .samples()
                .filter(|sample| sample.machine == position.machine)
                .collect();
            let is_after = here.last()?.is_after(leader);
            let streak = here
                .iter()
                .rev()
                .take_while(|sample| sample.is_after(leader) == is_after)
                .count();
            let other = ends[usize::from(!is_after)];
            let is_due = streak as f64 >= LONGEST_ON_ONE_SIDE + position.switch_cost
                && !position.pending.contains(&other);
            return is_due.then_some(other);
        }
        // With dear builds, an end is measured several times over before it is left.
        let lag = |end| {
            runs(end)
                - if position.current == Some(end) {
                    position.switch_cost.sqrt()
                } else {
                    0.0
                }
        };
        Some(if lag(ends[0]) <= lag(ends[1]) {
            ends[0]
        } else {
            ends[1]
        })
    }

    /// The ends; for one that is untestable, the nearest commit on the mainline that may not be.
    fn outermost_testable(&self) -> Option<[Node; 2]> {
        let graph = &self.evidence.graph;
        let is_testable = |node: &Node| !self.evidence.is_untestable(*node);
        let mainline = || {
            std::iter::successors(Some(graph.tip()), |&node| graph.parents(node).next())
                .filter(is_testable)
        };
        let given = self.ends(Side::Old).iter().copied().find(is_testable);
        let ends = [given.or_else(|| mainline().last())?, mainline().next()?];
        (!self.open_ended && ends[0] != ends[1]).then_some(ends)
    }

    fn choosing<T>(&mut self, ask: impl FnOnce(&Chooser) -> T) -> Option<T> {
        self.refresh_shortlist();
        self.with_chooser(ask)
    }

    fn with_chooser<T>(&mut self, ask: impl FnOnce(&Chooser) -> T) -> Option<T> {
        let (hidden, waits_for_hidden) = (self.hidden_classes(), self.waits_for_hidden());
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
        let is_among_skips = evidence
            .sites
            .iter()
            .any(|site| site.skips > 0 && named[evidence.class_of(site.node)]);
        let follows_gaps = posterior
            .values
            .as_ref()
            .is_some_and(|it| it.gaps.is_some());
        let only_untried = follows_gaps
            || waits_for_hidden
            || is_among_skips && posterior.proves_culprit_among(&named, model, evidence);
        Some(ask(&Chooser {
            model,
            evidence,
            posterior,
            shortlist,
            expected,
            only_untried,
            confirms: self.confirms,
        }))
    }

    /// Runs that promise nothing, but may let the stage settle.
    fn last_resorts(&mut self) -> Vec<Node> {
        let hidden = self.hidden_classes();
        let (_, evidence, posterior) = self.view();
        let classes = evidence.classes.iter().enumerate();
        let likely =
            classes.filter(|&(it, _)| hidden[it] || posterior.classes[it].probability > 1e-6);
        let untried: Vec<Node> = likely.filter_map(|(_, class)| class.untried).collect();
        // Where nothing between them can be measured, the ends still show if there is a step.
        let ends = self
            .outermost_testable()
            .filter(|_| self.model.measure.is_some());
        let ends = ends.into_iter().flatten();
        let end = ends.min_by_key(|&end| self.evidence.tally(end).runs());
        [
            untried,
            self.retries(&self.every_class()),
            Vec::from_iter(end),
        ]
        .concat()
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
        if position.has_early_failure {
            due.extend(self.untried(self.reachable_ends(passing)).take(1));
        }
        due.extend(self.doubted_end(true, position));
        due.extend(self.ends_to_compare(position));
        due
    }

    /// While every run has failed, the ends show whether they fail in the same way.
    fn ends_to_compare(&self, position: &Position) -> Vec<Node> {
        const RUNS_BEFORE_COMPARING: u64 = 7;
        let (evidence, total) = (&self.evidence, self.evidence.total);
        if !position.has_signatures
            || total.passes > 0
            || total.failures < RUNS_BEFORE_COMPARING
            || self.open_ended
        {
            return Vec::new();
        }
        let (failing, passing) = self.failing_and_passing_sides();
        let ends = [passing, failing]
            .into_iter()
            .filter_map(|side| self.ends(side).first().copied());
        let is_due = |&end: &Node| {
            !evidence.is_untestable(end) && evidence.tally(end).runs() < RUNS_AT_A_FAILING_END
        };
        ends.filter(is_due).take(1).collect()
    }

    /// While every result is the same, the end that promises the other result is the test.
    /// `at_once` asks whether it is worth leaving another commit for.
    fn doubted_end(&self, at_once: bool, position: &Position) -> Vec<Node> {
        let evidence = &self.evidence;
        if at_once && !position.affords_a_check
            || self.model.steady
            || self.model.measure.is_some()
            || evidence.sites.iter().any(|site| site.mark.is_some())
        {
            return Vec::new();
        }
        let (failing, passing) = self.failing_and_passing_sides();
        let tested = evidence.sites.iter().filter(|site| site.tally.runs() > 0);
        let tested = tested.count();
        let soon = at_once && (tested >= 3 || evidence.total.runs() >= 4);
        let ends = match evidence.total {
            Tally { failures: 0, .. } if soon || tested >= 3 => self.reachable_ends(failing),
            Tally { passes: 0, .. } if soon || tested >= 5 => self.reachable_ends(passing),
            _ => &[],
        };
        let end = ends
            .iter()
            .copied()
            .find(|&end| !evidence.is_untestable(end));
        let enough = match evidence.total.passes {
            0 if position.has_signatures => RUNS_AT_A_FAILING_END,
            _ => DOUBTFUL_END_RUNS,
        };
        Vec::from_iter(end.filter(|&end| evidence.tally(end).runs() < enough))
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
            .take(usize::from(
                position.has_early_failure || wanted && (leads || steps_back),
            ))
            .filter(is_due)
            .collect()
    }
}

fn free(nodes: Vec<Node>, position: &Position) -> Option<Node> {
    nodes
        .into_iter()
        .find(|node| !position.pending.contains(node))
}
