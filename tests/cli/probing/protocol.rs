//! What a probe is given, and what its status, output and report are taken to mean.

use std::collections::HashSet;

use super::{is_alive, total};
use crate::support::{BINARY, Ran, STEADY, Sandbox, flaky, have};

#[test]
fn every_status_from_1_to_127_but_125_fails() {
    let (sandbox, ids) = Sandbox::line(4, 2);
    for status in [1, 124, 126, 127] {
        let probe = format!("{STEADY} || exit {status}");
        sandbox.steady(&ids[0], &[&probe]).blames(&ids[2]);
    }
    let probe = format!("{STEADY} || exit 125");
    let result = sandbox.steady(&ids[0], &[&probe]).json();
    assert_eq!(total(&result, "failures"), 0);
    assert!(total(&result, "skips") > 0);
}

#[test]
fn a_crash_aborts_and_the_search_resumes_with_its_runs() {
    for crash in ["exit 255", "kill -s SEGV $$"] {
        let (sandbox, ids) = Sandbox::line(8, 5);
        let probe = format!("echo >>$NOTES/runs; test $(cat n) = 5 && {crash}; {STEADY}");
        let aborted = sandbox
            .begin(&ids[0], &["--deterministic", &probe])
            .finish();
        assert!(aborted.stderr.contains("--on-crash"), "{aborted:?}");
        assert_eq!(aborted.expect(7).json()["verdict"], "aborted");

        let mut resume = sandbox.command(BINARY);
        resume.args(["resume", "--json", "--on-crash", "fail"]);
        let result = Ran::of(resume.env("NOTES", sandbox.outside(""))).blames(&ids[5]);
        // Only the run that aborted was made twice.
        assert_eq!(
            total(&result, "runs") + 1,
            sandbox.notes("runs").len() as u64
        );
    }
}

#[test]
fn status_255_after_a_fatal_error_is_a_failure_and_a_missing_name_is_none() {
    for (lacks, fails) in [
        (
            "PHP Fatal error:  Uncaught Error: Call to undefined method Cart::sum() in /a.php:3",
            "PHP Fatal error:  Uncaught TypeError: no list in /a.php:3",
        ),
        (
            "Undefined subroutine &Cart::sum called at a.t line 3.",
            "Not an ARRAY reference at lib/Cart.pm line 9.",
        ),
    ] {
        let (sandbox, ids) = Sandbox::line(12, 9);
        let probe = format!(
            "case $(cat n) in [0-6]) echo '{lacks}';; [78]) exit;; *) echo '{fails}';; esac
            echo '  thrown in /a.php on line 3'; exit 255"
        );
        sandbox.search(&ids[0], &[&probe]).blames(&ids[9]);
        let by_status = sandbox.search(&ids[0], &["--fresh", "--no-detect", &probe]);
        by_status.expect(7);
    }
}

#[test]
fn a_crash_can_be_skipped() {
    let (sandbox, ids) = Sandbox::line(6, 3);
    let probe = format!("test $(cat n) = 3 && exit 139; {STEADY}");
    let result = sandbox
        .steady(&ids[0], &["--on-crash", "skip", &probe])
        .expect(2)
        .json();
    assert_eq!(result["candidates"].as_array().unwrap().len(), 2);
}

#[test]
fn a_probe_that_cannot_run_at_the_good_end_blames_nobody() {
    let (sandbox, ids) = Sandbox::line(4, 2);
    sandbox.write("plain.sh", "exit 0");
    let commands: [&[&str]; 6] = [
        &["./mistyped.sh"],
        &["no-such-program"],
        &["no-such-program --flag"],
        &["sh", "mistyped.sh"],
        &["./plain.sh"],
        &["exit 127"],
    ];
    for command in commands {
        let result = sandbox
            .search(&ids[0], command)
            .expect(7)
            .says("cannot run")
            .json();
        assert_eq!(total(&result, "failures"), 0, "{command:?}");
    }
}

#[test]
fn a_first_127_is_checked_once_and_the_check_is_counted() {
    let (sandbox, ids) = Sandbox::line(16, 3);
    let probe = format!("echo >>$NOTES/runs; {STEADY} || exit 127");
    let result = sandbox
        .begin(&ids[0], &["--deterministic", &probe])
        .finish()
        .blames(&ids[3]);
    assert_eq!(sandbox.logs("-check.log").len(), 1);
    assert_eq!(result["runs"], sandbox.notes("runs").len());
}

#[test]
fn a_command_that_the_script_misses_is_not_a_missing_script() {
    let (sandbox, ids) = Sandbox::line(6, 4);
    sandbox.script("../check.sh", &format!("{STEADY} || ./absent.sh"));
    let ran = sandbox.steady(&ids[0], &["sh", "../check.sh"]);
    ran.says("126 or 127 often means").blames(&ids[4]);
}

#[test]
fn a_search_for_a_fix_checks_127_against_the_new_end() {
    let (sandbox, ids) = Sandbox::line(6, 4);
    sandbox
        .steady(&ids[0], &["--find", "fix", "test -e bug || exit 127"])
        .blames(&ids[4]);
}

#[test]
fn the_build_runs_once_per_checkout_and_a_broken_one_is_not_blamed() {
    let (sandbox, ids) = Sandbox::line(30, 22);
    let build = "cat n >>$NOTES/builds; echo compiling; test $(cat n) != 15 && cp n built";
    let probe = format!("test $(cat n) = $(cat built) || exit 255; {}", flaky(0, 60));
    let result = sandbox
        .begin(&ids[0], &["--build", build, &probe])
        .finish()
        .blames(&ids[22]);
    assert_eq!(result["builds"], sandbox.notes("builds").len());
    assert!(result["runs"].as_u64() > result["builds"].as_u64());
    assert!(
        sandbox
            .logs("-build.log")
            .iter()
            .all(|log| log == "compiling\n")
    );
}

#[test]
fn a_build_that_failed_is_tried_again() {
    let (sandbox, ids) = Sandbox::line(2, 1);
    let build = "test $(cat n) != 1 || ! mkdir $NOTES/once";
    let search = sandbox.begin(&ids[0], &["--deterministic", "--build", build, STEADY]);
    assert_eq!(total(&search.finish().blames(&ids[1]), "skips"), 1);
}

#[test]
fn another_failure_is_not_taken_for_the_one_that_match_names() {
    let (sandbox, ids) = Sandbox::line(12, 9);
    let probe = "test -e bug && echo 'wrong sum' >&2 && exit 1; test $(cat n) -lt 3 && exit; \
                 test $(cat n) -gt 7 && exit; echo no network; exit 1";
    let skipping = sandbox
        .steady(&ids[0], &["--no-hints", "--match", "^wrong s.m$", probe])
        .blames(&ids[9]);
    assert!(total(&skipping, "skips") > 0);
    let passing = ["--match", "wrong", "--on-other", "pass", probe];
    assert_eq!(
        total(&sandbox.steady(&ids[0], &passing).blames(&ids[9]), "skips"),
        0
    );
}

#[test]
fn a_failure_that_changes_its_form_is_blamed_where_it_began() {
    let (sandbox, ids) = Sandbox::line(12, 3);
    let probe = format!(
        "{STEADY} && exit; test $(cat n) -gt 9 && echo wrong sum || echo no network; exit 1"
    );
    sandbox
        .search(&ids[0], &[&probe])
        .says(&format!("the new end shows only from {} on", &ids[10][..9]))
        .blames(&ids[3]);
}

#[test]
fn a_timeout_ends_the_whole_tree() {
    if !have("setsid") || !have("timeout") {
        return;
    }
    let (sandbox, ids) = Sandbox::line(1, 1);
    sandbox.script("../child", "echo $$ >>$NOTES/children; exec sleep 600");
    let probe = format!(
        "{STEADY} && exit; ../child & (setsid ../child >/dev/null 2>&1 &); timeout 600 ../child & \
         trap '' TERM; ../child"
    );
    let options = [
        "--deterministic",
        "--timeout",
        "2s",
        "--on-timeout",
        "fail",
        &probe,
    ];
    sandbox.begin(&ids[0], &options).finish().blames(&ids[1]);
    let children = sandbox.notes("children");
    assert!(
        children.len() >= 4 && !children.iter().any(|id| is_alive(id)),
        "{children:?}"
    );
}

#[test]
fn a_timeout_can_be_untestable_and_its_last_words_are_logged() {
    let (sandbox, ids) = Sandbox::line(1, 1);
    let probe = format!("{STEADY} && exit; trap 'echo stuck; exit 0' TERM; sleep 600 & wait");
    let result = sandbox
        .steady(&ids[0], &["--timeout=1s", "--on-timeout=skip", &probe])
        .says("timed out")
        .json();
    assert_eq!(total(&result, "failures"), 0);
    assert!(sandbox.logs(".log").contains(&"stuck\n".into()));
}

#[test]
fn the_probe_gets_its_variables_and_no_way_back_to_the_users_repository() {
    let (sandbox, ids) = Sandbox::line(6, 3);
    let probe = format!(
        r#"echo $CULPRIT_RUN >>"$NOTES/runs"; echo $CULPRIT_WORKER >>"$NOTES/workers"
        test "$CULPRIT_COMMIT" = $(git rev-parse HEAD) && test "$CULPRIT_SEED" -ge 0 &&
        test "$CULPRIT_WORKTREE" = "$(pwd -P)" && test "$CULPRIT_REPO" = "$NOTES"project &&
        ! read -r line || exit 255; {STEADY}"#
    );
    let mut command = sandbox.command(BINARY);
    command.args(["run", "--json", "-j2", "--good", &ids[0], &probe]);
    command
        .env("GIT_DIR", sandbox.dir.join(".git"))
        .env("NOTES", sandbox.outside(""));
    sandbox.write("../typed", "a line that no probe may read\n");
    command.stdin(std::fs::File::open(sandbox.outside("typed")).unwrap());
    Ran::of(&mut command).blames(&ids[3]);
    let distinct = |name| sandbox.notes(name).into_iter().collect::<HashSet<_>>();
    assert_eq!(distinct("runs").len(), sandbox.notes("runs").len());
    assert_eq!(distinct("workers"), ["0".into(), "1".into()].into());
}

#[test]
fn several_words_reach_the_program_without_a_shell() {
    let (sandbox, ids) = Sandbox::line(2, 1);
    sandbox.script(
        "../check",
        &format!("test \"$1\" = '$a; *' || exit 255; {STEADY}"),
    );
    sandbox
        .steady(&ids[0], &["../check", "$a; *"])
        .blames(&ids[1]);
}

/// A probe that reports the test `other` as failed, and `sum` with this body.
fn reporting(body: &str) -> String {
    format!(
        r#"mkdir -p out; echo "<testsuite><testcase name='other'><failure/></testcase>
        <testcase classname='t.K' name='sum'>{body}</testcase></testsuite>" >out/TEST-a.xml; exit 1"#
    )
}

#[test]
fn one_test_is_judged_from_a_file_a_folder_or_a_glob() {
    let (sandbox, ids) = Sandbox::line(6, 4);
    let probe = reporting("$(test -e bug && echo '<failure/>')");
    for place in ["out/TEST-a.xml", "out", "*/TEST-*.xml"] {
        sandbox
            .search(&ids[0], &["--test", "sum", "--junit", place, &probe])
            .blames(&ids[4]);
    }
    let absent = sandbox.steady(&ids[0], &["--test", "sun", "--junit", "out", &probe]);
    absent.expect(4).says("no test sun");
}

#[test]
fn reruns_in_a_report_count_as_runs() {
    let (sandbox, ids) = Sandbox::line(3, 2);
    let probe = reporting("$(test -e bug && echo '<flakyFailure/><flakyFailure/>')");
    let result = sandbox
        .search(&ids[0], &["--test", "sum", "--junit", "out", &probe])
        .blames(&ids[2]);
    let new = &result["rates"]["new"];
    assert_eq!(
        new["failures"].as_u64().unwrap() * 3,
        new["runs"].as_u64().unwrap() * 2
    );
}

#[test]
fn a_stale_report_is_never_read() {
    let (sandbox, ids) = Sandbox::line(4, 2);
    let build = format!("({}); true", reporting("<failure/>"));
    let options = ["--test", "sum", "--junit", "out", "--build", &build, "true"];
    let result = sandbox
        .steady(&ids[0], &options)
        .expect(4)
        .says("wrote no report")
        .json();
    assert_eq!(total(&result, "failures"), 0);
}

#[test]
fn workers_may_not_share_a_report() {
    let (sandbox, ids) = Sandbox::line(4, 2);
    let shared = sandbox.outside("report").display().to_string();
    let refused = sandbox.steady(
        &ids[0],
        &["-j2", "--test", "sum", "--junit", &shared, "true"],
    );
    refused.expect(1).says("$CULPRIT_WORKER");

    let own = format!("{shared}$CULPRIT_WORKER");
    let probe = reporting("$(test -e bug && echo '<failure/>')").replace("out/TEST-a.xml", &own);
    sandbox
        .steady(&ids[0], &["-j2", "--test", "sum", "--junit", &own, &probe])
        .blames(&ids[2]);
}
