//! The runs that a search for a number needs beside the most informative ones.
//!
//! A pass or a failure means something by itself. A number tells only how it differs from others,
//! so there must be enough of those on each side, and recent ones if the machine drifts.

use super::choice::Position;
use super::standing::Stage;
use crate::engine::bisect::model::{Node, Side};

/// After so many runs on one side of the change, the other side's numbers have grown stale.
const LONGEST_ON_ONE_SIDE: f64 = 7.0;

/// A single value could be an outlier.
const RUNS_TO_KNOW: f64 = 2.0;

/// Below this chance of no change, the search turns from the ends to the commits between them.
const CHANGE_IS_SEEN: f64 = 0.3;

/// No commit is measured more than this often, and ten times as often as another on top of that.
const NEGLECTING_RUNS: u64 = 100;

impl Stage {
    /// The end that the worker has just measured for the first time, while it is still built.
    pub(super) fn end_to_repeat(&self, position: &Position) -> Option<Node> {
        let node = position.current?;
        let is_end = self.ends(Side::Old).contains(&node) || self.ends(Side::New).contains(&node);
        let is_due = self.model.measure.is_some() && self.evidence.tally(node).runs() == 1;
        (is_end && is_due && !self.evidence.is_untestable(node)).then_some(node)
    }

    /// Until a number is seen to change, its ends are measured in turn, as nothing differs more.
    /// Where it moves at many commits, the ends are those of a gap whose size is in doubt.
    pub(super) fn end_to_measure(&mut self, position: &Position) -> Option<Node> {
        self.model.measure?;
        let (of_range, is_flat) = (self.outermost_testable(), self.waits_for_hidden());
        let (_, evidence, posterior) = self.view();
        let values = posterior.values.as_ref()?;
        let ends = match &values.gaps {
            Some(gaps) => gaps.widest.as_ref().filter(|gap| !gap.is_evident)?.ends,
            None => of_range?,
        };
        if ends.iter().any(|&end| evidence.is_untestable(end)) {
            return None;
        }
        let is_seen = values.gaps.is_none()
            && (posterior.no_change.probability < CHANGE_IS_SEEN || values.creeps());
        let runs = ends.map(|end| self.runs_here(end, position));
        let are_known = runs.iter().all(|&runs| runs >= RUNS_TO_KNOW);
        if are_known && is_flat {
            return None;
        }
        if are_known && is_seen {
            return self.stale_end(ends, position);
        }
        Some(self.less_measured(ends, position))
    }

    /// With dear builds, an end is measured several times over before it is left.
    fn less_measured(&self, ends: [Node; 2], position: &Position) -> Node {
        let mut runs = ends.map(|end| self.runs_here(end, position));
        if let Some(built) = ends.iter().position(|&end| position.current == Some(end)) {
            runs[built] -= position.switch_cost.sqrt();
        }
        ends[usize::from(runs[0] > runs[1])]
    }

    /// The runs of a commit on the worker's machine, and those that are pending anywhere.
    fn runs_here(&self, node: Node, position: &Position) -> f64 {
        let samples = self.evidence.samples();
        let made = samples.filter(|it| it.node == node && it.machine == position.machine);
        let pending = position.pending.iter().filter(|&&other| other == node);
        (made.count() + pending.count()) as f64
    }

    /// The end on the side of the likeliest change that this machine has long not measured.
    fn stale_end(&mut self, ends: [Node; 2], position: &Position) -> Option<Node> {
        let (_, evidence, posterior) = self.view();
        let leader = &evidence.classes[posterior.leader];
        let here = evidence
            .samples()
            .filter(|it| it.machine == position.machine);
        let sides = Vec::from_iter(here.map(|sample| sample.is_after(leader)));
        let streak = sides.chunk_by(|a, b| a == b).next_back()?;
        let other = ends[usize::from(!streak[0])];
        let is_due = streak.len() as f64 >= LONGEST_ON_ONE_SIDE + position.switch_cost;
        (is_due && !position.pending.contains(&other)).then_some(other)
    }

    /// Once one commit has been measured far more often than another, the doubt lies with the other.
    pub(super) fn neglected_beside(&self, node: Node) -> Option<Node> {
        self.model.measure?;
        let sites = self.evidence.sites.iter();
        let testable = sites.filter(|site| !self.evidence.is_untestable(site.node));
        let least = testable.min_by_key(|site| site.tally.runs())?;
        let most = NEGLECTING_RUNS + 10 * least.tally.runs();
        (self.evidence.tally(node).runs() > most).then_some(least.node)
    }

    /// Where nothing between them can be measured, the ends still show if there is a step.
    pub(super) fn less_measured_end(&self, position: &Position) -> Option<Node> {
        self.model.measure?;
        Some(self.less_measured(self.outermost_testable()?, position))
    }

    /// The ends. For one that is untestable or open, the outermost commit that has been measured.
    fn outermost_testable(&self) -> Option<[Node; 2]> {
        let evidence = &self.evidence;
        let is_testable = |&node: &Node| !evidence.is_untestable(node);
        let measured = || evidence.samples().map(|it| it.node).filter(is_testable);
        let [old, new] = [Side::Old, Side::New]
            .map(|side| self.reachable_ends(side).iter().copied().find(is_testable));
        let old = old.or_else(|| measured().min())?;
        let new = new.or_else(|| measured().max())?;
        (old != new).then_some([old, new])
    }
}
