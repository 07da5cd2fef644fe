//! `polluter` with a runner that reads a list of tests.

use serde_json::json;

use super::{reproduce, run_next, words};
use crate::support::{Ran, Sandbox, have_python};

/// Runs `polluter` on the tests `t1` to `t30`, with `victim` in their middle.
fn search(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    let mut tests = Vec::from_iter((1..=30).map(|number| format!("t{number}")));
    tests.insert(20, "victim\r\n".into());
    sandbox.write("../order.txt", format!("\u{feff}{}", tests.join("\r\n")));
    let fixed = [
        "polluter",
        "--json",
        "--seed=1",
        "--test=victim",
        "--order=../order.txt",
    ];
    sandbox.culprit(&[&fixed, arguments].concat())
}

#[test]
fn pythons_unittest_is_led_from_a_list_to_the_polluter_and_its_commit() {
    if !have_python("unittest") {
        return;
    }
    let sandbox = Sandbox::new();
    let suite = |leak: &str| {
        let test = |name: &str, body: &str| format!("    def test_{name}(self): {body}\n");
        let tests = [
            ("a", "pass"),
            ("b", leak),
            ("c", "pass"),
            ("d", "assert not seen"),
        ];
        let tests = String::from_iter(tests.map(|(name, body)| test(name, body)));
        sandbox.write(
            "suite.py",
            format!("import unittest\nseen = []\nclass T(unittest.TestCase):\n{tests}"),
        );
        sandbox.commit(leak)
    };
    let ids = ["pass", "seen.append(1)", "seen.append(2)"].map(suite);
    sandbox.write(
        "../order",
        ["a", "b", "c", "d"]
            .map(|name| format!("suite.T.test_{name}\n"))
            .concat(),
    );
    let runner = "python3 -B -m unittest $(cat {})";
    let flags = [
        "--json",
        "--deterministic",
        "--order=../order",
        "--test=suite.T.test_d",
        runner,
    ];
    let result = sandbox
        .culprit(&[&["polluter"], &flags[..]].concat())
        .expect(0)
        .json();
    assert_eq!(result["polluters"], json!([["suite.T.test_b"]]));
    reproduce(&sandbox, &result).expect(1).says("Ran 2 tests");
    run_next(&sandbox, &result, &["--deterministic", "--good", &ids[0]]).blames(&ids[1]);
}

#[test]
fn every_set_is_found_over_several_commands() {
    let sandbox = Sandbox::folder();
    let has = |test| format!("grep -qx {test} \"$CULPRIT_INPUT\"");
    sandbox.script(
        "run.sh",
        &format!(
            "! {{ {} || {{ {} && {}; }}; }}",
            has("t25"),
            has("t3"),
            has("t9")
        ),
    );
    let stopped = search(&sandbox, &["--all", "--max-runs=4", "./run.sh"])
        .expect(6)
        .json();
    assert!(
        stopped["suspects"]
            .as_array()
            .unwrap()
            .contains(&json!("t9"))
    );
    let result = search(&sandbox, &["--all", "./run.sh"])
        .expect(0)
        .says("after 4 runs")
        .json();
    assert_eq!(result["polluters"], json!([["t25"], ["t3", "t9"]]));
    reproduce(&sandbox, &result).expect(1);
}

#[test]
fn flaky_pollution_and_a_brittle_test_are_explained() {
    let sandbox = Sandbox::folder();
    let result = search(
        &sandbox,
        &["! grep -qx t7 {} || test $((CULPRIT_SEED % 2)) = 0"],
    );
    assert_eq!(result.expect(0).json()["polluters"], json!([["t7"]]));
    let result = search(&sandbox, &["grep -qx t28 {}"]).expect(0).json();
    assert_eq!(
        (&result["verdict"], &result["setters"]),
        (&json!("brittle"), &json!([["t28"]]))
    );
    reproduce(&sandbox, &result).expect(1);
}

#[test]
fn nobody_is_blamed_where_the_order_does_not_matter() {
    let sandbox = Sandbox::folder();
    for (runner, said) in [
        ("true {}", "passed every time"),
        ("false {}", "failed every time"),
    ] {
        let result = search(&sandbox, &["--min-rate=0.3", runner])
            .expect(5)
            .says(said)
            .json();
        assert_eq!(result["verdict"], "not-order-dependent");
    }
    search(&sandbox, &["exit 125"]).expect(6);
    search(&sandbox, &["exit 200"]).expect(7);
    sandbox
        .culprit(&["polluter", "--test=victim", "true"])
        .expect(1)
        .says("--order FILE");
}

#[test]
fn pollution_that_is_left_in_a_file_is_found_in_clean_checkouts() {
    let (sandbox, _) = Sandbox::line(1, 1);
    let runner = "f=lef; grep -qx t12 {} && touch ${f}t; test ! -e ${f}t";
    search(&sandbox, &["--no-clean", runner])
        .expect(6)
        .says("--clean");
    std::fs::remove_file(sandbox.dir.join("left")).unwrap();
    for arguments in [&["--clean", runner][..], &[runner]] {
        let result = search(&sandbox, arguments).expect(0).json();
        assert_eq!(result["polluters"], json!([["t12"]]));
    }
    let outside = sandbox.outside("left");
    let runner = format!(
        "grep -qx t12 {{}} && touch {0}; test ! -e {0}",
        outside.display()
    );
    search(&sandbox, &[&runner])
        .expect(6)
        .says("clean checkouts see too");
}

#[test]
fn a_victim_that_hangs_only_after_a_test_is_polluted() {
    let runner = "! grep -qx t4 {} || sleep 600";
    let ran = search(
        &Sandbox::folder(),
        &["--deterministic", "--timeout=1s", runner],
    );
    let result = ran.expect(0).json();
    assert_eq!(
        (&result["polluters"], &result["hangs"]),
        (&json!([["t4"]]), &json!(true))
    );
    assert!(
        words(&result["next"])
            .windows(2)
            .any(|pair| pair == ["--on-timeout", "fail"])
    );
}
