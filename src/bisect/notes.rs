//! Sentences that explain a result, and say what to do about it.

use std::collections::BTreeMap;

use super::judgement::{first_failure, has_failed, has_passed};
use super::live_search::LiveSearch;
use super::report::{Mark, Report};
use super::run_output::last_output;
use super::stored::Stored;
use super::{added_test, follow_ups, metric};
use crate::engine::bisect::{Conclusion, Findings, Index, Watched};
use crate::engine::search::{Outcome, Reach};
use crate::journal::Run;
use crate::output::numbers::exact_percent;
use crate::probe::{LeftOut, test_cannot_run, test_fails_otherwise, test_is_absent};
use crate::repo::Repo;
use crate::repo::tree_files::is_test;
use crate::text::{count, short_id};

const MENDING: &str =
    "If another bug keeps these commits from being tested, --patch or --cherry-pick can mend it.";

/// The causes that no commit holds.
pub const OUTSIDE: &str = "Or it lies outside the commits: in the date, the machine, or packages that have had \
    new releases. `git culprit deps --good DATE -- CMD` searches the packages.";

/// The reason of the last untestable run.
pub fn why_untestable(stored: &Stored) -> String {
    let last = stored
        .runs()
        .rev()
        .find_map(|run| why_not_tested(stored, run));
    last.unwrap_or_default()
}

/// The reason at the newest of these commits. It is nearest to today's code, and so easiest to mend.
fn why_untestable_among(stretch: &[Index], stored: &Stored, live: &LiveSearch) -> String {
    let mut last_runs = BTreeMap::new();
    last_runs.extend(
        stored
            .runs()
            .filter_map(|run| Some((live.find(&run.subject)?, run))),
    );
    let mut among = last_runs.iter().rev().filter(|it| stretch.contains(it.0));
    let newest = among.find_map(|(_, run)| why_not_tested(stored, run));
    newest.unwrap_or_else(|| why_untestable(stored))
}

fn why_not_tested(stored: &Stored, run: &Run<String>) -> Option<String> {
    let Outcome::Untestable { reason } = run.observation.outcomes.last()? else {
        return None;
    };
    Some(reason_at(stored, &run.subject, reason, Some(run)))
}

fn reason_at(stored: &Stored, id: &str, reason: &str, run: Option<&Run<String>>) -> String {
    let reason = reason.trim_end_matches('.');
    format!("At {}: {reason}.{}", short_id(id), last_output(stored, run))
}

/// Said of an unfinished search, since going on would mostly bring more of them.
pub fn about_skips(stored: &Stored, findings: &Findings) -> Option<String> {
    let skipped = findings.records.values().filter(|it| it.untestable);
    (2 * skipped.count() > findings.records.len()).then(|| {
        format!(
            "Most commits that were tried cannot be tested. {}",
            why_untestable(stored)
        )
    })
}

pub fn about(
    conclusion: &Conclusion,
    repo: &Repo,
    stored: &Stored,
    live: &LiveSearch,
    findings: &Findings,
    report: &Report,
) -> Vec<String> {
    let mut notes = match conclusion {
        // The verdict of each test has its own note.
        Conclusion::Found(_) | Conclusion::NoChange | Conclusion::NeverPassed(_)
            if live.search.watches_tests() =>
        {
            let has_none = findings.tests.iter().all(Vec::is_empty);
            Vec::from_iter(
                has_none.then(|| format!("No test failed in {}.", count(report.runs, "run"))),
            )
        }
        Conclusion::NoChange if report.metric.is_some() => {
            metric::about_no_change(stored, live, findings, report)
        }
        _ => about_conclusion(conclusion, repo, stored, live, findings, report),
    };
    notes.extend(follow_ups::notes(live, findings));
    notes.extend(about_other_tests(stored, live));
    notes.extend(metric::about_other_steps(live, report));
    notes
}

/// An error in building or loading is often not the failure that the user means.
pub fn about_obstacle(stored: &Stored) -> Option<String> {
    let signature = stored.judgement.obstacle()?;
    Some(format!(
        "The failure to search for is an error in building or loading: {signature}."
    ))
}

/// Said only if some run failed in other cases alone, since it has made no difference otherwise.
pub fn about_followed_cases(stored: &Stored) -> Option<String> {
    let is_pass_by_cases = |run: &Run<String>| {
        let seen = &run.observation;
        !seen.failed_cases.is_empty() && seen.outcomes == [Outcome::Pass]
    };
    let named = |cases: Vec<String>| {
        Some(match cases.split_first()? {
            (first, []) => format!("`{first}`"),
            (first, others) => format!("`{first}` and {}", count(others.len(), "other case")),
        })
    };
    let followed = named(
        stored
            .judgement
            .cases()
            .into_iter()
            .map(String::from)
            .collect(),
    )?;
    let reasons = [
        ("you have not just written or changed", LeftOut::PassedOver),
        (
            "failed in the very commit that added it",
            LeftOut::NeverPassed,
        ),
        ("fails at both ends", LeftOut::FailsAtBothEnds),
    ];
    let each = reasons.into_iter().filter_map(|(reason, why)| {
        let cases = named(stored.judgement.left_out(why))?;
        Some(format!("What {reason} does not count: {cases}."))
    });
    let rest = each.reduce(|all, next| format!("{all} {next}"));
    let rest = rest.unwrap_or("Other cases fail at some commits, and do not count.".into());
    stored
        .runs()
        .any(is_pass_by_cases)
        .then(|| format!("Runs are judged by the case {followed}. {rest}"))
}

pub fn about_renamed_cases(stored: &Stored) -> Option<String> {
    let names = stored.judgement.former_names();
    let (old, today) = names.iter().find(|(old, today)| old != today)?;
    Some(format!(
        "At some commits, the case `{today}` is called `{old}`."
    ))
}

/// Tests that the reports show to fail at the failing end, and that this search does not judge.
fn about_other_tests(stored: &Stored, live: &LiveSearch) -> Option<String> {
    if live.search.plan().watched == Watched::Failing {
        return None;
    }
    let end = live.failing_end();
    let mut others = live.failed_tests(end);
    others.retain(|name| !stored.settings.probe.test.contains(name));
    let example = others.first()?;
    Some(format!(
        "{} failed at {} too, such as {example}. `git culprit resume --each-test` gives each a verdict, and reuses these runs.",
        count(others.len(), "other test"),
        live.short_id(end)
    ))
}

fn about_conclusion(
    conclusion: &Conclusion,
    repo: &Repo,
    stored: &Stored,
    live: &LiveSearch,
    findings: &Findings,
    report: &Report,
) -> Vec<String> {
    let mut records = findings.records.iter();
    let oldest_tested = records.find(|(_, it)| !it.untestable).map(|it| *it.0);
    let name = |commit: Index| live.short_id(commit);
    if let Conclusion::Hidden(stretch) | Conclusion::Ambiguous(stretch) = conclusion
        && let Some(notes) =
            about_set_up(stored, live).or_else(|| about_young_test(stretch, stored, live, findings))
    {
        return notes;
    }
    match conclusion {
        Conclusion::Found(culprit) => about_culprit(*culprit, repo, stored, live, report),
        Conclusion::NeverPassed(commit) => vec![format!(
            "{}, so nobody is blamed. It fails in a new way from {} ({}). Before that commit the probe fails in another way, or runs no test.{}",
            if report.commits.iter().any(|it| it.passes() > 0) {
                "The test goes straight from one failure to another"
            } else {
                "The test never passed in this search"
            },
            name(*commit),
            repo.subject(&live.id(*commit)).unwrap_or_default(),
            before_test(stored, live, *commit)
        )].into_iter().chain(advice_on_added_test(repo, stored, live, *commit)).collect(),
        // The stop has the words for these.
        Conclusion::AlwaysFails | Conclusion::NoTestRan(_) => Vec::new(),
        Conclusion::Ambiguous(stretch) => {
            let merge = report.merges.last().map(|merge| {
                format!(
                    "The merge {} brought the change in; only the commit inside it is open.",
                    short_id(&merge.id)
                )
            });
            merge
                .into_iter()
                .chain([
                    format!("{MENDING} {}", why_untestable_among(stretch, stored, live))
                        .trim_end()
                        .to_owned(),
                ])
                .collect()
        }
        Conclusion::Hidden(stretch) if live.is_stepping_back() => vec![format!(
            "The failure rate is the same as far back as the probe can be run, which is to {}. Name an older \
             commit with --good, and make it testable with --patch or --pin. {}",
            oldest_tested.map(name).unwrap_or_default(),
            why_untestable_among(stretch, stored, live)
        )],
        Conclusion::Hidden(stretch) => vec![format!(
            "An end of the range cannot be tested, and nothing changes among the commits that can. If anything \
             changed at all, it is one of the candidates. {MENDING} {}",
            why_untestable_among(stretch, stored, live)
        )],
        Conclusion::MergeBaseBad(base) => vec![format!(
            "The merge base {0} already behaves like the new end, so the change is older than it, and was undone \
             between it and [{1}]. To find the change, search from an ancestor of {0}.",
            name(*base),
            live.ends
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
        Conclusion::NoChange => about_no_change(stored, live, report),
        Conclusion::Untestable => vec![why_untestable(stored)],
    }
}

/// What to say if the new end does not get to its tests, and no commit does better. Why still older
/// commits cannot be tested would only distract from that.
fn about_set_up(stored: &Stored, live: &LiveSearch) -> Option<Vec<String>> {
    let end = live.id(live.failing_end());
    let run = first_failure(&stored.runs_as_made, &end)?;
    let is_unstarted = stored.judgement.obstacle().is_some() || run.observation.lacks_its_command();
    if !is_unstarted || stored.runs().any(|run| has_passed(&run.observation)) {
        return None;
    }
    let failed = stored.runs().filter(|run| has_failed(&run.observation));
    let oldest = failed.filter_map(|run| live.find(&run.subject)).min()?;
    Some(vec![
        format!(
            "The probe does not get to its tests at {}, and no commit has passed.{}",
            short_id(&end),
            last_output(stored, Some(run))
        ),
        format!(
            "Check the command, and that all it needs is installed. If a commit is the cause, that is {} or an older one. {OUTSIDE}",
            live.short_id(oldest)
        ),
    ])
}

/// What to say if the test itself cannot run on the commits that are left, and never passed.
fn about_young_test(
    stretch: &[Index],
    stored: &Stored,
    live: &LiveSearch,
    findings: &Findings,
) -> Option<Vec<String>> {
    let records = &findings.records;
    let (&first, _) = records.iter().find(|(_, it)| it.tally.runs() > 0)?;
    let (&before, _) = records.range(..first).next_back()?;
    let id = live.id(before);
    // A later try with the commit's own packages may not even have got to the test.
    let run = stored
        .runs()
        .rfind(|run| run.subject == id && run.observation.probe_starts > 0);
    let reason = match run.and_then(|run| run.observation.outcomes.last()) {
        Some(Outcome::Untestable { reason }) => reason,
        _ => records[&before].skip_reason.as_ref()?,
    };
    let has_passed = records.values().any(|it| it.tally.passes > 0);
    if has_passed || !(test_cannot_run(reason) || test_is_absent(reason)) {
        return None;
    }
    let is_parent = live.search.commits().parents(first).contains(&before);
    let first = live.short_id(first);
    let reach = if test_fails_otherwise(reason) {
        format!("The oldest commit at which the test failed as at the new end is {first}")
    } else if is_parent {
        format!("The test cannot run before {first}")
    } else {
        format!("The oldest commit at which the test ran is {first}")
    };
    let left = match stretch {
        [oldest, .., newest] if !live.is_stepping_back() => format!(
            "one of the {} commits from {} to {}",
            stretch.len(),
            live.short_id(*oldest),
            live.short_id(*newest)
        ),
        _ => "that commit or an older one".to_owned(),
    };
    Some(vec![
        format!(
            "{reach}, and it failed at every commit that was tested from there on. So either it has never passed, \
             or the cause is {left}. A test that uses only what those commits have could tell."
        ),
        reason_at(stored, &id, reason, run),
    ])
}

fn about_culprit(
    culprit: Index,
    repo: &Repo,
    stored: &Stored,
    live: &LiveSearch,
    report: &Report,
) -> Vec<String> {
    let commits = live.search.commits();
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
    if let Some(&parent) = parents.first().filter(|_| !report.range.fix) {
        let (culprit, parent) = (commits.id(culprit), commits.id(parent));
        notes.extend(added_test::note(repo, stored, &culprit, &parent));
        notes.extend(about_unexplained_cases(stored, &culprit));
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

/// Said of cases that fail at the new end, and never did where the culprit's other cases failed.
fn about_unexplained_cases(stored: &Stored, culprit: &str) -> Option<String> {
    let there = stored.runs().filter(|run| run.subject == culprit);
    let whole = Vec::from_iter(there.filter(|run| {
        run.observation.reach >= Reach::FirstFailure && has_failed(&run.observation)
    }));
    let cases = stored.judgement.failures().into_iter();
    let (explained, unexplained): (Vec<_>, Vec<_>) =
        cases.partition(|case| whole.iter().any(|run| run.observation.fails_in(case)));
    if explained.is_empty() {
        return None;
    }
    Some(format!(
        "`{}` fails at the new end, but did not fail at this commit. To find its cause, select that case in the command.",
        unexplained.first()?.name
    ))
}

fn advice_on_added_test(
    repo: &Repo,
    stored: &Stored,
    live: &LiveSearch,
    commit: Index,
) -> Option<String> {
    let parent = *live.search.commits().parents(commit).first()?;
    let file = added_test::file(repo, stored, &live.id(commit), &live.id(parent))?;
    let pin = added_test::pins(&[&file]);
    is_test(&file)
        .then(|| format!("That commit added the test. To give it to older commits, add {pin}"))
}

fn before_test(stored: &Stored, live: &LiveSearch, first_with_test: Index) -> String {
    let parent = live
        .search
        .commits()
        .parents(first_with_test)
        .first()
        .map(|&parent| live.id(parent));
    let run = stored
        .runs()
        .rfind(|run| Some(&run.subject) == parent.as_ref());
    last_output(stored, run).replacen("Its last output", "The parent's last output", 1)
}

fn about_no_change(stored: &Stored, live: &LiveSearch, report: &Report) -> Vec<String> {
    let (old, new) = (&report.rates.old, &report.rates.new);
    let failures: u64 = report.commits.iter().map(|commit| commit.failures).sum();

    let (should_fail, should_pass) = if report.range.fix {
        (old, new)
    } else {
        (new, old)
    };
    let end = live.id(live.failing_end());
    let mut at_end = report.commits.iter().filter(|commit| commit.id == end);
    // Where the other end is untestable, the commits that failed stand for it.
    let swapped = at_end.any(|it| it.runs > 0 && it.failures == 0)
        && (should_pass.failures > 0 || should_pass.runs == 0);
    let finding = if failures == 0 {
        "The probe never failed. If the failure is rare, `git culprit flaky` finds what makes it common.".to_owned()
    } else if swapped || should_pass.low > should_fail.high {
        let other = if report.range.fix {
            "regression"
        } else {
            "fix"
        };
        format!(
            "In these runs the failure rate moves the other way. To find where, use --find {other}."
        )
    } else if live.is_stepping_back() {
        format!(
            "It always failed, as far back as the root commit {}.",
            short_id(&live.id(0))
        )
    } else {
        format!(
            "The probe fails about as often at both ends, so the cause is older than this range. {OUTSIDE}"
        )
    };
    let floor = (!stored.settings.certainty.deterministic).then(|| {
        let rate = exact_percent(stored.settings.certainty.min_rate);
        format!("A change smaller than one from 0% to {rate} could be missed; --min-rate sets that floor.")
    });
    let marks = stored.begin.adopted.then(|| {
        "The ends are marks taken over from git bisect, and one run of a flaky test may have set one wrongly. \
         `git bisect log` shows them; give wider ends with --good and --bad.".to_owned()
    });
    [finding].into_iter().chain(floor).chain(marks).collect()
}
