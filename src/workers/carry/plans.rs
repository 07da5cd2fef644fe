//! Carrying a change to the number of checks that a file announces, as `use Test::More tests => 4` does.
//!
//! Each commit has a number of its own, which must grow by as much as the user's has.

use regex::{Captures, regex};

/// `base` with today's number, and `own` with its number moved as far. The plan is then no part of the
/// change that is left. `None` unless each has one plan, and the user has changed it.
pub fn with_plan_moved(base: &str, today: &str, own: &str) -> Option<(String, String)> {
    let [before, now, own_number] = [number_in(base)?, number_in(today)?, number_in(own)?];
    let moved = (own_number + now).checked_sub(before)?;
    (before != now).then(|| (with_number(base, now), with_number(own, moved)))
}

fn plans() -> &'static regex::Regex {
    regex!(r"(\btests *=> *|\bplan[ (]+|\bdone_testing[ (]+)([0-9]{1,9})\b")
}

fn number_in(text: &str) -> Option<u64> {
    let [plan] = &Vec::from_iter(plans().captures_iter(text))[..] else {
        return None;
    };
    plan[2].parse().ok()
}

fn with_number(text: &str, number: u64) -> String {
    let changed = |plan: &Captures| format!("{}{number}", &plan[1]);
    plans().replace(text, changed).into_owned()
}
