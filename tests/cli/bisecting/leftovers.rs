//! What earlier commits leave in a checkout decides no verdict.

use crate::support::{STEADY, Sandbox};

fn ignoring_output(last: usize, culprit: usize) -> (Sandbox, Vec<String>) {
    let (repo, ids) = Sandbox::line(last, culprit);
    repo.write(".git/info/exclude", "out\n");
    (repo, ids)
}

#[test]
fn a_cache_that_keeps_the_first_commit_s_setting_is_found_out() {
    let (repo, ids) = ignoring_output(16, 11);
    let build = "mkdir -p out; test -e out/cache || ls >out/cache";
    let ran = repo.search(&ids[0], &["--build", build, "! grep -q bug out/cache"]);
    let result = ran.says("built from nothing").blames(&ids[11]);
    let again = repo.culprit(&["status", "--json"]).blames(&ids[11]);
    assert_eq!(again["runs"], result["runs"]);
}

#[test]
fn leftovers_are_found_out_with_several_workers() {
    let (repo, ids) = ignoring_output(16, 11);
    // Every build but the first in a checkout hides the failure.
    let build = "if test -e out || test ! -e bug; then mkdir -p out/needed; else mkdir out; fi";
    let flags = ["--jobs=3", "--build", build, "test -e out/needed"];
    let ran = repo.search(&ids[0], &flags);
    ran.says("built from nothing").blames(&ids[11]);
}

#[test]
fn a_generated_file_that_hides_the_failure_is_found_out() {
    let (repo, ids) = ignoring_output(32, 21);
    let build = "mkdir -p out; test -e bug || touch out/needed";
    let ran = repo.search(&ids[0], &["--build", build, "test -e out/needed"]);
    ran.says("built from nothing").blames(&ids[21]);
}

#[test]
fn a_build_that_fails_only_on_top_of_another_hides_no_commit() {
    let (repo, ids) = ignoring_output(6, 4);
    let build = "mkdir -p out; test -e out/n || cp n out/n; cmp n out/n";
    repo.search(&ids[0], &["--build", build, STEADY])
        .blames(&ids[4]);
}

#[test]
fn a_commit_that_stops_building_is_built_from_nothing_and_no_run_is_dropped() {
    let (repo, ids) = ignoring_output(16, 11);
    // The culprit builds once, and never again on top of what it has left.
    let build = "mkdir -p out; test $(cat n) != 11 || mkdir out/of-culprit";
    let result = repo.search(&ids[0], &["--max-runs=40", "--build", build, STEADY]);
    result.blames(&ids[11]);
    let journal = repo.read(".git/culprit/searches/1/journal.jsonl");
    assert!(!journal.contains("untestable") && !journal.contains("spoiled"));
}

#[test]
fn a_search_that_finds_its_culprit_builds_from_nothing_once() {
    let (repo, ids) = ignoring_output(16, 11);
    let count = repo.outside("full-builds");
    let build = format!("test -e out || echo >>{}; mkdir -p out", count.display());
    repo.search(&ids[0], &["--build", &build, STEADY])
        .blames(&ids[11]);
    assert_eq!(repo.read(count).lines().count(), 1);
}

#[test]
fn dropping_runs_brings_no_lost_stake_back() {
    let (repo, ids) = ignoring_output(16, 11);
    let build = "mkdir -p out; test -e out/cache || ls >out/cache";
    // The prior has a commit put to the coin at once, where the stale cache makes it lose.
    let flags = "run --json --seed 5 --build-cost 0 --prior bug=1000 --no-hints --good";
    let mut words = Vec::from_iter(flags.split(' '));
    words.extend([&ids[0], "--build", build, "! grep -q bug out/cache"]);
    repo.culprit(&words).blames(&ids[11]);
    let journal = repo.read(".git/culprit/searches/1/journal.jsonl");
    let events = journal
        .lines()
        .map(|line| serde_json::from_str(line).unwrap());
    let mut events = events.skip_while(|it: &serde_json::Value| it["event"] != "spoiled");
    let lost = events.next().unwrap()["lost"].as_f64().unwrap();
    let stakes = Vec::from_iter(events.filter_map(|it| it["toss"]["bets"][0]["stake"].as_f64()));
    assert!(lost > 0.2 && !stakes.is_empty(), "{journal}");
    assert!(
        stakes.iter().all(|stake| stake + lost <= 1.0),
        "{lost}: {stakes:?}"
    );
}

#[test]
fn a_change_the_other_way_is_not_put_down_to_leftovers() {
    let (repo, ids) = Sandbox::line(30, 27);
    let result = repo.search(&ids[0], &["test -e bug"]).expect(5);
    let result = result.says("--find fix").json();
    assert!(result["adapted"][0].is_null(), "{result:#}");
}
