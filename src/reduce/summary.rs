//! From the state of a minimizer to the result that people and scripts read.

use super::reducer::{ProbeRuns, Reduced};
use super::reducible::{Origin, Reducible};
use super::report::{FailureCount, OtherFailure, Reduction, ReductionVerdict};
use crate::engine::reduce::{Conclusion, Proof};
use crate::engine::search::Outcome;
use crate::engine::stats::Tally;
use crate::output::SCHEMA;
use crate::output::numbers::percent;
use crate::text::count;
use crate::workers::driver::Ending;

/// Most other failures are rare variants of the commonest few.
const OTHER_FAILURES_SHOWN: usize = 3;
const SAVED: &str =
    "Every finished run is saved for the next reduction of this input with this probe.";
const VANISHED: &str = "Candidates that had failed stopped failing. Check that nothing around the \
    probe has changed; if the failure is that rare, lower --min-rate.";

pub fn summarize<U: Reducible>(origin: &Origin, reduced: &Reduced<U>) -> Reduction {
    let (minimizer, totals) = (&reduced.minimizer, &reduced.totals);
    let (whole, method) = (minimizer.whole(), minimizer.method());
    let best = minimizer.best().unwrap_or_else(|| whole.clone());
    let units = minimizer.units(&whole);
    let (original, unit) = units.size(&whole.kept);
    let (minimal, _) = minimizer.units(&best).size(&best.kept);
    let input = minimizer.runs_of(&whole);
    let result = if minimal < original {
        minimizer.runs_of(&best)
    } else {
        Tally::default()
    };
    let mut others = Vec::from_iter(minimizer.other_failures());
    others.sort_by_key(|&(_, runs)| std::cmp::Reverse(runs));
    others.truncate(OTHER_FAILURES_SHOWN);
    let others = others.into_iter().map(|(signature, &runs)| OtherFailure {
        signature: units.redact(signature),
        runs,
    });
    let mut reduction = Reduction {
        schema: SCHEMA,
        unit,
        original,
        minimal,
        reduction: original.saturating_sub(minimal) as f64 / original.max(1) as f64,
        runs: totals.runs,
        builds: totals.builds,
        cache_hits: minimizer.cache_hits(),
        failure_rate: (input + result).rate(),
        input_runs: FailureCount::of(input),
        result_runs: FailureCount::of(result),
        confidence: (!method.deterministic).then_some(method.confidence),
        signature: minimizer
            .signature()
            .map(|signature| units.redact(signature)),
        other_failures: others.collect(),
        input: origin.name.clone(),
        command: reduced.probe.as_ref().map(|probe| probe.command.clone()),
        seconds: totals.seconds,
        warnings: origin.warnings.clone(),
        ..Reduction::default()
    };
    if let Some(probe) = &reduced.probe {
        reduction.warnings.extend(probe.warnings.clone());
    }
    conclude(units, reduced, &mut reduction);
    if minimizer.best().is_some() && reduction.verdict != ReductionVerdict::NotReproduced {
        minimizer.units(&best).describe(&best.kept, &mut reduction);
        if let Some([commit, parent]) = origin.commits.clone() {
            reduction.details.insert("commit".into(), commit.into());
            reduction.details.insert("parent".into(), parent.into());
        }
    } else {
        (reduction.minimal, reduction.reduction) = (original, 0.0);
    }
    if let Some(other_failure) = other_failure_of_input(reduced) {
        reduction.warnings.push(format!(
            "the input also fails in another way ({}). If that is the bug, name it with --match, or accept both with --any-failure",
            units.redact(other_failure)
        ));
    }
    if let Proof::Rates { .. } = minimizer.proof() {
        reduction.warnings.push(
            "the probe also fails now and then without the bug, so each step took several failures. \
             A --match that fits only the bug would spare those runs"
                .into(),
        );
    }
    reduction
}

/// A failure of the whole input that is not the one held on to.
fn other_failure_of_input<U: Reducible>(reduced: &Reduced<U>) -> Option<&String> {
    let runs = reduced.probe.as_ref()?.of_input.iter();
    let others = reduced.minimizer.other_failures();
    runs.flat_map(|run| &run.outcomes)
        .find_map(|outcome| match outcome {
            Outcome::Fail { signature } if others.contains_key(signature) => Some(signature),
            _ => None,
        })
}

fn conclude<U: Reducible>(units: &U, reduced: &Reduced<U>, reduction: &mut Reduction) {
    let (verdict, note) = match (reduced.minimizer.conclusion(), &reduced.ending) {
        (Some(Conclusion::Minimal), _) => (ReductionVerdict::Minimal, None),
        (Some(Conclusion::Rarer), _) => {
            reduction.warnings.push(format!(
                "the result fails less often than the input ({} against {}). Either what was removed \
                 makes the bug likelier, or the probe also fails for another reason, which --match can rule out",
                percent(reduction.result_runs.rate()),
                percent(reduction.input_runs.rate())
            ));
            (ReductionVerdict::Minimal, None)
        }
        (Some(Conclusion::EmptyFails), _) => {
            reduction.warnings.push(U::EMPTY.0.into());
            (U::EMPTY.1, last_output(units, reduced))
        }
        (Some(Conclusion::NotReproduced), _) => {
            reduction.warnings.push(not_reproduced(
                units,
                reduced.probe.as_ref(),
                reduction.input_runs,
            ));
            (ReductionVerdict::NotReproduced, last_output(units, reduced))
        }
        (Some(Conclusion::Vanished), _) => (ReductionVerdict::Inconclusive, Some(VANISHED.into())),
        (None, Ending::Aborted(reason)) => (
            ReductionVerdict::Aborted,
            Some(format!(
                "Cause: {}\n{SAVED}",
                units.redact(&reason.to_string())
            )),
        ),
        (None, ending) => (ReductionVerdict::Inconclusive, ending.why_unfinished()),
    };
    reduction.verdict = verdict;
    reduction.notes.extend(note);
}

fn not_reproduced(units: &impl Reducible, probe: Option<&ProbeRuns>, seen: FailureCount) -> String {
    let Some(probe) = probe else {
        return "the input does not fail: its last recorded output or exception does not hold that text".into();
    };
    let runs = count(seen.runs, "run");
    match probe.of_input.last().and_then(|run| run.outcomes.last()) {
        _ if seen.failures > 0 => format!(
            "the input does not fail often enough: {} of {runs} failed",
            seen.failures
        ),
        Some(Outcome::Untestable { reason }) => format!(
            "the input does not fail: it is untestable: {}",
            units.redact(reason)
        ),
        _ => format!(
            "the input does not fail: it passed {runs}. The probe must exit with 1 to 127 while the \
             bug is there; --invert takes a script that exits with 0 then"
        ),
    }
}

fn last_output<U: Reducible>(units: &U, reduced: &Reduced<U>) -> Option<String> {
    let probe = reduced.probe.as_ref()?;
    let path = probe.logs.join(probe.of_input.last()?.log.as_ref()?);
    let output = std::fs::read(&path).unwrap_or_default();
    let output = String::from_utf8_lossy(&output);
    Some(match output.lines().rfind(|line| !line.trim().is_empty()) {
        None => "On the whole input, the probe printed nothing.".into(),
        Some(line) => format!(
            "The probe's output on the whole input is in {}. It ends:\n  {}",
            path.display(),
            units.redact(&line.chars().take(200).collect::<String>())
        ),
    })
}
