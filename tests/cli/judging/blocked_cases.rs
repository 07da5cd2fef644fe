//! Where the runner stops before the failing case, that case is run alone.

use crate::support::{Ran, Sandbox, have, have_python};

const GOOD: &str = "--good=HEAD~40";

/// Searches 40 commits with a quick stand-in for `pytest -x`. For the commit's number `n`, these shell
/// conditions say whether an earlier case stops the suite, and whether ours fails alone. Among others,
/// ours fails from commit 17 on.
fn search(is_blocked: &str, fails_alone: &str, options: &[&str]) -> (Ran, Vec<String>) {
    let (sandbox, ids) = Sandbox::line(40, 1);
    let runner = sandbox.outside("pytest");
    let script = format!(
        r#"n=$(cat n)
        if [ $# = 0 ] && {is_blocked}; then
            echo 'FAILED t.py::test_cab - assert 3 == 4'; echo '!!! stopping after 1 failures !!!'
            echo '1 failed in 0.01s'; exit 1
        fi
        if [ $# = 0 ]; then test $n -ge 17; else {fails_alone}; fi || {{ echo '9 passed in 0.01s'; exit; }}
        echo 'FAILED t.py::test_fare - assert 1 == 2'; echo '1 failed, 8 passed in 0.01s'; exit 1"#
    );
    sandbox.script(&runner, &script);
    let run = ["run", "--json", "--seed=1", "--build-cost=1"];
    let words = [&run, options, &[runner.to_str().unwrap()]];
    (sandbox.culprit(&words.concat()), ids)
}

#[test]
fn a_culprit_among_commits_at_which_another_case_stops_the_suite_is_found() {
    for is_blocked in ["[ $n -lt 30 ]", "[ $n -gt 9 -a $n -lt 25 ]", "[ $n = 16 ]"] {
        for options in [&[GOOD][..], &[], &[GOOD, "--deterministic"], &["--jobs=3"]] {
            let (ran, ids) = search(is_blocked, "[ $n -ge 17 ]", options);
            ran.blames(&ids[17]);
        }
    }
}

#[test]
fn the_command_that_shows_the_failure_selects_the_case() {
    let (ran, ids) = search("[ $n -lt 30 ]", "[ $n -ge 17 ]", &[GOOD]);
    let result = ran.says("options to reach them").blames(&ids[17]);
    let command = result["reproduce"].as_str().unwrap();
    assert!(command.ends_with(" -k test_fare"), "{command}");
}

#[test]
fn a_case_that_behaves_otherwise_alone_gets_no_commit_blamed() {
    for fails_alone in ["false", "true", "[ $n -ge 5 ]", "[ $n -ge 33 ]"] {
        let (ran, _) = search("[ $n -gt 9 -a $n -lt 25 ]", fails_alone, &[GOOD]);
        assert!(ran.expect(2).json()["culprit"].is_null(), "{fails_alone}");
    }
}

#[test]
fn a_quick_suite_that_is_never_blocked_is_run_whole() {
    let (ran, ids) = search("false", "exit 255", &[GOOD]);
    ran.blames(&ids[17]);
}

#[test]
fn go_is_asked_for_the_failing_case_where_another_panics() {
    if !have("go") {
        return;
    }
    let tests = r#"package it
import ("os"; "testing")
func TestCab(t *testing.T) {
    if _, missing := os.Stat("cab"); missing != nil { panic("no cab") }
}
func TestFare(t *testing.T) {
    if fare, _ := os.ReadFile("fare"); string(fare) != "1" { t.Fatal("another fare") }
}"#;
    let sandbox = Sandbox::new();
    sandbox.write("go.mod", "module it\n");
    sandbox.write("it_test.go", tests);
    let ids = ["1", "1", "2", "2"].map(|fare| {
        sandbox.write("fare", fare);
        sandbox.commit(fare)
    });
    sandbox.write("cab", "");
    sandbox.commit("Add the cab");
    sandbox.search(&ids[0], &["go test ./..."]).blames(&ids[2]);
}

/// Commit 2 of 6 changes the fare. Before commit 4, `test_maps.py` cannot be loaded, and the case that
/// breaks is in the file `home`.
fn with_a_file_that_did_not_load(home: &str, command: &str) -> (Ran, Vec<String>) {
    let sandbox = Sandbox::new();
    let case = "def test_fare(): assert open('fare').read() == '1'\n";
    let ids = Vec::from_iter((0..6).map(|n| {
        sandbox.write("n", n.to_string());
        sandbox.write("fare", if n < 2 { "1" } else { "2" });
        let (import, home) = if n < 4 {
            ("import gone\n", home)
        } else {
            ("", "test_fares.py")
        };
        for (file, start) in [("test_fares.py", ""), ("test_maps.py", import)] {
            let case = if file == home { case } else { "" };
            sandbox.write(file, format!("{start}def test_cab(): pass\n{case}"));
        }
        sandbox.commit("Change")
    }));
    let words = ["--deterministic", command];
    (sandbox.search(&ids[0], &words), ids)
}

#[test]
fn a_file_that_old_commits_cannot_load_hides_only_its_own_cases() {
    if !have_python("pytest") {
        return;
    }
    for command in ["python3 -B -m pytest", "python3 -B -m pytest -k test_fare"] {
        let (ran, ids) = with_a_file_that_did_not_load("test_fares.py", command);
        ran.blames(&ids[2]);
    }
    let (ran, _) = with_a_file_that_did_not_load("test_maps.py", "python3 -B -m pytest");
    assert!(ran.expect(2).json()["culprit"].is_null());
    // A case that the command names is carried to its new file, which loads.
    let (ran, ids) =
        with_a_file_that_did_not_load("test_maps.py", "python3 -B -m pytest -k test_fare");
    ran.blames(&ids[2]);
}
