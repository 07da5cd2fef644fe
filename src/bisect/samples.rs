//! The output that a report quotes, and the command that shows the failure again.

use std::collections::HashMap;

use super::report::{LogSample, Report, Verdict};
use super::run_output::output;
use super::selection::usual_words;
use super::stored::Stored;
use crate::engine::search::Outcome;
use crate::journal::Run;
use crate::probe::CommandLine;
use crate::repo::Repo;
use crate::workers::driver::seed_of;
use crate::workers::probe_setup::ProbeSetup;

/// How much of each end of a run's output a report holds, in bytes.
const LOG_END: usize = 4096;

/// A failing run and a passing one, as close to the change as there are, and how to repeat the first.
pub fn add_samples(report: &mut Report, repo: &Repo, stored: &Stored) {
    let (own, parents) = match &report.culprit {
        Some(commit) => (std::slice::from_ref(&commit.id), &commit.parents[..]),
        None => Default::default(),
    };
    let (failing_side, passing_side) = if report.range.fix {
        (parents, own)
    } else {
        (own, parents)
    };
    let failing = last_run(stored, true, failing_side);
    let passing = last_run(stored, false, passing_side);
    report.failing_log = failing.and_then(|run| sample(stored, run));
    report.passing_log = passing.and_then(|run| sample(stored, run));
    if let Ok(mut setup) = ProbeSetup::load(&stored.dir) {
        let seed = stored.settings.state.seed.unwrap_or(0);
        report.command = Some(setup.command_line());
        if let (Some(run), Verdict::Found | Verdict::Ambiguous) = (failing, report.verdict) {
            let (seed, tries) = (seed_of(seed, run.run), tries_to_fail(stored, &run.subject));
            let (sought, logs) = (stored.judgement.failures(), stored.dir.logs());
            if run.observation.selected {
                let whole = CommandLine::new(&setup.probe.command);
                setup.probe.command = whole.with_words(&usual_words(stored)).words().to_vec();
            }
            report.reproduce = setup.reproduce(repo, run, &sought, &logs, seed, tries).ok();
        }
    }
}

/// The last run that ended in this way, on one of the `preferred` commits if there is such a run.
fn last_run<'a>(stored: &'a Stored, failed: bool, preferred: &[String]) -> Option<&'a Run<String>> {
    let alike = stored.runs().filter(|run| {
        let mut outcomes = run.observation.outcomes.iter();
        outcomes.any(|outcome| outcome.failed() == Some(failed))
    });
    alike.max_by_key(|run| preferred.contains(&run.subject))
}

fn sample(stored: &Stored, run: &Run<String>) -> Option<LogSample> {
    Some(LogSample {
        commit: run.subject.clone(),
        run: run.run,
        status: run.observation.status,
        text: head_and_tail(output(stored, run)?),
    })
}

/// How often to run the probe at `commit`, to see it fail 99 times in 100.
fn tries_to_fail(stored: &Stored, commit: &str) -> u64 {
    let mut tallies: HashMap<&str, [u32; 2]> = HashMap::new();
    for run in stored.runs() {
        for failed in run.observation.outcomes.iter().filter_map(Outcome::failed) {
            tallies.entry(&run.subject).or_default()[usize::from(failed)] += 1;
        }
    }
    let [passes, failures] = tallies.get(commit).copied().unwrap_or_default();
    let is_steady = tallies.values().all(|tally| tally.contains(&0));
    if is_steady || failures == 0 {
        return 1;
    }
    // The extra passes allow for a rate that a few runs have overstated.
    let rate = f64::from(failures) / f64::from(passes + failures + 2);
    let tries = (0.01_f64.ln() / (1.0 - rate).ln()).ceil() as u64;
    tries.next_multiple_of(10)
}

fn head_and_tail(text: String) -> String {
    if text.len() <= 2 * LOG_END {
        return text;
    }
    let [head, tail] = [LOG_END, text.len() - LOG_END].map(|from| {
        (from..)
            .find(|&at| text.is_char_boundary(at))
            .unwrap_or(from)
    });
    let (start, end, left_out) = (&text[..head], &text[tail..], tail - head);
    format!("{start}\n[{left_out} bytes left out]\n{end}")
}
