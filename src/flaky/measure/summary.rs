//! From the runs of `flaky` to its result.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::inquiry::{ConditionInquiry, FIXED_SEED, Measuring, name_of};
use super::result::{FailingTest, FailureKind, Flakiness, Rate, Seed, UnderCondition, Verdict};
use crate::engine::flaky::conditions::{Condition, ConditionSearch, Kinds};
use crate::engine::flaky::rate::any_failed;
use crate::engine::search::{Observation, Outcome};
use crate::engine::stats::Tally;
use crate::output::SCHEMA;
use crate::workers::driver::Ending;
use crate::workers::probe_setup::ProbeSetup;
use crate::workers::session::HANG;

pub fn summarize(
    stored: &Measuring,
    ending: &Ending,
    setup: &ProbeSetup,
    inquiry: &ConditionInquiry,
) -> Flakiness {
    let search = &stored.search;
    let confidence = search.question().confidence;
    let seed = search.repeating_seed();

    let tests = failing_tests(stored);
    let mut result = Flakiness {
        schema: SCHEMA,
        verdict: verdict(search, ending, &tests),
        confidence,
        commit: inquiry.commit.clone(),
        command: setup.command_line(),
        rate: Rate::of(search.plain().tally, confidence),
        conditions: tried_conditions(search),
        seed: match seed {
            Some(Condition::FixedSeed { variable, value }) => variable.map(|variable| Seed {
                variable,
                value: value.to_string(),
            }),
            _ => None,
        },
        signatures: failure_kinds(stored),
        tests,
        next: None,
        next_cost: None,
        runs: stored.runs.len(),
        seconds: stored.session.totals.seconds,
        stopped_early: ending.why_unfinished(),
        warnings: [setup.warnings(), stored.warnings()].concat(),
        notes: setup.adapted(),
    };
    let advice = advice(&result, inquiry);
    result.notes.extend(advice.into_iter().map(String::from));
    result
}

fn verdict(search: &ConditionSearch, ending: &Ending, tests: &[FailingTest]) -> Verdict {
    let total = search.total();
    match ending {
        Ending::Aborted(_) => Verdict::Aborted,
        _ if total.failures > 0 && total.passes > 0 => Verdict::Flaky,
        _ if search.always_fails() => Verdict::Fails,
        Ending::Finished if !tests.is_empty() => Verdict::Fails,
        Ending::Finished if search.is_below_min_rate() => Verdict::Passes,
        _ => Verdict::Inconclusive,
    }
}

fn tried_conditions(search: &ConditionSearch) -> Vec<UnderCondition> {
    let seeds = match search.repeating_seed() {
        Some(seed) => search.results(&seed).clone(),
        None => search.fixed_seeds(),
    };
    search
        .question()
        .conditions
        .iter()
        .map(|it| (name_of(it), search.results(it), search.is_open(it)))
        .chain([(FIXED_SEED, &seeds, search.is_seed_open())])
        .filter(|(_, results, _)| results.runs() > 0)
        .map(|(name, results, open)| UnderCondition {
            name,
            rate: Rate::of(results.tally, search.question().confidence),
            raises: results.raises,
            open,
            other_failures: results.other_failures,
            seconds_per_run: results.seconds_per_run(),
        })
        .collect()
}

fn log_of(stored: &Measuring, seen: &Observation) -> Option<String> {
    Some(stored.session.log_of(seen)?.display().to_string())
}

fn failure_kinds(stored: &Measuring) -> Vec<FailureKind> {
    let mut kinds: BTreeMap<&str, FailureKind> = BTreeMap::new();
    let by_test = stored.search.question().kinds == Kinds::ByTest;
    for run in &stored.runs {
        let seen = &run.observation;
        let outcomes: Vec<&Outcome> = if by_test {
            seen.tests.iter().flat_map(|test| &test.outcomes).collect()
        } else {
            seen.outcomes.iter().collect()
        };
        for outcome in outcomes {
            let Outcome::Fail { signature } = outcome else {
                continue;
            };
            let kind = kinds.entry(signature).or_insert_with(|| FailureKind {
                signature: signature.clone(),
                count: 0,
                conditions: Vec::new(),
                log: log_of(stored, seen),
            });
            kind.count += 1;
            let condition = name_of(&run.subject.condition);
            if !kind.conditions.contains(&condition) {
                kind.conditions.push(condition);
            }
        }
    }
    let mut kinds = Vec::from_iter(kinds.into_values());
    kinds.sort_by_key(|kind| Reverse(kind.count));
    kinds
}

fn failing_tests(stored: &Measuring) -> Vec<FailingTest> {
    #[derive(Default)]
    struct TestRuns<'a> {
        plain: Tally,
        failures: u64,
        has_passed: bool,
        first_failure: Option<&'a Observation>,
    }
    let question = stored.search.question();
    let mut by_name: BTreeMap<&str, TestRuns> = BTreeMap::new();
    if question.kinds != Kinds::ByTest {
        return Vec::new();
    }
    for run in &stored.runs {
        for test in &run.observation.tests {
            let Some(failed) = any_failed(&test.outcomes) else {
                continue;
            };
            let runs = by_name.entry(&test.name).or_default();
            if run.subject.condition == Condition::None {
                runs.plain += Tally::of(failed);
            }
            runs.failures += u64::from(failed);
            runs.has_passed |= test.outcomes.contains(&Outcome::Pass);
            runs.first_failure = runs.first_failure.or(failed.then_some(&run.observation));
        }
    }
    let failing = by_name.into_iter().filter_map(|(name, runs)| {
        Some(FailingTest {
            log: log_of(stored, runs.first_failure?),
            name: name.into(),
            verdict: if runs.has_passed {
                Verdict::Flaky
            } else {
                Verdict::Fails
            },
            rate: Rate::of(runs.plain, question.confidence),
            all_failures: runs.failures,
        })
    });
    let mut tests = Vec::from_iter(failing);
    tests.sort_by_key(|it| {
        Reverse((
            it.verdict == Verdict::Flaky,
            it.rate.failures,
            it.all_failures,
        ))
    });
    tests
}

fn advice(result: &Flakiness, inquiry: &ConditionInquiry) -> Vec<&'static str> {
    let mut advice = Vec::new();
    if inquiry.counts_hangs && result.signatures.iter().any(|kind| kind.signature == HANG) {
        advice.push("Runs that timed out count as failures. `--on-timeout skip` leaves them out.");
    }
    if result.verdict == Verdict::Passes {
        advice.push(
            "A lower `--min-rate` looks for a rarer failure. If it fails only within the whole \
             suite, `git culprit polluter` finds the test that makes it fail.",
        );
    } else if result.verdict == Verdict::Flaky && inquiry.question.kinds == Kinds::BySignature {
        if result.rate.failures == 0 {
            advice.push(
                "It has failed only under a condition. Check in the log that this is the failure \
                 that you are after; `--match` names it.",
            );
        } else if result.signatures.len() > 1 {
            advice.push("It fails in several ways. `--match` makes a search follow one of them.");
        }
    }
    advice
}
