//! The first command works: ends are said as people say them, and a search does what it would advise.

use crate::support::{Ran, STEADY, Sandbox};

const HANGS: &str = "test ! -e bug || sleep 100";

#[test]
fn a_new_end_that_times_out_is_a_hang_to_search_for() {
    for more in [&[][..], &["--metric", "time"]] {
        let (repo, ids) = Sandbox::line(4, 3);
        let arguments = [more, &["--timeout=2s", "--deterministic", HANGS]].concat();
        let ran = repo.search(&ids[0], &arguments);
        ran.says("a timeout counts as the failure").blames(&ids[3]);
    }
}

#[test]
fn a_new_end_that_never_ends_is_a_hang_without_a_timeout_too() {
    let (repo, ids) = Sandbox::line(2, 2);
    // It computes too much to be taken for idle, and too little to slow other tests.
    let spins = "test ! -e bug || while :; do sleep 0.02; done";
    let ran = repo.search(&ids[0], &["--deterministic", spins]);
    ran.says("The probe hangs at one end").blames(&ids[2]);
}

#[test]
fn a_timeout_that_the_user_calls_a_skip_stays_one() {
    let (repo, ids) = Sandbox::line(2, 2);
    let arguments = [
        "--timeout=1s",
        "--on-timeout=skip",
        "--deterministic",
        HANGS,
    ];
    repo.search(&ids[0], &arguments).expect(2);
}

/// A probe whose case `tip` always fails, and whose case `fare` fails unless `passes` does.
fn with_a_broken_case(passes: &str) -> String {
    format!(
        "echo 1..3; echo 'not ok 1 - tip'; \
        if {passes}; then echo 'ok 2 - fare'; else echo 'not ok 2 - fare'; fi; \
        echo 'ok 3 - free'; exit 1"
    )
}

#[test]
fn a_case_that_has_always_failed_does_not_hide_what_broke_another() {
    for culprit in [12, 30, 38, 40] {
        let (repo, ids) = Sandbox::line(40, culprit);
        let probe = with_a_broken_case("test ! -e bug");
        let too_old = format!("test $(cat n) -ge 3 || exit 125; {probe}");
        for more in [
            &[&*probe][..],
            &[&*too_old],
            &["--good", &ids[0], &too_old],
            &["--deterministic", &probe],
        ] {
            let ran = repo.culprit(&[&["run", "--json", "--seed=1"], more].concat());
            ran.says("Runs are judged by the case `fare")
                .says("What fails at both ends does not count: `tip")
                .blames(&ids[culprit]);
        }
    }
}

/// `test_tip` fails from commit 3 on. The user adds `test_fare`, with this check of the commit's number.
fn with_a_written_case(check: &str) -> (Sandbox, Vec<String>) {
    let repo = Sandbox::new();
    let case = |name, check| format!("def test_{name}():\n    test $(cat n) {check}\n\n");
    let runner = r#"echo 1..3; echo ok 1 - free; s=0
        while read -r _ name && read -r check; do
            eval "$check" || { s=1; printf 'not '; }; echo "ok - ${name%(*}"; read -r _
        done <tests/test_ride.py; exit $s"#;
    repo.script("run", runner);
    repo.write("tests/test_ride.py", case("tip", "-lt 3"));
    let ids = Vec::from_iter((0..=20).map(|n| {
        repo.write("n", n.to_string());
        repo.commit(&format!("commit {n}"))
    }));
    repo.write(
        "tests/test_ride.py",
        case("tip", "-lt 3") + &case("fare", check),
    );
    (repo, ids)
}

fn run_cases(repo: &Sandbox, good: Option<&String>) -> Ran {
    match good {
        Some(good) => repo.search(good, &["./run"]),
        None => repo.culprit(&["run", "--json", "--seed=1", "--build-cost=1", "./run"]),
    }
}

#[test]
fn of_two_cases_that_broke_the_one_that_the_user_has_written_is_followed() {
    for good in [true, false] {
        let (repo, ids) = with_a_written_case("-lt 15");
        let ran = run_cases(&repo, good.then_some(&ids[0]));
        // Stepping back finds an old end at which `test_tip` fails already.
        let why = if good {
            "written or changed"
        } else {
            "both ends"
        };
        ran.says("The failure to search for: test_fare failed\n")
            .says("Runs are judged by the case `test_fare")
            .says(&format!("{why} does not count: `test_tip"))
            .blames(&ids[15]);
    }
}

#[test]
fn a_written_case_that_has_never_passed_does_not_hide_what_broke_another() {
    for good in [true, false] {
        let (repo, ids) = with_a_written_case("-lt 0");
        let ran = run_cases(&repo, good.then_some(&ids[0]));
        ran.says("What fails at both ends does not count: `test_fare")
            .blames(&ids[3]);
    }
}

#[test]
fn stepping_back_ends_as_soon_as_one_of_the_written_cases_passes() {
    let (repo, ids) = with_a_written_case("-lt 19");
    let never = "def test_toll():\n    test $(cat n) -lt 0\n\n";
    let tests = "tests/test_ride.py";
    repo.write(tests, repo.read(tests) + never);
    let ran = run_cases(&repo, None).says("both ends does not count: `test_t");
    assert!(!ran.stderr.contains("tags are tried"), "{}", ran.stderr);
    let runs = ran.blames(&ids[19])["runs"].as_u64();
    assert!(runs <= Some(13), "{runs:?}");
}

#[test]
fn a_commit_where_a_case_only_fails_otherwise_is_no_old_end() {
    let (repo, ids) = Sandbox::line(40, 10);
    let probe = "echo 1..3; echo 'not ok 1 - tip'; echo 'ok 3 - free'
        test -e bug || { echo 'ok 2 - fare'; exit 1; }
        test $(cat n) -gt 38 && error=TypeError || error=RangeError
        printf 'not ok 2 - fare\\n  ---\\n  %s: wrong\\n  ...\\n' $error; exit 1";
    let ran = repo.culprit(&["run", "--json", "--seed=1", "--build-cost=1", probe]);
    ran.says("No commit has passed as a whole").blames(&ids[10]);
}

#[test]
fn a_release_shows_a_short_stretch_that_passes_between_two_strides() {
    for (release, culprit) in [(15, 17), (38, 39)] {
        let (repo, ids) = Sandbox::line(40, culprit);
        let passes = format!("test $(cat n) -ge {} -a ! -e bug", release - 1);
        repo.git(&["tag", "v1", &ids[3]]);
        repo.git(&["tag", "-am", "Release", "v2", &ids[release]]);
        let in_part = with_a_broken_case(&passes);
        for more in [&[&*passes][..], &["--deterministic", &passes]] {
            let ran = repo.culprit(&[&["run", "--json", "--seed=1"], more].concat());
            ran.blames(&ids[culprit]);
        }
        (repo.culprit(&["run", "--json", "--seed=1", &in_part])).blames(&ids[culprit]);
        let never = repo.culprit(&["run", "--json", "--seed=1", "false"]);
        assert_eq!(never.expect(5).json()["verdict"], "no-change");
    }
}

#[test]
fn a_flaky_case_beside_one_that_has_always_failed_gets_nobody_blamed() {
    let (repo, _) = Sandbox::line(40, 41);
    let probe = with_a_broken_case("test $((CULPRIT_SEED % 2)) = 0");
    for seed in ["1", "2", "3", "4"] {
        let ran = repo.culprit(&["run", "--json", "--seed", seed, &probe]);
        assert_eq!(ran.expect(5).json()["verdict"], "no-change");
    }
}

#[test]
fn a_case_that_fails_only_on_old_commits_does_not_count() {
    let (repo, ids) = Sandbox::line(20, 8);
    let probe = "echo 1..2; status=0; \
        if test -e bug; then echo 'not ok 1 - fare'; status=1; else echo 'ok 1 - fare'; fi; \
        if test $(cat n) -lt 14; then echo 'not ok 2 - tip'; status=1; else echo 'ok 2 - tip'; fi; \
        exit $status";
    let ran = repo.search(&ids[0], &[probe]);
    ran.says("Runs are judged by the case `fare")
        .blames(&ids[8]);
}

#[test]
fn a_race_that_strikes_another_case_each_time_is_still_found() {
    let (repo, ids) = Sandbox::line(20, 8);
    let probe = "echo 1..1; test -e bug || { echo 'ok 1 - all'; exit 0; }; \
        echo \"not ok 1 - $(echo $CULPRIT_SEED | tr 0-9 a-j)\"; exit 1";
    repo.search(&ids[0], &[probe]).blames(&ids[8]);
}

#[test]
fn more_of_something_a_second_counts_as_better() {
    let (repo, ids) = Sandbox::line(12, 7);
    let probe = "test -e bug && echo 50 ops/s || echo 100 ops/s";
    let result = repo
        .search(&ids[0], &["--metric-regex", "(.* ops/s)", probe])
        .blames(&ids[7]);
    assert_eq!(result["metric"]["higher_is_better"], true);
}

/// Commit `n` is made at noon on the day `n` + 1 of March 2020, and the culprit is commit 6.
fn a_commit_a_day() -> (Sandbox, Vec<String>) {
    let repo = Sandbox::new();
    let mut ids = Vec::new();
    for n in 0..10 {
        repo.write(if n == 6 { "bug" } else { "n" }, n.to_string());
        repo.git(&["add", "-A"]);
        let mut commit = repo.command("git");
        commit.env("GIT_COMMITTER_DATE", format!("2020-03-{:02} 12:00", n + 1));
        assert!(
            commit
                .args(["commit", "-qm", "next"])
                .status()
                .unwrap()
                .success()
        );
        ids.push(repo.git(&["rev-parse", "HEAD"]));
    }
    (repo, ids)
}

#[test]
fn an_end_may_be_a_time() {
    let (mut repo, ids) = a_commit_a_day();
    let clone = repo.outside("clone");
    repo.git(&["clone", "-q", ".", clone.to_str().unwrap()]);
    repo.dir = clone;
    for (good, old) in [
        ("2020-03-04", 2),
        ("main@{2020-03-04 13:00}", 3),
        ("40 years ago", 0),
    ] {
        let result = repo
            .search(good, &["--bad=2020-03-09", STEADY])
            .blames(&ids[6]);
        assert_eq!(result["range"]["old"][0], ids[old], "{good}");
        assert_eq!(result["range"]["new"], ids[8]);
    }
    repo.search("v2020.3", &[STEADY])
        .expect(1)
        .says("unknown revision");
}

#[test]
fn corrected_history_replaces_the_rows_that_were_wrong() {
    let (repo, ids) = Sandbox::line(20, 12);
    let file = repo.outside("history.csv");
    let history = format!("--history={}", file.display());
    repo.write(&file, format!("commit,outcome\n{},pass\n", ids[18]));
    repo.search(&ids[0], &[&history, "--max-runs=1", STEADY])
        .expect(6);
    repo.write(&file, format!("commit,outcome\n{},fail\n", ids[18]));
    let result = repo.search(&ids[0], &[&history, STEADY]).blames(&ids[12]);
    assert_eq!(
        result["rates"]["new"]["runs"],
        result["rates"]["new"]["failures"]
    );
}

#[test]
fn a_probe_that_crashes_at_the_new_end_has_the_failure() {
    let (repo, ids) = Sandbox::line(8, 5);
    let crashes = "test ! -e bug || kill -SEGV $$";
    let result = repo.search(&ids[0], &[crashes]);
    let adapted = result.blames(&ids[5])["adapted"].to_string();
    assert!(
        adapted.contains("a crash counts as the failure"),
        "{adapted}"
    );
    let counter = repo.outside("starts");
    let counted = format!("echo >> '{}'; {crashes}", counter.display());
    let result = repo.search(&ids[0], &["--fresh", &counted]).blames(&ids[5]);
    let starts = std::fs::read_to_string(counter).unwrap().len();
    assert_eq!(result["runs"], starts);
    let rates = &result["rates"];
    let counted = ["old", "new"].map(|side| rates[side]["runs"].as_u64().unwrap());
    assert_eq!(result["runs"], counted[0] + counted[1], "no run is lost");

    // The build of the new end is used for repeats, as it is for any other failure.
    let noted = format!("cat n >> $NOTES/tested; {crashes}");
    repo.search_with_dear_builds(&ids[0], &noted)
        .blames(&ids[5]);
    let tested = repo.read("../tested").replace('\n', "");
    assert!(tested.starts_with("88"), "{tested}");

    let is_killed = "test ! -e bug || kill -KILL $$";
    let is_signalled = "test ! -e bug || kill -USR1 $$";
    let crashes_between = "test $(cat n) = 8 && exit 1; kill -SEGV $$";
    for arguments in [
        &["--on-crash=abort", crashes][..],
        &[is_killed],
        &[is_signalled],
        &[crashes_between],
    ] {
        let ran = repo.search(&ids[0], &[&["--fresh"], arguments].concat());
        ran.expect(7).says("--on-crash");
    }
    let always = repo.search(&ids[0], &["--fresh", "true; kill -SEGV $$"]);
    always.expect(5).says("at both ends");
}

#[test]
fn a_run_that_failed_in_another_way_is_never_called_a_pass() {
    let (repo, ids) = Sandbox::line(30, 29);
    let probe = format!("test $(cat n) -gt 26 || {{ echo no such feature; exit 3; }}; {STEADY}");
    let result = repo.search(&ids[0], &["--no-hints", &probe]);
    let result = result.blames(&ids[29]);
    let commits = result["commits"].as_array().unwrap().iter();
    let passing = commits.filter(|commit| ids[27..29].iter().any(|id| commit["id"] == *id));
    let passes: u64 = passing.map(|it| it["runs"].as_u64().unwrap()).sum();
    let old = &result["rates"]["old"];
    let shown = old["runs"].as_u64().unwrap() - old["failures"].as_u64().unwrap();
    assert_eq!(shown, passes, "{result:#}");
}
