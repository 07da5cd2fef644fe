//! From the runs of `polluter` to its result.

use std::collections::HashSet;

use super::inquiry::OrderInquiry;
use super::result::{Pollution, Verdict, VictimRuns};
use crate::engine::flaky::order::Order;
use crate::engine::flaky::polluter::{PolluterSearch, Stop};
use crate::engine::flaky::rate::any_failed;
use crate::engine::search::Outcome;
use crate::output::SCHEMA;
use crate::text::count;
use crate::workers::driver::Ending;
use crate::workers::session::{HANG, StoredSearch};

type Stored = StoredSearch<PolluterSearch>;

pub fn summarize(inquiry: &OrderInquiry, stored: &Stored, ending: &Ending) -> Pollution {
    let (search, tests) = (&stored.search, &inquiry.tests);
    let mut found = search.found().to_vec();
    found.sort_by_cached_key(|set| (set.kept.len(), set.tests(tests.others.len())));
    let sets = Vec::from_iter(found.iter().map(|set| names(inquiry, set)));
    let mut imports = tests.others[..tests.imports].to_vec();
    imports.retain(|file| sets.iter().any(|set| set.contains(file)));
    let (polluters, setters) = if search.is_brittle() {
        (Vec::new(), sets)
    } else {
        (sets, Vec::new())
    };
    let shown = search.shortest_failing_order();
    let failure = stored
        .runs
        .iter()
        .filter(|run| Some(&run.subject.order) == shown.as_ref())
        .map(|run| &run.observation)
        .rfind(|seen| any_failed(&seen.outcomes) == Some(true));
    let verdict = verdict(stored, ending);
    let mut result = Pollution {
        schema: SCHEMA,
        verdict,
        victim: tests.victim.clone(),
        polluters,
        setters,
        imports,
        hangs: failure.is_some_and(
            |seen| matches!(&seen.outcomes[..], [Outcome::Fail { signature }] if signature == HANG),
        ),
        suspects: names(inquiry, &search.suspects().unwrap_or_default()),
        alone: victim_runs(search, &Order::default()),
        after: found.iter().map(|set| victim_runs(search, set)).collect(),
        tests: tests.others.len() - tests.imports + 1,
        runs: stored.runs.len(),
        seconds: stored.session.totals.seconds,
        reproduce: None,
        next: None,
        log: failure.and_then(|seen| Some(stored.session.log_of(seen)?.display().to_string())),
        stopped_early: ending.why_unfinished(),
        warnings: [tests.warnings.clone(), stored.warnings()].concat(),
        notes: Vec::from_iter(explanation(inquiry, stored, verdict)),
    };
    if inquiry.runner.pytest().is_none() {
        if verdict == Verdict::NotOrderDependent {
            result.notes.push(
                "Check that the runner runs just the tests in the file that it gets as `{}` or \
                 `CULPRIT_INPUT`, in that order."
                    .into(),
            );
        } else if result.hangs {
            result.notes.push(
                "Runs that reached `--timeout` count as failures. Check in the log that it is the \
                 victim that does not end."
                    .into(),
            );
        }
    }
    result
}

fn names(inquiry: &OrderInquiry, order: &Order) -> Vec<String> {
    inquiry.names(order).into_iter().map(String::from).collect()
}

fn victim_runs(search: &PolluterSearch, order: &Order) -> VictimRuns {
    VictimRuns {
        runs: search.tally(order).runs(),
        failures: search.tally(order).failures,
    }
}

/// Whether the victim failed, for each run that could be judged.
fn judged(stored: &Stored) -> impl Iterator<Item = bool> {
    stored
        .runs
        .iter()
        .filter_map(|run| any_failed(&run.observation.outcomes))
}

fn verdict(stored: &Stored, ending: &Ending) -> Verdict {
    let search = &stored.search;
    let most_were_judged = 2 * judged(stored).count() > stored.runs.len();
    match (ending, search.stop()) {
        (Ending::Aborted(_), _) => Verdict::Aborted,
        _ if !search.found().is_empty() && search.is_brittle() => Verdict::Brittle,
        _ if !search.found().is_empty() => Verdict::Polluted,
        (_, Some(Stop::Complete | Stop::FlakyAlone)) if most_were_judged => {
            Verdict::NotOrderDependent
        }
        _ => Verdict::Inconclusive,
    }
}

/// Why the search ended as it did, and what to do next.
fn explanation(inquiry: &OrderInquiry, stored: &Stored, verdict: Verdict) -> Option<String> {
    let search = &stored.search;
    let orders: HashSet<_> = stored.runs.iter().map(|run| &run.subject.order).collect();
    let orders = count(orders.len(), "order");
    let tried = if search.has_tried_singles() {
        format!("It tried {orders}, with each other test alone before the victim among them.")
    } else {
        format!("It tried {orders}, but not each other test alone before the victim.")
    };
    let is_unordered = verdict == Verdict::NotOrderDependent;
    Some(match search.stop()? {
        Stop::Complete if is_unordered && search.is_brittle() => format!(
            "The victim failed every time. {tried} `git culprit run` finds the commit that broke it."
        ),
        Stop::Complete if is_unordered && judged(stored).all(|failed| !failed) => format!(
            "The victim passed every time. {tried} `git culprit flaky` tries load and seeds."
        ),
        Stop::Complete | Stop::FlakyAlone if is_unordered => {
            "The victim also fails alone, now and then. `git culprit flaky` measures that.".into()
        }
        Stop::Complete if search.suite().all => tried,
        Stop::Complete if !search.found().is_empty() => {
            "There may be more: `--all` goes on to find them.".into()
        }
        Stop::Untestable => "The victim cannot be tested alone.".into(),
        Stop::BrokenForGood if inquiry.commit.is_none() => {
            "The victim passed alone at first, and no longer does: a test has left something \
             behind, such as a file. Remove that. Then `--clean` gives each run a clean checkout."
                .into()
        }
        Stop::BrokenForGood => {
            "The victim passed alone at first, and no longer does: a test has left something \
             that clean checkouts see too. Have the runner remove that before each run."
                .into()
        }
        Stop::NotRepeated => {
            "An order changed the victim's outcome, but too seldom to follow. A lower `--min-rate` \
             tries for longer."
                .into()
        }
        Stop::Complete | Stop::FlakyAlone => return None,
    })
}
