//! Looking beyond the first step that is found.

use super::bisection::{Bisection, Conclusion};
use super::commit_search::{CommitSearch, FollowUp, Reason};
use super::commits::Index;
use super::model::{Side, angle};
use super::plan::{Scope, Steps, Stretch};
use super::test_results::Test;
use super::trial::Trial;
use super::warning::Warning;
use crate::engine::search::Request;
use crate::engine::stats::Tally;

/// A search for all steps cuts the mainline into this many stretches.
const STRETCHES: usize = 12;

/// Further steps are looked for down to this share of the size of the first.
const SMALLEST_SHARE: f64 = 0.45;

/// The old end is compared with a parent that has failed this often, and at least at this rate.
const PARENT_FAILURES: u64 = 4;
const PARENT_RATE: f64 = 0.1;

/// The old end fails less if every failure would miss it with no more than this chance.
const BY_CHANCE: f64 = 0.002;

/// Whether `older`, which never failed, fails less than `newer`. This is Fisher's exact test.
fn fails_less(older: Tally, newer: Tally) -> bool {
    let all = (older + newer).runs();
    let on_newer = |before| (newer.runs() - before) as f64 / (all - before) as f64;
    (0..newer.failures).map(on_newer).product::<f64>() <= BY_CHANCE
}

impl Bisection {
    /// The runs of the old end, and those of the tested commits just before the culprit, if the
    /// latter fail so often that the old end is worth comparing.
    fn old_end_and_parents(&mut self) -> Option<(Index, Tally, Tally)> {
        let Some(Conclusion::Found(_)) = self.conclusion() else {
            return None;
        };
        let end = *self.ends(Side::Old).first()?;
        let before = self.tested_on(Side::Old);
        let parent = before.last()?.0;
        let (older, newer): (Vec<_>, Vec<_>) = before
            .iter()
            .filter(|(commit, _)| *commit != end)
            .partition(|(commit, _)| *commit <= end + (parent.max(end) - end) / 8);
        let sum = |side: Vec<&(Index, Tally)>| side.iter().map(|tested| tested.1).sum::<Tally>();
        // A stage inside a merge does not hold the old end.
        let (older, newer) = (sum(older) + self.history.tally(end), sum(newer));
        let is_flaky = newer.failures >= PARENT_FAILURES && newer.rate() >= PARENT_RATE;
        (is_flaky && older.failures == 0 && !self.plan.question.fix && self.plan.stretch.is_none())
            .then_some((end, older, newer))
    }

    /// The old end, until it has failed too or has been seen to fail less than the culprit's parent.
    pub(super) fn old_end_to_check(&mut self, request: &Request<'_, Trial>) -> Option<Index> {
        let (end, older, newer) = self.old_end_and_parents()?;
        let is_testable = self.is_testable(end);
        let coming = Tally {
            passes: request.pending.len() as u64,
            failures: 0,
        };
        let is_open = !fails_less(older + coming, newer);
        (is_open && is_testable && self.costs.affords_a_check() && self.confirmation().is_some())
            .then_some(end)
    }

    /// Whether the culprit's parent fails more than the old end.
    fn has_earlier_step(&mut self) -> bool {
        let by_ends = self.old_end_and_parents();
        let by_ends = by_ends.is_some_and(|(_, older, newer)| fails_less(older, newer));
        let fix = self.plan.question.fix;
        by_ends
            || matches!(self.second_step(Side::Old), Some(Warning::SecondStep { before, after }) if (before.1.rate() > after.1.rate()) == fix)
    }
}

impl CommitSearch {
    /// The bisections that the conclusions so far call for, each with its tests. `undoing` lists
    /// the commits by which a culprit's change is gone, the likeliest to matter first.
    pub fn wanted_follow_ups(
        &mut self,
        mut undoing: impl FnMut(Index) -> Vec<Index>,
    ) -> Vec<(FollowUp, Vec<Test>)> {
        if self.is_open() || matches!(self.plan.scope, Scope::StepBack { .. }) {
            return Vec::new();
        }
        let mut wanted = Vec::new();
        if self.plan.steps == Steps::One {
            for (part, tests) in self.deciding_parts() {
                let mut searches = self.searches_after_culprit(part, &mut undoing).into_iter();
                let first = searches.find(|search| !self.has_searched(search, &tests));
                wanted.extend(first.map(|search| (search, tests)));
            }
            if wanted.is_empty() {
                let search = self.search_for_own_failure();
                let new = search.filter(|search| !self.has_searched(search, &[]));
                wanted.extend(new.map(|search| (search, Vec::new())));
            }
        } else {
            wanted.extend(self.all_steps().into_iter().map(|it| (it, Vec::new())));
            wanted.retain(|(search, tests)| !self.has_searched(search, tests));
        }
        // An earlier step is sought once, and only before the first culprit.
        let is_first = self.deciding_parts() == [(0, Vec::new())] && !self.seeks_earlier_step();
        if wanted.is_empty() && is_first && self.plan.steps == Steps::One {
            wanted.extend(self.earlier_step().map(|search| (search, Vec::new())));
        }
        wanted
    }

    fn has_searched(&self, new: &FollowUp, tests: &[Test]) -> bool {
        self.parts.iter().any(|part| {
            let old = part.follow_up;
            old.is_some_and(|old| (old.stretch, old.fix) == (new.stretch, new.fix))
                && tests.first().is_none_or(|test| part.tests.contains(test))
        })
    }

    /// A search of `stretch` for a step that is not much smaller than the one that `part` found.
    /// Another failure than that one may be far rarer.
    pub(super) fn follow_up_in(
        &mut self,
        part: usize,
        reason: Reason,
        stretch: Stretch,
        fix: bool,
    ) -> FollowUp {
        let first = &mut self.parts[part].bisection;
        let sets_scale = matches!(first.conclusion(), Some(Conclusion::Found(_)))
            && self.plan.steps != Steps::All
            && reason != Reason::OtherFailure;
        let (old, new) = first.tallies();
        let size = if sets_scale {
            (angle(new.rate()) - angle(old.rate())).abs()
        } else {
            0.0
        };
        let min_rate = self
            .plan
            .question
            .min_rate
            .max((SMALLEST_SHARE * size).sin().powi(2));
        FollowUp {
            reason,
            stretch,
            fix,
            min_rate,
        }
    }

    /// The search for a step before the culprit, if the runs show that there is one.
    fn earlier_step(&mut self) -> Option<FollowUp> {
        let Some(Conclusion::Found(culprit)) = self.main().conclusion() else {
            return None;
        };
        let stretch = Stretch {
            old: None,
            new: *self.commits().parents(culprit).first()?,
        };
        let is_due = self.commits().role(stretch.new).in_range() && self.main().has_earlier_step();
        let (fix, parent) = (self.plan.question.fix, self.main().tallies().0);
        let min_rate = self
            .plan
            .question
            .min_rate
            .max(parent.rate() * 0.6 * f64::from(!fix));
        is_due.then_some(FollowUp {
            reason: Reason::EarlierStep,
            stretch,
            fix,
            min_rate,
        })
    }

    /// The searches, in both directions, of each stretch of the mainline between two cuts.
    /// The cuts are evenly spaced commits, and the two sides of each step found so far.
    fn all_steps(&mut self) -> Vec<FollowUp> {
        let commits = self.commits().clone();
        let mut line: Vec<Index> = commits.first_parents(commits.tip()).collect();
        line.reverse();
        let spaced = line.iter().step_by(self.shortest_stretch());
        let mut cuts = Vec::from_iter(spaced.copied().chain([commits.tip()]));
        let mut steps = Vec::new();
        for part in &mut self.parts {
            let (first, last) = match part.bisection.conclusion() {
                Some(Conclusion::Found(commit)) => (commit, commit),
                Some(Conclusion::Ambiguous(among) | Conclusion::Hidden(among))
                    if !among.is_empty() =>
                {
                    (among[0], among[among.len() - 1])
                }
                _ => continue,
            };
            let (first, last) = (
                commits.first_on_mainline(first),
                commits.first_on_mainline(last),
            );
            let before = commits.parents(first).first().copied().unwrap_or(first);
            cuts.extend([before, last]);
            steps.push(before..last);
        }
        cuts.sort_unstable();
        cuts.dedup();
        let mut wanted = Vec::new();
        for pair in cuts
            .windows(2)
            .filter(|pair| !steps.iter().any(|step| step.contains(&pair[0])))
        {
            let stretch = Stretch {
                old: Some(pair[0]),
                new: pair[1],
            };
            wanted.extend(
                [false, true].map(|fix| self.follow_up_in(0, Reason::AllSteps, stretch, fix)),
            );
        }
        wanted
    }

    /// A change that is undone within fewer mainline commits than this can escape a search for all steps.
    pub fn shortest_stretch(&self) -> usize {
        let commits = self.commits();
        (commits.first_parents(commits.tip()).count() - 1)
            .div_ceil(STRETCHES)
            .max(1)
    }
}
