//! Sentences that explain a result, and say what to do about it.

use super::report::{Mark, Report};
use super::samples::output;
use super::session::Session;
use super::stored::Stored;
use crate::engine::bisect::{Bisection, Conclusion, DoubtfulEnd, Index, Side};
use crate::engine::search::Outcome;
use crate::journal::Run;
use crate::output::numbers::exact_percent;
use crate::repo::Repo;
use crate::text::{count, short_id};

const LAST_LINES: usize = 8;
const LONGEST_LINE: usize = 200;

pub fn doubtful_end(search: &Bisection, stored: &Stored, end: &DoubtfulEnd) -> String {
    let id = search.commits().id(end.commit);
    let label = if end.side == Side::Old { "good" } else { "bad" };
    let runs = count(end.tally.runs(), "run");
    let (did, causes) = match end.tally.failures {
        0 => (
            "passed",
            "Unless the failure is rare, the likely causes are: the ends are swapped, the probe \
              tests an installed copy and not the checkout, or it does not exit with a failing status",
        ),
        _ => (
            "failed",
            "The likely causes are: the ends are swapped, the probe needs untracked files that a fresh \
              checkout lacks (see --pin and --build), or it tests an installed copy and not the checkout",
        ),
    };
    let output = last_output(stored, stored.runs().rfind(|run| run.subject == id));
    format!(
        "the {label} end {} {did} every time in {runs}. {causes}.{output}",
        short_id(&id)
    )
}

pub fn why_untestable(stored: &Stored) -> String {
    let last = stored
        .runs()
        .rev()
        .find_map(|run| match run.observation.outcomes.last()? {
            Outcome::Untestable { reason } => Some((run, reason)),
            _ => None,
        });
    let Some((run, reason)) = last else {
        return String::new();
    };
    format!(
        "At {}: {}.{}",
        short_id(&run.subject),
        reason.trim_end_matches('.'),
        last_output(stored, Some(run))
    )
}

fn last_output(stored: &Stored, run: Option<&Run<String>>) -> String {
    let Some(output) = run.and_then(|run| output(stored, run)) else {
        return String::new();
    };
    let lines: Vec<&str> = output
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    if lines.is_empty() {
        return " It printed nothing.".into();
    }
    let shown = lines[lines.len().saturating_sub(LAST_LINES)..].iter();
    let quoted: String = shown
        .map(|line| {
            format!(
                "\n  | {}",
                line.chars().take(LONGEST_LINE).collect::<String>()
            )
        })
        .collect();
    format!(" Its last output:{quoted}")
}

pub fn about(
    conclusion: &Conclusion,
    repo: &Repo,
    stored: &Stored,
    session: &Session,
    report: &Report,
) -> Vec<String> {
    let name = |commit: Index| short_id(&session.id(commit)).to_owned();
    match conclusion {
        Conclusion::Found(culprit) => about_culprit(*culprit, repo, session, report),
        Conclusion::Ambiguous(_) => {
            let merge = report.merges.last().map(|merge| {
                format!(
                    "The merge {} brought the change in; only the commit inside it is open.",
                    short_id(&merge.id)
                )
            });
            let way_out = "If another bug keeps these commits from being tested, --patch or --cherry-pick can mend it.";
            merge
                .into_iter()
                .chain([format!("{way_out} {}", why_untestable(stored))
                    .trim_end()
                    .to_owned()])
                .collect()
        }
        Conclusion::Hidden(_) if session.is_looking_back() => vec![format!(
            "The failure rate is the same as far back as the probe can be run, which is to {}. Name an older \
             commit with --good, and make it testable with --patch or --pin. {}",
            session.search.oldest_tested().map(name).unwrap_or_default(),
            why_untestable(stored)
        )],
        Conclusion::Hidden(_) => vec![format!(
            "An end of the range cannot be tested, and nothing changes among the commits that can. If anything \
             changed at all, it is one of the candidates. {}",
            why_untestable(stored)
        )],
        Conclusion::MergeBaseBad(base) => vec![format!(
            "The merge base {0} already behaves like the new end, so the change is older than it, and was undone \
             between it and [{1}]. To find the change, search from an ancestor of {0}.",
            name(*base),
            session
                .ends
                .old
                .iter()
                .map(|id| short_id(id))
                .collect::<Vec<_>>()
                .join(" ")
        )],
        Conclusion::CutShort(boundary) => vec![format!(
            "This clone is shallow: its history ends at {}, and the change may be older. Run `{}` and then \
             `git culprit resume`, or add --deepen.",
            name(*boundary),
            repo.deepen_command()
        )],
        Conclusion::NoChange => about_no_change(stored, session, report),
        Conclusion::Untestable => vec![why_untestable(stored)],
    }
}

fn about_culprit(culprit: Index, repo: &Repo, session: &Session, report: &Report) -> Vec<String> {
    let commits = session.search.commits();
    let is_good = |&parent: &Index| {
        let id = commits.id(parent);
        report
            .commits
            .iter()
            .any(|tested| tested.id == id && tested.mark == Mark::Good)
    };
    let mut notes = Vec::new();
    let parents = commits.parents(culprit);
    if parents.len() > 1 && parents.iter().all(is_good) {
        let which = if parents.len() == 2 {
            "Both parents"
        } else {
            "All parents"
        };
        notes.push(format!(
            "{which} of this merge are good: only the merge changes the result. Either the two sides do not work \
             together, or a conflict was resolved wrongly."
        ));
    } else if parents.len() > 1 && report.merges.is_empty() {
        notes.push("This is a merge. --descend finds the commit inside it.".to_owned());
    }
    let mainline = commits.first_on_mainline(culprit);
    if mainline != culprit && report.merges.is_empty() {
        let id = commits.id(mainline);
        let subject = repo.subject(&id).unwrap_or_default();
        notes.push(format!(
            "It reached the mainline through {} {subject}",
            short_id(&id)
        ));
    }
    notes
}

fn about_no_change(stored: &Stored, session: &Session, report: &Report) -> Vec<String> {
    let (old, new) = (&report.rates.old, &report.rates.new);
    let failures: u64 = report.commits.iter().map(|commit| commit.failures).sum();

    let (should_fail, should_pass) = if report.range.fix {
        (old, new)
    } else {
        (new, old)
    };
    let swapped = should_fail.runs > 0 && should_fail.failures == 0 && should_pass.failures > 0;
    let finding = if failures == 0 {
        "The probe never failed.".to_owned()
    } else if swapped || should_pass.low > should_fail.high {
        let other = if report.range.fix {
            "regression"
        } else {
            "fix"
        };
        format!("The failure rate moves the other way. To find where, use --find {other}.")
    } else if session.is_looking_back() {
        format!(
            "It always failed, as far back as the root commit {}.",
            short_id(&session.id(0))
        )
    } else {
        "The probe fails at both ends alike, so whatever makes it fail is older than this range, or outside the repository.".to_owned()
    };
    let floor = (!stored.settings.certainty.deterministic).then(|| {
        let rate = exact_percent(stored.settings.certainty.min_rate);
        format!("A change smaller than one from 0% to {rate} could be missed; --min-rate sets that floor.")
    });
    [finding].into_iter().chain(floor).collect()
}
