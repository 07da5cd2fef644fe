//! Making sure that the named commit explains the failure at the new end.
//!
//! A range can hold a bug that came and went before the one that the user has. There are two signs
//! of that: the commit that was found fails in another way than the new end, or its change is gone
//! by then. Either starts a bisection from that point to the new end. It first runs its own old
//! end, and is over at once if the failure is still there.
//!
//! A bisection may also end where one old failure gives way to another. The next then passes over
//! all such failures at once, since a range can hold dozens.

use std::collections::BTreeSet;

use super::bisection::{Bisection, Conclusion};
use super::commit_search::{CommitSearch, FollowUp, Reason};
use super::commits::Index;
use super::model::Side;
use super::plan::{Scope, Stretch};
use super::test_results::Test;
use crate::engine::confirm::{Guess, Reading};

/// The odds at which the old end is taken to have the earlier change, or to lack it.
const ODDS: f64 = 20.0;

/// If so many runs have not told which, the ordinary search goes on, and needs no answer.
const MOST_RUNS: usize = 200;

/// So many signatures, each seen at one commit only, differ by their data and not by their bug.
const MANY_SIGNATURES: usize = 5;

impl Bisection {
    /// In a bisection that follows a change which may have come and gone: whether its old end is
    /// rid of that change. `None` while that takes more runs. It is true for any other bisection.
    pub(super) fn earlier_change_is_gone(&self) -> Option<bool> {
        let (Some(guess), Some(end)) = (self.earlier_change, self.old_end()) else {
            return Some(true);
        };
        if let Some(&(_, side)) = self.marks.iter().find(|(commit, _)| *commit == end) {
            return Some(side == Side::Old);
        }
        let mut readings = Vec::new();
        for result in self.history.counted().filter(|it| it.commit == end) {
            let failed = self.kinds.failed(&result.outcome).map(Reading::Failed);
            readings.extend(result.value.map(Reading::Value).or(failed));
        }
        let ln_odds: f64 = readings.iter().map(|&it| guess.ln_odds(it)).sum();
        let is_trusted = self.stages[0].model.steady && !readings.is_empty();
        if !self.is_testable(end) {
            Some(false)
        } else if ln_odds.abs() >= ODDS.ln() || is_trusted {
            Some(ln_odds < 0.0)
        } else {
            (readings.len() >= MOST_RUNS || self.is_settled()).then_some(true)
        }
    }

    /// The old end, while it is not known whether it still has the earlier change.
    pub(super) fn end_in_question(&self) -> Option<Index> {
        match self.earlier_change_is_gone() {
            Some(_) => None,
            None => self.old_end(),
        }
    }

    pub(super) fn old_end(&self) -> Option<Index> {
        self.plan.stretch?.old
    }

    /// What a commit reads without the change that this bisection has found, and with it.
    fn change(&mut self) -> Guess {
        let (question, (old, new)) = (self.plan.question.clone(), self.tallies());
        let Some(measure) = question.measure else {
            return Guess::of_tallies(old, new, !question.fix);
        };
        let sides = self.values().map(|it| it.into_iter().map(Reading::Value));
        let [before, after] = sides.map(Vec::from_iter);
        let rises = question.fix == measure.higher_is_better;
        Guess::learned(&before, &after, rises).unwrap_or(Guess::NO_BET)
    }

    /// The newest commit that fails unlike the new end, if the bisection has named nobody and has
    /// taken such a failure for the first.
    fn last_with_older_failure(&mut self) -> Option<Index> {
        let mut tested = match self.conclusion()? {
            Conclusion::NeverPassed(_) | Conclusion::Ambiguous(_) | Conclusion::Hidden(_) => {
                Vec::new()
            }
            Conclusion::NoChange if self.plan.stretch.is_none() => self.tested_on(Side::Old),
            _ => return None,
        };
        tested.extend(self.tested_on(Side::New));
        let failing = tested.into_iter().filter(|(_, tally)| tally.failures > 0);
        let failing = BTreeSet::from_iter(failing.map(|(commit, _)| commit));
        let is_older = |commit: &&Index| self.fails_unlike_new_end(**commit);
        failing.first().filter(is_older)?;
        failing.iter().rfind(is_older).copied()
    }

    /// Whether there are many signatures, and no two commits share one.
    fn signatures_hold_data(&self) -> bool {
        let failing = self.history.failing();
        let all = Vec::from_iter(failing.flat_map(|(_, runs)| &runs.signatures));
        all.len() >= MANY_SIGNATURES && BTreeSet::from_iter(&all).len() == all.len()
    }

    /// Whether the commit has failed, and never in a way that the new end has.
    fn fails_unlike_new_end(&self, commit: Index) -> bool {
        let runs = self
            .history
            .at(commit)
            .zip(self.history.at(self.commits.tip()));
        self.plan.is_before_tests.is_some()
            && !self.signatures_hold_data()
            && runs.is_some_and(|(own, end)| {
                !own.signatures.is_empty()
                    && !end.signatures.is_empty()
                    && own.signatures.is_disjoint(&end.signatures)
            })
    }
}

impl CommitSearch {
    /// The change that has been found for these tests, or for the probe.
    pub(super) fn change_found_for(&mut self, tests: &[Test]) -> Option<Guess> {
        let mut deciding = self.deciding_parts().into_iter();
        let (part, _) =
            deciding.find(|(_, own)| tests.first().is_none_or(|it| own.contains(it)))?;
        Some(self.parts[part].bisection.change())
    }

    /// The searches that could show that the part's culprit came and went, the best first.
    /// `undoing` lists the commits by which a change is gone.
    pub(super) fn searches_after_culprit(
        &mut self,
        part: usize,
        undoing: &mut impl FnMut(Index) -> Vec<Index>,
    ) -> Vec<FollowUp> {
        let bisection = &mut self.parts[part].bisection;
        let Some(Conclusion::Found(culprit)) = bisection.conclusion() else {
            return Vec::new();
        };
        let mut starts = Vec::new();
        if bisection.fails_unlike_new_end(culprit) {
            starts.push((Reason::OtherFailure, culprit));
        }
        starts.extend(undoing(culprit).into_iter().map(|it| (Reason::Undone, it)));
        let searches = starts.into_iter();
        searches
            .filter_map(|(reason, start)| self.search_from(part, reason, start))
            .collect()
    }

    /// The first bisection, or the last that has gone on after an older bug.
    fn latest_part(&self) -> Option<usize> {
        self.parts.iter().rposition(|part| {
            let reason = part.follow_up.map(|it| it.reason);
            reason.is_none_or(Reason::replaces_culprit)
        })
    }

    /// What that bisection has come to.
    pub fn latest_conclusion(&mut self) -> Option<Conclusion> {
        let part = self.latest_part()?;
        self.parts[part].bisection.conclusion()
    }

    /// The search for the new end's own failure, if the last bisection has named nobody and has
    /// ended at another.
    pub(super) fn search_for_own_failure(&mut self) -> Option<FollowUp> {
        let part = self.latest_part()?;
        let start = self.parts[part].bisection.last_with_older_failure()?;
        self.search_from(part, Reason::OwnFailure, start)
    }

    /// A search from `start` to the new end, unless they are one.
    fn search_from(&mut self, part: usize, reason: Reason, mut start: Index) -> Option<FollowUp> {
        if self.plan.scope != Scope::Whole {
            start = self.commits().first_on_mainline(start);
        }
        let (old, new, fix) = (Some(start), self.commits().tip(), self.plan.question.fix);
        (start != new).then(|| self.follow_up_in(part, reason, Stretch { old, new }, fix))
    }
}
