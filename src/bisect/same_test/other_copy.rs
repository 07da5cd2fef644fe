//! A culprit that only changed the file into which the user's test is carried, or a helper of that test.
//!
//! Each commit gets the test in its own copy of that file and beside its own helpers, where the test may
//! mean something else. So the two commits must also differ with one and the same copies: the parent's,
//! or the culprit's.

use super::counts::Counts;
use super::helpers::changed_helpers;
use super::pair::{Doubt, Pair, RunAside};
use crate::bisect::added_test::pins;
use crate::bisect::early_stop::inconclusive;
use crate::bisect::judgement::has_passed;
use crate::bisect::run_output::output_in;
use crate::engine::search::Observation;
use crate::probe::CarriedFor;
use crate::sys::files::FileCopy;
use crate::text::short_id;
use crate::workers::carry::{case_names, differ_only_in_other_cases, text_in};

pub fn doubt(pair: &Pair, of_parent: &[FileCopy], run: RunAside) -> Option<Doubt> {
    let (mut of_parent, mut of_culprit) = (of_parent.to_vec(), pair.files_of(pair.failure)?);
    let own = pair.as_committed(&of_culprit);
    // If the commit fails as it was made, its change to the test is the project's own.
    if own == of_culprit {
        return None;
    }
    for files in [&mut of_parent, &mut of_culprit] {
        files.retain(|it| is_only_a_test(pair, it));
    }
    let changed = of_parent.iter().zip(&of_culprit).find(|(before, after)| {
        before != after
            && !differ_only_in_other_cases(&text_in(before), &text_in(after), &pair.failing)
    });
    let helpers = changed_helpers(pair);
    let path = changed.map(|it| it.1).or(helpers.first())?.path.clone();
    of_parent.extend(pair.as_tested(pair.pass, &helpers));
    of_culprit.extend(pair.as_tested(pair.failure, &helpers));
    if !pair.is_always(
        pair.again(pair.failure, of_parent),
        Pair::lacks_failure,
        run,
    ) || !pair.is_always(pair.again(pair.failure, own), Pair::lacks_failure, run)
        || pair.is_always(
            pair.again(pair.pass, of_culprit),
            passes_a_failing_case,
            run,
        )
    {
        return None;
    }
    let culprit = short_id(&pair.failure.subject);
    // Today's cases may do harm at an older commit, so only the user can ask for those.
    if !helpers.is_empty() && helpers.iter().all(|it| case_names(&text_in(it)).is_empty()) {
        let note = format!(
            "Your test fails from {culprit} on only with that commit's change to {}. So the search starts \
             over, and every commit gets today's copy.",
            helpers[0].path.display()
        );
        return Some(Doubt::Helpers(
            Vec::from_iter(helpers.into_iter().map(|it| it.path)),
            note,
        ));
    }
    let reason = format!(
        "The probe fails from {culprit} on, but not if that commit gets your test as its parent got it, in \
         {}. So the cause may be older.",
        path.display(),
    );
    let advice = format!(
        "To give every commit the same file, search again with {}",
        pins(&[&path])
    );
    Some(Doubt::Stop(Box::new(inconclusive(reason, advice))))
}

/// A source file that holds its own tests would bring the parent's code along.
fn is_only_a_test(pair: &Pair, file: &FileCopy) -> bool {
    let mut carried = pair.setup.probe.carried.files.iter();
    carried.any(|it| it.today.path == file.path && it.purpose == CarriedFor::Test)
}

/// One case is enough, since the culprit has then broken that. The counts show that it was not skipped.
fn passes_a_failing_case(pair: &Pair, seen: &Observation) -> bool {
    let logs = pair.stored.dir.logs();
    let [here, at_culprit] =
        [seen, &pair.failure.observation].map(|it| output_in(&logs, it).map(|it| Counts::of(&it)));
    here.is_some_and(|here| here.ran > 0 && Some(here) == at_culprit)
        && (has_passed(seen) || pair.names_every_failure(seen))
        && pair.failing.iter().any(|case| !seen.fails_in(case))
}
