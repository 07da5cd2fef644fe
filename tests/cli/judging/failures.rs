//! A search follows the failure of the new end.

use crate::support::Sandbox;

#[test]
fn another_case_that_fails_on_old_commits_does_not_count() {
    let (sandbox, ids) = Sandbox::line(9, 3);
    let probe = "echo 1..2; test -e bug && printf 'not '; echo 'ok 1 - fare'
        test $(cat n) -lt 6 && printf 'not '; echo 'ok 2 - tip'; exit 1";
    sandbox.search(&ids[0], &[probe]).blames(&ids[3]);
}

#[test]
fn a_module_that_never_loads_does_not_hide_the_passes_of_the_others() {
    let (sandbox, ids) = Sandbox::line(9, 3);
    sandbox.write("test_maps.py", "import a_package_that_is_not_installed\n");
    let test = "import os, unittest
class Fares(unittest.TestCase):
    def test_fare(self): self.assertFalse(os.path.exists('bug'))
";
    sandbox.write("test_fares.py", test);
    let command = "python3 -B -m unittest test_fares.py test_maps.py";
    sandbox.search(&ids[0], &[command]).blames(&ids[3]);
}

#[test]
fn a_pipe_does_not_hide_a_failure() {
    let (sandbox, ids) = Sandbox::line(6, 3);
    let probe = "echo 1 $(test -e bug && echo failed || echo passed) in 0.01s | cat";
    let ran = sandbox.search(&ids[0], &[probe]).says("behind a pipe");
    ran.blames(&ids[3]);
}

#[test]
fn commits_on_which_the_test_cannot_start_are_not_blamed() {
    let (sandbox, ids) = Sandbox::line(12, 9);
    for obstacle in ["echo 'ImportError: no tips'; exit 1", "exit 126"] {
        let probe = format!("case $(cat n) in [4-6]) {obstacle}; esac; test ! -e bug");
        sandbox.search(&ids[0], &[&probe]).blames(&ids[9]);
    }
}

/// Twelve commits, each with a line for each case: its name, and whether it fails.
fn history_of_cases(
    cases_at: impl Fn(usize) -> [(&'static str, bool); 2],
) -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::new();
    let ids = Vec::from_iter((0..12).map(|n| {
        let cases = cases_at(n);
        sandbox.write("tests/cases", cases.map(|(name, _)| name).join("\n") + "\n");
        sandbox.write(
            "bugs",
            cases.map(|(_, fails)| fails.to_string()).join("\n") + "\n",
        );
        sandbox.write("n", n.to_string());
        sandbox.commit("Change")
    }));
    (sandbox, ids)
}

const AS_LIT: &str = r#"paste bugs tests/cases | sed -n 's/^true.\(.*\)/FAIL: taxi :: \1 (1 of 2)/p'
    grep -q true bugs || exit 0; echo '********************'; echo '  Failed: 1 (50.00%)'; exit 1"#;

/// It lists the cases that pass too.
const AS_TAP: &str = "paste bugs tests/cases | sed 's/^true./not ok - /; s/^false./ok - /'
    echo 1..2; ! grep -q true bugs";

#[test]
fn a_commit_that_renames_a_failing_case_is_not_blamed() {
    let (sandbox, ids) = history_of_cases(|n| {
        let name = match n {
            ..6 => "fares/short",
            6..10 => "prices/short",
            _ => "prices/near and cheap",
        };
        [(name, n >= 2), ("tips/round", false)]
    });
    for probe in [AS_LIT, AS_TAP] {
        for ends in [&["--good", &ids[0]][..], &[]] {
            let run = ["run", "--json", "--fresh", "--seed=1", "--build-cost=1"];
            let ran = sandbox.culprit(&[&run, ends, &[probe]].concat());
            ran.says("`prices/near and cheap` is called `fares/short`")
                .blames(&ids[2]);
        }
    }
}

/// It reads lines of `FILE NAME` from `tests/cases`.
const AS_PYTEST: &str = r#"paste bugs tests/cases | sed -n 's/^true.\(.*\) /FAILED \1::/p'
    grep -q true bugs || exit 0; echo '1 failed, 1 passed in 0.1s'; exit 1"#;

#[test]
fn a_case_is_not_taken_for_its_namesake_in_another_file() {
    for other_fails in [0..12, 2..7, 2..10] {
        let (sandbox, ids) = history_of_cases(|n| {
            [
                ("a.py test_x", other_fails.contains(&n)),
                ("b.py test_x", n >= 7),
            ]
        });
        let probe = format!("echo a.py b.py; {AS_PYTEST}");
        sandbox.search(&ids[0], &[&probe]).blames(&ids[7]);
    }
}

#[test]
fn a_commit_that_moves_a_failing_case_is_not_blamed() {
    for (find, fails, culprit) in [("--find=regression", 2..12, 2), ("--find=fix", 0..10, 10)] {
        let (sandbox, ids) = history_of_cases(|n| {
            let moved = if n < 6 { "a.py test_x" } else { "b.py test_x" };
            [(moved, fails.contains(&n)), ("c.py test_y", false)]
        });
        for files in ["", "a.py b.py"] {
            let probe = format!("echo {files}; {AS_PYTEST}");
            sandbox
                .search(&ids[0], &[find, &probe])
                .blames(&ids[culprit]);
        }
    }
}

#[test]
fn a_commit_that_mends_one_case_and_breaks_another_is_blamed() {
    let (sandbox, ids) =
        history_of_cases(|n| [("fares/short", n >= 7), ("fares/long", (2..7).contains(&n))]);
    for probe in [AS_LIT, AS_TAP] {
        sandbox.search(&ids[0], &[probe]).blames(&ids[7]);
    }
}

#[test]
fn a_commit_that_added_the_failing_case_is_said_to_have_however_the_runner_names_it() {
    for (file, text, printed) in [
        (
            "tests/fare.sh",
            "",
            r"FAIL: tests/fare.sh\n# TOTAL: 1\n# FAIL: 1",
        ),
        (
            "fares_test.cc",
            "TEST(Fares, Short) {\n}\n",
            r"\033[1mfares_test.cc\033[0m:2: Failure\n[  FAILED  ] Fares.Short (0 ms)",
        ),
    ] {
        let sandbox = Sandbox::new();
        let ids = [0, 1, 2].map(|n| {
            sandbox.write("n", n.to_string());
            if n > 0 {
                sandbox.write(file, text);
            }
            sandbox.commit("Change")
        });
        let probe = format!("test $(cat n) = 0 && exit; printf '{printed}\\n'; exit 1");
        let ran = sandbox.search(&ids[0], &["--no-hints", &probe]);
        ran.says("This commit added the case").blames(&ids[1]);
    }
}

#[test]
fn a_commit_whose_case_fails_is_not_blamed_for_a_runner_that_refuses_to_start() {
    let (sandbox, ids) = Sandbox::line(12, 3);
    let probe = "test $(cat n) -ge 8 && { echo 'ERROR: usage: pytest [options]'; exit 4; }
        test -e bug || exit 0; echo 'FAILED a.py::test_x'; echo '1 failed, 1 passed in 0.1s'; exit 1";
    let ran = sandbox.search(&ids[0], &[probe]);
    ran.says("| ERROR: usage: pytest").blames(&ids[8]);
}
