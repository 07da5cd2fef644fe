//! Histories with more than one step.

use super::culprits;
use crate::support::{STEADY, Sandbox};

#[test]
fn a_revert_is_followed_to_the_landing_that_breaks_the_new_end() {
    let repo = Sandbox::new();
    let old = repo.commit("chore");
    repo.write("bug", "x");
    let first = repo.commit("Use the new queue");
    for n in 0..8 {
        repo.write("n", n.to_string());
        repo.commit("work");
    }
    repo.git(&["revert", "--no-edit", &first]);
    repo.git(&["revert", "--no-edit", "HEAD"]);
    let again = repo.git(&["rev-parse", "HEAD"]);
    repo.commit("chore");
    let result = repo
        .search(&old, &[STEADY])
        .says("had the same effect earlier")
        .blames(&again);
    assert_eq!(culprits(&result), [&again]);
    repo.culprit(&["status", "--json"]).blames(&again);
}

/// A history in which `total.sh` prints these sums from these commits on, beside a file that every
/// commit rewrites and one that the second sum brings for good.
fn sums(changes: &[(usize, &str)]) -> (Sandbox, Vec<String>) {
    let repo = Sandbox::new();
    let mut ids = Vec::new();
    for n in 0..=32 {
        if let Some((_, sum)) = changes.iter().find(|(at, _)| *at == n) {
            repo.write("total.sh", format!("echo $(({sum}))\n"));
        }
        if n == changes[1].0 {
            repo.write("notes", "one\ntwo\nthree\n");
        }
        repo.write("n", n.to_string());
        ids.push(repo.commit("work"));
    }
    (repo, ids)
}

const SUM_IS_RIGHT: &str = "test $(sh total.sh) = 4";

#[test]
fn a_bug_that_was_mended_by_hand_leads_on_to_the_one_that_the_new_end_has() {
    let (repo, ids) = sums(&[
        (0, "2 + 2"),
        (10, "2 + 3"),
        (22, "2 * 2"),
        (27, "2 * 2 + 1"),
    ]);
    let result = repo.search(&ids[0], &["--no-hints", SUM_IS_RIGHT]);
    assert_eq!(
        culprits(&result.says(&ids[10][..9]).blames(&ids[27])),
        [&ids[27]]
    );
}

#[test]
fn a_bug_that_was_only_rewritten_keeps_its_culprit_for_one_more_run() {
    let runs = |changes: &[(usize, &str)]| {
        let (repo, ids) = sums(changes);
        let result = repo.search(&ids[0], &["--no-hints", "--deterministic", SUM_IS_RIGHT]);
        result.blames(&ids[10])["runs"].as_u64().unwrap()
    };
    let (left, rewritten) = ([(0, "2 + 2"), (10, "2 + 3")], (22, "3 + 2"));
    assert_eq!(runs(&[left[0], left[1], rewritten]), runs(&left) + 1);
}

#[test]
fn all_steps_reuses_the_runs_of_a_plain_search_and_finds_a_break_a_fix_and_a_break() {
    let (repo, ids) = Sandbox::line(24, 99);
    let probe = "n=$(cat n); test $n -lt 5 || test $n -ge 11 -a $n -lt 18";
    let plain = repo
        .search(&ids[0], &["--deterministic", probe])
        .expect(0)
        .json();
    let all = repo
        .culprit(&["resume", "--json", "--all-steps"])
        .says("could be missed")
        .blames(&ids[18]);
    assert_eq!(culprits(&all), [&ids[5], &ids[11], &ids[18]]);
    assert_eq!(
        [0, 1, 2].map(|step| &all["culprits"][step]["direction"]),
        ["regression", "fix", "regression"]
    );
    assert_eq!(all["steps"][0], plain["steps"][0]);
}

#[test]
fn a_rewritten_changelog_costs_no_run() {
    let repo = Sandbox::new();
    let old = repo.commit("chore");
    repo.write("bug", "x");
    repo.write("CHANGELOG.md", "Next: a new queue\n");
    let culprit = repo.commit("Use the new queue");
    for version in ["Next", "2.0", "2.0", "2.0", "2.0"] {
        repo.write("CHANGELOG.md", format!("{version}: a new queue\n"));
        repo.commit("work");
    }
    let ran = repo.search(&old, &[STEADY]);
    assert!(!ran.stderr.contains("are gone by"), "{}", ran.stderr);
    ran.blames(&culprit);
}

#[test]
fn a_culprit_whose_failure_is_mended_by_the_new_end_comes_with_a_warning() {
    let (repo, ids) = Sandbox::line(16, 6);
    let mended = format!("test $(cat n) = 16 || {STEADY}");
    let result = repo.search(&ids[0], &[&mended]).blames(&ids[6]);
    let warnings = result["warnings"].to_string();
    assert!(
        warnings.contains("does not show at the new end"),
        "{warnings}"
    );
}

#[test]
fn a_step_that_is_taken_back_is_not_said_to_be_in_force_nor_reverted() {
    let (repo, ids) = Sandbox::line(12, 99);
    let probe = "test $(cat n) -lt 4 -o $(cat n) -ge 9";
    let flags = ["--all-steps", "--deterministic", "--explain", probe];
    let result = repo.search(&ids[0], &flags).blames(&ids[4]);
    assert!(result["explanation"].to_string().contains("has taken back"));
    let report = repo.culprit(&["report"]);
    report.says(&format!("is taken back by {}", &ids[9][..9]));
}
