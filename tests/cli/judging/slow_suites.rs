//! Of a slow suite, only the failing cases are run.

use crate::support::{Ran, Sandbox, have, have_python};

/// Searches 20 commits with a stand-in for pytest. Its one case fails `alone` and `among_others` if
/// these shell conditions hold for the commit's number `n`. Returns the commits of the whole runs too.
fn search(alone: &str, among_others: &str, options: &[&str]) -> (Ran, Vec<String>, Vec<usize>) {
    let (sandbox, ids) = Sandbox::line(20, 1);
    let (runner, whole) = (sandbox.outside("pytest"), sandbox.outside("whole"));
    let script = format!(
        r#"n=$(cat n)
        if [ "$*" = '--continue-on-collection-errors -k test_fare' ]; then {alone}; else
            test $n -lt 20 -o $CULPRIT_RUN -gt 3 || sleep 4
            echo $n >>'{whole}'; {among_others}
        fi || {{ echo '9 passed in 60.00s'; exit; }}
        echo 'FAILED t.py::test_fare - assert 1 == 2'; echo '1 failed, 8 passed in 60.00s'; exit 1"#,
        whole = whole.display()
    );
    sandbox.script(&runner, &script);
    let words = [
        &["run", "--json", "--seed=1", "--build-cost=1"],
        options,
        &[runner.to_str().unwrap()],
    ];
    let mut ran = sandbox.culprit(&words.concat());
    // With a budget, the search goes on under an option that rules selecting out.
    if ran.status == Some(6) {
        ran = sandbox.culprit(&["resume", "--json", "--all-steps", "--max-runs=999"]);
    }
    let commits = sandbox.read(&whole);
    let commits = commits.lines().map(|line| line.parse().unwrap());
    (ran, ids, commits.collect())
}

const GOOD: &str = "--good=HEAD~20";
const FROM_7: &str = "test $n -ge 7";

#[test]
fn the_whole_command_runs_only_at_the_new_end_the_culprit_and_its_parent() {
    for options in [&[GOOD][..], &[GOOD, "--deterministic"]] {
        let (ran, ids, whole) = search(FROM_7, FROM_7, options);
        ran.says("Only the failing cases are run").blames(&ids[7]);
        assert_eq!(whole, [20, 7, 6]);
    }
}

#[test]
fn the_runs_that_explain_the_culprit_are_selected_too() {
    let (ran, ids, whole) = search(FROM_7, FROM_7, &[GOOD, "--explain"]);
    let result = ran.blames(&ids[7]);
    assert!(result["explanation"][1]["ran"] == true, "{result:#}");
    assert_eq!(whole, [20, 7, 6]);
}

#[test]
fn several_workers_check_the_verdict_too() {
    let slow = "test $n = 20 || sleep 4; test $n -ge 7";
    let (ran, ids, whole) = search(FROM_7, slow, &[GOOD, "--jobs=2"]);
    ran.says("Only the failing cases are run").blames(&ids[7]);
    assert!(whole.contains(&7) && whole.contains(&6), "{whole:?}");
}

#[test]
fn a_flaky_case_is_given_several_tries_to_fail() {
    let flaky = "test $n -ge 7 -a $((CULPRIT_RUN % 3)) = 0";
    let (ran, ids, whole) = search(flaky, flaky, &[GOOD]);
    let runs = ran.blames(&ids[7])["runs"].as_u64().unwrap();
    assert!(
        whole.starts_with(&[20, 20, 20, 7]) && whole.len() <= 7 && runs > 20,
        "{whole:?} of {runs}"
    );
}

#[test]
fn a_case_that_fails_only_among_others_is_searched_with_the_whole_command() {
    let (ran, ids, _) = search("false", FROM_7, &[GOOD]);
    assert!(!ran.stderr.contains("Only the failing"), "{}", ran.stderr);
    ran.blames(&ids[7]);
}

#[test]
fn a_commit_that_breaks_the_case_only_when_it_is_alone_is_not_blamed() {
    for alone in ["test $n -ge 3", "test $n -ge 12", "true"] {
        let (ran, ids, _) = search(alone, FROM_7, &[GOOD]);
        ran.says("alone are dropped").blames(&ids[7]);
    }
}

#[test]
fn selected_runs_are_checked_by_a_resume_that_selects_no_more() {
    let (ran, ids, _) = search("test $n -ge 12", FROM_7, &[GOOD, "--max-runs=11"]);
    ran.says("alone are dropped").blames(&ids[7]);
}

#[test]
fn an_old_end_that_passed_only_alone_is_given_up() {
    let (ran, ids, _) = search("test $n -ge 12", "test $n -ge 3", &[]);
    ran.says("looks for another").blames(&ids[3]);
}

#[test]
fn a_commit_that_lacks_the_case_passes_as_it_would_as_a_whole() {
    let absent = "test $n -ge 7 || { echo '8 deselected in 0.01s'; exit 5; }";
    let (ran, ids, whole) = search(absent, FROM_7, &[GOOD]);
    ran.blames(&ids[7]);
    assert_eq!(whole, [20, 7, 6]);
}

#[test]
fn no_detect_always_runs_the_whole_command() {
    let (ran, ids, whole) = search(FROM_7, FROM_7, &[GOOD, "--no-detect"]);
    assert_eq!(ran.blames(&ids[7])["runs"], whole.len());
}

#[test]
fn another_case_that_fails_does_not_decide_whether_ours_can_run_alone() {
    for (fare, tip, most_whole_runs) in [
        // The other is flaky among others, and ours is steady.
        ("test $n -ge 7", "test $# = 0 -a $n = 20", 3),
        // The other has always failed, and ours needs company.
        ("test $# = 0 -a $n -ge 7", "true", 30),
    ] {
        let (sandbox, ids) = Sandbox::line(20, 1);
        let (runner, whole) = (sandbox.outside("pytest"), sandbox.outside("whole"));
        let script = format!(
            "n=$(cat n); test $CULPRIT_RUN != 1 || sleep 4; test $# != 0 || echo >>'{}'
            {fare} && echo 'FAILED t.py::test_fare - assert 1 == 2' && status=1
            {tip} && echo 'FAILED t.py::test_tip - assert 3 == 4' && status=1
            echo ${{status:+1 failed,}} 18 passed in 60.00s; exit ${{status:-0}}",
            whole.display()
        );
        sandbox.script(&runner, &script);
        let result = sandbox
            .search(&ids[0], &[runner.to_str().unwrap()])
            .blames(&ids[7]);
        assert!(sandbox.read(whole).len() <= most_whole_runs, "{result:#}");
        assert!(result["runs"].as_u64() < Some(80), "{result:#}");
    }
}

/// Searches with a real runner, whose slow case adds a line to `$STARTS`.
fn starts_of_the_slow_case(files: &[(&str, &str)], command: &str) -> usize {
    let sandbox = Sandbox::new();
    for (path, text) in files {
        sandbox.write(path, text);
    }
    let ids = ["1", "1", "2", "2"].map(|fare| {
        sandbox.write("fare", fare);
        sandbox.commit(fare)
    });
    let starts = sandbox.outside("starts");
    let mut search = sandbox.search_command(&ids[0], &[command]);
    Ran::of(search.env("STARTS", &starts)).blames(&ids[2]);
    sandbox.read(starts).lines().count()
}

#[test]
fn pytest_is_asked_for_the_failing_case() {
    let tests = "import os, time
def test_fare(): assert open('fare').read() == '1'
def test_slow():
    with open(os.environ['STARTS'], 'a') as starts: starts.write('start\\n')
    if os.environ['CULPRIT_RUN'] == '1': time.sleep(20)
";
    if have_python("pytest") {
        let files = [("test_it.py", tests)];
        assert_eq!(starts_of_the_slow_case(&files, "python3 -B -m pytest"), 3);
    }
}

#[test]
fn go_is_asked_for_the_failing_case() {
    let tests = r#"package it
import ("os"; "testing"; "time")
func TestFare(t *testing.T) {
    if fare, _ := os.ReadFile("fare"); string(fare) != "1" { t.Fatal("another fare") }
}
func TestSlow(t *testing.T) {
    starts, _ := os.OpenFile(os.Getenv("STARTS"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0644)
    starts.WriteString("start\n")
    if os.Getenv("CULPRIT_RUN") == "1" { time.Sleep(20 * time.Second) }
}"#;
    if have("go") {
        let files = [("go.mod", "module it\n"), ("it_test.go", tests)];
        assert_eq!(starts_of_the_slow_case(&files, "go test ./..."), 3);
    }
}
