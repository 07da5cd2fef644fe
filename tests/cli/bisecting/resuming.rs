//! Budgets, and which stored search a command goes on with.

use crate::support::{STEADY, Sandbox, flaky};

#[test]
fn a_budget_gives_candidates_and_the_same_command_goes_on() {
    let (repo, ids) = Sandbox::line(60, 20);
    let probe = flaky(0, 50);
    let step = || {
        repo.search(&ids[0], &["--max-runs", "5", &probe])
            .expect(6)
            .json()
    };
    assert_eq!(step()["runs"], 5);
    let second = step();
    assert_eq!(second["runs"], 10);
    assert!(second["culprit"].is_null() && !second["candidates"].as_array().unwrap().is_empty());
    assert_eq!(
        repo.culprit(&["status", "--json"]).expect(0).json()["commits"],
        second["commits"]
    );
    repo.culprit(&["resume", "--json", "--jobs", "2", "--confidence", "0.9999"])
        .blames(&ids[20]);
}

#[test]
fn a_run_that_aborts_is_counted_among_the_runs() {
    let (repo, ids) = Sandbox::line(20, 1);
    let count = repo.outside("count");
    let probe = format!("echo >> '{}'; {STEADY} || exit 255", count.display());
    assert_eq!(repo.search(&ids[0], &[&probe]).expect(7).json()["runs"], 1);
    let result = repo
        .culprit(&["resume", "--json", "--on-crash", "fail"])
        .blames(&ids[1]);
    assert_eq!(result["runs"], repo.read(count).lines().count());
}

#[test]
fn skipped_commits_are_tried_again_when_the_rules_for_skipping_change() {
    let (repo, ids) = Sandbox::line(12, 6);
    let probe = "case $(cat n) in 4|5) exit 1;; esac; test ! -e bug || { echo KeyError; exit 1; }";
    repo.search(&ids[0], &["--match", "KeyError", probe])
        .expect(2);
    repo.culprit(&["resume", "--json", "--on-other", "pass"])
        .blames(&ids[6]);
}

#[test]
fn a_time_budget_ends_a_probe_that_hangs() {
    let (repo, ids) = Sandbox::line(4, 2);
    repo.search(&ids[0], &["--max-time", "300ms", "sleep 1000"])
        .expect(6)
        .says("--max-time");
}

#[test]
fn a_changed_search_starts_anew_and_keeps_the_old() {
    let (repo, ids) = Sandbox::line(60, 20);
    repo.script("check", STEADY);
    let runs = |good: usize, extra: &[&str]| {
        let result = repo
            .search(
                &ids[good],
                &[extra, &["--max-runs", "2", "./check"]].concat(),
            )
            .expect(6)
            .json();
        result["runs"].as_u64().unwrap()
    };
    assert_eq!(
        [
            runs(0, &[]),
            runs(1, &[]),
            runs(0, &[]),
            runs(1, &["--fresh"])
        ],
        [2, 2, 4, 2]
    );
    repo.script("check", &format!("{STEADY} # edited"));
    assert_eq!(runs(0, &[]), 2);
}

#[test]
fn a_finished_search_is_not_reused_silently_but_can_be_made_surer() {
    let (repo, ids) = Sandbox::line(20, 7);
    let count = repo.outside("count");
    let probe = format!("echo >> '{}'; {STEADY}", count.display());
    let starts = || repo.read(&count).lines().count();
    let first = repo.search(&ids[0], &[&probe]).blames(&ids[7]);
    let once = starts();
    assert_eq!(
        repo.search(&ids[0], &[&probe]).blames(&ids[7])["runs"],
        first["runs"]
    );
    repo.culprit(&["resume", "--json"])
        .says("had finished")
        .blames(&ids[7]);
    assert_eq!(starts(), 2 * once);
    assert_eq!(
        repo.culprit(&["resume", "--json", "--confidence", "99.99%"])
            .blames(&ids[7])["confidence"],
        0.9999
    );
    assert!(starts() > 2 * once);
}

#[test]
fn a_command_that_cannot_start_leaves_the_last_search_current() {
    let (repo, ids) = Sandbox::line(20, 7);
    repo.search(&ids[0], &["--max-runs", "2", STEADY]).expect(6);
    repo.write("n", "uncommitted");
    repo.search(&ids[1], &["--in-place", STEADY]).expect(1);
    assert_eq!(repo.culprit(&["status", "--json"]).json()["runs"], 2);
}

#[test]
fn reset_drops_the_search_and_frees_the_worktrees() {
    let (repo, ids) = Sandbox::line(8, 3);
    repo.search(
        &ids[0],
        &[
            "--jobs",
            "2",
            "--work-dir",
            "../work",
            "--deterministic",
            STEADY,
        ],
    )
    .blames(&ids[3]);
    assert_eq!(repo.git(&["worktree", "list"]).lines().count(), 3);
    repo.culprit(&["reset"]).expect(0);
    assert_eq!(repo.git(&["worktree", "list"]).lines().count(), 1);
    repo.culprit(&["resume"]).expect(1).says("no search here");
    repo.culprit(&["reset"]).expect(0);
}

#[test]
fn a_search_that_is_stopped_after_every_run_ends_as_an_unbroken_one() {
    let (repo, ids) = Sandbox::line(12, 7);
    let count = repo.outside("count");
    let probe = format!("echo >> '{}'; {}", count.display(), flaky(0, 70));
    let unbroken = repo.search(&ids[0], &[&probe]).blames(&ids[7]);
    repo.write(&count, "");
    let mut steps = std::iter::repeat_with(|| repo.search(&ids[0], &["--max-runs", "1", &probe]));
    let last = steps.by_ref().take(200).find(|ran| ran.status != Some(6));
    let broken = last.unwrap().blames(&ids[7]);
    assert_eq!(broken["runs"], repo.read(count).lines().count());
    assert_eq!(broken["culprit"], unbroken["culprit"]);
}

#[test]
fn an_earlier_search_is_listed_and_can_be_opened_again() {
    let (repo, ids) = Sandbox::line(12, 7);
    repo.search(&ids[0], &["--max-runs", "2", STEADY]).expect(6);
    repo.search(&ids[1], &["--deterministic", "test $(cat n) -lt 4"])
        .blames(&ids[4]);
    let listed = repo.culprit(&["list"]).expect(0).stdout;
    let lines: Vec<&str> = listed.lines().collect();
    assert!(
        lines[0].starts_with("  1") && lines[0].contains("inconclusive"),
        "{listed}"
    );
    assert!(
        lines[1].starts_with("* 2") && lines[1].contains(&ids[4][..9]),
        "{listed}"
    );
    assert_eq!(
        repo.culprit(&["status", "--json", "--search", "1"]).json()["runs"],
        2
    );
    repo.culprit(&["status", "--search", "9"])
        .expect(1)
        .says("git culprit list");
    repo.culprit(&["resume", "--json", "--search", "1"])
        .blames(&ids[7]);
    repo.culprit(&["reset", "--search", "2"]).expect(0);
    let left = repo.culprit(&["list", "--json"]).json();
    assert_eq!(left["searches"].as_array().unwrap().len(), 1);
    assert_eq!(left["searches"][0]["culprits"][0], ids[7]);
}

#[test]
fn a_resume_that_is_refused_leaves_the_verdict_as_it_was() {
    let (repo, ids) = Sandbox::line(8, 5);
    repo.search(&ids[0], &[STEADY]).blames(&ids[5]);
    repo.culprit(&["resume", "--each-test"])
        .expect(1)
        .says("--junit");
    repo.culprit(&["resume", "--json"]).blames(&ids[5]);

    repo.write("lines", "1\n2\n3\n");
    repo.culprit(&["run", "--over", "lines", "--", "test", "{}", "-lt", "3"])
        .expect(0);
    repo.culprit(&["resume", "--each-test"])
        .expect(1)
        .says("--junit");
    repo.culprit(&["status"])
        .expect(0)
        .says("3 is the first bad line");
}

#[test]
fn reset_frees_the_worktree_of_a_repository_that_has_been_moved() {
    let (mut repo, ids) = Sandbox::line(8, 5);
    repo.search(&ids[0], &[STEADY]).blames(&ids[5]);
    let moved = repo.outside("moved");
    std::fs::rename(&repo.dir, &moved).unwrap();
    repo.dir = moved;
    repo.culprit(&["reset"]).expect(0).says("1 worktree");
    assert_eq!(repo.git(&["worktree", "list"]).lines().count(), 1);
}
