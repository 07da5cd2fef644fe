//! `run --explain`, and the log events in the report of a flaky search.

use std::process::Stdio;

use serde_json::Value;

use crate::locate::{CRATE, MANIFEST, have_llvm_tools, have_pytest_cov};
use crate::support::{BINARY, Ran, Sandbox, have, wait_until};

/// A history in which `file` goes from `before` to `after`. Returns its first commit and that one.
fn history(
    others: &[(&str, &str)],
    file: &str,
    before: &str,
    after: &str,
) -> (Sandbox, String, String) {
    let sandbox = Sandbox::new();
    for (path, text) in others {
        sandbox.write(path, text);
    }
    sandbox.write(file, before);
    let first = sandbox.commit("first");
    sandbox.write(file, after);
    sandbox.write("notes.txt", "unrelated\n");
    let culprit = sandbox.commit("culprit");
    sandbox.write("later.txt", "later\n");
    sandbox.commit("later");
    (sandbox, first, culprit)
}

/// A field of the step of that name.
#[track_caller]
fn step<'a>(result: &'a Value, name: &str, field: &str) -> &'a str {
    let steps = result["explanation"].as_array().unwrap();
    let step = steps.iter().find(|step| step["step"] == name);
    step.and_then(|step| step[field].as_str())
        .unwrap_or_else(|| panic!("{name}: {steps:#?}"))
}

#[track_caller]
fn assert_step(result: &Value, name: &str, field: &str, text: &str) {
    assert!(
        step(result, name, field).contains(text),
        "{:#}",
        result["explanation"]
    );
}

fn ran(result: &Value) -> Vec<bool> {
    let steps = result["explanation"].as_array().unwrap().iter();
    steps.map(|step| step["ran"] == true).collect()
}

const STEADY: [&str; 3] = ["--explain", "--", "! grep -q broken data"];

fn steady_history() -> (Sandbox, String, String) {
    history(&[], "data", "fine\n", "broken\n")
}

#[test]
fn no_two_runs_of_a_search_and_its_explanation_share_a_number() {
    let (sandbox, first, culprit) = steady_history();
    let numbers = sandbox.outside("numbers");
    let probe = format!("echo $CULPRIT_RUN >>{}; {}", numbers.display(), STEADY[2]);
    let result = sandbox
        .search(&first, &["--explain", &probe])
        .blames(&culprit);
    assert_eq!(ran(&result)[..2], [true; 2]);
    let numbers = sandbox.read(numbers);
    let distinct: std::collections::HashSet<_> = numbers.lines().collect();
    assert_eq!(result["runs"], distinct.len(), "{numbers}");
}

#[test]
fn the_steps_go_by_the_failure_that_the_search_followed() {
    let beside_a_broken_case = "echo 'not ok 1 - network'
        grep -q broken data && printf 'not '; echo 'ok 2 - data'; echo 1..2; exit 1";
    let hangs = "! grep -q broken data || sleep 600";
    let hang = ["--timeout=2s", "--deterministic", hangs];
    for probe in [&[beside_a_broken_case][..], &hang] {
        let (sandbox, first, culprit) = steady_history();
        let result = sandbox.search(&first, &[&["--explain"], probe].concat());
        let result = result.blames(&culprit);
        assert_step(&result, "revert", "result", "Confirmed");
        assert_step(&result, "reduce", "detail", "+broken");
        assert!(!step(&result, "reduce", "detail").contains("notes.txt"));
    }
}

#[test]
fn cases_that_the_commit_adds_are_no_part_of_the_failure() {
    let (sandbox, first, culprit) = steady_history();
    let probe = "test -e notes.txt && printf ....; grep -q broken data || exit 0; echo .F
        echo error: bad data; exit 1";
    let result = sandbox.search(&first, &["--explain", probe]);
    let result = result.blames(&culprit);
    assert_step(&result, "reduce", "detail", "+broken");
    assert!(!step(&result, "reduce", "detail").contains("notes.txt"));
}

#[test]
fn a_revert_that_does_not_load_refutes_nothing() {
    let (sandbox, first, culprit) = steady_history();
    let probe = "test -e later.txt -a ! -e notes.txt && echo 'ImportError: notes' && exit 2
        ! grep -q broken data";
    let result = sandbox.search(&first, &["--explain", probe]);
    let result = result.blames(&culprit);
    assert_step(&result, "revert", "experiment", "only the hunks");
    assert_step(&result, "revert", "result", "Confirmed");
}

#[test]
fn the_error_leads_the_lines_that_a_test_runner_frames_it_in() {
    let (sandbox, first, culprit) = steady_history();
    let probe = "grep -q broken data || exit 0
        printf '%s\\n' 'F [100%]' FAILURES test_sum 'def test_sum():' 'a = [1]' '> check(a)' \\
            'E ValueError: no total' 'short summary'; exit 1";
    let result = sandbox
        .search(&first, &["--explain", probe])
        .blames(&culprit);
    assert_step(&result, "logs", "result", "ValueError: no total");
}

#[test]
fn the_demo_shows_the_whole_chain() {
    let result = Sandbox::folder()
        .culprit(&["demo", "--explain", "--json", "--seed", "1"])
        .expect(0)
        .json();
    assert_eq!(ran(&result), [true; 4], "{:#}", result["explanation"]);
    assert_step(
        &result,
        "revert",
        "result",
        "Confirmed: the failure goes away",
    );
    assert_step(
        &result,
        "reduce",
        "detail",
        "+    echo $((count / page_size + 1))",
    );
    assert!(!step(&result, "reduce", "detail").contains("+# Splits"));
    assert_step(
        &result,
        "locate",
        "detail",
        "echo $((count / page_size + 1))",
    );
    assert_step(&result, "logs", "result", "the last page is empty");
}

#[test]
fn a_flaky_search_ranks_its_logs_unasked_and_a_steady_one_does_not() {
    let (sandbox, first, culprit) = steady_history();
    let probe = "echo run $CULPRIT_RUN; grep -q broken data || { echo old code; exit; }
                 echo new code; test $((CULPRIT_SEED % 3)) != 0 || { echo lost the race; exit 1; }";
    let result = sandbox
        .search(&first, &["--confidence", "99.99%", "--", probe])
        .blames(&culprit);
    assert_eq!(ran(&result), [true]);
    assert_step(&result, "logs", "result", "lost the race");
    assert!(!step(&result, "logs", "detail").contains("code"));
    let commits = result["commits"].as_array().unwrap().iter();
    assert_eq!(
        result["runs"],
        commits.map(|it| it["runs"].as_u64().unwrap()).sum::<u64>()
    );

    let result = sandbox
        .search(&first, &["--", "! grep broken data"])
        .blames(&culprit);
    assert!(ran(&result).is_empty());
}

#[test]
fn a_step_that_cannot_run_says_why_and_the_verdict_stands() {
    let (sandbox, first, culprit) = steady_history();
    let result = sandbox.search(&first, &STEADY).blames(&culprit);
    assert_eq!(ran(&result), [true, true, false, true]);
    assert_step(&result, "locate", "result", "git culprit locate --commit");
    assert_eq!(
        sandbox.culprit(&["status", "--json"]).json()["explanation"],
        result["explanation"]
    );

    let probe = "! git grep -q broken $CULPRIT_COMMIT";
    let result = sandbox
        .search(&first, &["--explain", "--no-checkout", "--", probe])
        .blames(&culprit);
    assert_eq!(ran(&result), [false, false, false, true]);
    assert_step(&result, "revert", "result", "--no-checkout");
}

#[test]
fn explaining_keeps_to_the_budget_and_can_be_resumed() {
    let (sandbox, first, culprit) = steady_history();
    let probe = format!(
        "echo >>'{}'; ! grep -q broken data",
        sandbox.outside("starts").display()
    );
    let starts = || sandbox.read("../starts").len();
    sandbox
        .search(&first, &["--deterministic", "--", &probe])
        .blames(&culprit);
    let searching = starts();
    let limit = (searching + 1).to_string();
    let limited = [
        "--deterministic",
        "--explain",
        "--max-runs",
        &limit,
        "--",
        &probe,
    ];
    let result = sandbox.search(&first, &limited).blames(&culprit);
    assert_eq!(starts(), 2 * searching + 1);
    assert_eq!(ran(&result), [true, false, false, true]);
    assert_step(&result, "reduce", "result", "--max-runs is used up");

    let resume = || {
        sandbox
            .culprit(&["resume", "--explain", "--json"])
            .blames(&culprit)
    };
    let result = resume();
    assert_step(&result, "reduce", "detail", "+broken");
    assert_eq!(result["runs"], starts() - searching);
    assert_eq!(resume()["runs"], starts() - searching);
    assert_eq!(
        result["runs"],
        starts() - searching,
        "a whole explanation is not made again"
    );
}

#[test]
fn explaining_has_a_budget_of_its_own_and_says_so_first() {
    // Every line is needed, which takes more runs to show than the budget has.
    let lines: String = (0..120).map(|line| format!("{line}\n")).collect();
    let (sandbox, first, culprit) = history(&[], "data", "", &lines);
    let probe = [
        "--explain",
        "--deterministic",
        "--",
        "test $(wc -l <data) -lt 120",
    ];
    let searched = sandbox.search(&first, &probe[1..]).blames(&culprit)["runs"].as_u64();
    let result = sandbox
        .search(&first, &probe)
        .says("at most 100 more runs")
        .blames(&culprit);
    assert!(result["runs"].as_u64().unwrap() <= searched.unwrap() + 100);
    assert_step(&result, "reduce", "result", "cut short");
}

#[test]
fn a_stored_explanation_is_read_and_not_made_again() {
    let (sandbox, first, culprit) = steady_history();
    let searched = sandbox.search(&first, &STEADY[1..]).blames(&culprit);
    let journal = ".git/culprit/searches/1/journal.jsonl";
    sandbox.write(
        journal,
        sandbox.read(journal) + include_str!("../fixtures/explained-stop.jsonl"),
    );
    let result = sandbox
        .culprit(&["resume", "--explain", "--json"])
        .blames(&culprit);
    assert_step(&result, "revert", "hypothesis", "Reverting 1a2b3c4d5");
    assert_eq!(result["runs"], searched["runs"].as_u64().unwrap() + 9);
}

#[test]
fn a_second_cause_refutes_the_revert() {
    let (sandbox, first, culprit) = steady_history();
    sandbox.write("later.txt", "broken\n");
    sandbox.commit("another fault");
    let result = sandbox.search(
        &first,
        &["--explain", "--", "! grep -qs broken data later.txt"],
    );
    assert_step(&result.blames(&culprit), "revert", "result", "Refuted");
}

#[test]
fn a_commit_that_others_built_on_is_reverted_in_part() {
    let (sandbox, first, culprit) = steady_history();
    sandbox.write("notes.txt", "rewritten\n");
    sandbox.commit("build on it");
    let result = sandbox.search(&first, &STEADY).blames(&culprit);
    assert_step(&result, "revert", "experiment", "only the hunks");
    assert_step(&result, "revert", "result", "Confirmed");

    sandbox.write("data", "broken still\n");
    sandbox.commit("build on that part too");
    let result = sandbox.search(&first, &STEADY).blames(&culprit);
    assert_step(&result, "revert", "result", "does not apply");

    let (sandbox, first, culprit) = history(&[], "a", "fine\n", "broken\n");
    sandbox.git(&["rm", "-q", "a"]);
    sandbox.commit("remove the file, and keep the notes");
    let result = sandbox.search(&first, &["--explain", "grep -q fine a"]);
    let result = result.blames(&culprit);
    assert_step(&result, "revert", "result", "(a: does not exist in index)");
}

#[test]
fn reverting_a_fix_brings_the_failure_back() {
    let (sandbox, first, culprit) = history(&[], "data", "broken\n", "fine\n");
    let result = sandbox
        .search(&first, &[&["--find", "fix"], &STEADY[..]].concat())
        .blames(&culprit);
    assert_step(
        &result,
        "revert",
        "result",
        "Confirmed: the failure comes back",
    );
}

#[test]
fn an_interruption_keeps_the_verdict() {
    let (sandbox, first, culprit) = steady_history();
    // Only the reverted end has the later file without the fault.
    let waiting = sandbox.outside("waiting");
    let probe = format!(
        "grep -q broken data && exit 1; test -e later.txt || exit 0; touch '{}'; sleep 600",
        waiting.display()
    );
    let mut command = sandbox.command(BINARY);
    command.args(["run", "--json", "--explain", "--good", &first, "--", &probe]);
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| waiting.exists());
    Ran::of(
        sandbox
            .command("sh")
            .args(["-c", &format!("kill -INT {}", child.id())]),
    )
    .expect(0);
    let result = Ran::from(child.wait_with_output().unwrap())
        .expect(130)
        .json();
    assert_eq!(result["culprit"]["id"], culprit);
    assert_step(&result, "revert", "result", "interrupted");
    assert_eq!(
        sandbox.culprit(&["status", "--json"]).json()["culprit"]["id"],
        culprit
    );
}

#[test]
fn the_users_tree_is_left_as_it_was() {
    let (sandbox, first, culprit) = steady_history();
    let result = sandbox
        .search(&first, &[&["--in-place"], &STEADY[..]].concat())
        .blames(&culprit);
    assert_step(&result, "revert", "result", "Confirmed");
    assert_eq!(
        sandbox.git(&["status", "--porcelain", "--branch"]),
        "## main"
    );
}

#[test]
fn of_several_culprits_the_main_one_is_explained_by_its_own_tests() {
    let (sandbox, first, _) = steady_history();
    sandbox.write("later.txt", "broken\n");
    let culprit = sandbox.commit("break two more");
    let probe = r#"for test in a:data b:later.txt c:later.txt; do
            echo "<testcase name='${test%:*}'>$(grep -qs broken ${test#*:} && echo '<failure/>')</testcase>"
        done | { echo '<testsuite>'; cat; echo '</testsuite>'; } >r.xml; ! grep -q failure r.xml"#;
    let options = [
        "--explain",
        "--deterministic",
        "--junit",
        "r.xml",
        "--each-test",
        "--",
        probe,
    ];
    let result = sandbox.search(&first, &options).blames(&culprit);
    assert_step(&result, "revert", "result", "Confirmed");
    assert_step(&result, "reduce", "detail", "later.txt");
}

/// The culprit changes three distant lines of `work`, of which the second makes the cost rise.
fn costlier_history() -> (Sandbox, String, String) {
    let gap = "#\n".repeat(9);
    let work = |a, cost, b| format!("a={a}\n{gap}cost={cost}\n{gap}b={b}\n");
    history(&[], "work", &work(1, 400, 1), &work(2, 520, 2))
}

#[test]
fn the_hunk_that_moves_a_number_is_found_with_and_without_noise() {
    for (noise, confirmed) in [(1, false), (40, true)] {
        let (sandbox, first, culprit) = costlier_history();
        let probe = format!(". ./work; echo took $((cost + CULPRIT_SEED % {noise})) ms");
        let options = [
            "--explain",
            "--metric-regex",
            r"took (\d+ ms)",
            "--",
            &probe,
        ];
        let result = sandbox.search(&first, &options).blames(&culprit);
        assert_eq!(ran(&result), [true; 2], "{:#}", result["explanation"]);
        assert_step(
            &result,
            "revert",
            "result",
            "Confirmed: the slowdown goes away",
        );
        assert_step(
            &result,
            "reduce",
            "result",
            "1 of 4 changed lines, in 1 hunk",
        );
        assert_step(&result, "reduce", "detail", "+cost=520");
        let said = step(&result, "reduce", "result");
        assert_eq!(said.contains("Confirmed by coin"), confirmed, "{said}");
    }
}

/// The culprit renames a variable in two distant lines, and between them brings a bug.
fn renaming_history() -> (Sandbox, String, String) {
    let gap = "#\n".repeat(9);
    let script = |name: &str, fee: u32| {
        format!("{name}=10\n{gap}fee={fee}\n{gap}total=$((${{{name}:-0}} + fee))\n")
    };
    history(&[], "till.sh", &script("price", 2), &script("cost", 3))
}

#[test]
fn half_of_a_change_that_fails_as_silently_as_the_bug_is_not_the_cause() {
    let (sandbox, first, culprit) = renaming_history();
    let probe = ["--explain", "--", ". ./till.sh; test $total = 12"];
    let result = sandbox.search(&first, &probe).blames(&culprit);
    assert_step(&result, "reduce", "result", "Undoing 1 of 4 changed lines");
    assert_step(&result, "reduce", "detail", "-fee=3\n+fee=2\n");
    assert_step(&result, "locate", "result", "till.sh:11");
}

#[test]
fn a_part_must_print_what_the_failures_of_the_search_print() {
    let (sandbox, first, culprit) = renaming_history();
    let probe = ". ./till.sh; test $total = 12 && exit
        test $total -gt 12 && echo too dear || echo too cheap; echo 'error: wrong total'; exit 1";
    let result = sandbox
        .search(&first, &["--explain", probe])
        .blames(&culprit);
    assert_step(&result, "reduce", "result", "It takes 1 of 4 changed lines");
    assert_step(&result, "reduce", "detail", "-fee=2\n+fee=3\n");
}

#[test]
fn a_part_that_only_compiles_with_a_new_warning_is_not_the_cause() {
    let (sandbox, first, culprit) = renaming_history();
    let build = "echo 'till.c:3:1: warning: this is old'
        grep -q cost till.sh && grep -q price till.sh && echo 'till.c:9:1: warning: two names'; :";
    let arguments = [
        "--explain",
        "--build",
        build,
        ". ./till.sh; test $total = 12",
    ];
    let result = sandbox.search(&first, &arguments).blames(&culprit);
    assert_step(&result, "reduce", "result", "It takes 1 of 4 changed lines");
    assert_step(&result, "reduce", "detail", "-fee=2\n+fee=3\n");
}

const ADDED: &str = "def half(n):\n    if n % 2:\n        return 0\n    return n / 2\n";
const PLAIN: &str = "def half(n):\n    return n / 2\n";

#[test]
fn the_lines_of_a_flaky_python_script_are_ranked() {
    if !have("python3") {
        return;
    }
    let script = "import os, m\nn = int(os.environ['CULPRIT_SEED'])\nassert m.half(n) * 2 == n\n";
    let (sandbox, first, culprit) = history(
        &[("check.py", script)],
        "m.py",
        PLAIN,
        &format!("# Halving.\n{ADDED}"),
    );
    let result = sandbox
        .search(&first, &["--explain", "--", "python3", "-B", "check.py"])
        .blames(&culprit);
    assert_step(&result, "reduce", "detail", "as part of:");
    assert_step(&result, "locate", "result", "m.py:4 is the most suspect");
    assert_step(&result, "locate", "detail", "return 0");
}

#[test]
fn lines_that_a_commit_only_removes_are_shown_as_they_ran_before() {
    if !have("python3") {
        return;
    }
    let (sandbox, first, culprit) = history(&[], "m.py", ADDED, PLAIN);
    let probe = [
        "--explain",
        "--deterministic",
        "--",
        "python3",
        "-Bc",
        "import m; assert m.half(3) == 0",
    ];
    let result = sandbox.search(&first, &probe).blames(&culprit);
    assert_step(&result, "locate", "detail", "m.py:3  return 0");
}

#[test]
fn a_row_in_a_table_of_cases_runs_when_its_statement_does() {
    let python = "CASES = [\n    0,\n    2,\n    4,\n]\nassert not any(n % 2 for n in CASES)\n";
    let shell = "! grep -q '[13579]' <<END\n    0,\n    2,\n    4,\nEND\n";
    for (program, file, before) in [("python3", "cases.py", python), ("sh", "cases.sh", shell)] {
        if !have(program) {
            continue;
        }
        let after = before.replace("2,\n", "2,\n    3,\n");
        let (sandbox, first, culprit) = history(&[], file, before, &after);
        let probe = ["--explain", "--deterministic", "--", program, file];
        let result = sandbox.search(&first, &probe).blames(&culprit);
        assert_step(
            &result,
            "locate",
            "result",
            &format!("{file}:4 is the only one"),
        );
        assert_step(&result, "locate", "detail", "(ran in 1 of 1 failures)");
    }
}

#[test]
fn each_pytest_test_counts_on_its_own() {
    if !have_pytest_cov() {
        return;
    }
    let tests = "import m\ndef test_odd(): assert m.half(3) == 1.5\ndef test_even(): assert m.half(2) == 1\n";
    let (sandbox, first, culprit) = history(&[("test_m.py", tests)], "m.py", PLAIN, ADDED);
    let probe = [
        "--explain",
        "--deterministic",
        "--",
        "python3",
        "-Bm",
        "pytest",
    ];
    let result = sandbox.search(&first, &probe).blames(&culprit);
    assert_step(
        &result,
        "locate",
        "result",
        "m.py:3 is the most suspect. It ran in 1 of 1 failures and 0 of 1",
    );
}

#[test]
fn the_lines_of_a_crate_are_ranked() {
    if !have_llvm_tools() {
        return;
    }
    let others = [
        ("Cargo.toml", MANIFEST),
        (".gitignore", "target\nCargo.lock\n"),
    ];
    let before = CRATE.replace("return a - b", "return b - a");
    let (sandbox, first, culprit) = history(&others, "src/lib.rs", &before, CRATE);
    let probe = [
        "--explain",
        "--deterministic",
        "--",
        "cargo",
        "test",
        "--lib",
    ];
    let result = sandbox.search(&first, &probe).blames(&culprit);
    assert_step(&result, "locate", "detail", "src/lib.rs:3  return a - b;");

    let carried = "#[test] fn rises() { assert_eq!(calc::distance(1, 2), 1); }";
    sandbox.write("tests/new.rs", carried);
    let probe = [&probe[..5], &["--test", "new"]].concat();
    let result = sandbox.search(&first, &probe).blames(&culprit);
    assert_step(&result, "locate", "detail", "src/lib.rs:3  return a - b;");
}
