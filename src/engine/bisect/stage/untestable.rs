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
        let (evidence, ends) = (&self.evidence, &self.ends);
        let mut skipped = Vec::from_iter(evidence.sites.iter().map(|site| site.node));
        skipped.retain(|&node| {
            let is_near = stretch[evidence.class_of(node)] || is_behind_end && ends.contains(&node);
            is_near && evidence.is_untestable(node)
        });
        skipped.sort_unstable();
        let [first, .., last] = skipped[..] else {
            return;
        };
        let mut inner = evidence.members(&stretch);
        inner.retain(|&node| first < node && node < last);
        inner.retain(|&node| evidence.site(node).is_none() && !evidence.is_barred(node));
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
            let untried = due.iter().filter(|site| site.skips == 0).count();
            let tried_twice = evidence.sites.iter().filter(|site| site.skips > 1).count();
            due.truncate(untried + SECOND_TRIES.saturating_sub(tried_twice));
        }
        due.into_iter().map(|site| site.node).collect()
    }

    /// The classes that have runs on one side only, because the end on the other is untestable.
    pub(super) fn hidden_classes(&mut self) -> Vec<bool> {
        let [no_old_end, no_new_end] = [Side::Old, Side::New]
            .map(|side| (self.ends(side).iter()).all(|&end| self.evidence.is_untestable(end)));
        let (model, evidence, posterior) = self.view();
        let mut hidden = Vec::new();
        for (class, belief) in evidence.classes.iter().zip(&posterior.classes) {
            let after = class.after.runs();
            let is_beyond =
                no_old_end && after == evidence.total.runs() || no_new_end && after == 0;
            let is_open = match model.measure {
                // No measurement speaks against a step where there is none to compare.
                Some(_) => class.is_possible(),
                None => belief.probability > model.risk * 1e-3,
            };
            hidden.push(is_beyond && is_open);
        }
        hidden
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
