//! A commit is named only after it has beaten its parent.

use serde_json::Value;

use crate::support::{STEADY, Sandbox, flaky};

#[test]
fn the_culprit_is_confirmed_in_every_way_of_running() {
    let ways: [&[&str]; 6] = [
        &[],
        &["--in-place"],
        &["--jobs", "3"],
        &["--launcher", "env"],
        &["--confirm", "runs"],
        &["--deterministic", "--confirm", "runs"],
    ];
    for way in ways {
        let (repo, ids) = Sandbox::line(10, 6);
        let result = repo
            .search(&ids[0], &[way, &[STEADY]].concat())
            .blames(&ids[6]);
        let won = &result["confirmation"];
        assert!(won["tosses"].as_u64() >= Some(3), "{way:?}: {won}");
        assert_eq!(
            (&won["culprit"]["failures"], &won["parent"]["failures"]),
            (&won["culprit"]["runs"], &0.into())
        );
        assert_eq!(result["culprits"][0]["confirmation"], *won);
    }
}

#[test]
fn nothing_is_confirmed_when_that_is_off_or_single_runs_are_trusted() {
    let (repo, ids) = Sandbox::line(10, 6);
    for flag in ["--confirm=off", "--deterministic"] {
        assert_eq!(
            repo.search(&ids[0], &[flag, STEADY]).blames(&ids[6])["confirmation"],
            Value::Null
        );
    }
}

#[test]
fn each_toss_gets_a_build_however_dear_unless_fewer_are_asked_for() {
    let (repo, ids) = Sandbox::line(10, 6);
    let kind = |flags: &[&str]| {
        let run = ["run", "--json", "--seed=1", "--good", &ids[0]];
        repo.culprit(&[&run, flags, &[STEADY]].concat())
            .blames(&ids[6])["confirmation"]["kind"]
            .clone()
    };
    assert_eq!(kind(&["--build-cost=50"]), "builds");
    assert_eq!(kind(&["--build-cost=50", "--confirm=runs"]), "runs");
}

#[test]
fn stored_tosses_count_on_resuming_and_must_win_more_at_a_higher_confidence() {
    let (repo, ids) = Sandbox::line(10, 6);
    let tosses = |result: Value| result["confirmation"]["tosses"].as_u64().unwrap();
    let first = repo.search(&ids[0], &[STEADY]).blames(&ids[6]);
    let surer = repo
        .culprit(&["resume", "--json", "--confidence=0.999"])
        .blames(&ids[6]);
    let more_runs = surer["runs"].as_u64().unwrap() - first["runs"].as_u64().unwrap();
    assert!(more_runs >= 4 && tosses(surer) == tosses(first) + more_runs);
}

#[test]
fn an_outage_at_the_start_gets_nobody_blamed() {
    let (repo, ids) = Sandbox::line(16, 99);
    let outage = "test $CULPRIT_RUN -gt 7 || test $(cat n) -lt 9";
    repo.search(&ids[0], &["--min-rate=0.5", outage]).expect(5);
}

#[test]
fn a_stale_build_gets_no_innocent_commit_blamed() {
    let (repo, ids) = Sandbox::line(16, 11);
    repo.write(".git/info/exclude", "built*");
    // The product is made again only for every fourth commit, as if a dependency were forgotten.
    let build = "part=$(($(cat n) / 4)); test \"$(cat built-part)\" = $part || { echo $part >built-part; cp n built; }";
    let result = repo.search(&ids[0], &["--build", build, "test $(cat built) -lt 11"]);
    result.blames(&ids[11]);
}

#[test]
fn a_person_is_asked_for_the_confirming_runs_and_may_go_without() {
    for goes_without in [false, true] {
        let (repo, ids) = Sandbox::line(6, 4);
        let mut said = repo.culprit(&["start", "--seed=1", "HEAD", &ids[0]]);
        let mut was_asked = false;
        while !said.stdout.contains("is the first bad commit") {
            was_asked |= said.stdout.contains("Confirming");
            said = if said.stdout.contains("--confirm off") && goes_without {
                repo.culprit(&["resume", "--confirm", "off"])
            } else {
                repo.culprit(&[if repo.dir.join("bug").exists() {
                    "fail"
                } else {
                    "pass"
                }])
            }
            .expect(0);
        }
        let result = repo.culprit(&["status", "--json"]).blames(&ids[4]);
        assert!(was_asked && result["confirmation"].is_null() == goes_without);
    }
}

#[test]
fn a_good_mark_of_git_bisect_that_the_runs_contradict_is_set_aside() {
    let (repo, ids) = Sandbox::line(16, 3);
    repo.git(&["bisect", "start", "HEAD", &ids[0]]);
    repo.git(&["bisect", "good"]);
    let ran = repo.culprit(&["run", "--json", "--seed=1", "--build-cost=1", &flaky(0, 80)]);
    ran.says("is marked good in the git bisect").blames(&ids[3]);
}
