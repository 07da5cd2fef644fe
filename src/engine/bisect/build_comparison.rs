//! Noticing that results follow the build, and not the commit.

use std::collections::BTreeMap;

use super::commits::Index;
use crate::engine::stats::{Tally, ln_evidence_of_difference};

/// The odds against chance at which builds are said to disagree.
const ODDS: f64 = 100.0;

/// Two sets of builds of one commit, and how often each failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Disagreement {
    pub commit: Index,
    pub one: Tally,
    pub others: Tally,
}

#[derive(Clone, Default)]
struct Builds {
    all: Tally,
    each: BTreeMap<u64, Tally>,
    /// The build of the last run, and whether it failed.
    last: Option<(u64, bool)>,
}

#[derive(Clone, Default)]
pub struct BuildComparison {
    commits: BTreeMap<Index, Builds>,
    /// How often a run differed from the one before it at its commit: in the same build, and in
    /// another. This shows what builds with a run or two each cannot show one by one.
    changes: [Tally; 2],
    found: Option<Disagreement>,
    /// Whether a build has passed where others had failed, and the other way round. An outage that
    /// starts or ends gives only one of these.
    directions: [bool; 2],
}

impl BuildComparison {
    pub fn add(&mut self, commit: Index, build: u64, failed: bool) {
        let builds = self.commits.entry(commit).or_default();
        // A commit with one kind of result never changes, and would make any two builds look unlike.
        let is_mixed = builds.all.passes > 0 && builds.all.failures > 0;
        builds.all += Tally::of(failed);
        let one = builds.each.entry(build).or_default();
        *one += Tally::of(failed);
        let (one, others) = (*one, builds.all - *one);
        let mut follows_builds = false;
        if let Some((last_build, last_failed)) = builds.last.replace((build, failed))
            && is_mixed
        {
            self.changes[usize::from(build != last_build)] += Tally::of(failed != last_failed);
            let [within, between] = self.changes;
            follows_builds = build != last_build
                && failed != last_failed
                && between.rate() > within.rate()
                && ln_evidence_of_difference(within, between) > ODDS.ln();
        }
        if follows_builds || ln_evidence_of_difference(one, others) > ODDS.ln() {
            self.directions[usize::from(one.rate() > others.rate())] = true;
            self.found.get_or_insert(Disagreement {
                commit,
                one,
                others,
            });
        }
    }

    /// If builds differ by luck, how many runs it takes on average for an unlucky one to show it.
    pub fn runs_to_fail(&self) -> Option<u32> {
        let builds = self
            .commits
            .values()
            .flat_map(|builds| builds.each.values());
        let failing: Tally = builds.copied().filter(|build| build.failures > 0).sum();
        (self.directions == [true; 2]).then(|| (1.0 / failing.rate().max(0.01)).round() as u32)
    }

    pub fn disagreement(&self) -> Option<Disagreement> {
        self.found
    }
}
