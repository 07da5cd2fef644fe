//! The test that was just written.

use super::{CULPRIT, project, search, sentences, with_bug_file};
use crate::support::Sandbox;

/// Runs every test, whichever its arguments name.
const RUNNER: &str = "../runner";

fn with_new_case() -> (Sandbox, Vec<String>) {
    let (sandbox, ids) = project("", |sandbox, n, is_bad| {
        with_bug_file(sandbox, n, is_bad);
        sandbox.write("tests/test_calc.sh", "test_old() { true; }; test_old\n");
        sandbox.write("app.sh", "true\n");
    });
    sandbox.script(RUNNER, "sh app.sh && sh tests/test_calc.sh");
    let cases = sandbox.read("tests/test_calc.sh") + "test_new() { test ! -e bug; }; test_new\n";
    sandbox.write("tests/test_calc.sh", cases);
    (sandbox, ids)
}

#[test]
fn an_edited_test_is_carried_whether_or_not_the_command_names_it() {
    let (sandbox, ids) = with_new_case();
    // An edit to the code under test must stay out, though the command names that too.
    sandbox.write("app.sh", "false\n");
    for name in ["tests/test_calc.sh::test_new", "tests"] {
        let result = search(&sandbox, &ids[0], &[RUNNER, name, "app.sh"]).blames(&ids[CULPRIT]);
        assert_eq!(
            sentences(&result, "adapted"),
            "Your change to tests/test_calc.sh is carried to every commit."
        );
    }
}

#[test]
fn many_changed_tests_share_one_sentence() {
    let (sandbox, ids) = with_new_case();
    for name in ["a", "b", "c", "d"] {
        sandbox.write(format!("tests/test_{name}.sh"), "true\n");
    }
    let result = search(&sandbox, &ids[0], &[RUNNER]).blames(&ids[CULPRIT]);
    assert_eq!(
        sentences(&result, "adapted"),
        "Your changes to the tests in tests/test_a.sh, tests/test_b.sh and 3 more are carried to every commit."
    );
}

#[test]
fn the_commit_that_began_to_read_an_ignored_file_is_not_blamed() {
    let (sandbox, ids) = project("rates.csv\n", |sandbox, n, is_bad| {
        with_bug_file(sandbox, n, is_bad);
        let read = if n < 2 { "true" } else { "cat rates.csv" };
        sandbox.script("check", &format!("{read} && test ! -e bug"));
    });
    sandbox.write("rates.csv", "");
    let ran = search(&sandbox, &ids[0], &["./check"]).expect(6);
    assert!(ran.says("add --link rates.csv").json()["culprit"].is_null());
    search(&sandbox, &ids[0], &["--link", "rates.csv", "./check"]).blames(&ids[CULPRIT]);
}
