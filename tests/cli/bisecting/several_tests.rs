//! One search, and a verdict for each test.

use serde_json::Value;

use super::culprits;
use crate::support::Sandbox;

/// `a` and `b` break at 5, `c` at 14, `flaky` always was, `young` comes broken with 10, and `sound`
/// never fails. It keeps the lists of tests that it was asked for.
const SUITE: &str = r#"n=$(cat n)
t() {
    [ -n "$CULPRIT_TESTS" ] && ! grep -qx "$1" "$CULPRIT_TESTS" && return
    [ "$2" = 1 ] && echo "<testcase name='$1'><failure/></testcase>" || echo "<testcase name='$1'/>"
}
{
    echo '<testsuite>'
    t a $((n >= 5)); t b $((n >= 5)); t c $((n >= 14)); t sound 0
    t flaky $((CULPRIT_RUN % 2))
    [ "$n" -lt 10 ] || t young 1
    echo '</testsuite>'
} >out.xml
[ -z "$CULPRIT_TESTS" ] || xargs <"$CULPRIT_TESTS" >>"$1""#;

fn search(flags: &[&str]) -> (Sandbox, Vec<String>, crate::support::Ran) {
    let (repo, ids) = Sandbox::line(20, 99);
    repo.script("../suite", SUITE);
    let asked = repo.outside("asked").display().to_string();
    let ran = repo.search(
        &ids[0],
        &[
            flags,
            &["--min-rate=0.4", "--junit=out.xml", "../suite", &asked],
        ]
        .concat(),
    );
    (repo, ids, ran)
}

fn verdicts(result: &Value) -> Vec<String> {
    let tests = result["tests"].as_array().unwrap().iter();
    tests
        .map(|test| format!("{} {}", test["name"], test["verdict"]).replace('"', ""))
        .collect()
}

#[test]
fn each_failing_test_gets_a_verdict_and_later_runs_are_of_the_open_ones() {
    let (repo, ids, ran) = search(&["--each-test"]);
    let result = ran.says("a and 1 other test").blames(&ids[5]);
    assert_eq!(culprits(&result), [&ids[5], &ids[14]]);
    assert_eq!(
        result["culprits"][0]["tests"],
        serde_json::json!(["a", "b"])
    );
    assert_eq!(
        verdicts(&result),
        [
            "a found",
            "b found",
            "c found",
            "flaky no-change",
            "young no-change"
        ]
    );
    assert!(
        result["tests"][4]["note"]
            .as_str()
            .unwrap()
            .contains(&ids[10][..9])
    );
    assert_eq!(repo.read("../asked").lines().last(), Some("flaky"));
    assert_eq!(
        repo.read(".git/culprit/searches/1/journal.jsonl")
            .matches("\"sound\"")
            .count(),
        1
    );
    assert_eq!(
        repo.culprit(&["status", "--json"]).json()["tests"],
        result["tests"]
    );
}

#[test]
fn named_tests_alone_are_judged_and_a_budget_leaves_status_6() {
    let (repo, ids, ran) = search(&["--test=a", "--test=c", "--max-runs=4"]);
    assert_eq!(
        verdicts(&ran.expect(6).json()),
        ["a inconclusive", "c inconclusive"]
    );
    assert_eq!(
        culprits(&repo.culprit(&["resume", "--json"]).expect(0).json()),
        [&ids[5], &ids[14]]
    );
}

#[test]
fn a_search_for_one_test_names_the_others_and_its_runs_are_reused() {
    let (repo, ids, ran) = search(&["--test=c"]);
    let one = ran.says("resume --each-test").blames(&ids[14]);
    assert_eq!(one["tests"], Value::Null);
    let all = repo
        .culprit(&["resume", "--json", "--each-test"])
        .blames(&ids[5]);
    let steps = |result: &Value| result["steps"].as_array().unwrap().clone();
    let place = |step: Value| (step["runs"].clone(), step["position"].clone());
    let first = Vec::from_iter(steps(&one).into_iter().map(place));
    let later = Vec::from_iter(steps(&all).into_iter().map(place));
    assert!(later.starts_with(&first) && later.len() > first.len());
}

#[test]
fn a_test_file_that_stops_loading_has_a_culprit() {
    let (repo, ids) = Sandbox::line(12, 7);
    let suite = "test -e bug && t=\"name='tests.test_db'><error/\" || t=\"classname='tests.test_db.K' name='a'><x/\"
        echo \"<testsuite><testcase $t></testcase></testsuite>\" >out.xml";
    let ran = repo.search(&ids[0], &["--each-test", "--junit=out.xml", suite]);
    assert_eq!(verdicts(&ran.blames(&ids[7])), ["tests.test_db found"]);
}
