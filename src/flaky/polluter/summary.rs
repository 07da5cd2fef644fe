//! From the runs of `polluter` to its result.

use std::collections::HashSet;

use super::inquiry::OrderInquiry;
use super::result::{Pollution, Verdict, VictimRuns};
use crate::engine::flaky::order::Order;
use crate::engine::flaky::polluter::Stop;
use crate::engine::search::Observation;
use crate::flaky::session::{Stored, stopped_early};
use crate::output::SCHEMA;
use crate::text::count;
use crate::workers::driver::Ending;

pub fn summarize(
    inquiry: &OrderInquiry,
    stored: &Stored<OrderInquiry>,
    ending: &Ending,
) -> Pollution {
    let search = &stored.search;
    let names = |order: &Order| Vec::from_iter(inquiry.names(order).into_iter().map(String::from));
    let runs_of = |order: &Order| VictimRuns {
        runs: search.tally(order).runs(),
        failures: search.tally(order).failures,
    };
    let mut found = search.found().to_vec();
    found.sort_by_cached_key(|set| (set.kept.len(), set.tests(inquiry.suite.count)));
    let sets = found.iter().map(names).collect();
    let (polluters, setters) = match search.is_brittle() {
        true => (Vec::new(), sets),
        false => (sets, Vec::new()),
    };
    let shown = search.shortest_failing_order();
    let mut runs = stored
        .runs
        .iter()
        .filter(|run| Some(&run.subject.order) == shown.as_ref());
    let failure = runs.rfind(|run| failed(&run.observation) == Some(true));
    let verdict = verdict(stored, ending);
    Pollution {
        schema: SCHEMA,
        verdict,
        victim: inquiry.tests.victim.clone(),
        polluters,
        setters,
        suspects: search.suspects().as_ref().map(names).unwrap_or_default(),
        alone: runs_of(&Order::default()),
        after: found.iter().map(runs_of).collect(),
        tests: inquiry.suite.count + 1,
        runs: stored.runs.len(),
        seconds: stored.seconds(),
        reproduce: None,
        next: None,
        log: failure.and_then(|run| Some(stored.log(&run.observation)?.display().to_string())),
        stopped_early: stopped_early(ending),
        warnings: [inquiry.tests.warnings.clone(), stored.warnings()].concat(),
        notes: notes(inquiry, stored, verdict),
    }
}

fn failed(seen: &Observation) -> Option<bool> {
    seen.outcomes
        .iter()
        .filter_map(|outcome| outcome.failed())
        .max()
}

fn verdict(stored: &Stored<OrderInquiry>, ending: &Ending) -> Verdict {
    let search = &stored.search;
    let judged = stored
        .runs
        .iter()
        .filter(|run| failed(&run.observation).is_some());
    let most_were_judged = 2 * judged.count() > stored.runs.len();
    match (ending, search.stop()) {
        (Ending::Aborted { .. }, _) => Verdict::Aborted,
        _ if !search.found().is_empty() && search.is_brittle() => Verdict::Brittle,
        _ if !search.found().is_empty() => Verdict::Polluted,
        (_, Some(Stop::Complete | Stop::FlakyAlone)) if most_were_judged => {
            Verdict::NotOrderDependent
        }
        _ => Verdict::Inconclusive,
    }
}

fn notes(inquiry: &OrderInquiry, stored: &Stored<OrderInquiry>, verdict: Verdict) -> Vec<String> {
    let search = &stored.search;
    let orders = stored.runs.iter().map(|run| &run.subject.order);
    let orders = count(HashSet::<_>::from_iter(orders).len(), "order");
    let tried = match search.has_tried_singles() {
        true => {
            format!("It tried {orders}, with each other test alone before the victim among them.")
        }
        false => format!("It tried {orders}, but not each other test alone before the victim."),
    };
    let has_failed = stored
        .runs
        .iter()
        .any(|run| failed(&run.observation) == Some(true));
    let mut notes = Vec::from_iter(match search.stop() {
        Some(Stop::Complete) if verdict == Verdict::NotOrderDependent && search.is_brittle() => {
            Some(format!("The victim failed every time. {tried} `git culprit run` finds the commit that broke it."))
        }
        Some(Stop::Complete) if verdict == Verdict::NotOrderDependent && !has_failed => {
            Some(format!("The victim passed every time. {tried} `git culprit flaky` tries load and seeds."))
        }
        Some(Stop::Complete | Stop::FlakyAlone) if verdict == Verdict::NotOrderDependent => {
            Some("The victim also fails alone, now and then. `git culprit flaky` measures that.".into())
        }
        Some(Stop::Complete) if search.suite().all => Some(tried),
        Some(Stop::Complete) if !search.found().is_empty() => Some("There may be more: `--all` goes on to find them.".into()),
        Some(Stop::Untestable) => Some("The victim cannot be tested alone.".into()),
        Some(Stop::BrokenForGood) if inquiry.commit.is_none() => Some(
            "The victim passed alone at first, and no longer does: a test has left something \
             behind, such as a file. Remove that. Then `--clean` gives each run a clean checkout."
                .into(),
        ),
        Some(Stop::BrokenForGood) => Some(
            "The victim passed alone at first, and no longer does: a test has left something \
             outside the checkout. Have the runner remove that before each run."
                .into(),
        ),
        Some(Stop::NotRepeated) => Some(
            "An order changed the victim's outcome, but too seldom to follow. A lower `--min-rate` \
             tries for longer."
                .into(),
        ),
        _ => None,
    });
    if inquiry.runner.pytest().is_none() && verdict == Verdict::NotOrderDependent {
        let check = "Check that the runner runs just the tests in the file that it gets as `{}` or \
                     `CULPRIT_INPUT`, in that order.";
        notes.push(check.into());
    }
    notes
}
