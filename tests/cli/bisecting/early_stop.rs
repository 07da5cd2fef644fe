//! A set-up that is plainly wrong costs few runs, and a test that is new blames nobody.

use serde_json::Value;

use super::{sorted, sorted_ids};
use crate::support::Sandbox;

#[test]
fn a_probe_that_always_fails_stops_early_and_can_be_made_to_go_on() {
    let (repo, ids) = Sandbox::line(30, 9);
    let ran = repo
        .search(
            &ids[0],
            &["--min-rate=0.3", "echo 'error: no such module'; exit 1"],
        )
        .expect(5);
    let result = ran.says("with your own files too").json();
    assert!(result["runs"].as_u64() <= Some(15));
    assert!(
        result["stopped_early"]
            .as_str()
            .unwrap()
            .contains("no such module")
    );
    let whole = repo
        .culprit(&["resume", "--json", "--keep-going"])
        .expect(5)
        .json();
    assert_eq!(whole["stopped_early"], Value::Null);
    assert!(whole["runs"].as_u64() > result["runs"].as_u64());
}

#[test]
fn a_checkout_that_lacks_an_ignored_file_is_told_from_a_broken_test() {
    let (repo, ids) = Sandbox::line(30, 9);
    repo.write(".git/info/exclude", "settings");
    repo.write("settings", "");
    let probe = "test -e settings || { echo 'error: no settings'; exit 1; }; git clean -fdxq";
    repo.search(&ids[0], &[probe])
        .expect(5)
        .says("a checkout lacks something")
        .says("--link");
    assert!(repo.dir.join("settings").exists());
}

#[test]
fn a_failure_that_only_uncommitted_files_show_names_them() {
    let (repo, ids) = Sandbox::line(30, 9);
    repo.write("test_new.case", "");
    let result = repo
        .search(&ids[0], &["! ls | grep -q case"])
        .expect(5)
        .says("--pin test_new.case")
        .json();
    assert!(result["runs"].as_u64() <= Some(15));
}

/// The test is added by commit 8, and fails from `broken` on.
fn with_young_test(broken: usize) -> String {
    format!(
        "n=$(cat n); test $n -ge 8 || {{ echo \"ModuleNotFoundError: No module named 'test_x'\"; exit 1; }}; \
         test $n -lt {broken} || {{ echo 'AssertionError: wrong sum'; exit 1; }}"
    )
}

#[test]
fn a_test_that_was_added_in_the_range_and_broke_later_is_found() {
    let (repo, ids) = Sandbox::line(30, 99);
    let result = repo
        .search(&ids[0], &[&with_young_test(21)])
        .blames(&ids[21]);
    assert!(result["runs"].as_u64() <= Some(30));
}

#[test]
fn a_test_that_cannot_run_before_some_commit_leaves_the_stretch_before_it() {
    let (repo, ids) = Sandbox::line(30, 99);
    let result = repo
        .search(&ids[0], &[&with_young_test(0)])
        .expect(2)
        .says(&format!("The test cannot run before {}", &ids[8][..9]))
        .json();
    assert_eq!(sorted_ids(&result["candidates"]), sorted(&ids[1..=8]));
    let text = repo
        .culprit(&["report"])
        .says(&format!("goes back at least to {}: commit 8", &ids[8][..9]))
        .stdout;
    assert!(text.contains(&ids[3]) && !text.contains("Confidence") && !text.contains("Chance"));
    repo.culprit(&["run", "--fresh", &with_young_test(0)])
        .expect(6)
        .says("The search ends without a verdict");
}

#[test]
fn a_build_is_tried_again_unless_a_compiler_has_refused_the_code() {
    for (error, most_tries) in [("a.c:3:1: error: no such type", 1), ("connection lost", 2)] {
        let (repo, ids) = Sandbox::line(12, 6);
        let build =
            format!("n=$(cat n); test $n -lt 4 -o $n -gt 7 || {{ echo '{error}'; exit 1; }}");
        let arguments = ["--deterministic", "--build", &build, "test ! -e bug"];
        let result = repo.search(&ids[0], &arguments).expect(2).json();
        let commits = result["commits"].as_array().unwrap().iter();
        let tries = commits.filter_map(|it| it["skips"].as_u64()).max();
        assert_eq!(tries, Some(most_tries), "{error}");
    }
}

#[test]
fn a_commit_that_only_fails_to_compile_is_not_blamed_for_another_failure() {
    let (repo, ids) = Sandbox::line(30, 99);
    let probe = "n=$(cat n); test $n -lt 12 -o $n -gt 19 || { echo 'a.c:3:1: error: expected declaration'; exit 1; }; \
                 test $n -lt 23 || { echo 'AssertionError: wrong sum'; exit 1; }";
    repo.search(&ids[0], &[probe]).blames(&ids[23]);
}

#[test]
fn failures_that_show_no_error_are_not_called_alike() {
    let (repo, ids) = Sandbox::line(30, 9);
    let reason = |probe: &str| {
        let result = repo.search(&ids[0], &[probe]).expect(5).json();
        result["stopped_early"].as_str().unwrap().to_owned()
    };
    assert!(reason("echo 'error: no such module'; false").contains("in the same way"));
    assert!(reason("false").contains("at both ends too"));
    let summed_up = "test -e bug && echo no fare || echo no taxi; echo TOTAL: FAILED; false";
    assert!(reason(&format!("echo Testing; {summed_up}")).contains("at both ends too"));
    // Where much of the output differs, the search goes on to where the new end's failure begins.
    let result = repo.search(&ids[0], &[summed_up]).expect(5).json();
    let notes = result["notes"].to_string();
    assert!(
        notes.contains(&format!("new way from {}", &ids[9][..9])),
        "{notes}"
    );
    assert_eq!(result["fails_from"], ids[9].as_str());
    let shown = repo.culprit(&["status"]);
    let headline = format!("fails at {}, and does not pass just before", &ids[9][..9]);
    assert!(shown.stdout.contains(&headline), "{shown:?}");
    assert!(!shown.stdout.contains("Confidence"), "{shown:?}");
}

#[test]
fn an_error_is_quoted_though_a_runner_ends_with_many_counts() {
    let (repo, ids) = Sandbox::line(30, 9);
    let probe = "echo '# TypeError: fare is not a function'; seq -f '# count %g' 20; false";
    let result = repo.search(&ids[0], &[probe]).expect(5).json();
    let reason = result["stopped_early"].as_str().unwrap();
    let quoted = "| # TypeError: fare is not a function\n  | …\n  | # count 13";
    assert!(reason.contains(quoted), "{reason}");
}

#[test]
fn a_search_among_untestable_commits_says_why_while_it_runs_and_when_it_stops() {
    let (repo, ids) = Sandbox::line(40, 39);
    let probe = "test -e bug && exit 1; echo no compiler; exit 125";
    let ran = repo.search(&ids[0], &["--max-runs", "14", probe]);
    assert!(
        ran.stderr.contains("3 commits could not be tested"),
        "{ran:?}"
    );
    let notes = ran.expect(6).json()["notes"].to_string();
    assert!(notes.contains("no compiler"), "{notes}");
}

#[test]
fn a_new_end_that_does_not_build_is_reported_before_any_other_commit_is_built() {
    let (repo, ids) = Sandbox::line(40, 20);
    let build = "test $(cat n) -lt 35 || { echo \"$PWD/a.c:1: error: no such type\"; exit 1; }";
    let ran = repo.search(&ids[0], &["--build", build, "test ! -e bug"]);
    let warning = ran.stderr.lines().find(|it| it.starts_with("warning"));
    let new_end = &ids.last().unwrap()[..9];
    let cause = format!("At {new_end}: the build failed with status 1: a.c:1: error: no such type");
    assert!(warning.is_some_and(|it| it.contains(&cause)), "{ran:?}");
    ran.blames(&ids[20]);
}

#[test]
fn a_new_end_that_never_fails_has_no_candidates_whatever_older_commits_do() {
    let (repo, ids) = Sandbox::line(40, 99);
    let probe = "test $(cat n) -ge 10 || exit 125; test $(cat n) -ge 30";
    repo.search(&ids[0], &[probe]).expect(5).says("--find fix");
}

#[test]
fn a_new_end_that_gets_to_no_test_is_quoted_and_not_the_older_commits() {
    let (repo, ids) = Sandbox::line(30, 99);
    for error in [
        "no-such-runner",
        "echo 'ModuleNotFoundError: No module named no-such-runner'; exit 1",
        "echo 'ERROR: Missing required plugins: no-such-runner'; exit 4",
    ] {
        let probe = format!(
            "test $(cat n) -ge 8 || {{ echo 'npm error Missing script: test'; exit 1; }}; {error}"
        );
        let ran = repo.culprit(&["run", "--fresh", "--json", &probe]);
        assert_eq!(ran.stderr.matches("The failure to search for").count(), 1);
        let result = ran.json();
        let notes = result["notes"].to_string();
        assert!(notes.contains("no-such-runner"), "{result:#}");
        assert!(
            notes.contains(&format!("{} or an older one", &ids[8][..9])),
            "{notes}"
        );
        assert!(result["culprit"].is_null());
    }
}
