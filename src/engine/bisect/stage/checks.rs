//! Runs that come before any choice, because they show whether the probe and the ends are what the
//! user takes them for.

use super::choice::{Failures, Position};
use super::standing::{DOUBTFUL_END_RUNS, Stage, Standing};
use crate::engine::bisect::model::{Node, RUNS_AT_A_FAILING_END, Side};

/// An end is doubted once so many commits have only passed, or only failed. Failures wait longer,
/// because hints send the first runs to commits that fail.
const PASSING_COMMITS: usize = 3;
const FAILING_COMMITS: usize = 5;

/// The failing end gets at least so many runs to fail. The leader may have a steady bug that is long
/// gone, and the user's a flaky one.
const RUNS_FOR_A_FAILURE: u64 = 15;

impl Stage {
    /// A run that is due before any other.
    pub fn due_check(&mut self, position: &Position) -> Option<Node> {
        let due = match self.standing() {
            Standing::Settled(_) | Standing::Confirmed(_) => Vec::new(),
            Standing::Owes(nodes) => nodes,
            Standing::Open | Standing::Leads(_) => {
                let mut due = Vec::from_iter(self.end_to_repeat(position));
                due.extend(self.obligations());
                due.extend(self.old_end_to_finish(position));
                due.extend(self.ends_to_try(position));
                if position.affords_a_check {
                    due.extend(self.doubted_end(position, true));
                }
                due.extend(self.end_to_compare(position));
                due.extend(self.failure_to_compare(position));
                due
            }
        };
        position.first_free(due).map(|node| self.opened(node))
    }

    /// The few runs that `no-change` wants of the old end, once the worker has built it for them.
    fn old_end_to_finish(&mut self, position: &Position) -> Option<Node> {
        let end = self.end_short_of(Side::Old, DOUBTFUL_END_RUNS)?;
        let (model, _, posterior) = self.view();
        let is_likely = posterior.no_change.probability > 0.5 && model.measure.is_none();
        (is_likely && position.current == Some(end)).then_some(end)
    }

    /// The ends, if no commit has run the test yet, and the old end if one could not get that far.
    fn ends_to_try(&self, position: &Position) -> Vec<Node> {
        let (failing, passing) = self.failing_and_passing_sides();
        let evidence = &self.evidence;
        let mut due = Vec::new();
        if evidence.total.runs() == 0 && evidence.sites.iter().any(|site| site.skips > 0) {
            due.extend(self.untried(self.reachable_ends(failing)));
            due.extend(self.untried(self.reachable_ends(passing)));
        }
        if position.failures == Failures::BeforeTests {
            due.extend(self.untried(self.reachable_ends(passing)).take(1));
        }
        due
    }

    /// While every result is the same, the end that promises the other result. With `counts_runs`,
    /// passes of one commit are reason enough. Its failures are not: the search began with those.
    pub(super) fn doubted_end(&self, position: &Position, counts_runs: bool) -> Option<Node> {
        let (evidence, total) = (&self.evidence, self.evidence.total);
        if self.model.measure.is_some() || evidence.sites.iter().any(|site| site.mark.is_some()) {
            return None;
        }
        let tested = evidence.sites.iter().filter(|site| site.tally.runs() > 0);
        let mut alike = tested.count();
        if counts_runs && total.failures == 0 {
            alike = alike.max(total.runs().saturating_sub(1) as usize);
        }
        let (failing, passing) = self.failing_and_passing_sides();
        if total.failures == 0 && alike >= PASSING_COMMITS {
            self.end_short_of(failing, DOUBTFUL_END_RUNS)
        } else if total.passes > 0 || alike < FAILING_COMMITS {
            None
        } else if position.failures == Failures::Unnamed {
            self.end_short_of(passing, DOUBTFUL_END_RUNS)
        } else {
            self.end_short_of(passing, RUNS_AT_A_FAILING_END)
        }
    }

    /// Once the passing end has failed like all else, the ends show whether they fail in the same way.
    fn end_to_compare(&self, position: &Position) -> Option<Node> {
        let total = self.evidence.total;
        let (failing, passing) = self.failing_and_passing_sides();
        let is_end_tried = self.untried(self.ends(passing)).next().is_none();
        if position.failures == Failures::Unnamed
            || self.open_ended
            || total.passes > 0
            || total.failures == 0
            || !is_end_tried
        {
            return None;
        }
        self.end_short_of(passing, RUNS_AT_A_FAILING_END)
            .or(self.end_short_of(failing, RUNS_AT_A_FAILING_END))
    }

    /// The failing end until it has failed, once one suspect leads: that failure is the one which
    /// the culprit must explain. Stepping back goes by it from the start, and so does a search in
    /// which some commits fail before the test runs.
    fn failure_to_compare(&mut self, position: &Position) -> Option<Node> {
        let (failing, _) = self.failing_and_passing_sides();
        let is_due = self.open_ended || self.lead().is_some();
        let (_, evidence, posterior) = self.view();
        let leader = posterior.classes[posterior.leader];
        let leads = evidence.classes[posterior.leader].size == 1 && leader.probability > 0.5;
        let is_wanted = match position.failures {
            Failures::Unnamed => false,
            Failures::Named => leads || is_due,
            Failures::BeforeTests => true,
        };
        // Twice the runs that a failure takes on average.
        let runs = (2.0 / leader.rates.high.mean).ceil() as u64;
        let end = self.end_short_of(failing, runs.max(RUNS_FOR_A_FAILURE))?;
        (is_wanted && self.evidence.tally(end).failures == 0).then_some(end)
    }

    /// The first testable end on a side, if it has had fewer runs than these. One run is enough
    /// where single runs are trusted.
    pub(super) fn end_short_of(&self, side: Side, runs: u64) -> Option<Node> {
        let enough = if self.model.steady { 1 } else { runs };
        let mut ends = self.reachable_ends(side).iter().copied();
        let end = ends.find(|&end| !self.evidence.is_untestable(end))?;
        (self.evidence.tally(end).runs() < enough).then_some(end)
    }
}
