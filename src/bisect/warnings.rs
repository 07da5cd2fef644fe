//! The engine's warnings, in words.

use std::time::{Duration, UNIX_EPOCH};

use super::run_output::last_output;
use super::stored::Stored;
use crate::engine::bisect::{Burst, Commits, DoubtfulEnd, Index, Side, Warning};
use crate::engine::stats::Tally;
use crate::text::{count, short_id};

pub fn sentence(warning: &Warning, commits: &Commits) -> String {
    let name = |commit: &Index| short_id(&commits.id(*commit)).to_owned();
    match warning {
        Warning::OddWorker {
            worker,
            machine,
            own,
            others,
        } => format!(
            "worker {worker}{} is unlike the others: on the same commits it failed {} and they failed {}. \
             Its results are left out, and it gets no more runs",
            machine
                .as_ref()
                .map(|name| format!(" on {name}"))
                .unwrap_or_default(),
            share(own),
            share(others)
        ),
        Warning::OlderBranch(commit) => format!(
            "{} is older than the range but already behaves like the new end, so runs on the branch that \
             forked there are left out",
            name(commit)
        ),
        Warning::ImportedHistory(root) => format!(
            "{} starts a history of its own that was merged in, and never had the old behaviour, so runs on \
             that history are left out",
            name(root)
        ),
        Warning::UntestableMergeBase(base) => {
            format!(
                "the merge base {} cannot be tested, so the change may be older than it",
                name(base)
            )
        }
        Warning::FollowsBuilds {
            commit,
            failing,
            passing,
        } => format!(
            "builds of one commit disagree: some of {} failed {}, and others {}. The search has allowed for that; \
             look for what differs from one build to the next",
            name(commit),
            share(failing),
            share(passing)
        ),
        Warning::ColdStarts { first, later } => format!(
            "the first run after a build fails more often: {} against {} later. The search has allowed for that; \
             look for a cache that starts empty, or a timeout that a cold run exceeds",
            share(first),
            share(later)
        ),
        Warning::SameTreeAsParent(commit) => format!(
            "{} has the same tree as its parent, so the probe must depend on something else, such as \
             git history or the time. If it reads history, say so with --reads-history",
            name(commit)
        ),
        Warning::OffPaths(commit) => {
            format!(
                "the runs cleared every commit that touches --path; {} does not touch it",
                name(commit)
            )
        }
        Warning::Contradicted(runs) => format!(
            "{} contradicted this result, so the probe is not deterministic. Search again without --deterministic",
            count(*runs, "run")
        ),
        Warning::Crowding { together, alone } => format!(
            "running in parallel changes the failure rate: the probe failed {} beside another run and {} \
             on its own. It may share a port, a file or the processor; check the result with --jobs 1",
            share(together),
            share(alone)
        ),
        Warning::Bursts(worst) => format!(
            "failures came in bursts, whatever the commit.{} The search has allowed for that; \
             look for an outage, load, or state that outlives a run",
            worst_burst(worst)
        ),
        Warning::SecondStep { before, after } => format!(
            "there seems to be a second step between {} and {}, from failing {} to failing {}. \
             `git culprit resume --all-steps` finds every step, and reuses these runs",
            name(&before.0),
            name(&after.0),
            share(&before.1),
            share(&after.1)
        ),
        Warning::GoneByNewEnd {
            end,
            at_end,
            before,
        } => format!(
            "this change does not show at the new end: {} failed {}, and the other commits that have it {}. \
             So a later commit may have undone it. Check that the new end shows what you are looking for",
            name(end),
            share(at_end),
            share(before)
        ),
        Warning::OtherFailure { end, other } => format!(
            "the failure changes along the range: {} fails with `{}` but {} with `{}`. If these are different \
             bugs, pick one with --match",
            name(&end.0),
            end.1,
            name(&other.0),
            other.1
        ),
    }
}

fn share(tally: &Tally) -> String {
    format!("{} of {}", tally.failures, count(tally.runs(), "run"))
}

fn worst_burst(burst: &Burst) -> String {
    let clock = |seconds: f64| {
        let time = UNIX_EPOCH + Duration::try_from_secs_f64(seconds).unwrap_or_default();
        humantime::format_rfc3339_seconds(time).to_string()["1970-01-01T".len()..]
            [.."00:00:00".len()]
            .to_owned()
    };
    match burst.tally.failures {
        0..3 => String::new(),
        _ => format!(
            " Between {} and {} UTC it failed {}, at {}.",
            clock(burst.from),
            clock(burst.to),
            share(&burst.tally),
            count(burst.commits, "commit")
        ),
    }
}

pub fn doubtful_end(commits: &Commits, stored: &Stored, end: &DoubtfulEnd) -> String {
    let id = commits.id(end.commit);
    let label = if end.side == Side::Old { "good" } else { "bad" };
    let runs = count(end.tally.runs(), "run");
    let (did, causes) = match end.tally.failures {
        0 => (
            "passed",
            "Unless the failure is rare (see `git culprit flaky`), the likely causes are: the ends are swapped, \
             the probe tests an installed copy and not the checkout, or it does not exit with a failing status",
        ),
        _ => (
            "failed",
            "The likely causes are: the ends are swapped, the probe needs untracked files that a fresh \
             checkout lacks (see --pin and --link), or it tests an installed copy and not the checkout",
        ),
    };
    let output = last_output(stored, stored.runs().rfind(|run| run.subject == id));
    let name = match short_id(&id) {
        phrase if phrase.contains(' ') => format!("({phrase})"),
        word => word.to_owned(),
    };
    format!("the {label} end {name} {did} every time in {runs}. {causes}.{output}")
}
