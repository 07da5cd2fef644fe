//! A culprit that only changed the file into which the user's test is carried, or a helper of that test.
//!
//! Each commit gets the test in its own copy of that file and beside its own helpers, where the test may
//! mean something else. So the two commits must also differ with one and the same copies: the parent's,
//! or the culprit's.

use super::counts::Counts;
use super::helpers::{changed_helpers, has_cases};
use super::pair::{Doubt, Pair, RunAside};
use crate::bisect::added_test::pins;
use crate::bisect::early_stop::inconclusive;
use crate::bisect::judgement::{Helpers, has_passed};
use crate::bisect::run_output::output_in;
use crate::engine::search::Observation;
use crate::probe::CarriedFor;
use crate::sys::files::FileCopy;
use crate::text::short_id;
use crate::workers::carry::{differ_only_in_other_cases, text_in};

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
    let (changed, helpers) = (changed.map(|it| it.1.path.clone()), changed_helpers(pair));
    let path = changed
        .as_ref()
        .or(helpers.first().map(|it| &it.path))?
        .clone();
    of_parent.extend(pair.as_tested(pair.pass, &helpers));
    of_culprit.extend(helpers.iter().cloned());
    let [with_parents, as_made] = [of_parent, own].map(|files| pair.again(pair.failure, files));
    if !pair.is_always(with_parents, Pair::lacks_failure, run)
        || !pair.is_always(as_made, Pair::lacks_failure, run)
    {
        return None;
    }
    let (at_parent, culprit) = (
        pair.again(pair.pass, of_culprit),
        short_id(&pair.failure.subject),
    );
    if changed.is_some() {
        if pair.is_always(at_parent, passes_a_failing_case, run) {
            return None;
        }
    } else if !pair.is_ever(at_parent, Pair::shows_failure, run) {
        // A guilty commit often moves the helpers over to its new code, which its parent cannot run.
        return None;
    } else if !helpers.iter().any(has_cases) {
        // Newer cases may do harm at an older commit, so only the user can ask for those.
        let note = format!(
            "The parent of {culprit} fails too, given that commit's {}. So the search starts over from \
             there, and every commit gets that copy.",
            path.display()
        );
        let helpers = Helpers {
            commit: pair.failure.subject.clone(),
            way: pair.failure.observation.way,
            files: helpers.into_iter().map(|it| it.path).collect(),
        };
        return Some(Doubt::Helpers(helpers, note));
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
