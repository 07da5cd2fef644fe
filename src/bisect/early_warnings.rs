//! Signs that the command or the range is not what the user means, told while the search runs.

use std::collections::HashSet;

use regex::regex;

use super::audience::Audience;
use super::live_search::LiveSearch;
use super::stored::Stored;
use super::{notes, run_output, warnings};
use crate::engine::bisect::{DoubtfulEnd, Side};
use crate::engine::search::Outcome;
use crate::output::ui::Ui;
use crate::text::{count, short_id};

/// Passes at the end that should fail are no cause for alarm until this many failures were to be
/// expected there at `--min-rate`.
const MISSING_FAILURES: f64 = 2.25;

/// With this many commits untestable and none testable, the user should look at the probe.
const WORRYING_SKIPS: usize = 3;

/// The ends of a search that `is_part` of another are not the user's choice.
pub fn give(
    audience: &mut Audience,
    ui: &mut dyn Ui,
    stored: &Stored,
    live: &mut LiveSearch,
    is_part: bool,
) {
    if !live.search.is_open() {
        return;
    }
    let first_run =
        about_first_pass(stored, live).or_else(|| about_first_failure(audience, stored, live));
    if let Some(note) = first_run.filter(|it| !is_part && audience.is_news(it)) {
        ui.note(&note);
    }
    if let Some(skips) = worrying_skips(stored, &live.id(live.failing_end()), is_part)
        && audience.is_news("skips")
    {
        audience.warn(ui, &format!("{skips} {}", notes::why_untestable(stored)));
    }
    for end in plainly_wrong_ends(stored, live, is_part) {
        if audience.is_news(&format!("end {}", end.commit)) {
            let warning = warnings::doubtful_end(live.search.commits(), stored, &end);
            audience.warn(ui, &warning);
        }
    }
}

/// One end alone may only have been unlucky so far.
fn plainly_wrong_ends(stored: &Stored, live: &mut LiveSearch, is_part: bool) -> Vec<DoubtfulEnd> {
    let (ends, certainty) = (live.search.doubtful_ends(), &stored.settings.certainty);
    let never = |failed| live.log.steps.iter().all(|it| it.failed != Some(failed));
    let is_in_doubt = |side| ends.iter().any(|end| end.side == side);
    let is_overdue =
        |end: &DoubtfulEnd| end.tally.runs() as f64 * certainty.min_rate >= MISSING_FAILURES;
    let is_plain = is_in_doubt(Side::Old) && is_in_doubt(Side::New)
        || certainty.deterministic && !is_part
        || never(true) && ends.iter().any(is_overdue)
        || never(false) && certainty.keep_going;
    if is_plain { ends } else { Vec::new() }
}

/// Whoever has a steady failure learns at once that the search does not see it.
fn about_first_pass(stored: &Stored, live: &LiveSearch) -> Option<String> {
    let ([run], question) = (&stored.runs_as_made[..], &live.search.plan().question) else {
        return None;
    };
    let is_news = run.subject == live.id(live.failing_end())
        && run.observation.outcomes == [Outcome::Pass]
        && question.measure.is_none()
        && !question.deterministic;
    is_news.then(|| {
        format!(
            "{} passed, so the failure is taken to be flaky. If it fails every time for you, stop and check the command.",
            short_id(&run.subject)
        )
    })
}

/// Whoever meant another failure, or has a broken set-up, sees that before the wait begins.
fn about_first_failure(
    audience: &mut Audience,
    stored: &Stored,
    live: &LiveSearch,
) -> Option<String> {
    let run = stored.runs().next()?;
    let [Outcome::Fail { signature }] = &run.observation.outcomes[..] else {
        return None;
    };
    let is_obstacle = stored.judgement.obstacle().is_some();
    // A pause may show that the error is only for want of a build.
    let is_in_doubt = is_obstacle && live.is_paused;
    if run.subject != live.id(live.failing_end()) || is_in_doubt || !audience.is_news(signature) {
        return None;
    }
    let Some(status) = regex!(r"^status \d+").find(signature) else {
        let more = match stored.judgement.cases().len() {
            0 | 1 => String::new(),
            cases => format!(" (and {})", count(cases - 1, "other case")),
        };
        return Some(format!("The failure to search for: {signature}{more}"));
    };
    // Without a case, a signature has too few words for a person to know the failure by.
    let kind = if is_obstacle {
        "is an error in building or loading".into()
    } else {
        format!("has {}", status.as_str())
    };
    let output = run_output::last_output(stored, Some(run));
    (status.as_str() != signature || is_obstacle)
        .then(|| format!("The failure to search for {kind}.{output}"))
}

/// The user has seen the failure at the failing end. So that it can be tested says nothing, and that
/// it cannot be says much.
fn worrying_skips(stored: &Stored, failing_end: &str, is_part: bool) -> Option<String> {
    let mut skipped = HashSet::new();
    for run in stored.runs() {
        let mut outcomes = run.observation.outcomes.iter();
        if outcomes.all(|outcome| outcome.failed().is_none()) {
            skipped.insert(run.subject.as_str());
        } else if run.subject != failing_end {
            return None;
        } else {
            skipped.remove(failing_end);
        }
    }
    if skipped.contains(failing_end) && !is_part {
        return Some(format!(
            "the end {} could not be tested, so others are tried. If it runs for you, stop and check the commands.",
            short_id(failing_end)
        ));
    }
    (skipped.len() == WORRYING_SKIPS)
        .then(|| format!("{WORRYING_SKIPS} commits could not be tested so far."))
}
