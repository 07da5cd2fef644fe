//! The helpers, fixtures and data of a carried test that a culprit has changed.

use std::path::Path;

use super::pair::Pair;
use crate::probe::CarriedFor;
use crate::repo::tree_files::is_test;
use crate::suspects::Kind;
use crate::sys::files::FileCopy;
use crate::workers::carry::{case_names, text_in};

/// A commit that changes more has moved or regenerated its tests, and is not worth reading.
const MOST_FILES: usize = 500;

/// The copies that the culprit was tested with, where its parent had others or none. Nearly every commit
/// changes some file of other cases. One counts only if the test is known to use it, or the commit changes
/// nothing else that could explain the failure.
pub fn changed_helpers(pair: &Pair) -> Vec<FileCopy> {
    let (parent, culprit) = (&pair.pass.subject, &pair.failure.subject);
    let mut changed = pair.repo.files_changed(parent, culprit).unwrap_or_default();
    let is_test_side = |file: &Path| pair.given.iter().any(|it| is_beside(file, &it.path));
    let is_prose = |file: &Path| Kind::of(&file.to_string_lossy()) == Kind::Prose;
    let changes_only_tests = changed.iter().all(|it| is_test_side(it) || is_prose(it));
    changed.retain(|file| is_test_side(file) && pair.given.iter().all(|it| it.path != *file));
    let (setup, way) = (pair.setup, pair.failure.observation.way);
    let files = changed.iter().take(MOST_FILES);
    let mut helpers =
        Vec::from_iter(files.filter_map(|file| setup.helper(pair.repo, culprit, file, way)));
    let carried = &setup.probe.carried.files;
    helpers.retain(
        |file| match carried.iter().find(|it| it.today.path == file.path) {
            Some(carried) => carried.purpose != CarriedFor::TestsInSource,
            None => changes_only_tests || !has_cases(file),
        },
    );
    let before = pair.as_tested(pair.pass, &helpers);
    helpers.retain(|file| !before.contains(file));
    helpers
}

pub fn has_cases(file: &FileCopy) -> bool {
    !case_names(&text_in(file)).is_empty()
}

/// Whether `file` belongs to the same tests as `test`. Elsewhere, a file with a test's name may be a part
/// of the product, as a framework's test client is.
fn is_beside(file: &Path, test: &Path) -> bool {
    let folders = test.ancestors().skip(1);
    let root = folders.filter(|folder| is_test(&folder.join("a"))).last();
    root.is_some_and(|root| file.starts_with(root))
        || is_test(file) && file.parent().is_some_and(|folder| test.starts_with(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_files_among_the_same_tests_are_helpers() {
        for (file, test, expected) in [
            ("tests/data/a.txt", "tests/unit/test_a.py", true),
            ("conftest.py", "tests/test_a.py", true),
            ("shop/util_test.go", "shop/cart_test.go", true),
            ("shop/cart.go", "shop/cart_test.go", false),
            ("web/test/client.py", "tests/test_client.py", false),
            ("shop/cart.py", "shop/tests/test_cart.py", false),
        ] {
            assert_eq!(is_beside(file.as_ref(), test.as_ref()), expected, "{file}");
        }
    }
}
