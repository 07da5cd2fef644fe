//! Each verdict, the evidence that comes with it, and the warnings on the way.

use super::{sorted, sorted_ids};
use crate::support::{STEADY, Sandbox, flaky, have};

#[test]
fn a_flaky_culprit_is_found_although_good_commits_fail_too() {
    let (repo, ids) = Sandbox::line(40, 27);
    let count = repo.outside("count");
    let probe = format!("echo >> '{}'; {}", count.display(), flaky(5, 60));
    let result = repo.search(&ids[0], &["--no-hints", &probe]);
    let result = result.blames(&ids[27]);
    assert_eq!(result["runs"], repo.read(count).lines().count());
    assert_eq!(result["candidates"][0]["id"], ids[27]);
    let bound = |side: &str, end: &str| result["rates"][side][end].as_f64().unwrap();
    assert!(
        bound("old", "high") < bound("new", "low") && bound("new", "high") > 0.5,
        "{result:#}"
    );
    for commit in result["commits"].as_array().unwrap() {
        let is_bad = ids[27..].iter().any(|id| commit["id"] == *id);
        assert_eq!(commit["mark"], if is_bad { "bad" } else { "good" });
    }
}

#[test]
fn the_text_has_gits_line_and_the_users_tree_is_untouched() {
    let (repo, ids) = Sandbox::line(12, 5);
    repo.write("n", "uncommitted");
    repo.write("staged", "new");
    repo.git(&["add", "staged"]);
    let state = || {
        [
            repo.git(&["status", "--porcelain", "--branch"]),
            repo.git(&["for-each-ref"]),
            repo.git(&["reflog"]),
        ]
    };
    let before = state();
    let ran = repo.culprit(&["run", "--good", &ids[0], STEADY]).expect(0);
    assert!(
        ran.stdout
            .starts_with(&format!("{} is the first bad commit\n", ids[5])),
        "{}",
        ran.stdout
    );
    assert_eq!((state(), repo.read("n")), (before, "uncommitted".into()));
}

#[test]
fn a_fix_is_found_and_looking_the_wrong_way_says_so() {
    let (repo, ids) = Sandbox::line(20, 8);
    let fixed = flaky(50, 0);
    repo.search(&ids[0], &["--find", "fix", &fixed])
        .blames(&ids[8]);
    repo.culprit(&["status"])
        .says(&format!("{} is the first fixed commit", ids[8]));
    repo.search(&ids[0], &[&fixed]).expect(5).says("--find fix");
}

#[test]
fn the_same_rate_everywhere_blames_nobody() {
    let (repo, ids) = Sandbox::line(20, 8);
    for probe in [flaky(0, 0), flaky(100, 100), flaky(30, 30)] {
        let result = repo
            .search(&ids[0], &["--min-rate", "20%", &probe])
            .expect(5)
            .json();
        assert_eq!(
            (&result["verdict"], result["culprit"].is_null()),
            (&"no-change".into(), true)
        );
    }
}

#[test]
fn a_probe_that_is_set_up_wrongly_is_pointed_out_within_a_few_runs() {
    let (repo, ids) = Sandbox::line(200, 8);
    repo.search(&ids[0], &["--max-runs", "10", "echo from the probe"])
        .expect(6)
        .says("passed, so the failure is taken to be flaky")
        .says("installed copy")
        .says("swapped")
        .says("| from the probe");
    let failing = [
        "--keep-going",
        "--max-runs=30",
        "echo from the probe; false",
    ];
    let warned = repo.search(&ids[0], &failing).expect(6).stderr;
    let causes = ["untracked files", "swapped", "| from the probe"];
    assert!(causes.iter().all(|text| warned.contains(text)), "{warned}");
    let ran = repo
        .search(&ids[0], &["--max-runs", "3", "echo no compiler; exit 125"])
        .expect(6);
    assert!(ran.stderr.contains("no compiler"), "{}", ran.stderr);
}

#[test]
fn one_unbuildable_commit_in_the_middle_is_not_blamed() {
    for culprit in [3, 14, 17, 30] {
        let (repo, ids) = Sandbox::line(30, culprit);
        repo.search(&ids[0], &["--build", "test $(cat n) != 15", STEADY])
            .blames(&ids[culprit]);
    }
}

#[test]
fn skips_around_the_culprit_leave_exactly_their_candidates() {
    let (repo, ids) = Sandbox::line(30, 12);
    let result = repo
        .search(
            &ids[0],
            &["case $(cat n) in 11|12|13|20) exit 125;; esac; test ! -e bug"],
        )
        .expect(2)
        .json();
    assert_eq!(sorted_ids(&result["candidates"]), sorted(&ids[11..=14]));
    assert_eq!(
        repo.search(&ids[0], &["exit 125"]).expect(4).json()["verdict"],
        "untestable"
    );
}

#[test]
fn a_build_that_never_works_is_given_up_after_eight_commits() {
    let (repo, ids) = Sandbox::line(60, 20);
    let build = r"printf '10%%\r20%%\r\nno compiler\r\n'; exit 2";
    let result = repo
        .search(&ids[0], &["--build", build, "true"])
        .expect(4)
        .json();
    assert_eq!(result["commits"].as_array().unwrap().len(), 8);
    let notes = result["notes"].to_string();
    assert!(
        notes.contains(r"output:\n  | 20%\n  | no compiler"),
        "{notes}"
    );
    assert!(notes.contains("Check the command"), "{notes}");
    let result = repo
        .culprit(&["resume", "--keep-going", "--json"])
        .expect(4)
        .json();
    assert!(result["commits"].as_array().unwrap().len() >= 24);
}

#[test]
fn another_failure_is_passed_by_with_or_without_match() {
    let (repo, ids) = Sandbox::line(40, 33);
    let probe = "n=$(cat n); test -e bug && { echo 'KeyError: user'; exit 1; }
        if [ $n -ge 10 ] && [ $n -le 28 ]; then echo 'OSError: disk'; exit 1; fi";
    for flags in [&[probe][..], &["--match", "KeyError", probe]] {
        let result = repo.search(&ids[0], &[&["--no-hints"], flags].concat());
        let result = result.blames(&ids[33]);
        let mut tested = result["commits"].as_array().unwrap().iter();
        assert!(tested.any(|commit| ids[10..=28].iter().any(|id| commit["id"] == *id)));
    }
}

#[test]
fn a_runner_of_no_known_form_has_its_failures_told_apart_by_their_lines() {
    let (repo, ids) = Sandbox::line(40, 33);
    let search = |earlier: &str, last: u32| {
        let probe = format!(
            "n=$(cat n); fail() {{ printf '%s\\n' '--- wanted' '+++ got' \"$@\" '1 failed'; exit 1; }}
            test -e bug && fail 'links' '-a' '+b'
            if [ $n -ge 10 ] && [ $n -le {last} ]; then fail {earlier}; fi"
        );
        repo.search(&ids[0], &["--fresh", "--no-hints", &probe])
    };
    let result = search("tables -c +d", 28).blames(&ids[33]);
    assert!(result["notes"].to_string().contains("in another way"));
    // The stored search is read back in the same way.
    repo.culprit(&["resume", "--json"]).blames(&ids[33]);
    search("tables -c +d", 32).blames(&ids[10]);
    // One line that has changed is not worth another search.
    let result = search("links -a +x", 32).blames(&ids[10]);
    assert!(!result["notes"].to_string().contains("form"));
}

#[test]
fn ctest_is_made_to_show_which_failure_a_test_has() {
    let (repo, ids) = Sandbox::line(40, 36);
    let check = "test -e bug && echo links && exit 1; test $(cat n) -gt 33 && exit 0
        for row in a b c d e f g h i j; do echo table $row; done; exit 1";
    let probe = format!("echo 'add_test(all sh -c [[{check}]])' >CTestTestfile.cmake; ctest");
    if have("ctest") {
        repo.search(&ids[0], &["--no-hints", &probe])
            .blames(&ids[36]);
    }
}

#[test]
fn output_that_differs_at_every_commit_costs_one_more_bisection_at_most() {
    let (repo, ids) = Sandbox::line(200, 20);
    let probe = "test ! -e bug || { tr 0-9 g-p <n; echo 1 failed; exit 1; }";
    let result = repo
        .search(&ids[0], &["--no-hints", probe])
        .blames(&ids[20]);
    let tested = result["commits"].as_array().unwrap().len();
    assert!(tested <= 20, "{tested}");
}

#[test]
fn a_row_of_older_failures_is_passed_by() {
    let (repo, ids) = Sandbox::line(60, 57);
    // The first runner exits with the number of failures, and the second always with 1.
    for status in ["$1", "1"] {
        let search = |last: u32| {
            let probe = format!(
                "n=$(cat n); fail() {{ printf '%s\\n' $2 \"-$2\" '1 failed'; exit {status}; }}
                test -e bug && fail 1 links
                test $n -le 20 && fail 3 tables; test $n -le {last} && fail 2 lists; true"
            );
            repo.search(&ids[0], &["--fresh", "--no-hints", &probe])
        };
        search(55).blames(&ids[57]);
        let notes = search(56).expect(5).json()["notes"].to_string();
        let form = format!("the new end shows only from {}", &ids[57][..9]);
        assert!(notes.contains(&form), "{notes}");
    }
}

#[test]
fn a_probe_that_fails_beside_itself_is_run_alone() {
    // A few runs that get through must neither hide the crowding nor make it look like leftovers.
    for spared in [0, 7] {
        let (repo, ids) = Sandbox::line(8, 5);
        // A run fails if it sees another, or another sees it.
        let probe = format!(
            "cd '{}'; touch busy$CULPRIT_RUN; sleep 0.1; seen=$(ls busy* | wc -l); sleep 0.1; rm busy$CULPRIT_RUN
            test $seen -eq 1 -o $CULPRIT_RUN -le {spared} && cd - && {STEADY}",
            repo.outside("home").display()
        );
        let flags = ["--jobs", "4", "--min-rate", "30%", "--max-runs", "500"];
        let result = repo.search(&ids[0], &[&flags[..], &[&probe]].concat());
        let adapted = result.blames(&ids[5])["adapted"].to_string();
        assert!(
            spared > 0 || adapted.contains("went on with --jobs 1"),
            "{adapted}"
        );
        assert!(!adapted.contains("from nothing"), "{adapted}");
    }
}

#[test]
fn the_demo_finds_the_bug_that_it_planted() {
    let result = Sandbox::folder()
        .culprit(&["demo", "--json", "--seed", "7"])
        .expect(0)
        .json();
    assert_eq!(result["culprit"]["subject"], "Tidy the pager");
    assert!(result["rates"]["new"]["high"].as_f64().unwrap() < 0.9);
}

#[test]
fn a_simulation_is_repeatable_and_works_on_a_real_graph() {
    let (repo, ids) = Sandbox::line(16, 8);
    let simulate = |range: &[&str]| {
        let truth = [
            "simulate",
            "--json",
            "--old-rate",
            "0",
            "--new-rate",
            "1",
            "--trials",
            "20",
            "--build-cost",
            "10",
        ];
        repo.culprit(&[&truth, range].concat()).expect(0).json()
    };
    let line = simulate(&["--commits", "16"]);
    assert_eq!(
        (&line["right"], &line["wrong"], &line["undecided"]),
        (&20.into(), &0.into(), &0.into())
    );
    let mean = |name: &str| line[name].as_f64().unwrap();
    assert!((mean("mean_time") - mean("mean_runs") - 10.0 * mean("mean_builds")).abs() < 1e-6);
    assert_eq!(simulate(&["--good", &ids[0]]), line);
}

#[test]
fn a_failed_build_is_described_by_its_first_error() {
    let (repo, ids) = Sandbox::line(2, 1);
    let build = "echo 'a.c:1: error: no fare'; echo 'make: Leaving directory'; exit 2";
    let ran = repo.search(&ids[0], &["--build", build, STEADY]);
    ran.says("the build failed with status 2: a.c:1: error: no fare");
}
