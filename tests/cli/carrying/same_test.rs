//! A parent that passes because it does not run the test, or has it with another meaning.

use super::*;
use crate::support::have;

const NOT_RUN: &str = "does not seem to run your test";

/// From commit `moved` on, the tests are in `tests`. The commits before look for theirs in `earlier`,
/// and have some `others`.
fn taxi_with_moved_tests(moved: usize, earlier: &str, others: &str) -> (Sandbox, Vec<String>) {
    taxi(|sandbox, n, price, _| {
        write_python(sandbox, price, true);
        let (folder, name) = if n < moved {
            (earlier, "cab")
        } else {
            ("tests", "taxi")
        };
        let others = if n < moved { others } else { "" };
        sandbox.write(
            format!("{folder}/test_{name}.py"),
            format!("{TESTS}{others}"),
        );
        sandbox.write(
            "Makefile",
            format!("check:\n\t@python3 -m unittest discover -s {folder}\n"),
        );
    })
}

#[test]
fn the_commit_that_began_to_run_the_file_of_a_new_case_is_not_blamed() {
    if !have("python3") || !have("make") {
        return;
    }
    let failing = "    def test_cab(self): assert False\n";
    for (file, others) in [
        ("tests/test_taxi.py", ""),
        ("tests/test_short.py", ""),
        ("tests/test_taxi.py", failing),
    ] {
        let (sandbox, ids) = taxi_with_moved_tests(TIPS, "test", others);
        sandbox.write(file, format!("{TESTS}{SHORT_RIDE}"));
        let stopped = search(&sandbox, &ids, &["make check"]).expect(6);
        let result = stopped
            .says(&format!(
                "from {} on. But its parent passes even with a fault planted in {file}",
                &ids[TIPS][..9]
            ))
            .json();
        assert!(result["culprit"].is_null());
    }
}

#[test]
fn the_commit_that_moved_the_folder_of_new_data_is_not_blamed() {
    let (sandbox, ids) = taxi(|sandbox, _, price, has_moved| {
        sandbox.write("price", price.to_string());
        let folder = if has_moved { "tests/rides" } else { "tests" };
        sandbox.write(format!("{folder}/any.txt"), price.to_string());
        sandbox.write(
            "check.sh",
            format!("for case in {folder}/*.txt; do cmp -s price $case || exit; done"),
        );
    });
    sandbox.write("tests/rides/short.txt", "3");
    let stopped = search(&sandbox, &ids, &["sh check.sh"]).expect(6);
    stopped.says("a fault planted in tests/rides/short.txt");
}

#[test]
fn a_culprit_that_added_the_file_of_a_new_case_is_blamed_if_its_parent_runs_that_file() {
    if !have("python3") || !have("make") {
        return;
    }
    let (sandbox, ids) = taxi_with_moved_tests(CULPRIT, "tests", "");
    sandbox.write("tests/test_taxi.py", format!("{TESTS}{SHORT_RIDE}"));
    search(&sandbox, &ids, &["make check"]).blames(&ids[CULPRIT]);
}

/// A ride's test needs maps, which commits have from the one numbered `maps_from` on.
fn search_with_maps(maps_from: usize) -> (Ran, Vec<String>) {
    let tests = "import unittest
import taxi

class Fares(unittest.TestCase):
    def need_maps(self):
        if not taxi.MAPS:
            self.skipTest('no maps')

    def test_free(self):
        self.assertEqual(taxi.fare(0), 0)
";
    let (sandbox, ids) = taxi(|sandbox, n, price, _| {
        let maps = u8::from(n >= maps_from);
        let code = format!("MAPS = {maps}\ndef fare(km): return {price} * km\n");
        sandbox.write("taxi.py", code);
        // The culprit has a case of its own, so that the counts of cases leave a doubt.
        let own = "    def test_far(self):\n        self.assertEqual(taxi.fare(9), 36)\n";
        let own = if n >= CULPRIT { own } else { "" };
        sandbox.write("test_taxi.py", format!("{tests}{own}"));
    });
    let case = "    def test_short(self):\n        self.need_maps()\n        self.assertEqual(taxi.fare(2), 6)\n";
    sandbox.write("test_taxi.py", sandbox.read("test_taxi.py") + case);
    let probe = "python3 -m unittest test_taxi 2>&1 | cat";
    (search(&sandbox, &ids, &[probe]), ids)
}

#[test]
fn the_commit_from_which_a_helper_no_longer_skips_the_case_is_not_blamed() {
    if !have("python3") {
        return;
    }
    search_with_maps(TIPS).0.expect(6).says(NOT_RUN);
    let (ran, ids) = search_with_maps(0);
    ran.blames(&ids[CULPRIT]);
}

#[test]
fn the_commit_that_took_away_an_only_is_not_blamed() {
    if !have("node") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, _, price, runs_all| {
        sandbox.write("taxi.js", format!("exports.fare = km => {price} * km;"));
        let flag = if runs_all { "" } else { "--test-only" };
        sandbox.write("check.sh", format!("node --test {flag} taxi.test.js"));
        let spec = "const assert = require('node:assert');
const { it } = require('node:test');
const { fare } = require('./taxi.js');
it.only('is free', () => assert.equal(fare(0), 0));
";
        sandbox.write("taxi.test.js", spec);
    });
    let case = "it('is short', () => {\n  assert.equal(fare(2), 6);\n});\n";
    sandbox.write("taxi.test.js", sandbox.read("taxi.test.js") + case);
    let stopped = search(&sandbox, &ids, &["sh check.sh"]).expect(6);
    stopped.says(NOT_RUN).says(&ids[TIPS][..9]);
}

#[cfg(target_os = "linux")]
/// The file of the new case is at every commit, and the build lists it from `listed_from` on.
fn search_with_listed_file(listed_from: usize) -> (Sandbox, Ran, Vec<String>) {
    let (sandbox, ids) = taxi(|sandbox, n, price, _| {
        sandbox.write(".gitignore", "all\n");
        sandbox.write("taxi.h", format!("#define FARE(km) ({price} * km)\n"));
        let rides = "#include <assert.h>\n#include \"../taxi.h\"\nvoid test_rides(void) {\n    assert(FARE(0) == 0);\n}\n";
        sandbox.write("tests/rides.c", rides);
        let main = "void test_rides(void) __attribute__((weak));\nint main(void) { if (test_rides) test_rides(); }\n";
        sandbox.write("tests/main.c", main);
        let listed = if n >= listed_from {
            "tests/rides.c"
        } else {
            ""
        };
        let rules = format!(
            "# rides cost {price}\nall: taxi.h Makefile tests/main.c {listed}\n\t@cc -o all $(filter %.c,$^)\n"
        );
        sandbox.write("Makefile", rules);
    });
    let check = "    if (FARE(2) != 6) __builtin_exit(1);\n}";
    edit(&sandbox, "tests/rides.c", "}", check);
    let ran = search(&sandbox, &ids, &["--build", "make", "./all"]);
    (sandbox, ran, ids)
}

#[cfg(target_os = "linux")]
#[test]
fn the_commit_that_listed_an_old_test_file_in_the_build_is_not_blamed() {
    if !have("cc") || !have("make") {
        return;
    }
    search_with_listed_file(TIPS).1.expect(6).says(NOT_RUN);
    let (sandbox, ran, ids) = search_with_listed_file(0);
    ran.blames(&ids[CULPRIT]);
    // The planted fault must not reach the next search in that worktree.
    let again = ["--fresh", "--build", "make", "./all"];
    search(&sandbox, &ids, &again).blames(&ids[CULPRIT]);
}

/// Rides are listed with their prices. The list's first line, which changes with the tips, says by
/// how much a price may be off.
fn search_with_list(arguments: &[&str]) -> (Ran, Vec<String>) {
    let (sandbox, ids) = taxi(|sandbox, _, price, has_tips| {
        sandbox.write("price", price.to_string());
        let check = "read price < price
{ read slack; while read km fare; do test $((km * price - fare)) -le $slack || exit; done; } < tests/rides.txt";
        sandbox.write("check.sh", check);
        let slack = if has_tips { 0 } else { 9 };
        sandbox.write("tests/rides.txt", format!("{slack}\n0 0\n0 0\n"));
    });
    let rides = sandbox.read("tests/rides.txt") + "2 6\n";
    sandbox.write("tests/rides.txt", rides);
    let arguments = [arguments, &["sh check.sh"]].concat();
    (search(&sandbox, &ids, &arguments), ids)
}

#[test]
fn the_commit_that_changed_what_the_carried_test_means_is_not_blamed() {
    let (ran, ids) = search_with_list(&[]);
    let stopped = ran.expect(6).says(&format!("from {} on", &ids[TIPS][..9]));
    stopped.says("--pin tests/rides.txt");
    let (ran, ids) = search_with_list(&["--pin", "tests/rides.txt"]);
    ran.blames(&ids[CULPRIT]);
}

#[test]
fn a_culprit_that_also_changed_the_file_of_the_test_is_blamed() {
    let (sandbox, ids) = taxi(|sandbox, n, price, _| {
        sandbox.write("price", price.to_string());
        sandbox.write("tests/run.sh", format!("# version {n}\ntrue\n"));
    });
    let tests = sandbox.read("tests/run.sh") + "test $(cat price) = 3\n";
    sandbox.write("tests/run.sh", tests);
    search(&sandbox, &ids, &["sh tests/run.sh"]).blames(&ids[CULPRIT]);
}

#[test]
fn a_culprit_that_made_a_helper_stricter_is_blamed_if_its_parent_passes_with_that_too() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, n, price, _| {
        write_python(sandbox, price, true);
        let check = if n < CULPRIT { "GreaterEqual" } else { "Equal" };
        let helper =
            format!("    def check(self, km, price): self.assert{check}(fare(km), price)\n");
        sandbox.write("test_taxi.py", format!("{TESTS}{helper}"));
    });
    let case = "    def test_short(self): self.check(2, 6)\n";
    sandbox.write("test_taxi.py", sandbox.read("test_taxi.py") + case);
    let ran = search(&sandbox, &ids, &["python3 -m unittest test_taxi"]);
    ran.says("ran the same test").blames(&ids[CULPRIT]);
}

#[test]
fn a_commit_that_broke_its_own_test_is_blamed_whatever_the_user_has_added() {
    let (sandbox, ids) = taxi(|sandbox, _, price, _| {
        let test = format!("test {price} = 3 || exit\n\n\n\necho done\n");
        sandbox.write("tests/run.sh", test);
    });
    let tests = sandbox.read("tests/run.sh") + "echo debugging\n";
    sandbox.write("tests/run.sh", tests);
    let ran = search(&sandbox, &ids, &["sh tests/run.sh"]);
    ran.says("ran the same test").blames(&ids[CULPRIT]);
}

#[cfg(unix)]
#[test]
fn a_search_that_is_interrupted_in_the_check_blames_nobody() {
    let (sandbox, ids) = taxi(|sandbox, _, _, has_tips| {
        // Only the check gives a commit that has tips the slack of one that has none.
        let check = format!(
            "read slack < tests/rides.txt
test $slack = 9 && {has_tips} && mkdir ../stopped && kill -INT $PPID && sleep 60
test $slack = 9 || ! grep -q short tests/rides.txt"
        );
        sandbox.write("check.sh", check);
        let slack = if has_tips { 0 } else { 9 };
        sandbox.write("tests/rides.txt", format!("{slack}\nfree\nfar\n"));
    });
    let rides = sandbox.read("tests/rides.txt") + "short\n";
    sandbox.write("tests/rides.txt", rides);
    let result = search(&sandbox, &ids, &["sh", "check.sh"])
        .expect(130)
        .json();
    assert_eq!(result["verdict"], "inconclusive");
    let resumed = sandbox.culprit(&["resume"]).expect(6);
    resumed.says("--pin tests/rides.txt");
}

#[test]
fn a_check_that_hangs_is_ended_and_the_verdict_stands() {
    let (sandbox, ids) = taxi(|sandbox, _, price, _| {
        sandbox.write("price", price.to_string());
        let test = format!("until test $(cat price) = {price}; do sleep 1; done\ntrue\n");
        sandbox.write("tests/run.sh", test);
    });
    let tests = sandbox.read("tests/run.sh") + "test $(cat price) = 3\n";
    sandbox.write("tests/run.sh", tests);
    let ran = search(&sandbox, &ids, &["sh tests/run.sh"]);
    ran.says("ran the same test").blames(&ids[CULPRIT]);
}

/// The user's new case reads `tests/rides.txt`, and checks each with a helper. With the tips, one of those
/// `changes` so that the older bug shows.
fn search_with_helpers(changes: &str) -> (Ran, Vec<String>) {
    let (sandbox, ids) = taxi(|sandbox, n, price, has_tips| {
        write_python(sandbox, price, true);
        let is_old = |file| file == changes && !has_tips;
        let check = if is_old("helper") { "" } else { "assert " };
        let helper = format!("from taxi import fare\ndef check(km): {check}fare(km) == 3 * km\n");
        sandbox.write("tests/rules.py", helper);
        sandbox.write("tests/rides.txt", if is_old("data") { "0" } else { "0 2" });
        sandbox.write("tests/__init__.py", "");
        sandbox.write(
            "tests/test_taxi.py",
            format!("from tests.rules import check\n{TESTS}"),
        );
        // The helper's own commit changes nothing else.
        sandbox.write("n", "");
        sandbox.write("NEWS.md", n.to_string());
    });
    let case = "    def test_rides(self):\n        for km in open('tests/rides.txt').read().split(): check(int(km))\n";
    sandbox.write(
        "tests/test_taxi.py",
        sandbox.read("tests/test_taxi.py") + case,
    );
    (search(&sandbox, &ids, &["python3 -m unittest"]), ids)
}

#[test]
fn the_commit_that_changed_a_helper_or_its_data_gives_way_to_the_cause() {
    if !have("python3") {
        return;
    }
    for changes in ["helper", "data"] {
        let (ran, ids) = search_with_helpers(changes);
        ran.says("every commit gets that copy")
            .blames(&ids[CULPRIT]);
    }
}

#[test]
fn the_commit_that_broke_an_older_row_is_not_blamed_for_a_new_one() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, n, price, _| {
        let base = usize::from((1..TIPS).contains(&n));
        sandbox.write(
            "taxi.py",
            format!("BASE = {base}\n\n\ndef fare(km): return BASE + {price} * km\n"),
        );
        let tests = "import unittest\nfrom taxi import fare\nRIDES = [\n    (0, 0),\n]\nclass Fares(unittest.TestCase):
    def test_rides(self):\n        for km, price in RIDES:\n            self.assertEqual(fare(km), price)\n";
        sandbox.write("test_taxi.py", tests);
    });
    edit(&sandbox, "test_taxi.py", "0),\n", "0),\n    (2, 6),\n");
    let stopped = search(&sandbox, &ids, &["python3 -m unittest"]).expect(6);
    stopped.says("hides what you have added");
}

#[cfg(unix)]
#[test]
fn a_commit_that_only_changed_the_build_is_blamed_unless_it_turned_assertions_on() {
    if !have("cc") {
        return;
    }
    for (old_flags, status) in [("-DPRICE=4 -DNDEBUG", 6), ("-DPRICE=3", 0)] {
        let (sandbox, ids) = taxi(|sandbox, _, _, has_tips| {
            sandbox.write("flags", if has_tips { "-DPRICE=4" } else { old_flags });
            let test = "#include <assert.h>\nint main(void) {\n    assert(PRICE > 0);\n}\n";
            sandbox.write("tests/rides.c", test);
        });
        edit(&sandbox, "tests/rides.c", "}", "    assert(PRICE == 3);\n}");
        let probe = "cc $(cat flags) -o rides tests/rides.c && ./rides || exit 1";
        search(&sandbox, &ids, &[probe])
            .expect(status)
            .says(&ids[TIPS][..9]);
    }
}

#[test]
fn a_culprit_that_moved_a_helper_over_to_its_new_code_is_blamed() {
    if !have("python3") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, n, _, _| {
        let is_new = n >= CULPRIT;
        let meter = if is_new {
            "def meter(km): return 4 * km\n"
        } else {
            ""
        };
        write_python(sandbox, 3, true);
        sandbox.write("taxi.py", sandbox.read("taxi.py") + meter);
        let name = if is_new { "meter" } else { "fare" };
        sandbox.write(
            "tests/rules.py",
            format!("from taxi import {name} as price\n"),
        );
        sandbox.write("tests/__init__.py", "");
        sandbox.write(
            "tests/test_taxi.py",
            format!("from tests.rules import price\n{TESTS}"),
        );
    });
    let case = "    def test_price(self): self.assertEqual(price(2), 6)\n";
    sandbox.write(
        "tests/test_taxi.py",
        sandbox.read("tests/test_taxi.py") + case,
    );
    let ran = search(&sandbox, &ids, &["python3 -m unittest"]);
    ran.says("ran the same test").blames(&ids[CULPRIT]);
}

#[test]
fn a_sample_that_came_with_other_changes_and_has_gone_since_gives_way_to_the_cause() {
    let (sandbox, ids) = taxi(|sandbox, n, price, has_tips| {
        sandbox.write("price", price.to_string());
        sandbox.write("tests/run.sh", "true\n");
        sandbox.write("tests/rides/free", "0");
        if has_tips {
            sandbox.write(format!("tests/rides/{n}"), "2");
            let _ = std::fs::remove_file(sandbox.dir.join(format!("tests/rides/{}", n - 1)));
        }
    });
    let check = "for km in $(grep -h . tests/rides/*); do test $((km * $(cat price))) = $((km * 3)) || exit; done";
    sandbox.write("tests/run.sh", format!("true\n{check}\n"));
    let ran = search(&sandbox, &ids, &["sh tests/run.sh"]);
    ran.says("every commit gets that copy")
        .blames(&ids[CULPRIT]);
}
