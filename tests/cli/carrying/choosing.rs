//! Which of the user's files are carried, and which stay out.

use super::*;
use crate::support::{have, have_python};

#[test]
fn a_new_case_is_carried_and_an_attempt_at_a_fix_is_not() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = python_taxi();
    sandbox.write("test_taxi.py", format!("{TESTS}{SHORT_RIDE}"));
    edit(&sandbox, "taxi.py", "4", "3");
    let before = sandbox.git(&["diff"]);
    for command in [
        "python3 -m unittest",
        "python3 -m unittest test_taxi.Fares.test_short",
    ] {
        let result = search(&sandbox, &ids, &[command]).blames(&ids[CULPRIT]);
        let sentences = adapted(&result);
        assert!(
            sentences.contains("Your change to test_taxi.py") && !sentences.contains(" taxi.py")
        );
    }
    assert_eq!(sandbox.git(&["diff"]), before);
    let plain = search(&sandbox, &ids, &["--no-detect", "python3 -m unittest"]).json();
    assert!(plain["culprit"].is_null() && adapted(&plain).is_empty());
}

#[test]
fn a_new_row_leaves_younger_rows_behind_and_brings_its_data() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, _, price, has_tips| {
        write_python(sandbox, price, has_tips);
        let rows = "ROWS = [\n    ('fare', 0, 0),\n    ('tip', 9, 1),\n]\n";
        sandbox.write("tests/rows.py", with_tips(has_tips, rows));
        let test = "import sys; sys.path.append('.')\nimport taxi\nfrom rows import ROWS
for name, km, price in ROWS:\n    assert getattr(taxi, name, str)(km) == price\n";
        sandbox.write("tests/test_taxi.py", test);
    });
    let row = "    ('fare', 2, int(open('price.txt').read())),\n]";
    edit(&sandbox, "tests/rows.py", "]", row);
    sandbox.write("price.txt", "6");
    sandbox.write("notes.txt", "");
    sandbox.write("tests/last-run.log", "");
    let result = search(&sandbox, &ids, &["python3 tests/test_taxi.py"]).blames(&ids[CULPRIT]);
    let sentences = adapted(&result);
    assert!(sentences.contains("price.txt"), "{sentences}");
    assert!(
        !sentences.contains("notes") && !sentences.contains(".log"),
        "{sentences}"
    );
}

#[test]
fn a_committed_case_goes_to_the_commits_before_it() {
    if !have("python3") {
        return;
    }
    for has_own_file in [true, false] {
        let (sandbox, ids) = taxi(|sandbox, n, price, has_tips| {
            write_python(sandbox, price, has_tips);
            if n >= 5 {
                sandbox.write("test_taxi.py", format!("{TESTS}{SHORT_RIDE}"));
            } else if has_own_file {
                sandbox.write("test_taxi.py", with_tips(has_tips, TESTS));
            }
        });
        let command = "python3 -m unittest -k short";
        let result = search(&sandbox, &ids, &[command]).blames(&ids[CULPRIT]);
        assert!(adapted(&result).contains("Commits that lack the test `test_short`"));
    }
}

#[test]
fn a_commit_that_cannot_run_a_selected_case_does_not_pass_without_it() {
    if !have("python3") {
        return;
    }
    let suite = |import: &str, cases: &[&str]| {
        let head = format!("import os, unittest\nfrom taxi import {import}\n");
        format!("{head}class Fares(unittest.TestCase):\n{}", cases.concat())
    };
    let older = "    def test_ride_free(self): assert fare(0) == 0\n";
    // It dies before the runner can name it.
    let newer = "    def test_ride_short(self): fare(2) + tip(9) == 7 or os._exit(1)\n";
    for home in ["test_taxi.py", "test_tips.py"] {
        let (sandbox, ids) = taxi(|sandbox, n, price, has_tips| {
            write_python(sandbox, price, has_tips);
            sandbox.write("test_taxi.py", suite("fare", &[older]));
            if n >= 5 {
                sandbox.write(home, suite("fare, tip", &[older, newer]));
            }
        });
        let ran = search(&sandbox, &ids, &["python3 -m unittest -k ride"]);
        let result = ran.expect(2).json();
        assert_eq!(result["culprit"]["id"], Value::Null, "{home}");
    }
}

#[test]
fn the_commit_that_stopped_skipping_the_class_of_a_new_case_is_not_blamed() {
    if !have("python3") {
        return;
    }
    let other = "class Cabs(unittest.TestCase):\n    def test_cab(self): pass\n";
    let (sandbox, ids) = taxi(|sandbox, n, price, _| {
        write_python(sandbox, price, true);
        let mark = if n < TIPS {
            "@unittest.skip('slow')\n"
        } else {
            ""
        };
        sandbox.write(
            "test_taxi.py",
            TESTS.replace("class", &format!("{other}{mark}class")),
        );
    });
    sandbox.write("test_taxi.py", sandbox.read("test_taxi.py") + SHORT_RIDE);
    search(&sandbox, &ids, &["python3 -m unittest"]).blames(&ids[CULPRIT]);
}

#[test]
fn a_new_case_runs_where_neither_the_commits_file_nor_todays_loads() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, _, price, has_tips| {
        write_python(sandbox, price, has_tips);
        let outdated = if has_tips { "" } else { "unittest.gone()\n" };
        sandbox.write("test_taxi.py", with_tips(has_tips, TESTS) + outdated);
    });
    sandbox.write("test_taxi.py", format!("{TESTS}{SHORT_RIDE}"));
    search(&sandbox, &ids, &["python3 -m unittest"]).blames(&ids[CULPRIT]);
}

#[test]
fn a_test_that_the_user_has_just_committed_is_not_blamed() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = python_taxi();
    sandbox.write("test_taxi.py", format!("{TESTS}{SHORT_RIDE}"));
    sandbox.commit("Add a failing test");
    search(&sandbox, &ids, &["python3 -m unittest"]).blames(&ids[CULPRIT]);
}

#[test]
fn a_renamed_test_runs_under_todays_name() {
    let (sandbox, ids) = taxi(|sandbox, n, price, _| {
        sandbox.write("price", price.to_string());
        match n {
            0 => sandbox.write("test_cab.sh", "test $(cat price) = 3\n"),
            5 => drop(sandbox.git(&["mv", "test_cab.sh", "test_taxi.sh"])),
            _ => {}
        }
    });
    let result = search(&sandbox, &ids, &["sh", "test_taxi.sh"]).blames(&ids[CULPRIT]);
    assert!(adapted(&result).contains("Where test_taxi.sh was test_cab.sh"));
}

#[test]
fn a_committed_helper_comes_along_where_the_test_needs_it() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, n, price, _| {
        write_python(sandbox, price, false);
        let helpers = if n < 5 { "" } else { "SHORT = 2\n" };
        sandbox.write("test_helpers.py", helpers);
    });
    let test = "from test_helpers import SHORT\nfrom taxi import fare\nassert fare(SHORT) == 6\n";
    sandbox.write("test_short.py", test);
    search(&sandbox, &ids, &["python3 test_short.py"]).blames(&ids[CULPRIT]);
}

#[test]
fn todays_conftest_serves_where_todays_pytest_dies_of_the_old_one() {
    if !have_python("pytest") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, _, price, is_modern| {
        write_python(sandbox, price, false);
        let parameter = if is_modern { "file_path" } else { "gone" };
        let hook = format!("def pytest_collect_file({parameter}): pass\n");
        sandbox.write("tests/conftest.py", hook);
    });
    let test = "from taxi import fare\ndef test_short(): assert fare(2) == 6\n";
    sandbox.write("tests/test_short.py", test);
    search(&sandbox, &ids, &["python3 -m pytest tests"]).blames(&ids[CULPRIT]);
}

#[test]
fn a_new_case_gets_a_newer_helper_without_the_rest_of_todays_file() {
    if !have("cc") {
        return;
    }
    let tests = r#"#include "../taxi.h"
#include "test.h"
int test_tip(void) { return !tip; }
int main(void) {
    assert(fare(0) == 0);
    return 0;
}
"#;
    let (sandbox, ids) = taxi(|sandbox, n, price, has_tips| {
        let code = format!("#define fare(km) ({price} * km)\n#define tip 1\n");
        sandbox.write("taxi.h", with_tips(has_tips, &code));
        let newer = if n < 5 {
            ""
        } else {
            "#define assert_same(a, b) assert(a == b)\n"
        };
        sandbox.write(
            "tests/test.h",
            format!("#define assert(it) if (!(it)) return 1\n{newer}"),
        );
        sandbox.write("tests/fares.c", with_tips(has_tips, tests));
        sandbox.write(".gitignore", "a.out\n");
    });
    edit(
        &sandbox,
        "tests/fares.c",
        "    return 0",
        "    assert_same(fare(2), 6);\n    return 0",
    );
    search(&sandbox, &ids, &["cc tests/fares.c && ./a.out"]).blames(&ids[CULPRIT]);
}

#[test]
fn a_launched_worker_carries_the_test_too() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = python_taxi();
    sandbox.write("test_taxi.py", format!("{TESTS}{SHORT_RIDE}"));
    let arguments = ["--launcher", "env", "python3 -m unittest -k short"];
    search(&sandbox, &ids, &arguments).blames(&ids[CULPRIT]);
}

#[test]
fn a_row_that_old_commits_misread_gets_the_whole_file() {
    let (sandbox, ids) = taxi(|sandbox, n, price, has_tips| {
        write_python(sandbox, price, has_tips);
        // The rows change their form in the commit that has the bug.
        let (row, km) = [("0", "km"), ("'0'", "int(km)")][usize::from(n >= CULPRIT)];
        let tests = format!(
            "import unittest
from taxi import fare
ROWS = [
    ({row}, 0),
] # end
class Fares(unittest.TestCase):
    def test_rows(self):
        for km, price in ROWS:
            self.assertEqual(fare({km}) + 0, price)
"
        );
        sandbox.write("test_taxi.py", tests);
    });
    edit(
        &sandbox,
        "test_taxi.py",
        "] # end",
        "    ('2', 6),\n] # end",
    );
    let options = ["--max-runs", "40", "python3 -m unittest test_taxi"];
    let mut command = sandbox.search_command(&ids[0], &options);
    Ran::of(command.env("PYTHONDONTWRITEBYTECODE", "1")).blames(&ids[CULPRIT]);
}

#[test]
fn a_whole_file_that_loops_or_crashes_at_an_old_commit_is_given_up_for_the_earlier_result() {
    for mishap in ["pass", "os.abort()"] {
        let (sandbox, ids) = taxi(|sandbox, _, price, has_tips| {
            write_python(sandbox, price, has_tips);
            let tests = format!(
                "import os, unittest, taxi
while not hasattr(taxi, 'tip'): {mishap}
class Fares(unittest.TestCase):
    def test_free(self): self.assertEqual(taxi.fare(0), 0)
"
            );
            sandbox.write("test_taxi.py", with_tips(has_tips, &tests));
        });
        let case = "    def test_zero(self): self.assertEqual(taxi.tip(0), 0)\n";
        sandbox.write("test_taxi.py", sandbox.read("test_taxi.py") + case);
        let search = sandbox.search(&ids[TIPS - 1], &["python3 -B -m unittest test_taxi"]);
        search.expect(2).says("has no attribute 'tip'");
    }
}

#[test]
fn the_commit_that_added_the_reader_of_changed_data_is_not_blamed() {
    let (sandbox, ids) = taxi(|sandbox, _, price, has_tips| {
        write_python(sandbox, price, has_tips);
        sandbox.write(
            "test_free.py",
            "import unittest\nclass Free(unittest.TestCase):\n    def test_free(self): pass\n",
        );
        let reader = "import unittest, taxi
class Rides(unittest.TestCase):
    def test_rides(self):
        for row in open('testdata/rides.txt').read().splitlines():
            self.assertEqual(taxi.fare(int(row[0])), int(row[2]))
";
        if has_tips {
            sandbox.write("test_rides.py", reader);
            sandbox.write("testdata/rides.txt", "0 0\n");
        }
    });
    sandbox.write("testdata/rides.txt", "0 0\n2 6\n");
    let probe = "python3 -B -m unittest";
    let stopped = sandbox.search(&ids[0], &[probe]).expect(6);
    stopped.says("search again with --pin test_rides.py");
    let pinned = sandbox.search(&ids[0], &["--pin", "test_rides.py", probe]);
    pinned.blames(&ids[CULPRIT]);
}

#[test]
fn a_case_that_is_no_longer_skipped_brings_its_data() {
    let (sandbox, ids) = taxi(|sandbox, _, price, has_tips| {
        sandbox.write("price", price.to_string());
        let tests = "for case in tests/rides/*.txt; do
    test ${case%.txt} = tests/rides/short && continue
    cmp price $case || exit
done
";
        sandbox.write("tests/run.sh", tests);
        sandbox.write("tests/rides/any.txt", price.to_string());
        if has_tips {
            sandbox.write("tests/rides/short.txt", "3");
        }
    });
    let skip = "    test ${case%.txt} = tests/rides/short && continue\n";
    edit(&sandbox, "tests/run.sh", skip, "");
    search(&sandbox, &ids, &["sh tests/run.sh"]).blames(&ids[CULPRIT]);
}

#[test]
fn a_new_case_brings_the_result_of_its_name() {
    let (sandbox, ids) = taxi(|sandbox, _, price, _| {
        sandbox.write("price", price.to_string());
        let runner = "for case in test/*.in; do cmp price result/${case#test/}.out || exit; done";
        sandbox.write("run-all", runner);
        sandbox.write("test/any.in", "");
        sandbox.write("result/any.in.out", price.to_string());
    });
    sandbox.write("test/short.in", "");
    sandbox.write("result/short.in.out", "3");
    search(&sandbox, &ids, &["sh run-all"]).blames(&ids[CULPRIT]);
}

#[test]
fn an_expected_output_with_no_ending_is_carried_from_a_folder_of_such_files() {
    let (sandbox, ids) = taxi(|sandbox, _, price, _| {
        sandbox.write("price", price.to_string());
        let runner = "check() { cmp $2 tests/expected/ride-$1 || exit; }\ncheck any price\n";
        sandbox.write("tests/run.sh", runner);
        sandbox.write("tests/expected/ride-any", price.to_string());
    });
    let cases = "check any price\ncheck short price\n";
    edit(&sandbox, "tests/run.sh", "check any price\n", cases);
    sandbox.write("tests/expected/ride-short", "3");
    sandbox.write("tests/output", "left by a run");
    let result = search(&sandbox, &ids, &["sh tests/run.sh"]).blames(&ids[CULPRIT]);
    assert!(!adapted(&result).contains("tests/output"), "{result}");
}

#[test]
fn of_many_files_with_one_name_only_that_in_a_named_folder_is_brought() {
    let (sandbox, ids) = taxi(|sandbox, n, price, _| {
        sandbox.write("price", price.to_string());
        sandbox.write(format!("tests/ride{n}/fare.txt"), "3");
        sandbox.write(format!("tests/walk{n}/fare.txt"), "0");
        sandbox.write("tests/run.sh", "true\n");
    });
    let last = format!("ride{}", ids.len() - 1);
    let test = format!("folder={last}; cd tests/$folder && cmp fare.txt ../../price\n");
    sandbox.write("tests/test_new.sh", test);
    let result = search(&sandbox, &ids, &["sh tests/test_new.sh"]).blames(&ids[CULPRIT]);
    let brought = format!("Commits that lack tests/{last}/fare.txt get");
    assert!(adapted(&result).contains(&brought), "{result}");
}

#[test]
fn a_runner_of_the_project_that_no_longer_starts_gives_way_to_todays() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, n, price, has_tips| {
        write_python(sandbox, price, has_tips);
        let gone = if n < 6 { "import long_gone\n" } else { "" };
        let runner = "import sys; sys.path.append('.')\nexec(open('tests/fares.py').read())\n";
        sandbox.write("tests/run.py", format!("{gone}{runner}"));
        sandbox.write("tests/fares.py", "import taxi\nassert taxi.fare(0) == 0\n");
    });
    let case = "== 0\nassert taxi.fare(2) == 6";
    edit(&sandbox, "tests/fares.py", "== 0", case);
    search(&sandbox, &ids, &["python3 tests/run.py"]).blames(&ids[CULPRIT]);
}

#[test]
fn a_change_to_a_file_of_examples_that_is_not_utf8_is_carried_byte_for_byte() {
    let (sandbox, ids) = taxi(|sandbox, _, price, has_tips| {
        sandbox.write("price", price.to_string());
        let tip = if has_tips { "grep -qx '[56]' n\n" } else { "" };
        let bytes: &[u8] = b"test $(printf %s '\xe9\xc3\xa9' | wc -c) = 3\n";
        sandbox.write("tests/checks", [tip.as_bytes(), bytes].concat());
    });
    let checks = std::fs::read(sandbox.dir.join("tests/checks")).unwrap();
    sandbox.write("tests/checks", [&checks[..], b"grep 3 price\n"].concat());
    let result = search(&sandbox, &ids, &["cat tests/* | sh -e"]).blames(&ids[CULPRIT]);
    assert!(adapted(&result).contains("Your change to tests/checks is carried"));
}

/// The notes of a result, one to a line.
fn notes(result: &Value) -> String {
    let list = result["notes"].as_array().unwrap().iter();
    Vec::from_iter(list.map(|it| it.as_str().unwrap())).join("\n")
}

#[test]
fn a_commit_that_added_the_failing_case_is_said_to_have_and_the_advice_finds_the_cause() {
    if !have("python3") {
        return;
    }
    for has_own_file in [true, false] {
        let (sandbox, ids) = taxi(|sandbox, n, price, _| {
            write_python(sandbox, price, true);
            sandbox.write("test_other.py", TESTS);
            if n >= 5 {
                sandbox.write("test_taxi.py", format!("{TESTS}{SHORT_RIDE}"));
            } else if has_own_file {
                sandbox.write("test_taxi.py", TESTS);
            }
        });
        let said = notes(&search(&sandbox, &ids, &["python3 -m unittest"]).blames(&ids[5]));
        assert!(said.contains("added the case `test_short"), "{said}");
        assert!(said.contains("--pin test_taxi.py"), "{said}");
        let pinned = ["--pin", "test_taxi.py", "python3 -m unittest"];
        for arguments in [&pinned[..], &["python3 -m unittest -k short"]] {
            let said = notes(&search(&sandbox, &ids, arguments).blames(&ids[CULPRIT]));
            assert!(!said.contains("added"), "{said}");
        }
    }
}

#[test]
fn a_commit_that_made_the_failing_case_stricter_is_said_to_have_and_the_advice_finds_the_cause() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, n, price, _| {
        write_python(sandbox, price, true);
        let check = if n < 5 { "GreaterEqual" } else { "Equal" };
        sandbox.write(
            "test_taxi.py",
            format!("{TESTS}{}", SHORT_RIDE.replace("Equal", check)),
        );
    });
    let said = notes(&search(&sandbox, &ids, &["python3 -m unittest"]).blames(&ids[5]));
    assert!(said.contains("changed the case `test_short"), "{said}");
    assert!(said.contains("--pin test_taxi.py"), "{said}");
    let pinned = ["--pin", "test_taxi.py", "python3 -m unittest"];
    let said = notes(&search(&sandbox, &ids, &pinned).blames(&ids[CULPRIT]));
    assert!(!said.contains("changed"), "{said}");
}

#[test]
fn a_commit_that_only_added_a_failing_case_does_not_hide_what_broke_another_later() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, n, price, _| {
        write_python(sandbox, price, true);
        let alien = "    def test_alien(self): self.fail('not on this machine')\n";
        let alien = if n > 0 { alien } else { "" };
        sandbox.write("test_taxi.py", format!("{TESTS}{SHORT_RIDE}{alien}"));
    });
    for ends in [&["--good", &ids[0]][..], &[]] {
        let run = ["run", "--json", "--seed=1", "--build-cost=1"];
        let ran = sandbox.culprit(&[&run, ends, &["python3 -m unittest"]].concat());
        ran.says("in the very commit that added it does not count: `test_alien")
            .blames(&ids[CULPRIT]);
    }
}

#[test]
fn a_commit_that_added_a_case_which_its_parent_was_given_and_passed_is_simply_blamed() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, n, price, _| {
        write_python(sandbox, price, true);
        let case = if n < CULPRIT { "" } else { SHORT_RIDE };
        sandbox.write("test_taxi.py", format!("{TESTS}{case}"));
    });
    let said = |command| notes(&search(&sandbox, &ids, &[command]).blames(&ids[CULPRIT]));
    assert!(!said("python3 -m unittest -k short").contains("added"));
    assert!(said("python3 -m unittest").contains("added the case"));
}

#[test]
fn a_commit_that_added_the_failing_script_is_said_to_have() {
    let (sandbox, ids) = taxi(|sandbox, n, price, _| {
        sandbox.write("price", price.to_string());
        sandbox.write("tests/free.sh", "true\n");
        if n >= 5 {
            let check = "grep -q 3 price || { echo tests/short.sh:1: too dear; exit 1; }\n";
            sandbox.write("tests/short.sh", check);
        }
    });
    let all = "for each in tests/*; do sh $each || exit 1; done";
    let said = notes(&search(&sandbox, &ids, &[all]).blames(&ids[5]));
    assert!(said.contains("--pin tests/short.sh"), "{said}");
    search(&sandbox, &ids, &["--pin", "tests/short.sh", all]).blames(&ids[CULPRIT]);
}

#[test]
fn an_import_of_the_code_under_test_does_not_bring_the_test_of_that_name() {
    let (sandbox, ids) = taxi(|sandbox, n, price, _| {
        sandbox.write("lib/taxi.js", "");
        sandbox.write("lib/price", price.to_string());
        if n > 0 {
            sandbox.write("tests/lib/taxi.js", "");
            sandbox.write("tests/helper.js", "");
        }
    });
    let test = "# require('../lib/taxi'), require('./helper')\ntest $(cat lib/price) = 3\n";
    sandbox.write("tests/short.js", test);
    let result = search(&sandbox, &ids, &["sh tests/short.js"]).blames(&ids[CULPRIT]);
    let sentences = adapted(&result);
    assert!(
        sentences.contains("Commits that lack tests/helper.js get"),
        "{sentences}"
    );
}

#[test]
fn a_line_that_the_command_names_is_that_of_todays_file() {
    let sandbox = Sandbox::new();
    let ids = Vec::from_iter((0..8).map(|n| {
        let earlier = if n < 6 { "" } else { "true\n" };
        sandbox.write(
            "fare_spec.sh",
            format!("{earlier}test $(cat n) -lt 3\ntrue\n"),
        );
        sandbox.write("run", "sed -n \"${1#*:}p\" \"${1%:*}\" | sh\n");
        sandbox.write("n", n.to_string());
        sandbox.commit("Change")
    }));
    let ran = search(&sandbox, &ids, &["sh run fare_spec.sh:2"]);
    ran.says("by its place in fare_spec.sh").blames(&ids[3]);
}

#[test]
fn a_test_that_never_passed_comes_with_the_flag_that_gives_it_to_older_commits() {
    let sandbox = Sandbox::new();
    let ids = Vec::from_iter((0..8).map(|n| {
        if n >= 6 {
            sandbox.write("tests/fare.sh", "test $(cat n) -lt 3");
        }
        sandbox.write("n", n.to_string());
        sandbox.commit("Change")
    }));
    let probe = r#"for t in tests/*; do test -e $t || { echo 'No tests defined.'; exit; }
        sh $t || { printf "FAIL: $t\n# TOTAL: 1\n# FAIL: 1\n"; exit 1; }; done"#;
    search(&sandbox, &ids, &[probe])
        .expect(5)
        .says("add --pin tests/fare.sh");
    search(&sandbox, &ids, &["--pin", "tests/fare.sh", probe]).blames(&ids[3]);
}

#[test]
fn other_ways_are_tried_once_for_a_name_that_no_way_brings() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, n, price, has_tips| {
        write_python(sandbox, price, has_tips);
        let tests = format!(
            "import unittest\nimport taxi\nVERSION = {n}\n\nclass Tips(unittest.TestCase):\n    def test_none(self): pass\n"
        );
        sandbox.write("test_taxi.py", tests);
    });
    let case = "    def test_large(self): self.assertEqual(taxi.tip(90), 9)\n";
    sandbox.write("test_taxi.py", sandbox.read("test_taxi.py") + case);
    let ran = search(&sandbox, &ids, &["python3 -m unittest test_taxi"]);
    let result = ran.expect(2).json();
    let commits = result["commits"].as_array().unwrap().iter();
    assert_eq!(commits.filter(|it| it["mark"] == "skip").count(), TIPS);
    let logs = std::fs::read_dir(sandbox.dir.join(".git/culprit/searches/1/logs")).unwrap();
    let names = logs.map(|log| log.unwrap().file_name().into_string().unwrap());
    assert_eq!(names.filter(|it| it.ends_with("-way2.log")).count(), 1);
}

#[test]
fn a_new_case_that_the_culprit_leaves_passing_is_named() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, _, price, has_tips| {
        sandbox.write(
            "taxi.py",
            format!(
                "def fare(km): return {price} * km\nSEATS = {}\n",
                4 - usize::from(has_tips)
            ),
        );
        sandbox.write(
            "test_taxi.py",
            format!("import taxi\n{}", with_tips(false, TESTS)),
        );
    });
    let seats = "    def test_seats(self): self.assertEqual(taxi.SEATS, 4)\n";
    sandbox.write(
        "test_taxi.py",
        sandbox.read("test_taxi.py") + SHORT_RIDE + seats,
    );
    let ran = search(&sandbox, &ids, &["python3 -m unittest"]);
    ran.says("test_seats)` fails at the new end, but did not")
        .blames(&ids[CULPRIT]);
}
