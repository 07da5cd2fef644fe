//! Checking that results are about the commits, and not about what earlier commits left behind.
//!
//! A worker builds each commit on top of the last one, which saves most of the time. A cache or a
//! generated file can then decide a run. So where a verdict blames nobody, or the runs contradict
//! each other, a commit is built once from nothing and compared with its other runs. A search that
//! finds its culprit does not pay for that, unless the culprit asks for other packages than the user
//! has installed: a clean run also gets the commit's own.

use std::collections::BTreeMap;

use super::judgement::has_passed;
use super::live_search::LiveSearch;
use super::missing_files::complaints;
use super::stored::Stored;
use crate::engine::bisect::{Conclusion, Crowded, Index, MinChange};
use crate::engine::search::{Observation, Outcome};
use crate::engine::stats::{Tally, ln_evidence_of_difference};
use crate::journal::Run;
use crate::repo::Repo;
use crate::text::count;
use crate::workers::probe_setup::ProbeSetup;

/// A commit that gave one result and then the other this often, as did every run in between, has
/// not merely been lucky. A flaky test does that in about 3 searches of 100.
const RUNS_AFTER_A_SWITCH: usize = 16;

/// Failure rates that are closer than this are not worth telling apart.
const LEAST_DIFFERENCE: f64 = 0.1;

/// The odds against chance at which a clean build is said to differ. A mistake costs only time.
const ODDS: f64 = 100.0;

/// Where no build has ever given both results, so many repeats show that the clean one does not.
const STEADY_RUNS: u64 = 8;

/// A difference that so many clean runs do not prove is left alone.
const MOST_RUNS: u64 = 30;

/// A rare failure may be what the leftovers hide, so a long search adds one clean run for this many.
const RUNS_FOR_EACH_CLEAN_ONE: u64 = 20;

/// Where the check stands.
#[derive(Debug, PartialEq)]
pub enum Check {
    /// Nothing is in doubt, or the clean runs agree with the others.
    Passed,
    NeedsRun(Index),
    /// The clean runs differ. This says how.
    Differs(String),
    /// The culprit was tested with today's packages, and its own cannot be installed. This says why.
    CannotTell(String),
}

/// What is in doubt about one commit.
enum Doubt {
    /// That it behaves like all the others.
    NoChange(Index),
    /// Its own results.
    Results(Index),
    /// Its results, since it was tested with other packages than its own.
    Packages(Index),
}

pub fn check(repo: &Repo, setup: &ProbeSetup, stored: &Stored, live: &mut LiveSearch) -> Check {
    let checkouts = &stored.settings.checkouts;
    let reuses_a_worktree = !(checkouts.clean || checkouts.in_place || checkouts.no_checkout);
    if !reuses_a_worktree || stored.needs_clean_builds() || stored.runs().next().is_none() {
        return Check::Passed;
    }
    // Runs that get in each other's way are cheaper to rule out, since that takes no build.
    if live.search.crowded() != Crowded::No {
        return Check::Passed;
    }
    let doubts = if live.search.is_open() {
        Vec::from_iter(contradicted(stored, live).map(Doubt::Results))
    } else {
        doubts_about_verdict(repo, setup, stored, live)
    };
    let mut checks = doubts
        .iter()
        .map(|doubt| compare(doubt, repo, setup, stored, live));
    checks
        .find(|check| *check != Check::Passed)
        .unwrap_or(Check::Passed)
}

fn doubts_about_verdict(
    repo: &Repo,
    setup: &ProbeSetup,
    stored: &Stored,
    live: &mut LiveSearch,
) -> Vec<Doubt> {
    let (failing, passing) = (live.failing_end(), live.passing_end());
    match live.search.conclusion() {
        Some(Conclusion::Found(commit)) => {
            let is_final = !live.is_stepping_back();
            let is_due = is_final && setup.needs_other_versions(repo, &live.id(commit));
            Vec::from_iter(is_due.then_some(Doubt::Packages(commit)))
        }
        Some(Conclusion::NoChange | Conclusion::AlwaysFails) => {
            let all = tally(stored.runs().map(|run| &run.observation), &failed);
            let is_measured = live.search.plan().question.measure.is_some();
            let mut doubts = Vec::new();
            if all.passes > 0 {
                doubts.push(Doubt::NoChange(failing));
            }
            if all.failures > 0 || is_measured {
                doubts.push(Doubt::NoChange(passing));
            }
            doubts
        }
        Some(Conclusion::Ambiguous(stretch) | Conclusion::Hidden(stretch)) => {
            let unchanged = oldest_if_all_failed(stored, live).map(Doubt::NoChange);
            let untestable = worth_another_build(&stretch, repo, setup, stored, live);
            Vec::from_iter(untestable.map(Doubt::Results).into_iter().chain(unchanged))
        }
        Some(Conclusion::Untestable) => {
            Vec::from_iter(worth_another_build(&[], repo, setup, stored, live).map(Doubt::Results))
        }
        _ => Vec::new(),
    }
}

/// Where the old end cannot be tested, this commit stands for it. Today's packages, or what the new
/// end left behind, may be what makes it fail.
fn oldest_if_all_failed(stored: &Stored, live: &LiveSearch) -> Option<Index> {
    let used = Vec::from_iter(stored.runs().filter(|run| !run.observation.clean));
    let has_passed = used.iter().any(|run| has_passed(&run.observation));
    let tested = used.iter().filter(|run| failed(&run.observation).is_some());
    let oldest = tested.filter_map(|run| live.find(&run.subject)).min()?;
    (!has_passed && oldest != live.failing_end() && !live.search.plan().question.fix)
        .then_some(oldest)
}

/// An untestable commit whose build failed or that missed a package, or else one that had other
/// packages than its own. The newest of the `candidates` is likeliest to work, and would tell most.
fn worth_another_build(
    candidates: &[Index],
    repo: &Repo,
    setup: &ProbeSetup,
    stored: &Stored,
    live: &LiveSearch,
) -> Option<Index> {
    let has_own_packages = |id: &str| setup.has_own_packages(repo, id);
    let is_promising = |run: &Run<String>| {
        let seen = &run.observation;
        let is_unbuilt = seen.probe_starts == 0 && seen.log.is_some();
        is_unbuilt || misses_a_file(seen) && has_own_packages(&run.subject)
    };
    let runs = stored
        .runs()
        .filter(|run| failed(&run.observation).is_none() && !run.observation.clean);
    let each = runs.filter_map(|run| Some((is_promising(run), live.find(&run.subject)?)));
    let (is_promising, commit) =
        each.max_by_key(|&(is_promising, it)| (is_promising, candidates.contains(&it), it))?;
    (is_promising || has_own_packages(&live.id(commit))).then_some(commit)
}

fn misses_a_file(seen: &Observation) -> bool {
    match &seen.outcomes[..] {
        [Outcome::Untestable { reason }] => complaints(reason).next().is_some(),
        _ => false,
    }
}

/// The commit to try while the search is open. One in a search is enough.
fn contradicted(stored: &Stored, live: &LiveSearch) -> Option<Index> {
    let suspicious = switched(stored).and_then(|id| live.find(id));
    let suspicious = suspicious.or_else(|| live.search.contradiction());
    match stored.runs().find(|run| run.observation.clean) {
        Some(first) => live.find(&first.subject),
        None => suspicious.filter(|_| is_steady(stored, &failed)),
    }
}

/// A commit whose result changed once and for all, at a time since which every run has agreed.
fn switched(stored: &Stored) -> Option<&str> {
    let last = stored.runs().next_back()?;
    let result = failed(&last.observation)?;
    let latest = stored.runs().rev();
    let agreeing = latest.take_while(|run| failed(&run.observation) != Some(!result));
    let since = agreeing.filter(|run| run.subject == last.subject).count();
    if since < RUNS_AFTER_A_SWITCH {
        return None;
    }
    let own = stored.runs().rev().filter(|it| it.subject == last.subject);
    let before = tally(own.skip(since).map(|run| &run.observation), &failed);
    let agreeing_before = if result {
        before.failures
    } else {
        before.passes
    };
    (before.runs() > 0 && agreeing_before == 0).then_some(&last.subject)
}

/// Tells whether a run counts against its commit; `None` if it was untestable.
type Judge<'a> = &'a dyn Fn(&Observation) -> Option<bool>;

fn failed(seen: &Observation) -> Option<bool> {
    seen.outcomes.first().and_then(Outcome::failed)
}

fn tally<'a>(runs: impl Iterator<Item = &'a Observation>, judge: Judge) -> Tally {
    runs.filter_map(judge).map(Tally::of).sum()
}

/// Whether no build has given both results.
fn is_steady(stored: &Stored, judge: Judge) -> bool {
    let mut first_results = BTreeMap::new();
    stored.runs().all(|run| {
        let build = (&run.subject, run.observation.build);
        judge(&run.observation)
            .is_none_or(|result| *first_results.entry(build).or_insert(result) == result)
    })
}

fn compare(
    doubt: &Doubt,
    repo: &Repo,
    setup: &ProbeSetup,
    stored: &Stored,
    live: &LiveSearch,
) -> Check {
    let (Doubt::NoChange(commit) | Doubt::Results(commit) | Doubt::Packages(commit)) = *doubt;
    let (id, name) = (live.id(commit), live.short_id(commit));
    let (mut clean, mut used, mut others) = (Vec::new(), Vec::new(), Vec::new());
    for run in stored.runs() {
        match (run.subject == id, run.observation.clean) {
            (true, true) => clean.push(&run.observation),
            (true, false) => used.push(&run.observation),
            (false, false) => others.push(&run.observation),
            (false, true) => {}
        }
    }
    // Other commits stand in for this one, unless the rate changes the other way.
    let [here, elsewhere] = [&used, &others].map(|runs| tally(runs.iter().copied(), &failed));
    if matches!(doubt, Doubt::NoChange(_)) && ln_evidence_of_difference(here, elsewhere) <= 0.0 {
        used.extend(others);
    }
    let Some(last) = clean.last() else {
        return Check::NeedsRun(commit);
    };
    if let Some(Outcome::Untestable { reason }) = last.outcomes.first() {
        return match doubt {
            Doubt::Packages(_) => Check::CannotTell(reason.clone()),
            _ => Check::Passed,
        };
    }
    let (how, otherwise) = if setup.has_own_packages(repo, &id) {
        ("from nothing with its own packages", "with yours")
    } else {
        ("from nothing", "in a used checkout")
    };
    if used.iter().all(|seen| failed(seen).is_none()) {
        if used.is_empty() {
            return Check::Passed;
        }
        return Check::Differs(format!("{name} can be tested when it is built {how}"));
    }
    let question = &live.search.plan().question;
    let usual = question
        .measure
        .map(|it| usual_values(&used, it.min_change));
    let judge = |seen: &Observation| match &usual {
        Some(usual) => Some(!usual.contains(&seen.measurement.as_ref()?.value)),
        None => failed(seen),
    };
    let (clean, used) = (
        tally(clean.into_iter(), &judge),
        tally(used.into_iter(), &judge),
    );
    let trusts_single_runs = question.deterministic && stored.settings.running.jobs() == 1;
    let enough_if_alike = match doubt {
        Doubt::NoChange(_) if usual.is_none() => used.runs() / RUNS_FOR_EACH_CLEAN_ONE,
        _ => 1,
    };
    match weigh(clean, used, is_steady(stored, &judge), trusts_single_runs) {
        Likeness::Unlike if usual.is_some() => Check::Differs(format!(
            "{name} gives another number when it is built {how}"
        )),
        Likeness::Unlike => Check::Differs(format!(
            "Built {how}, {name} failed {} of {}, against {} of {} {otherwise}",
            clean.failures,
            count(clean.runs(), "run"),
            used.failures,
            used.runs()
        )),
        Likeness::Unclear => Check::NeedsRun(commit),
        Likeness::Alike if clean.runs() < enough_if_alike.min(MOST_RUNS) => Check::NeedsRun(commit),
        Likeness::Alike => Check::Passed,
    }
}

/// The numbers that these runs have given, and those within the least change of them.
fn usual_values(runs: &[&Observation], least: MinChange) -> std::ops::RangeInclusive<f64> {
    let values = runs.iter().filter_map(|seen| seen.measurement.as_ref());
    let (low, high) = values.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), it| {
        (low.min(it.value), high.max(it.value))
    });
    match least {
        MinChange::Share(share) => low - share * low.abs()..=high + share * high.abs(),
        MinChange::Amount(amount) => low - amount..=high + amount,
    }
}

#[derive(Debug, PartialEq)]
enum Likeness {
    Alike,
    Unclear,
    Unlike,
}

/// Compares the runs of a clean build with those in a used checkout.
fn weigh(clean: Tally, used: Tally, is_steady: bool, trusts_single_runs: bool) -> Likeness {
    let is_opposed =
        clean.failures == 0 && used.failures > 0 || clean.passes == 0 && used.passes > 0;
    let follows_builds = is_steady && is_opposed;
    // If most used builds agree with the clean one, a flaky test would soon give such a streak too.
    let is_streak = clean.runs() >= STEADY_RUNS && -clean.ln_likelihood(used.rate()) > ODDS.ln();
    if follows_builds && (trusts_single_runs || is_streak)
        || ln_evidence_of_difference(clean, used) > ODDS.ln()
    {
        return Likeness::Unlike;
    }
    let looks_unlike = follows_builds || (clean.rate() - used.rate()).abs() >= LEAST_DIFFERENCE;
    if looks_unlike && clean.runs() < MOST_RUNS {
        return Likeness::Unclear;
    }
    Likeness::Alike
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(failures: u64, passes: u64) -> Tally {
        Tally { passes, failures }
    }

    #[test]
    fn one_clean_run_that_agrees_is_enough() {
        assert_eq!(weigh(runs(1, 0), runs(6, 0), true, false), Likeness::Alike);
    }

    #[test]
    fn a_clean_run_that_disagrees_is_repeated_before_runs_are_dropped() {
        assert_eq!(
            weigh(runs(0, 1), runs(6, 0), true, false),
            Likeness::Unclear
        );
        assert_eq!(weigh(runs(0, 5), runs(6, 0), true, false), Likeness::Unlike);
        assert_eq!(weigh(runs(0, 1), runs(2, 0), true, true), Likeness::Unlike);
    }

    #[test]
    fn a_streak_counts_only_if_the_used_builds_make_it_unlikely() {
        let after = |clean, used| weigh(runs(clean, 0), used, true, false);
        assert_eq!(after(8, runs(1, 1)), Likeness::Unlike);
        assert_eq!(after(8, runs(7, 1)), Likeness::Unclear);
        assert_eq!(after(30, runs(7, 1)), Likeness::Alike);
    }

    #[test]
    fn a_flaky_test_that_fails_as_often_in_a_clean_build_is_left_alone() {
        assert_eq!(
            weigh(runs(3, 7), runs(32, 68), false, false),
            Likeness::Alike
        );
    }
}
