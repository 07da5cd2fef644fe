//! `run` with hints: a good one saves runs, and a bad one costs runs alone.

use serde_json::Value;

use super::{project, topic};
use crate::support::{STEADY, Sandbox};

const CULPRIT: usize = 37;

/// Halving 64 commits takes six runs, and the ends take one or two more.
const RUNS_WITH_A_GOOD_HINT: u64 = 4;

fn runs(result: &Value) -> u64 {
    result["runs"].as_u64().unwrap()
}

/// A probe that notes each commit beside the repository, and then runs `test`.
fn noting(sandbox: &Sandbox, test: &str) -> String {
    let notes = sandbox.outside("tested");
    format!("git rev-parse HEAD >>{}; {test}", notes.display())
}

/// The commits that were tested since the last call.
fn tested(sandbox: &Sandbox) -> Vec<String> {
    let notes = sandbox.read(sandbox.outside("tested"));
    std::fs::remove_file(sandbox.outside("tested")).unwrap();
    notes.lines().map(str::to_owned).collect()
}

/// A program outside the repository, whose words are no hint: only what it prints is.
fn hidden(sandbox: &Sandbox, body: &str) -> String {
    let path = sandbox.outside("probe");
    sandbox.script(&path, body);
    path.display().to_string()
}

#[test]
fn the_output_of_the_first_failure_is_a_hint_with_no_flag() {
    let (sandbox, ids) = project(CULPRIT);
    let error = format!("echo 'Error in read_{}'", topic(CULPRIT));
    let probe = hidden(&sandbox, &format!("{STEADY} || {{ {error}; exit 1; }}"));
    let hinted = sandbox.search(&ids[0], &["--deterministic", "--", &probe]);
    assert!(runs(&hinted.blames(&ids[CULPRIT])) <= RUNS_WITH_A_GOOD_HINT);
    let blind = sandbox.search(&ids[0], &["--deterministic", "--no-hints", "--", &probe]);
    assert!(runs(&blind.blames(&ids[CULPRIT])) >= 6);
}

#[test]
fn a_search_for_a_fix_takes_the_failure_of_the_old_end() {
    let (sandbox, ids) = project(CULPRIT);
    let error = format!("echo 'No read_{}'", topic(CULPRIT));
    let probe = hidden(&sandbox, &format!("test -e bug || {{ {error}; exit 1; }}"));
    let hinted = sandbox.search(&ids[0], &["--deterministic", "--find=fix", "--", &probe]);
    assert!(runs(&hinted.blames(&ids[CULPRIT])) <= RUNS_WITH_A_GOOD_HINT);
}

#[test]
fn a_misleading_hint_blames_nobody_and_the_parent_is_always_run() {
    let (sandbox, ids) = project(CULPRIT);
    let probe = hidden(&sandbox, &noting(&sandbox, STEADY));
    for mode in ["--confirm=runs", "--confirm=off", "--deterministic"] {
        for hinted in [CULPRIT, CULPRIT - 1, CULPRIT + 1, 2, 63] {
            let hint = format!("read_{0} in src/{0}.py:2", topic(hinted));
            let ran = sandbox.search(&ids[0], &[mode, "--hint", &hint, "--", &probe]);
            ran.blames(&ids[CULPRIT]);
            let tested = tested(&sandbox);
            for needed in [CULPRIT, CULPRIT - 1] {
                assert!(tested.contains(&ids[needed]), "{mode}, a hint at {hinted}");
            }
        }
    }
}

/// Here the hinted commit has nearly all of the chance once it has failed.
#[test]
fn a_hint_does_not_stand_in_for_a_run_of_the_parent() {
    let (sandbox, ids) = project(2);
    let probe = hidden(&sandbox, STEADY);
    for mode in ["--confirm=off", "--deterministic"] {
        let hint = format!("read_{0} in src/{0}.py:2", topic(3));
        let ran = sandbox.search(&ids[0], &[mode, "--hint", &hint, "--", &probe]);
        ran.blames(&ids[2]);
    }
}

#[test]
fn the_new_end_goes_first_with_a_hint_too_and_a_stop_there_keeps_the_hint() {
    let (sandbox, ids) = project(CULPRIT);
    let once = sandbox.outside("once").display().to_string();
    let test = format!("test -e {once} || {{ touch {once}; exit 200; }}; {STEADY}");
    let probe = hidden(&sandbox, &noting(&sandbox, &test));
    let hint = format!("read_{}", topic(CULPRIT));
    (sandbox.search(&ids[0], &["--hint", &hint, "--", &probe])).expect(7);
    assert_eq!(tested(&sandbox), ids[ids.len() - 1..]);
    (sandbox.culprit(&["resume", "--json"])).blames(&ids[CULPRIT]);
    let mut commits = tested(&sandbox);
    commits.sort();
    commits.dedup();
    // Halving would take six commits.
    assert!(commits.len() <= 4, "{commits:?}");
}

#[test]
fn a_resumed_search_has_the_same_prior_and_no_file_holds_the_hint() {
    let (sandbox, ids) = project(CULPRIT);
    let probe = hidden(&sandbox, STEADY);
    let hint = format!("read_{} with the password hunter2pass", topic(CULPRIT));
    let report = format!("--report={}", sandbox.outside("report.html").display());
    let flags = [
        "--deterministic",
        "--max-runs=1",
        &report,
        "--hint",
        &hint,
        "--",
        &probe,
    ];
    let stopped = sandbox.search(&ids[0], &flags).expect(6);
    let resumed = sandbox.culprit(&["resume", "--json"]);
    assert!(!format!("{stopped:?}{resumed:?}").contains("hunter2"));
    assert!(runs(&resumed.blames(&ids[CULPRIT])) <= RUNS_WITH_A_GOOD_HINT);
    for file in walkdir::WalkDir::new(sandbox.outside("")) {
        let path = file.unwrap().into_path();
        let bytes = std::fs::read(&path).unwrap_or_default();
        assert!(
            !String::from_utf8_lossy(&bytes).contains("hunter2"),
            "{path:?}"
        );
    }
}

#[test]
fn a_useless_hint_does_not_stop_a_search() {
    let (sandbox, ids) = project(CULPRIT);
    let ran = sandbox.search(&ids[0], &["--deterministic", "--hint=", "--", STEADY]);
    ran.says("--hint is empty").blames(&ids[CULPRIT]);
}

#[test]
fn hints_lead_to_the_merge_and_on_to_its_commit() {
    let (sandbox, ids) = project(usize::MAX);
    sandbox.git(&["checkout", "-qb", "side", &ids[5]]);
    let mut branch = Vec::new();
    for n in 100..108 {
        sandbox.write(format!("src/{}.py", topic(n)), topic(n));
        branch.push(sandbox.commit("On the branch"));
    }
    sandbox.git(&["checkout", "-q", "main"]);
    sandbox.git(&["merge", "-q", "side", "-m", "Merge"]);
    let probe = hidden(&sandbox, &format!("test ! -e src/{}.py", topic(102)));
    let flags = [
        "--deterministic",
        "--descend",
        "--hint",
        &topic(102),
        "--",
        &probe,
    ];
    let result = sandbox.search(&ids[0], &flags).blames(&branch[2]);
    assert!(runs(&result) <= RUNS_WITH_A_GOOD_HINT + 2, "{result:#}");
}

#[test]
fn each_test_has_a_hint_of_its_own() {
    let (sandbox, ids) = project(usize::MAX);
    let cases = [("one", 11), ("two", 37), ("three", 53)].map(|(name, n)| {
        let failure = format!("<failure message=\"Error in read_{}\"/>", topic(n));
        let failure = format!("test -e src/{}.py && echo '{failure}'", topic(n));
        format!("echo '<testcase name=\"{name}\">'; {failure}; echo '</testcase>'; ")
    });
    let report = format!(
        "{{ echo '<testsuite>'; {} echo '</testsuite>'; }} >r.xml",
        cases.concat()
    );
    let probe = hidden(&sandbox, &format!("{report}; ! grep -q failure r.xml"));
    let flags = [
        "--deterministic",
        "--each-test",
        "--junit=r.xml",
        "--",
        &probe,
    ];
    let result = sandbox.search(&ids[0], &flags).expect(0).json();
    let blamed = result["culprits"].to_string();
    assert!(
        [11, 37, 53].iter().all(|&n| blamed.contains(&ids[n])),
        "{result:#}"
    );
    // The ends, and each culprit with its parent.
    assert!(runs(&result) <= 8, "{result:#}");
}
