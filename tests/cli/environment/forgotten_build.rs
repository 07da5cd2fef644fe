//! The user's tree has been built, and the command does not say how.

use super::{CULPRIT, project, search};
use crate::support::{Sandbox, have};

const TEST: &str = "const answer = require('./made/answer.js');
    require('node:test')('answers', () => require('node:assert').equal(answer, 42));";

/// Its test loads an ignored file, which `script` makes. The user has made it.
fn built_by(script: &str) -> (Sandbox, Vec<String>) {
    let (sandbox, ids) = project("made\n", |sandbox, _, is_bad| {
        let answer = if is_bad { 41 } else { 42 };
        sandbox.write("answer.in", format!("module.exports = {answer}"));
        sandbox.write("answer.test.js", TEST);
        let make = "mkdir -p made && cp answer.in made/answer.js";
        let scripts = format!(r#"{{"scripts": {{"build": "true", "{script}": "{make}"}}}}"#);
        sandbox.write("package.json", scripts);
    });
    sandbox.write("made/answer.js", "module.exports = 41");
    (sandbox, ids)
}

#[test]
fn the_script_that_makes_a_missing_file_becomes_the_build_and_stays_so() {
    if !have("npm") {
        return;
    }
    let (sandbox, ids) = built_by("prepare");
    let probe = "node answer.test.js";
    let first = search(&sandbox, &ids[0], &["--max-runs=2", probe]).expect(6);
    assert!(!first.stderr.contains("error in building or loading"));
    let result = search(&sandbox, &ids[0], &[probe]).says("Resuming");
    let adapted = result.blames(&ids[CULPRIT])["adapted"].to_string();
    assert_eq!(adapted.matches("`npm run prepare`").count(), 1, "{adapted}");
    // What the first search has built must not hide that the next needs a build too.
    let again = search(&sandbox, &ids[0], &["--fresh", "--max-runs=2", probe]);
    again.expect(6).says("`npm run prepare`");
}

#[test]
fn the_failing_case_of_a_slow_suite_is_selected_once_the_suite_loads() {
    if !have("npm") {
        return;
    }
    let (sandbox, ids) = built_by("prepare");
    let suite = r#"node made/answer.js || exit
        test "$*" = '--continue-on-collection-errors -k test_answer' || sleep 2
        grep -q 42 made/answer.js && echo '9 passed in 60.00s' && exit
        echo 'FAILED t.py::test_answer - assert 41 == 42'; echo '1 failed, 8 passed in 60.00s'; exit 1"#;
    let runner = sandbox.outside("pytest");
    sandbox.script(&runner, suite);
    search(&sandbox, &ids[0], &[runner.to_str().unwrap()])
        .says("Only the failing cases are run")
        .blames(&ids[CULPRIT]);
}

#[test]
fn commits_from_before_the_manifest_or_the_script_are_untestable() {
    if !have("npm") {
        return;
    }
    let (sandbox, ids) = project("", |sandbox, n, _| match n {
        0 => {}
        1 => sandbox.write("package.json", "{}"),
        _ => sandbox.write("package.json", r#"{"scripts": {"test": "false"}}"#),
    });
    let result = search(&sandbox, &ids[0], &["npm test"]).expect(2);
    result.says(&format!("The test cannot run before {}", &ids[2][..9]));
}

#[test]
fn without_such_a_script_the_search_stops_at_once_and_names_the_file() {
    if !have("npm") {
        return;
    }
    let (sandbox, ids) = built_by("generate");
    let result = search(&sandbox, &ids[0], &["node answer.test.js"]).expect(6);
    let result = result.json();
    let notes = result["notes"].to_string();
    let reason = result["stopped_early"].to_string();
    assert!(reason.contains("the case `answers` fails"), "{reason}");
    assert!(notes.contains("Git does not track your made"), "{notes}");
    assert_eq!(result["runs"], 3);
}

#[test]
fn a_missing_file_that_the_user_lacks_too_is_the_failure() {
    if !have("npm") {
        return;
    }
    let (sandbox, ids) = project("made.js\n", |sandbox, _, is_bad| {
        sandbox.write("index.js", if is_bad { "require('./made.js')" } else { "" });
        sandbox.write("package.json", r#"{"scripts": {"build": "touch made.js"}}"#);
    });
    search(&sandbox, &ids[0], &["node index.js"]).blames(&ids[CULPRIT]);
    // With another commit checked out, the user's files tell nothing.
    sandbox.git(&["checkout", "-q", &ids[0]]);
    let elsewhere = ["--fresh", "--bad", &ids[6], "node index.js"];
    search(&sandbox, &ids[0], &elsewhere).blames(&ids[CULPRIT]);
}

#[test]
fn a_compiled_module_is_made_for_each_commit_in_the_copy_of_the_environment() {
    let (sandbox, ids) = project(".venv\n*.so\n", |sandbox, _, is_bad| {
        sandbox.write("setup.py", "");
        sandbox.write("shop/__init__.py", "");
        sandbox.write("shop/fast.c", if is_bad { "bad" } else { "good" });
        let missing = "echo \"ModuleNotFoundError: No module named 'shop.fast'\"; exit 1";
        let test = format!("test -e shop/fast.so || {{ {missing}; }}; grep good shop/fast.so");
        sandbox.script("check", &test);
    });
    sandbox.write("shop/fast.so", "bad");
    sandbox.write(".venv/pyvenv.cfg", "");
    let pip = "echo $VIRTUAL_ENV >$NOTES/environment; cp shop/fast.c shop/fast.so";
    sandbox.script(".venv/bin/python", pip);
    let result = search(&sandbox, &ids[0], &["./check"]).blames(&ids[CULPRIT]);
    assert!(
        !result["warnings"].to_string().contains("--build"),
        "{result}"
    );
    let environment = sandbox.read("../environment");
    assert!(environment.contains("worktrees"), "{environment}");
}
