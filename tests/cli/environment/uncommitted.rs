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
fn an_edited_test_is_laid_over_each_commit_however_the_command_names_it() {
    let (sandbox, ids) = with_new_case();
    // An edit to the code under test must stay out, though the command names that too.
    sandbox.write("app.sh", "false\n");
    for name in [
        "tests/test_calc.sh::test_new",
        "tests.test_calc.T",
        "test_calc",
        "^test_new$",
    ] {
        let result = search(&sandbox, &ids[0], &[RUNNER, name, "app.sh"]).blames(&ids[CULPRIT]);
        assert_eq!(
            sentences(&result, "adapted"),
            "Your uncommitted tests/test_calc.sh is laid over every commit."
        );
    }
}

#[test]
fn an_edited_test_that_the_command_does_not_name_is_named_at_once() {
    let (sandbox, ids) = with_new_case();
    let commands: [&[&str]; 3] = [
        &[RUNNER, "tests"],
        &[RUNNER, "test_old"],
        &["--no-detect", RUNNER, "tests/test_calc.sh"],
    ];
    for command in commands {
        let ran = search(&sandbox, &ids[0], &[&["--max-runs", "2"], command].concat());
        assert_eq!(sentences(&ran.json(), "adapted"), "");
        assert!(
            ran.stderr.contains("add --pin tests/test_calc.sh"),
            "{ran:#?}"
        );
    }
}
