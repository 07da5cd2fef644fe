//! From the runs of `flaky` to its result.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::inquiry::{ConditionInquiry, FIXED_SEED, name_of};
use super::result::{FailingTest, FailureKind, Flakiness, Rate, Seed, UnderCondition, Verdict};
use crate::engine::flaky::conditions::{Condition, ConditionSearch, Kinds, Results};
use crate::engine::search::{Observation, Outcome};
use crate::engine::stats::Tally;
use crate::flaky::session::{Stored, stopped_early};
use crate::output::SCHEMA;
use crate::workers::driver::Ending;
use crate::workers::probe_setup::ProbeSetup;

pub fn summarize(
    stored: &Stored<ConditionInquiry>,
    ending: &Ending,
    setup: &ProbeSetup,
    commit: Option<String>,
) -> Flakiness {
    let search = &stored.search;
    let confidence = search.question().confidence;
    let seed = search.repeating_seed();

    let tests = failing_tests(stored);
    let mut result = Flakiness {
        schema: SCHEMA,
        verdict: verdict(search, ending, &tests),
        confidence,
        commit,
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
        seconds: stored.seconds(),
        stopped_early: stopped_early(ending),
        warnings: [setup.warnings(), stored.warnings()].concat(),
        notes: setup.adapted(),
    };
    result
        .notes
        .extend(advice(&result, stored).into_iter().map(String::from));
    result
}

fn verdict(search: &ConditionSearch, ending: &Ending, tests: &[FailingTest]) -> Verdict {
    let total = search.total();
    match ending {
        Ending::Aborted { .. } => Verdict::Aborted,
        _ if total.failures > 0 && total.passes > 0 => Verdict::Flaky,
        _ if search.always_fails() => Verdict::Fails,
        Ending::Finished if !tests.is_empty() => Verdict::Fails,
        Ending::Finished if search.is_below_min_rate() => Verdict::Passes,
        _ => Verdict::Inconclusive,
    }
}

fn tried_conditions(search: &ConditionSearch) -> Vec<UnderCondition> {
    let under = |name, results: &Results, open| {
        (results.runs() > 0).then(|| UnderCondition {
            name,
            rate: Rate::of(results.tally, search.question().confidence),
            raises: results.raises,
            open,
            other_failures: results.other_failures,
            seconds_per_run: results.seconds_per_run(),
        })
    };
    let seeds = search.repeating_seed().map_or_else(
        || search.fixed_seeds(),
        |seed| search.results(&seed).clone(),
    );
    let conditions = search.question().conditions.iter();
    let tried = conditions.map(|it| under(name_of(it), search.results(it), search.is_open(it)));
    tried
        .chain([under(FIXED_SEED, &seeds, search.is_seed_open())])
        .flatten()
        .collect()
}

fn log_of(stored: &Stored<ConditionInquiry>, seen: &Observation) -> Option<String> {
    stored.log(seen).map(|log| log.display().to_string())
}

fn failure_kinds(stored: &Stored<ConditionInquiry>) -> Vec<FailureKind> {
    let mut kinds: BTreeMap<&str, FailureKind> = BTreeMap::new();
    let by_test = stored.search.question().kinds == Kinds::ByTest;
    for run in &stored.runs {
        let seen = &run.observation;
        let outcomes: Vec<&Outcome> = match by_test {
            true => seen.tests.iter().flat_map(|test| &test.outcomes).collect(),
            false => seen.outcomes.iter().collect(),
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

fn failing_tests(stored: &Stored<ConditionInquiry>) -> Vec<FailingTest> {
    #[derive(Default)]
    struct TestRuns<'a> {
        plain: Tally,
        failures: u64,
        has_passed: bool,
        first_failure: Option<&'a Observation>,
    }
    let question = stored.search.question();
    let mut by_name: BTreeMap<&str, TestRuns> = BTreeMap::new();
    for run in stored
        .runs
        .iter()
        .filter(|_| question.kinds == Kinds::ByTest)
    {
        for test in &run.observation.tests {
            let Some(failed) = test.outcomes.iter().filter_map(Outcome::failed).max() else {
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

fn advice(result: &Flakiness, stored: &Stored<ConditionInquiry>) -> Vec<&'static str> {
    let has_timed_out = stored.runs.iter().map(|run| &run.observation).any(|seen| {
        let is_skipped = matches!(seen.outcomes[..], [Outcome::Untestable { .. }]);
        is_skipped && seen.probe_starts > 0 && seen.status.is_none()
    });
    let is_unnamed = stored.search.question().kinds == Kinds::BySignature;
    let is_flaky = result.verdict == Verdict::Flaky;
    let has_several = result.signatures.len() > 1;
    let advice = [
        (
            has_timed_out,
            "If the hang is the bug, add `--on-timeout fail`.",
        ),
        (
            is_unnamed && is_flaky && result.rate.failures == 0,
            "It has failed only under a condition. Check in the log that this is the failure that \
             you are after; `--match` names it.",
        ),
        (
            is_unnamed && is_flaky && result.rate.failures > 0 && has_several,
            "A search counts every kind of failure. Add `--match` to follow one of them.",
        ),
        (
            result.verdict == Verdict::Passes,
            "A lower `--min-rate` looks for a rarer failure. If it fails only within the whole \
             suite, `git culprit polluter` finds the test that makes it fail.",
        ),
    ];
    advice
        .into_iter()
        .filter_map(|(applies, text)| applies.then_some(text))
        .collect()
}
