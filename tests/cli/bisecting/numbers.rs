//! Searches for a number.

use super::culprits;
use crate::support::Sandbox;

const TOOK: [&str; 2] = ["--metric-regex", "took (.*)"];

/// A probe that prints `level` milliseconds, and up to 19 more. `level` may use the commit's `n`.
fn took(level: &str) -> String {
    format!("n=$(cat n); echo took $(({level} + CULPRIT_SEED % 20)) ms")
}

#[test]
fn a_slowdown_is_found_with_its_ratio() {
    let (repo, ids) = Sandbox::line(30, 99);
    let result = repo
        .search(&ids[0], &[TOOK[0], TOOK[1], &took("400 + (n >= 17) * 120")])
        .blames(&ids[17]);
    let metric = &result["metric"];
    let [low, ratio, high, share] =
        ["low", "ratio", "high", "share"].map(|key| metric[key].as_f64().unwrap());
    assert!(
        1.1 < low && low < ratio && ratio < high && high < 1.5,
        "{metric}"
    );
    assert!(
        (0.8..1.2).contains(&share) && metric["unit"] == "s",
        "{metric}"
    );
    assert!(result["commits"][0]["values"][0].as_f64() > Some(0.39));
}

#[test]
fn a_change_for_the_better_is_a_fix_and_a_creep_is_no_step() {
    let (repo, ids) = Sandbox::line(60, 99);
    let search =
        |flags: &[&str], level| repo.search(&ids[0], &[&TOOK, flags, &[&took(level)]].concat());
    search(&[], "900 - (n >= 17) * 300")
        .expect(5)
        .says("--find fix");
    search(&["--find", "fix"], "900 - (n >= 17) * 300").blames(&ids[17]);
    search(&["--higher-is-better"], "900 - (n >= 17) * 300").blames(&ids[17]);
    search(&[], "4000 + n * 30").expect(5).says("creeps");
}

#[test]
fn a_second_slowdown_is_hinted_at_and_all_steps_finds_it() {
    let (repo, ids) = Sandbox::line(24, 99);
    let probe = took("1000 + (n >= 6) * 500 + (n >= 19) * 700");
    repo.search(&ids[0], &[TOOK[0], TOOK[1], &probe])
        .expect(0)
        .says("resume --all-steps");
    let all = repo
        .culprit(&["resume", "--json", "--all-steps"])
        .blames(&ids[19]);
    assert_eq!(culprits(&all), [&ids[6], &ids[19]]);
}

#[test]
fn past_values_save_runs() {
    let (repo, ids) = Sandbox::line(60, 99);
    let rows = ids
        .iter()
        .enumerate()
        .map(|(n, id)| format!("{id},{}\n", 70 + n % 3 + usize::from(n >= 41) * 20));
    repo.write(
        "../past.csv",
        format!("commit,value\n{}", String::from_iter(rows)),
    );
    let runs = |flags: &[&str]| {
        let ran = repo.search(
            &ids[0],
            &[&TOOK, flags, &[&took("400 + (n >= 41) * 120")]].concat(),
        );
        ran.blames(&ids[41])["runs"].as_u64()
    };
    assert!(runs(&["--history", "../past.csv"]) < runs(&[]));
}

#[test]
fn a_person_records_values() {
    let (repo, ids) = Sandbox::line(8, 5);
    let mut said = repo.culprit(&["start", "--seed=1", "HEAD", &ids[0]]);
    for run in 0..40 {
        if !said.stdout.contains("Test this commit") {
            break;
        }
        let value = if repo.dir.join("bug").exists() {
            format!("1.5{}s", run % 3)
        } else {
            format!("98{} ms", run % 7)
        };
        said = repo.culprit(&["value", &value]).expect(0);
    }
    repo.culprit(&["status", "--json"]).blames(&ids[5]);
    repo.culprit(&["pass"]).expect(1).says("git culprit value");
    repo.culprit(&["value", "3 MB"])
        .expect(1)
        .says("same kind of unit");
}

#[test]
fn a_size_needs_no_probe() {
    let (repo, ids) = Sandbox::line(20, 13);
    let build = "cat n >app; test ! -e bug || echo more than before >>app";
    let ran = repo.search(&ids[0], &["--build", build, "--metric=size:app"]);
    let metric = &ran.blames(&ids[13])["metric"];
    assert_eq!(metric["culprit"]["median"], 20.0);
}

#[test]
fn a_pattern_that_never_matches_costs_few_runs() {
    let (repo, ids) = Sandbox::line(40, 13);
    let probe = "test -e bug && echo 5 || echo 0";
    let ran = repo.search(&ids[0], &[TOOK[0], TOOK[1], probe]).expect(4);
    assert_eq!(ran.says("matches nothing").json()["runs"], 4);
    repo.search(&ids[0], &["--metric-regex=(.*)", probe])
        .blames(&ids[13]);
}
