//! A culprit that only changed the file into which the user's test is carried.
//!
//! Each commit gets the test in its own copy of that file, where the test may mean something else.
//! So the two commits must also differ with one and the same copy: the parent's, or the culprit's.

use super::counts::Counts;
use super::pair::{Pair, RunAside};
use crate::bisect::added_test::pins;
use crate::bisect::early_stop::inconclusive;
use crate::bisect::judgement::{has_failed, has_passed};
use crate::bisect::run_output::output_in;
use crate::bisect::stored::Stop;
use crate::engine::search::{Observation, Outcome, Reach};
use crate::probe::{CarriedFor, Job, test_is_absent};
use crate::sys::files::FileCopy;
use crate::text::short_id;
use crate::workers::carry::{differ_only_in_other_cases, text_in};

/// At most so often may a flaky failure hide in all those runs, and so lose its verdict.
const CHANCE_OF_HIDING: f64 = 0.01;

pub fn stop(pair: &Pair, of_parent: &[FileCopy], run: RunAside) -> Option<Stop> {
    let (mut of_parent, mut of_culprit) = (of_parent.to_vec(), pair.files_of(pair.failure)?);
    for files in [&mut of_parent, &mut of_culprit] {
        files.retain(|it| is_only_a_test(pair, it));
    }
    let (_, file) = of_parent.iter().zip(&of_culprit).find(|(before, after)| {
        before != after
            && !differ_only_in_other_cases(&text_in(before), &text_in(after), &pair.failing)
    })?;
    // If the commit fails as it was made, its change to the test is the project's own.
    let own = Vec::from_iter(of_culprit.iter().map(|it| as_committed(pair, it)));
    if own == of_culprit {
        return None;
    }
    let path = file.path.clone();
    let mut is_always = |job: Job, is_so: fn(&Pair, &Observation) -> bool| {
        (0..passes_needed(pair)).all(|_| run(job.clone()).is_some_and(|seen| is_so(pair, &seen)))
    };
    if !is_always(pair.again(pair.failure, of_parent), lacks_failure)
        || !is_always(pair.again(pair.failure, own), lacks_failure)
        || is_always(pair.again(pair.pass, of_culprit), passes_a_failing_case)
    {
        return None;
    }
    let reason = format!(
        "The probe fails from {} on, but not if that commit gets your test as its parent got it, in {}. So \
         the cause may be older.",
        short_id(&pair.failure.subject),
        path.display(),
    );
    let advice = format!(
        "To give every commit the same file, search again with {}",
        pins(&[&path])
    );
    Some(inconclusive(reason, advice))
}

/// A source file that holds its own tests would bring the parent's code along.
fn is_only_a_test(pair: &Pair, file: &FileCopy) -> bool {
    let mut carried = pair.setup.probe.carried.files.iter();
    carried.any(|it| it.today.path == file.path && it.purpose == CarriedFor::Test)
}

/// The culprit's own copy, which is empty if it has none.
fn as_committed(pair: &Pair, file: &FileCopy) -> FileCopy {
    let own = pair.repo.file_at(&pair.failure.subject, &file.path);
    FileCopy {
        bytes: own.ok().flatten().unwrap_or_default(),
        ..file.clone()
    }
}

/// Other cases may well fail with another commit's file, and the commit's own may lack the selected one.
fn lacks_failure(pair: &Pair, seen: &Observation) -> bool {
    has_passed(seen)
        || matches!(&seen.outcomes[..], [Outcome::Untestable { reason }] if test_is_absent(reason))
        || names_every_failure(pair, seen)
            && !pair.failing.is_empty()
            && !pair.failing.iter().any(|case| seen.fails_in(case))
}

/// One case is enough, since the culprit has then broken that. The counts show that it was not skipped.
fn passes_a_failing_case(pair: &Pair, seen: &Observation) -> bool {
    let logs = pair.stored.dir.logs();
    let [here, at_culprit] =
        [seen, &pair.failure.observation].map(|it| output_in(&logs, it).map(|it| Counts::of(&it)));
    here.is_some_and(|here| here.ran > 0 && Some(here) == at_culprit)
        && (has_passed(seen) || names_every_failure(pair, seen))
        && pair.failing.iter().any(|case| !seen.fails_in(case))
}

fn names_every_failure(pair: &Pair, seen: &Observation) -> bool {
    seen.reach == Reach::AllCases && seen.broken_parts == pair.failure.observation.broken_parts
}

fn passes_needed(pair: &Pair) -> u32 {
    let there = pair
        .stored
        .runs()
        .filter(|it| it.subject == pair.failure.subject);
    let (runs, passes) = there.fold((0.0, 0.0), |(runs, passes), it| {
        (runs + 1.0, passes + f64::from(!has_failed(&it.observation)))
    });
    // Laplace's rule keeps a few failures in a row from seeming certain.
    let chance_of_pass: f64 = (passes + 1.0) / (runs + 2.0);
    CHANCE_OF_HIDING.log(chance_of_pass).ceil() as u32
}
