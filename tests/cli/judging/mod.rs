//! What a run counts as, in whole searches.

mod blocked_cases;
mod failures;
mod slow_suites;

use crate::support::{Sandbox, have_python};

#[test]
fn match_sees_what_the_test_printed() {
    let (sandbox, ids) = Sandbox::line(5, 3);
    let probe =
        "test -e bug && body='<failure message=\"Failed\"/><system-out>deadlock</system-out>'
        echo \"<testsuite><testcase name='drains'>$body</testcase></testsuite>\" >r.xml";
    let options = [
        "--test=drains",
        "--junit=r.xml",
        "--match=^deadlock$",
        probe,
    ];
    sandbox.search(&ids[0], &options).blames(&ids[3]);
}

#[test]
fn a_looser_match_never_stands_in_for_the_named_test() {
    let (sandbox, ids) = Sandbox::line(12, 3);
    // The named test is added, failing, at commit 8. Its namesake fails from commit 3 on.
    let probe = r#"other=$(test -e bug && echo '<failure/>')
        test "$(cat n)" -ge 8 && named='<testcase classname="io" name="save"><failure/></testcase>'
        echo "<testsuite><testcase classname='plugins.io' name='save'>$other</testcase>$named</testsuite>" >r.xml"#;
    let result = sandbox
        .search(&ids[0], &["--test=io.py::save", "--junit=r.xml", probe])
        .json();
    let blamed = &result["culprit"]["id"];
    assert!(blamed.is_null() || *blamed == ids[8], "{result:#}");
}

#[test]
fn options_that_contradict_each_other_are_refused() {
    let (sandbox, ids) = Sandbox::line(2, 1);
    for (options, complaint) in [
        ("--each-test", "needs --junit"),
        ("--each-test --test=a --junit=r", "either"),
        ("--metric=speed", "time, cpu, memory or size:PATH"),
        ("--metric=time --metric-regex=(.)", "one number"),
        ("--metric=time --match=a", "judges no failure"),
        ("--metric=time --min-change=4KiB", "is in s"),
        ("--metric=time --min-change=0", "above zero"),
        ("--metric-regex=took", "parentheses"),
        ("--higher-is-better", "needs a number"),
    ] {
        let words: Vec<&str> = options.split(' ').chain(["true"]).collect();
        let refused = sandbox.search(&ids[0], &words).says(complaint);
        assert!(matches!(refused.status, Some(1 | 2)), "{options}");
    }
}

#[test]
fn a_filter_that_leaves_no_test_blames_nobody() {
    if !have_python("pytest") {
        return;
    }
    let sandbox = Sandbox::new();
    let ids = ["test_a", "test_renamed"].map(|name| {
        sandbox.write("test_it.py", format!("def {name}(): pass\n"));
        sandbox.commit(name)
    });
    let words = ["--deterministic", "python3 -B -m pytest test_it.py::test_a"];
    let result = sandbox.search(&ids[0], &words).says("no test ran").json();
    assert!(result["culprit"].is_null(), "{result:#}");
}

#[test]
fn a_new_end_without_the_test_stops_the_search_at_once() {
    let (sandbox, ids) = Sandbox::line(40, 30);
    let probe = "test ! -e bug || echo 'test result: ok. 0 passed; 0 failed; 3 filtered out'";
    let stopped = sandbox.search(&ids[0], &[probe]).expect(5);
    assert_eq!(stopped.says("No test ran at the new end").json()["runs"], 1);
    sandbox.culprit(&["resume", "--keep-going"]).expect(2);
}
