//! The output that a report quotes, and the command that shows the failure again.

use std::collections::HashMap;

use super::report::{LogSample, Report, Verdict};
use super::stored::Stored;
use crate::engine::search::Outcome;
use crate::journal::Run;
use crate::repo::Repo;
use crate::sys::secrets;
use crate::workers::driver::seed_of;
use crate::workers::probe_setup::ProbeSetup;

/// How much of each end of a run's output a report holds, in bytes.
const LOG_END: usize = 4096;

/// A run's output as it was stored, less any secret.
pub fn output(stored: &Stored, run: &Run<String>) -> Option<String> {
    let name = std::path::Path::new(run.observation.log.as_ref()?).file_name()?;
    let bytes = std::fs::read(stored.dir.logs().join(name)).ok()?;
    Some(String::from_utf8_lossy(&secrets::mask_bytes(&bytes)).into_owned())
}

/// A failing run and a passing one, as close to the change as there are, and how to repeat the first.
pub fn add_samples(report: &mut Report, repo: &Repo, stored: &Stored) {
    let (own, parents) = report
        .culprit
        .as_ref()
        .map_or((&[][..], &[][..]), |commit| {
            (std::slice::from_ref(&commit.id), &commit.parents[..])
        });
    let (failing_side, passing_side) = if report.range.fix {
        (parents, own)
    } else {
        (own, parents)
    };
    let nearest = |failed: bool, side: &[String]| {
        let alike = || {
            stored.runs().filter(move |run| {
                run.observation
                    .outcomes
                    .iter()
                    .any(|outcome| Outcome::failed(outcome) == Some(failed))
            })
        };
        alike()
            .rfind(|run| side.contains(&run.subject))
            .or_else(|| alike().next_back())
    };
    let (failing, passing) = (nearest(true, failing_side), nearest(false, passing_side));
    let sample = |run: &Run<String>| {
        Some(LogSample {
            commit: run.subject.clone(),
            run: run.run,
            text: head_and_tail(output(stored, run)?),
        })
    };
    (report.failing_log, report.passing_log) = (failing.and_then(sample), passing.and_then(sample));
    if let Ok(setup) = ProbeSetup::load(&stored.dir) {
        let seed = stored.settings.state.seed.unwrap_or(0);
        report.command = Some(setup.command_line());
        let failing =
            failing.filter(|_| matches!(report.verdict, Verdict::Found | Verdict::Ambiguous));
        report.reproduce = failing.map(|run| {
            let tries = tries_to_fail(stored, &run.subject);
            setup.reproduce(repo, &run.subject, seed_of(seed, run.run), tries)
        });
    }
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
    let boundary = |from: usize| {
        (from..)
            .find(|&place| text.is_char_boundary(place))
            .unwrap_or(from)
    };
    let (head, tail) = (boundary(LOG_END), boundary(text.len() - LOG_END));
    format!(
        "{}\n[{} bytes left out]\n{}",
        &text[..head],
        tail - head,
        &text[tail..]
    )
}
