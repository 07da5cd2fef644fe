//! A person at the keyboard.

use super::{sorted, sorted_ids};
use crate::support::{Ran, STEADY, Sandbox};

/// Answers with `words` for a tree without the bug and with it, until there is a verdict.
fn answer(repo: &Sandbox, words: [&str; 2]) -> (Ran, usize) {
    for answers in 1..60 {
        let ran = repo.culprit(&[words[usize::from(repo.dir.join("bug").exists())], "--json"]);
        if ran.json()["verdict"] != "inconclusive" {
            return (ran, answers);
        }
    }
    panic!("no verdict");
}

#[test]
fn certain_marks_take_as_many_steps_as_git_and_reset_goes_home() {
    for culprit in [1, 19, 32] {
        let (repo, ids) = Sandbox::line(32, culprit);
        repo.culprit(&["start", "HEAD", &ids[0]])
            .expect(0)
            .says("Test this commit");
        let (ran, answers) = answer(&repo, ["good", "bad"]);
        ran.blames(&ids[culprit]);
        assert!(answers <= 6, "{answers}");
        repo.culprit(&["reset"]).expect(0);
        assert_eq!(repo.git(&["branch", "--show-current"]), "main");
    }
}

#[test]
fn single_observations_are_repeated_to_the_confidence() {
    let (repo, ids) = Sandbox::line(8, 5);
    repo.culprit(&["start", "--good", &ids[0]]).expect(0);
    let (ran, answers) = answer(&repo, ["pass", "fail"]);
    assert!(answers > 5);
    assert_eq!(ran.blames(&ids[5])["runs"], answers);
}

#[test]
fn a_slip_is_refused_or_undone() {
    let (repo, ids) = Sandbox::line(16, 9);
    repo.culprit(&["start", "--good", &ids[2]]).expect(0);
    repo.culprit(&["undo"]).expect(1).says("nothing to undo");
    repo.culprit(&["good", &ids[0]]).expect(1).says("not among");
    repo.culprit(&["bad", &ids[4]]).expect(0);
    repo.culprit(&["good", &ids[8]]).expect(1).says("undo");
    repo.culprit(&["good", "--json", &ids[3]]).blames(&ids[4]);
    for _ in 0..2 {
        repo.culprit(&["undo"]).expect(0);
    }
    answer(&repo, ["good", "bad"]).0.blames(&ids[9]);
}

#[test]
fn a_skipped_range_stays_suspect() {
    let (repo, ids) = Sandbox::line(16, 9);
    repo.culprit(&["start", "--good", &ids[0]]).expect(0);
    repo.culprit(&["skip", &format!("{}..{}", ids[7], ids[10])])
        .expect(0);
    let result = answer(&repo, ["good", "bad"]).0.expect(2).json();
    assert_eq!(sorted_ids(&result["candidates"]), sorted(&ids[8..=11]));
}

#[test]
fn the_ends_may_be_given_after_the_start_as_in_git() {
    let (repo, ids) = Sandbox::line(16, 9);
    for words in [&["start"][..], &["bad", &ids[14]], &["good", &ids[1]]] {
        repo.culprit(words).expect(0);
    }
    answer(&repo, ["good", "bad"]).0.blames(&ids[9]);
}

#[test]
fn marks_and_probe_runs_mix_either_way_round() {
    let (repo, ids) = Sandbox::line(64, 40);
    repo.culprit(&["start", "--no-checkout", "--good", &ids[0]])
        .expect(0);
    repo.culprit(&["good", &ids[36]]).expect(0);
    repo.culprit(&["resume"]).expect(1).says("no probe");
    let result = repo
        .culprit(&[
            "resume",
            "--json",
            "--",
            "test -z \"$(git ls-tree $CULPRIT_COMMIT bug)\"",
        ])
        .blames(&ids[40]);
    assert!(
        !sorted_ids(&result["commits"])
            .iter()
            .any(|id| ids[..36].contains(id))
    );

    repo.search(&ids[1], &["--max-runs", "1", STEADY]).expect(6);
    repo.culprit(&["bad", &ids[41]]).expect(0);
    assert_eq!(repo.git(&["branch", "--show-current"]), "main");
    repo.culprit(&["resume", "--json"]).blames(&ids[40]);
}

#[test]
fn another_search_does_not_take_the_commit_under_test_for_the_new_end() {
    let (repo, ids) = Sandbox::line(16, 15);
    repo.culprit(&["start", "--good", &ids[0]]).expect(0);
    assert!(!repo.dir.join("bug").exists());
    repo.search(&ids[0], &[STEADY]).blames(&ids[15]);
}

#[test]
fn a_commit_that_is_left_behind_is_named() {
    let (repo, ids) = Sandbox::line(8, 5);
    repo.culprit(&["start", "--good", &ids[0]]).expect(0);
    assert!(!repo.culprit(&["good"]).stderr.contains("left behind"));
    repo.write("work", "");
    let work = repo.commit("My work");
    let advice = format!("git branch NAME {}", &work[..9]);
    repo.culprit(&["reset"]).expect(0).says(&advice);
}

#[test]
fn a_merge_that_was_found_by_hand_can_be_gone_into() {
    let repo = Sandbox::new();
    let ids = repo.import(&[vec![], vec![0], vec![1], vec![2], vec![0, 3]], 2);
    repo.culprit(&["start", "--good", &ids[0], "--first-parent"]);
    answer(&repo, ["good", "bad"]).0.blames(&ids[4]);
    repo.culprit(&["resume", "--descend"]).expect(0);
    answer(&repo, ["good", "bad"]).0.blames(&ids[2]);
}

#[test]
fn a_probe_that_takes_over_gets_a_test_which_only_the_new_end_has() {
    let (repo, ids) = Sandbox::line(12, 5);
    repo.write("tests/new.sh", STEADY);
    repo.commit("Add a test");
    repo.culprit(&["start", "--good", &ids[0]]).expect(0);
    let ran = repo.culprit(&["resume", "--json", "--", "sh", "tests/new.sh"]);
    ran.says("Back on main").blames(&ids[5]);
}

#[test]
fn a_commit_that_the_user_has_since_checked_out_is_the_new_end() {
    let (repo, ids) = Sandbox::line(16, 5);
    repo.culprit(&["start", "--good", &ids[0]]).expect(0);
    repo.git(&["checkout", "-q", &ids[13]]);
    let result = repo.search(&ids[0], &[STEADY]).blames(&ids[5]);
    assert_eq!(result["range"]["new"], ids[13]);
}

#[test]
fn a_mistyped_probe_can_be_corrected_and_a_wrong_mark_stops_it() {
    let (repo, ids) = Sandbox::line(16, 5);
    repo.write("bisect.toml", "confidence = 0.9\n");
    repo.culprit(&["start", "--good", &ids[0], "--confidence", "99%"])
        .expect(0);
    repo.culprit(&["good", &ids[9]]).expect(0);
    assert_ne!(
        repo.culprit(&["resume", "--", "./mistyped"]).status,
        Some(0)
    );
    let stopped = repo
        .culprit(&["resume", "--json", "--max-runs", "99", "--", STEADY])
        .expect(6);
    let result = stopped
        .says(&format!("{} was marked by hand", &ids[9][..9]))
        .json();
    assert_eq!(result["confidence"], 0.99);
}

#[test]
fn dropping_another_search_leaves_the_commit_under_test() {
    let (repo, ids) = Sandbox::line(8, 5);
    repo.search(&ids[0], &[STEADY]).blames(&ids[5]);
    repo.culprit(&["start", "--good", &ids[0]]).expect(0);
    let asked = repo.git(&["rev-parse", "HEAD"]);
    repo.culprit(&["reset", "--search", "1"]).expect(0);
    assert_eq!(repo.git(&["rev-parse", "HEAD"]), asked);
}
