//! Putting the change between two versions of a file onto a third, line by line.

use similar::{Algorithm, DiffOp, DiffTag, TextMerge, capture_diff_slices};

/// `own` with the lines that change from `base` to `today`. `None` if they have no clear place.
pub fn merge_lines(base: &str, today: &str, own: &str) -> Option<String> {
    merge_apart(base, today, own).or_else(|| insert_lines(base, today, own))
}

/// The same, if `today` and `own` change different lines of `base`.
pub fn merge_apart(base: &str, today: &str, own: &str) -> Option<String> {
    let merged = TextMerge::from_lines(base, own, today);
    (!merged.is_conflicted()).then(|| merged.to_string())
}

/// `own` with the lines that `today` adds, each after what has become of the line before it. `None`
/// if the change does more than add lines.
fn insert_lines(base: &str, today: &str, own: &str) -> Option<String> {
    let line_end = if own.contains("\r\n") { "\r\n" } else { "\n" };
    let [base, today, mut own] = [base, today, own].map(|it| Vec::from_iter(it.lines()));
    let mut changes = capture_diff_slices(Algorithm::Patience, &base, &today);
    changes.retain(|it| it.tag() != DiffTag::Equal);
    if changes.iter().any(|it| it.tag() != DiffTag::Insert) {
        return None;
    }
    let since = capture_diff_slices(Algorithm::Patience, &base, &own);
    let length = own.len();
    let place_in_own = |place: usize| match since.iter().find(|it| it.old_range().contains(&place))
    {
        Some(DiffOp::Equal {
            old_index,
            new_index,
            ..
        }) => new_index + place - old_index,
        Some(other) if other.old_range().start == place => other.new_range().start,
        Some(other) => other.new_range().end,
        None => length,
    };
    for change in changes.iter().rev() {
        let at = place_in_own(change.old_range().start);
        // In many files of examples, a blank line is what ends one.
        let mut added = change.new_range();
        if is_blank(&today, Some(added.end)) && !is_blank(&own, Some(at)) {
            added.end += 1;
        }
        if is_blank(&today, added.start.checked_sub(1)) && !is_blank(&own, at.checked_sub(1)) {
            added.start -= 1;
        }
        own.splice(at..at, today[added].iter().copied());
    }
    Some(own.iter().flat_map(|line| [line, line_end]).collect())
}

fn is_blank(lines: &[&str], place: Option<usize>) -> bool {
    let line = place.and_then(|place| lines.get(place));
    line.is_some_and(|line| line.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inserted_example_keeps_the_blank_lines_around_it() {
        let (base, today) = ("a\n\nb\n\n\nend\n", "a\n\nb\n\nnew\n\nend\n");
        for own in ["a\n\nend\n", "a\nend\n"] {
            let grafted = insert_lines(base, today, own).unwrap();
            assert_eq!(grafted, "a\n\nnew\n\nend\n");
        }
    }
}
