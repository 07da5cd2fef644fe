//! Which commits are suspects: merges, paths, several ends, and no old end at all.

use super::{sorted, sorted_ids};
use crate::support::{STEADY, Sandbox, VERY_SURE, flaky};

/// 0, 1, 5, 9 and 10 are the mainline; 5 merges 2 to 4, and 9 merges 6 to 8.
fn two_pull_requests(culprit: usize) -> (Sandbox, Vec<String>) {
    let repo = Sandbox::new();
    let parents: [&[usize]; 11] = [
        &[],
        &[0],
        &[1],
        &[2],
        &[3],
        &[1, 4],
        &[1],
        &[6],
        &[7],
        &[5, 8],
        &[9],
    ];
    let ids = repo.import(&parents.map(<[usize]>::to_vec), culprit);
    (repo, ids)
}

#[test]
fn the_first_parent_gives_the_merge_and_descending_gives_both() {
    let (repo, ids) = two_pull_requests(7);
    let probe = flaky(0, 50);
    repo.search(&ids[0], &["--first-parent", &probe])
        .says("--descend")
        .blames(&ids[9]);
    let result = repo.search(&ids[0], &["--descend", &probe]).blames(&ids[7]);
    assert_eq!(sorted_ids(&result["merges"]), [ids[9].clone()]);
    repo.search(&ids[0], &[&probe])
        .says("reached the mainline")
        .blames(&ids[7]);
}

#[test]
fn the_pull_request_stands_when_its_inside_cannot_be_tested() {
    let (repo, ids) = two_pull_requests(7);
    let result = repo
        .search(
            &ids[0],
            &["--descend", "--build", "! grep -qx '[67]' n", STEADY],
        )
        .expect(2)
        .json();
    assert_eq!(sorted_ids(&result["merges"]), [ids[9].clone()]);
    assert_eq!(sorted_ids(&result["candidates"]), sorted(&ids[6..=8]));
}

#[test]
fn a_merge_of_two_good_parents_is_blamed_and_the_report_says_why() {
    let (repo, ids) = two_pull_requests(9);
    for scope in [&["--descend", STEADY][..], &[STEADY]] {
        repo.search(&ids[0], scope)
            .says("Both parents of this merge are good")
            .blames(&ids[9]);
    }
}

#[test]
fn good_commits_may_be_several_and_off_the_mainline() {
    let (repo, ids) = two_pull_requests(7);
    repo.search(&ids[4], &["--good", &ids[6], STEADY])
        .blames(&ids[7]);
    repo.search(&ids[3], &["--first-parent", STEADY])
        .blames(&ids[9]);
    repo.search(&ids[4], &["--bad", &ids[8], STEADY])
        .blames(&ids[7]);
}

#[test]
fn a_bad_merge_base_is_explained() {
    let (repo, ids) = two_pull_requests(1);
    let undone_on_the_branch = "test ! -e bug || grep -qx 4 n";
    let result = repo
        .search(&ids[4], &["--bad", &ids[8], undone_on_the_branch])
        .expect(3)
        .json();
    assert_eq!(sorted_ids(&result["candidates"]), [ids[1].clone()]);
}

#[test]
fn paths_and_priors_are_relative_to_where_the_user_stands() {
    let mut repo = Sandbox::new();
    let mut ids = Vec::new();
    for n in 0..32 {
        repo.write(if n % 8 == 0 { "net/code" } else { "other" }, n.to_string());
        ids.push(repo.commit("work"));
    }
    repo.dir.push("net");
    let probe = "test $(cat code) -lt 16";
    let runs = |repo: &Sandbox, hint: &[&str]| {
        let result = repo
            .search(
                &ids[0],
                &[hint, &["--deterministic", "--no-hints", probe]].concat(),
            )
            .blames(&ids[16]);
        result["runs"].as_u64().unwrap()
    };
    let unaided = runs(&repo, &[]);
    assert!(
        runs(&repo, &["--path", "code"]) < unaided && runs(&repo, &["--prior", ".=100"]) < unaided
    );
    repo.search(&ids[0], &["--path", "other", probe])
        .expect(4)
        .says("net/other");

    repo.search(&ids[0], &["--path", "code", "--max-runs", "1", probe])
        .expect(6);
    repo.dir.pop();
    assert_eq!(
        repo.culprit(&["resume", "--json"]).blames(&ids[16])["range"]["suspects"],
        3
    );
}

#[test]
fn past_results_save_runs_and_unknown_commits_are_counted() {
    let (repo, ids) = Sandbox::line(64, 40);
    let row =
        |n: usize, outcome: &str| format!("{},{outcome}\n", ids[n][..10].to_uppercase()).repeat(15);
    repo.write(
        "../past.csv",
        format!(
            "commit,outcome\n{}{}feedfacefeed,pass\n",
            row(38, "success"),
            row(41, "FAIL")
        ),
    );
    let runs = |result: serde_json::Value| result["runs"].as_u64().unwrap();
    let informed = repo
        .search(&ids[0], &["--no-hints", "--history", "../past.csv", STEADY])
        .says("1 result for unknown")
        .blames(&ids[40]);
    let unaided = repo.search(&ids[0], &["--no-hints", STEADY]);
    assert!(runs(informed) + 3 < runs(unaided.blames(&ids[40])));
}

fn look_back(repo: &Sandbox, arguments: &[&str]) -> crate::support::Ran {
    repo.culprit(
        &[
            &["run", "--json", "--seed", "1", "--build-cost", "1"],
            arguments,
        ]
        .concat(),
    )
}

#[test]
fn with_no_good_commit_the_search_steps_back_only_as_far_as_it_must() {
    for (culprit, probe) in [
        (300, STEADY.to_owned()),
        (290, flaky(0, 50)),
        (200, flaky(10, 90)),
        (1, STEADY.to_owned()),
    ] {
        let (repo, ids) = Sandbox::line(300, culprit);
        // Far back, the probe fails for another reason.
        let probe = if culprit > 1 {
            format!("test $(cat n) -gt 20 && {{ {probe}; }}")
        } else {
            probe
        };
        look_back(&repo, &[&probe]).blames(&ids[culprit]);
    }
    let (repo, _) = Sandbox::line(30, 0);
    look_back(&repo, &[STEADY])
        .expect(5)
        .says("as far back as the root commit");
    look_back(&repo, &["--min-rate", "20%", "true"])
        .expect(5)
        .says("never failed");
}

#[test]
fn a_steady_failure_is_searched_from_the_first_pass() {
    let (repo, ids) = Sandbox::line(300, 260);
    let noted = format!(
        "echo $(cat n) >>'{}'; {STEADY}",
        repo.outside("runs").display()
    );
    look_back(&repo, &[&noted]).blames(&ids[260]);
    let runs = repo.read("../runs");
    assert_eq!(
        runs.split_whitespace().filter(|it| *it == "236").count(),
        1,
        "{runs}"
    );
}

#[test]
fn a_first_pass_by_luck_is_given_up_for_an_older_end() {
    for jobs in ["-j1", "-j3"] {
        let (repo, ids) = Sandbox::line(300, 260);
        // The stride that ends at 296 passes once, and so do the commits after it.
        let marks = repo.outside("passed-");
        let lucky = format!(
            "n=$(cat n); test $n -ge 296 -a $n -lt 299 && mkdir '{}'$n",
            marks.display()
        );
        let ran = look_back(&repo, &[jobs, &format!("{lucky} || {STEADY}")]);
        let ran = if jobs == "-j1" {
            ran.says("one pass is too little")
        } else {
            ran
        };
        ran.blames(&ids[260]);
    }
}

#[test]
fn stepping_back_finds_a_change_just_short_of_commits_that_are_too_old_to_test() {
    // The strides end at 236, which can be tested, and at 44 and 0, which cannot.
    let recent = |probe: &str| format!("test $(cat n) -ge 100 || exit 125; {probe}");
    for (culprit, options) in [
        (101, &[&*recent(STEADY)][..]),
        (101, &["--deterministic", &recent(STEADY)]),
        (230, &["--find", "fix", &recent("test -e bug")]),
        (130, &["-j3", VERY_SURE, &recent(&flaky(0, 50))]),
    ] {
        let (repo, ids) = Sandbox::line(300, culprit);
        look_back(&repo, options).blames(&ids[culprit]);
    }
    let (repo, ids) = Sandbox::line(300, 100);
    let edge = format!("can be run, which is to {}", &ids[100][..9]);
    let result = look_back(&repo, &[&recent(STEADY)]).expect(6).says(&edge);
    assert!(result.json()["builds"].as_u64().unwrap() < 30);
}

#[test]
fn stepping_back_keeps_to_one_kind_of_failure() {
    let young = |probe: &str| {
        format!("test $(cat n) -ge 100 || {{ echo 'error: no such test'; exit 4; }}; {probe}")
    };
    let (repo, ids) = Sandbox::line(300, 130);
    for probe in [STEADY.to_owned(), flaky(0, 30)] {
        look_back(&repo, &[&young(&probe)]).blames(&ids[130]);
    }
    look_back(&repo, &["--deterministic", &young(STEADY)]).blames(&ids[130]);

    // One bug may word its failure in two ways, or differently at every commit.
    let reworded = format!("{STEADY} || {{ test $(cat n) -gt 270 && exit 2; exit 1; }}");
    look_back(&repo, &[&young(&reworded)]).blames(&ids[130]);
    let restless = format!("{STEADY} || exit $(($(cat n) % 100 + 1))");
    let result = look_back(&repo, &[&restless]).blames(&ids[130]);
    assert!(result["builds"].as_u64().unwrap() < 30, "{result:#}");

    // The first failure that the search meets may be the other one, also where builds are slow.
    let (newest, ids) = Sandbox::line(102, 102);
    for cost in ["1", "1000000"] {
        let options = ["run", "--json", "--seed", "1", "--build-cost", cost];
        newest
            .culprit(&[&options[..], &[&young(STEADY)]].concat())
            .blames(&ids[102]);
    }

    // A test that has failed since it was written.
    let born_failing = look_back(&repo, &[&young("false")]).says("error: no such test");
    assert!(born_failing.json()["culprit"].is_null());
}

#[test]
fn ends_that_are_typed_as_for_git_bisect_start_are_not_taken_for_the_probe() {
    let (repo, _) = Sandbox::line(4, 2);
    let ran = repo.culprit(&["run", "HEAD", "HEAD~4", "--", STEADY]);
    ran.expect(1).says("--good OLD --bad NEW");
}

#[test]
fn a_shallow_clone_names_the_command_that_deepens_it_or_runs_it() {
    for depth in ["1", "10"] {
        let (mut repo, ids) = Sandbox::line(40, 12);
        repo.git(&[
            "clone",
            "-q",
            "--depth",
            depth,
            &format!("file://{}", repo.dir.display()),
            "../shallow",
        ]);
        repo.dir = repo.outside("shallow");
        let result = look_back(&repo, &[STEADY])
            .expect(6)
            .says("git fetch --unshallow")
            .json();
        assert!(result["culprit"].is_null());
        repo.culprit(&["resume", "--json", "--deepen"])
            .blames(&ids[12]);
    }
}

#[test]
fn an_untestable_merge_base_casts_no_doubt_on_a_culprit_whose_parent_passes() {
    let repo = Sandbox::new();
    let parents = [vec![], vec![0], vec![1], vec![1], vec![3], vec![4], vec![5]];
    let ids = repo.import(&parents, 5);
    let probe = "test $(cat n) != 1 || exit 125; test ! -e bug";
    let ran = repo.search(&ids[2], &[probe]).says("cannot be tested");
    let warnings = ran.blames(&ids[5])["warnings"].to_string();
    assert!(!warnings.contains("merge base"), "{warnings}");
}
