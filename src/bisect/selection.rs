//! Running only the failing cases of a slow suite, or of one that stops before them at some commits.
//!
//! A case can behave otherwise alone than among the others. So one must first fail alone at the
//! new end just as it did in the suite, and the whole command must agree with the verdict. If it
//! does not, the selected runs are dropped and the search goes on without them.

use std::collections::{BTreeMap, HashSet};

use super::judgement::{Selected, first_failure, has_failed, has_passed};
use super::live_search::{Errand, LiveSearch};
use super::run_output::output;
use super::stored::Stored;
use crate::engine::bisect::{Conclusion, Index, Steps};
use crate::engine::search::Reach;
use crate::engine::stats::Tally;
use crate::journal::Run;
use crate::output::numbers::duration;
use crate::probe::{CommandLine, is_slow_suite, selecting};

/// A flaky suite gets so many runs to fail at the new end. Its cases then get so many runs to fail
/// alone, for each that the suite took.
const MOST_TRIES: usize = 30;

/// The chance of dropping good runs only because a flaky case was not given enough tries.
const MISSED: f64 = 0.02;

/// To pass over one commit costs less than to try the cases alone at the new end.
const MANY_BLOCKED: usize = 2;

#[derive(Default)]
pub struct Selection {
    /// These two are read from a log once. The words select the cases that have failed.
    is_slow: Option<bool>,
    words: Option<Vec<String>>,
    /// The commits at which the whole command is still to fail, or to pass. They are kept, since
    /// one such run may be enough to open the search again.
    witnesses: Vec<(Index, bool)>,
}

pub enum Due {
    Nothing,
    Errand(Errand),
    /// The selected runs must be dropped, for this reason.
    Dropping(String),
}

impl Selection {
    /// What to add to the command of a run.
    pub fn words(&self, stored: &Stored, is_comparison: bool) -> Vec<String> {
        let words = self.words.clone();
        words
            .filter(|_| is_usual(stored) != is_comparison)
            .unwrap_or_default()
    }

    pub fn due(&mut self, stored: &Stored, live: &mut LiveSearch) -> Due {
        // What has been selected is checked, even if `resume` has since ruled selecting out.
        match self.next_try(stored, live) {
            Due::Nothing if is_usual(stored) => self.check_verdict(stored, live),
            due => due,
        }
    }

    /// What it takes to learn whether the cases fail alone.
    fn next_try(&mut self, stored: &Stored, live: &mut LiveSearch) -> Due {
        if !may_select(stored, live) {
            return Due::Nothing;
        }
        let (end, is_open) = (live.failing_end(), live.search.is_open());
        let runs = stored.recent_runs_as_made();
        let at_end = runs.iter().filter(|run| run.subject == live.ends.new);
        let (tries, whole): (Vec<_>, Vec<_>) = at_end.partition(|run| run.observation.selected);
        let Some(suite) = first_failure(runs, &live.ends.new) else {
            if is_open && self.awaits_a_failure(stored, &whole) {
                return Due::Errand(Errand::Run(end));
            }
            return Due::Nothing;
        };
        if !has_every_followed_case(stored, suite) {
            self.words = Some(Vec::new());
        }
        let words = self.words.get_or_insert_with(|| {
            self.is_slow = Some(is_slow(stored, suite));
            words_for(stored, suite)
        });
        let may_try = !words.is_empty() && is_worth_a_try(&tries, &whole);
        let is_wanted = is_open && self.is_slow == Some(true) || is_held_up(stored, live);
        // The case that failed alone may turn out to be one that has always failed.
        let sought = stored.judgement.failures();
        let mut alone = tries.iter().flat_map(|run| &run.observation.failed_cases);
        match stored.judgement.selected {
            Selected::Unproved if may_try && is_wanted => Due::Errand(Errand::Comparison(end)),
            _ if !is_usual(stored) || alone.any(|it| it.is_among(&sought)) => Due::Nothing,
            _ if may_try => Due::Errand(Errand::Run(end)),
            _ => Due::Dropping("The cases that broke do not fail alone".into()),
        }
    }

    /// A flaky suite is repeated at the new end until it shows which cases to select.
    fn awaits_a_failure(&mut self, stored: &Stored, whole: &[&Run<String>]) -> bool {
        let Some(pass) = whole.last().filter(|run| has_passed(&run.observation)) else {
            return false;
        };
        let is_slow = self.is_slow.get_or_insert_with(|| is_slow(stored, pass));
        *is_slow && whole.len() < MOST_TRIES && !stored.settings.certainty.deterministic
    }

    fn check_verdict(&mut self, stored: &Stored, live: &mut LiveSearch) -> Due {
        let selected = selected_results(stored, live);
        if !live.search.is_open() && live.found_ends().is_none() {
            let Some(witnesses) = witnesses(&selected, live) else {
                return Due::Dropping("The failing cases alone show no culprit".into());
            };
            self.witnesses = witnesses;
        }
        while let Some(&(commit, should_fail)) = self.witnesses.last() {
            let id = live.id(commit);
            let mut whole = stored
                .runs()
                .filter(|run| run.subject == id && !run.observation.selected);
            let is_expected = if should_fail { has_failed } else { has_passed };
            let mut tries = 0;
            let agrees = whole.any(|run| {
                tries += 1;
                is_expected(&run.observation)
            });
            // Where the whole command does not get to the cases, it cannot contradict them.
            if agrees || tries == 0 && is_blocked_at(stored, &id) {
                self.witnesses.pop();
            } else if tries < enough_tries(&selected, commit, should_fail) {
                return Due::Errand(Errand::Comparison(commit));
            } else {
                let result = if should_fail { "fail" } else { "pass" };
                return Due::Dropping(format!(
                    "At {} the cases {result} alone, but not in the whole command",
                    live.short_id(commit)
                ));
            }
        }
        Due::Nothing
    }
}

/// What most runs of this search had added to their command.
pub fn usual_words(stored: &Stored) -> Vec<String> {
    let suite = first_failure(stored.recent_runs_as_made(), &stored.ends().new)
        .filter(|it| is_usual(stored) && has_every_followed_case(stored, it));
    suite.map_or(Vec::new(), |suite| words_for(stored, suite))
}

pub fn is_usual(stored: &Stored) -> bool {
    stored.judgement.selected.is_usual()
}

fn is_slow(stored: &Stored, run: &Run<String>) -> bool {
    let printed = output(stored, run).unwrap_or_default();
    is_slow_suite(&command(stored), &printed, &run.observation.failed_cases)
}

/// Whether commits at which the whole command is blocked stand in the way of a verdict.
fn is_held_up(stored: &Stored, live: &mut LiveSearch) -> bool {
    let blocked = stored.runs().filter(|run| {
        !has_failed(&run.observation) && stored.judgement.is_blocked(&run.observation)
    });
    match HashSet::<&String>::from_iter(blocked.map(|run| &run.subject)).len() {
        0 => false,
        blocked if live.search.is_open() => blocked >= MANY_BLOCKED,
        _ => !matches!(live.search.conclusion(), Some(Conclusion::Found(_))),
    }
}

fn is_blocked_at(stored: &Stored, id: &str) -> bool {
    let mut runs = stored.recent_runs_as_made().iter();
    runs.any(|run| run.subject == id && stored.judgement.is_blocked(&run.observation))
}

fn has_every_followed_case(stored: &Stored, suite: &Run<String>) -> bool {
    let (failed, followed) = (&suite.observation.failed_cases, stored.judgement.cases());
    let is_among_them = |name: &&str| failed.iter().any(|it| it.name == *name);
    !followed.is_empty() && followed.iter().all(is_among_them)
}

fn words_for(stored: &Stored, suite: &Run<String>) -> Vec<String> {
    let printed = output(stored, suite).unwrap_or_default();
    selecting(&command(stored), &printed, &suite.observation.failed_cases).unwrap_or_default()
}

fn command(stored: &Stored) -> CommandLine {
    CommandLine::new(&stored.settings.probe.run)
}

/// What the user is told once most runs are selected.
pub fn note(stored: &Stored) -> Option<String> {
    match stored.judgement.selected {
        Selected::Quicker { seconds, whole, .. } => Some(format!(
            "Only the failing cases are run, which takes {} in place of {}. The whole command checks the verdict.",
            duration(seconds),
            duration(whole)
        )),
        Selected::Needed { .. } => Some(
            "At some commits the runner stops before it gets to the failing cases, so most runs get options to reach them."
                .into(),
        ),
        _ => None,
    }
}

/// Whether this is a search for one break, which goes by the cases that the runner prints.
fn may_select(stored: &Stored, live: &LiveSearch) -> bool {
    let (plan, checkouts) = (live.search.plan(), &stored.settings.checkouts);
    let mut runs = stored.recent_runs_as_made().iter();
    let first = runs.find(|run| run.observation.status.is_some());
    // In the user's own tree, a script that misreads the words could do harm.
    !(plan.question.fix || checkouts.in_place || checkouts.no_checkout)
        && plan.steps == Steps::One
        && first.is_some_and(|run| run.observation.reach != Reach::Unread)
}

/// Passes may be chance, so they are tried again while that costs less than half of the whole runs.
fn is_worth_a_try(tries: &[&Run<String>], whole: &[&Run<String>]) -> bool {
    let [spent, usual] = [tries, whole].map(|runs| {
        runs.iter()
            .map(|run| run.observation.probe_seconds)
            .sum::<f64>()
    });
    tries.len() < MOST_TRIES * whole.len()
        && 2.0 * spent < usual
        && tries
            .iter()
            .all(|run| has_passed(&run.observation) || !run.observation.failed_cases.is_empty())
}

fn selected_results(stored: &Stored, live: &LiveSearch) -> BTreeMap<Index, Tally> {
    let mut results = BTreeMap::<Index, Tally>::new();
    for run in stored.runs().filter(|run| run.observation.selected) {
        let failed = run.observation.outcomes.first().and_then(|it| it.failed());
        if let Some((commit, failed)) = live.find(&run.subject).zip(failed) {
            *results.entry(commit).or_default() += Tally::of(failed);
        }
    }
    results
}

/// The commits that the verdict rests on, and whether each should fail. `None` if it blames nobody
/// for a flaky failure: no single run could show that the suite's rate has not changed either.
fn witnesses(
    selected: &BTreeMap<Index, Tally>,
    live: &mut LiveSearch,
) -> Option<Vec<(Index, bool)>> {
    if let Some(Conclusion::Found(culprit)) = live.search.conclusion() {
        let parents = live.search.commits().parents(culprit).iter();
        let passing = parents.filter(|it| selected.get(it).is_some_and(|runs| runs.passes > 0));
        return Some(
            passing
                .map(|&it| (it, false))
                .chain([(culprit, true)])
                .collect(),
        );
    }
    if is_flaky(selected) {
        return None;
    }
    let mut results = selected.iter().map(|(&it, runs)| (it, runs.failures > 0));
    let oldest_failure = results.clone().find(|it| it.1);
    Some(
        oldest_failure
            .into_iter()
            .chain(results.rfind(|it| !it.1))
            .collect(),
    )
}

fn is_flaky(selected: &BTreeMap<Index, Tally>) -> bool {
    selected
        .values()
        .any(|runs| runs.passes > 0 && runs.failures > 0)
}

/// How many whole runs should give the result, if it comes as often as in the selected ones.
fn enough_tries(selected: &BTreeMap<Index, Tally>, commit: Index, should_fail: bool) -> usize {
    if !is_flaky(selected) {
        return 1;
    }
    let Tally { passes, failures } = selected.get(&commit).copied().unwrap_or_default();
    let others = if should_fail { passes } else { failures };
    let chance_of_other = (others as f64 + 0.5) / (passes + failures + 1) as f64;
    (MISSED.ln() / chance_of_other.ln()).ceil() as usize
}
