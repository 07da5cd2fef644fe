//! Commits that cannot be tested: which to try again, and when to try no more of them.

use super::standing::{LEAST_LEAD_AMONG_SKIPS, Stage};
use crate::engine::bisect::model::{Node, Side};

/// While no commit has been untestable only at times, this many get a second try.
const SECOND_TRIES: usize = 4;

/// Otherwise each is tried until chance would explain that no more than this often, within limits.
const UNTESTABLE_BY_CHANCE: f64 = 0.001;
const MOST_TRIES: f64 = 30.0;

/// With this many commits untestable and none testable, the probe is taken to be at fault.
const HOPELESS_SKIPS: usize = 32;

/// A stretch is taken to be untestable throughout once so many of its commits have been, and none
/// has run. It takes fewer where the stretch reaches an end, and fewer still if that end does not
/// have the test yet.
const PROBES_OF_A_STRETCH: usize = 24;
const PROBES_BEHIND_AN_END: usize = 8;
const PROBES_BEFORE_THE_TEST: usize = 3;

impl Stage {
    /// A commit from before the range that cannot be run gets the benefit of the doubt, as in git.
    pub fn trust_untestable_boundaries(&mut self) {
        for index in 0..self.boundaries.len() {
            let node = self.boundaries[index];
            if self.evidence.graph.prior(node) > 0.0 && self.evidence.is_untestable(node) {
                self.evidence_mut().reweigh(&[node], 0.0);
            }
        }
    }

    /// If the culprit is in a long untestable stretch, spares the builds of its inner commits. They
    /// stay suspects, and its edges are still sought. `is_young` says that the old end lacks the test.
    pub fn pass_over_untestable_stretch(&mut self, is_young: bool) {
        if self.open_ended || self.evidence.sites.iter().all(|site| site.skips == 0) {
            return;
        }
        let (hidden, is_behind_end) = (self.hidden_classes(), self.waits_for_hidden());
        let (_, evidence, posterior) = self.view();
        let alike = evidence.lookalikes(posterior.leader);
        let (stretch, probes) = if is_behind_end && is_young {
            (hidden, PROBES_BEFORE_THE_TEST)
        } else if is_behind_end {
            (hidden, PROBES_BEHIND_AN_END)
        } else if posterior.of(&alike) >= LEAST_LEAD_AMONG_SKIPS {
            (alike, PROBES_OF_A_STRETCH)
        } else {
            return;
        };
        let (evidence, graph) = (&self.evidence, &self.evidence.graph);
        let mut is_near = vec![false; graph.len()];
        for node in graph.nodes() {
            // Branches that fork from among the suspects could tell them apart, and share their fate.
            let follows = if is_behind_end {
                self.ends.contains(&node)
            } else {
                graph.parents(node).any(|parent| is_near[parent])
            };
            let is_suspect = stretch[evidence.class_of(node)];
            is_near[node] = (is_suspect || follows) && evidence.tally(node).runs() == 0;
        }
        let (mut skipped, mut inner): (Vec<_>, Vec<_>) = graph
            .nodes()
            .filter(|&node| is_near[node] && !evidence.is_barred(node))
            .partition(|&node| evidence.site(node).is_some());
        skipped.retain(|&node| evidence.is_untestable(node));
        let [first, .., last] = skipped[..] else {
            return;
        };
        inner.retain(|&node| first < node && node < last);
        if skipped.len() >= probes && !inner.is_empty() {
            self.evidence_mut().bar(&inner);
        }
    }

    /// A few untestable members get a second try, and all get more if commits are untestable only
    /// at times.
    pub(super) fn retries(&self, classes: &[bool]) -> Vec<Node> {
        let evidence = &self.evidence;
        let (mut skips, mut attempts) = (0.0, 0.0_f64);
        for site in evidence.sites.iter().filter(|site| site.tally.runs() > 0) {
            skips += f64::from(site.skips);
            attempts += site.attempts() as f64;
        }
        let tries = UNTESTABLE_BY_CHANCE.ln() / (skips / attempts.max(1.0)).ln();
        let mut due = Vec::from_iter(evidence.sites.iter().filter(|site| {
            (classes[evidence.class_of(site.node)] || self.ends.contains(&site.node))
                && site.tally.runs() == 0
                && site.mark.is_none()
                && f64::from(site.skips) < tries.clamp(2.0, MOST_TRIES)
                && !evidence.is_barred(site.node)
        }));
        due.sort_by_key(|site| site.skips > 0);
        if skips == 0.0 {
            due.retain(|site| !site.is_lasting_skip);
            let untried = due.iter().filter(|site| site.skips == 0).count();
            let tried_twice = evidence.sites.iter().filter(|site| site.skips > 1).count();
            due.truncate(untried + SECOND_TRIES.saturating_sub(tried_twice));
        }
        due.into_iter().map(|site| site.node).collect()
    }

    /// The classes that have runs on one side only, because the end on the other is untestable.
    pub(super) fn hidden_classes(&mut self) -> Vec<bool> {
        let [no_old_end, no_new_end] = [Side::Old, Side::New].map(|it| self.may_hide_change(it));
        let (model, evidence, posterior) = self.view();
        let mut hidden = Vec::new();
        for (class, belief) in evidence.classes.iter().zip(&posterior.classes) {
            let after = class.after.runs();
            let is_beyond =
                no_old_end && after == evidence.total.runs() || no_new_end && after == 0;
            let is_open = match model.measure {
                Some(_) => class.is_possible(),
                None => belief.probability > model.risk * 1e-3,
            };
            hidden.push(is_beyond && is_open);
        }
        hidden
    }

    /// Whether a change may lie beyond all runs, towards this end, with no run of the end to tell.
    fn may_hide_change(&self, side: Side) -> bool {
        // No measurement speaks against a step where there is none to compare.
        if self.model.measure.is_some() {
            return true;
        }
        let (total, (failing, _)) = (self.evidence.total, self.failing_and_passing_sides());
        // No commit can fail more than those that always have, or less than those that never have.
        let room = if side == failing {
            total.passes
        } else {
            total.failures
        };
        let mut ends = self.ends(side).iter();
        ends.all(|&end| self.evidence.is_untestable(end)) && (room > 0 || total.runs() == 0)
    }

    /// Whether all that is left is to try the commits behind an untestable end.
    pub(super) fn waits_for_hidden(&mut self) -> bool {
        let hidden = self.hidden_classes();
        !self.evidence.is_exhausted(&hidden) && self.is_flat_outside(&hidden)
    }

    /// The classes that hold the change among untestable commits, once all that is left is to try
    /// their others. Any run that can be made there halves them, whatever it shows.
    pub(super) fn stretch_to_halve(&mut self) -> Option<Vec<bool>> {
        if self.waits_for_hidden() {
            let (hidden, classes) = (self.hidden_classes(), &self.evidence.classes);
            let open = (0..classes.len()).filter(|&it| hidden[it] && classes[it].untried.is_some());
            let open = open.max_by(|&a, &b| classes[a].mass.total_cmp(&classes[b].mass))?;
            let at_one_end = self.evidence.lookalikes(open).into_iter().zip(hidden);
            return Some(at_one_end.map(|(alike, hidden)| alike && hidden).collect());
        }
        let (model, evidence, posterior) = self.view();
        let named = evidence.lookalikes(posterior.leader);
        let mut skipped = evidence.sites.iter().filter(|site| site.skips > 0);
        let is_among_skips = skipped.any(|site| named[evidence.class_of(site.node)]);
        let after = evidence.classes[posterior.leader].after.runs();
        let is_between_runs = 0 < after && after < evidence.total.runs();
        let is_sure = is_between_runs && posterior.of(&named) >= 1.0 - model.risk;
        (is_among_skips && is_sure && !evidence.is_exhausted(&named)).then_some(named)
    }

    pub(super) fn is_hopeless(&self) -> bool {
        let evidence = &self.evidence;
        let skipped = evidence.sites.iter().filter(|site| site.skips > 0).count();
        let mut nodes = evidence.graph.nodes();
        evidence.total.runs() == 0
            && skipped > 0
            && evidence.sites.iter().all(|site| site.mark.is_none())
            && (skipped >= HOPELESS_SKIPS || nodes.all(|node| evidence.is_untestable(node)))
    }
}
