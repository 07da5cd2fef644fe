//! A culprit that broke an older check of the user's case, and so hid what the user has added to it.
//!
//! A loop over rows, or a C program, ends at its first failure. If that is one which the new end no longer
//! has, then the runs say nothing of the user's own check until it is mended.

use std::path::Path;

use super::pair::{Pair, RunAside};
use crate::bisect::early_stop::inconclusive;
use crate::bisect::judgement::{first_failure, has_failed};
use crate::bisect::stored::Stop;
use crate::text::short_id;
use crate::workers::carry::{holds_failure, text_in};

pub fn stop(pair: &Pair, run: RunAside) -> Option<Stop> {
    let tested = pair.files_of(pair.failure)?;
    let own = pair.as_committed(&tested);
    let (file, _) = own.iter().zip(&tested).find(|(own, tested)| {
        let has_case = holds_failure(&own.path, &text_in(own), &pair.failing);
        own != tested && !own.bytes.is_empty() && (has_case || pair.failing.is_empty())
    })?;
    if fails_in_added_line(pair, &file.path) {
        return None;
    }
    let at_end = first_failure(pair.stored.recent_runs_as_made(), &pair.stored.ends().new)?;
    let [at_culprit, at_parent, at_end] =
        [pair.failure, pair.pass, at_end].map(|it| pair.again(it, own.clone()));
    let seen = run(at_culprit)?;
    if !has_failed(&seen)
        || pair.lacks_failure(&seen)
        || !pair.is_always(at_parent, Pair::lacks_failure, run)
        || !pair.is_always(at_end, Pair::lacks_failure, run)
    {
        return None;
    }
    let culprit = short_id(&pair.failure.subject);
    let reason = format!(
        "The probe fails from {culprit} on. But that commit fails its own {}, which the new end passes. \
         That failure hides what you have added, so the cause is {culprit} or a later commit.",
        file.path.display()
    );
    let advice =
        "Put what you have added in a case or a file of its own, run only that, and search again.";
    Some(inconclusive(reason, advice.into()))
}

/// Then the run has got as far as the user's own check.
fn fails_in_added_line(pair: &Pair, file: &Path) -> bool {
    let added = pair.setup.added_to(file);
    let mut checks = added
        .lines()
        .map(str::trim)
        .filter(|line| line.contains(char::is_alphabetic));
    let failed = &pair.failure.observation.failed_cases;
    checks.any(|line| failed.iter().any(|case| case.error.contains(line)))
}
