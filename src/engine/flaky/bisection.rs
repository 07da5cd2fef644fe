//! The usual case in few runs: one or two tests that flip the victim every time.
//!
//! Each function asks `flips` about parts of an order, and stops with the first part that has not
//! run yet. So it is called again after each run, and keeps no state.

use crate::engine::reduce::Selection;

/// Whether these tests flip the victim; or the same tests as an error, if they have not run.
pub type Flips<'a> = &'a dyn Fn(&Selection) -> Result<bool, Selection>;

/// The one or two of `tests` that flip the victim, if so few do. All together have flipped it, and
/// the first `cleared` have not.
pub fn needed_tests(
    tests: &Selection,
    cleared: usize,
    flips: Flips,
) -> Result<Option<Selection>, Selection> {
    let last = last_needed(tests, cleared, &Selection::default(), flips)?;
    let second = tests.pick(&Selection::one(last));
    if flips(&second)? {
        return Ok(Some(second));
    }
    if last == 0 {
        return Ok(None);
    }
    let earlier = last_needed(&tests.first(last), 0, &second, flips)?;
    let first = tests.pick(&Selection::one(earlier));
    let both = first.with(&second);
    if !flips(&both)? {
        return Ok(None);
    }
    Ok(Some(if flips(&first)? { first } else { both }))
}

/// The rank of the last of `tests` that is needed beside `kept`.
fn last_needed(
    tests: &Selection,
    cleared: usize,
    kept: &Selection,
    flips: Flips,
) -> Result<usize, Selection> {
    let (mut low, mut high) = (cleared, tests.len());
    while high - low > 1 {
        let middle = usize::midpoint(low, high);
        if flips(&tests.first(middle).with(kept))? {
            high = middle;
        } else {
            low = middle;
        }
    }
    Ok(low)
}

/// The one test that flips the victim, if there is one. This drops each half that passes, so it
/// runs a fifth as many tests as [`needed_tests`], and its runs are wasted where two are needed.
pub fn only_test(
    tests: &Selection,
    cleared: usize,
    flips: Flips,
) -> Result<Option<Selection>, Selection> {
    let (mut low, mut high) = (cleared, tests.len());
    while high - low > 1 {
        let middle = usize::midpoint(low, high);
        if flips(&tests.pick(&(low..middle).into()))? {
            high = middle;
        } else {
            low = middle;
        }
    }
    let test = tests.pick(&Selection::one(low));
    Ok(flips(&test)?.then_some(test))
}
