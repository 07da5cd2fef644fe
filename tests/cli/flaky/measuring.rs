//! `flaky`: rates, seeds, suites, and the search that follows.

use serde_json::{Value, json};

use super::{installed, run_next, words};
use crate::support::{Ran, Sandbox, flaky};

fn measure(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    let fixed = [
        "flaky",
        "--json",
        "--seed=1",
        "--stress=none",
        "--min-rate=0.2",
    ];
    sandbox.culprit(&[&fixed, arguments].concat())
}

#[test]
fn a_flaky_probe_gets_its_rate_its_failures_and_a_search_that_finds_the_commit() {
    let (sandbox, ids) = Sandbox::line(8, 5);
    let probe = format!(
        "{} || {{ echo 'Error: out of luck'; exit 1; }}",
        flaky(0, 50)
    );
    let result = measure(&sandbox, &["--good", &ids[0], "--", &probe])
        .expect(0)
        .json();
    assert_eq!(
        (&result["verdict"], &result["seed"]),
        (&json!("flaky"), &Value::Null)
    );
    let bound = |name: &str| result["rate"][name].as_f64().unwrap();
    assert!(
        (bound("low")..bound("high")).contains(&0.5) && bound("low") > 0.0,
        "{result:#}"
    );
    assert_eq!(result["conditions"][0]["raises"], false);
    let log = result["signatures"][0]["log"].as_str().unwrap();
    assert!(sandbox.read(log).contains("out of luck"));
    assert_eq!(result["next_cost"]["commits"], 8);
    run_next(&sandbox, &result, &[]).blames(&ids[5]);
}

#[test]
fn steady_probes_are_not_flaky_and_need_no_repository() {
    let sandbox = Sandbox::folder();
    assert_eq!(
        measure(&sandbox, &["false"]).expect(0).json()["verdict"],
        "fails"
    );
    let result = measure(&sandbox, &["true"]).expect(5).json();
    assert_eq!(
        (&result["verdict"], &result["next"]),
        (&json!("passes"), &Value::Null)
    );
    measure(&sandbox, &["exit 125"])
        .expect(6)
        .says("could not be judged");
    measure(&sandbox, &["exit 200"])
        .expect(7)
        .says("--on-crash");
    measure(&sandbox, &["--seed-env=A=1", "true"])
        .expect(1)
        .says("--env NAME=VALUE");
}

#[test]
fn the_tree_is_tested_as_it_is_unless_a_commit_is_named() {
    let (sandbox, ids) = Sandbox::line(3, 2);
    std::fs::remove_file(sandbox.dir.join("bug")).unwrap();
    measure(&sandbox, &["test ! -e bug"]).expect(5);
    let result = measure(&sandbox, &["--commit=HEAD~", "test ! -e bug"])
        .expect(0)
        .json();
    assert!(
        words(&result["next"])
            .windows(2)
            .any(|pair| pair == ["--bad", &ids[2]])
    );
    assert!(!sandbox.dir.join("bug").exists());
}

#[test]
fn a_seed_that_repeats_the_failure_is_named_and_the_search_varies_it() {
    let (sandbox, ids) = Sandbox::line(8, 3);
    // Which seeds fail differs from commit to commit.
    let probe = "test ! -e bug || test $(((${DICE:-$CULPRIT_SEED} + $(cat n)) % 3)) != 0";
    let result = measure(&sandbox, &["--seed-env=DICE", "--", probe])
        .expect(0)
        .json();
    assert_eq!(result["seed"]["variable"], "DICE");
    let value: u64 = result["seed"]["value"].as_str().unwrap().parse().unwrap();
    assert_eq!((value + 8) % 3, 0);
    assert!(
        words(&result["next"])
            .windows(2)
            .any(|pair| pair == ["--seed-env", "DICE"])
    );
    run_next(&sandbox, &result, &["--good", &ids[0]]).blames(&ids[3]);
}

#[test]
fn the_seed_variables_of_common_runtimes_are_tried_unasked() {
    let probe = "test $((${PYTHONHASHSEED:-$CULPRIT_SEED} % 3)) != 0";
    let result = measure(&Sandbox::folder(), &[probe]).expect(0).json();
    assert_eq!(result["seed"]["variable"], "PYTHONHASHSEED");
}

#[test]
fn a_suite_gets_its_flaky_tests_listed_apart_from_those_that_always_fail() {
    let (sandbox, ids) = Sandbox::line(4, 2);
    let script = r#"luck=; test -e bug && test $((CULPRIT_SEED % 2)) = 0 && luck='<failure message="luck"/>'
        echo "<testsuite><testcase name='fine'/><testcase name='lucky'>$luck</testcase>
            <testcase name='broken'><failure message='no'/></testcase></testsuite>" >report.xml; exit 1"#;
    sandbox.script("suite.sh", script);
    let arguments = ["--junit=report.xml", "--report=../page.html", "./suite.sh"];
    measure(&sandbox, &[&["--max-runs=3"], &arguments[..]].concat()).says("--max-runs is spent");
    let result = measure(&sandbox, &arguments)
        .expect(0)
        .says("Going on after 3 runs")
        .json();
    let tests = result["tests"].as_array().unwrap().iter();
    let verdicts = Vec::from_iter(tests.map(|test| json!([test["name"], test["verdict"]])));
    assert_eq!(
        verdicts,
        [json!(["lucky", "flaky"]), json!(["broken", "fails"])]
    );
    let runs = |part: &Value| part["runs"].as_u64().unwrap();
    let conditions = result["conditions"].as_array().unwrap().iter();
    assert_eq!(
        runs(&result["tests"][1]) + conditions.map(runs).sum::<u64>(),
        runs(&result)
    );
    assert!(sandbox.read("../page.html").contains("lucky"));
    run_next(&sandbox, &result, &["--good", &ids[0]]).blames(&ids[2]);
}

#[test]
fn runs_are_kept_until_the_tree_changes() {
    let (sandbox, _) = Sandbox::line(1, 1);
    let runs = || {
        measure(&sandbox, &["--max-runs=2", "date >written"])
            .expect(6)
            .json()["runs"]
            .clone()
    };
    assert_eq!([runs(), runs()], [2, 4]);
    let file = std::fs::File::options()
        .append(true)
        .open(sandbox.dir.join("n"));
    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(60);
    file.unwrap().set_modified(later).unwrap();
    assert_eq!(runs(), 2);
}

#[test]
fn the_next_search_takes_a_secret_from_the_shell() {
    let (sandbox, ids) = Sandbox::line(4, 2);
    let probe = "test ! -e bug || test ${#SHOP} != 14";
    let arguments = ["--env=SHOP=s3cr3t-0f-m1ne", "--good", &ids[0], probe];
    let ran = measure(&sandbox, &arguments).expect(0);
    assert!(!ran.stdout.contains("s3cr3t"), "{}", ran.stdout);
    let result = ran.json();
    let next = words(&result["next"]);
    let mut command = installed(&sandbox, next[0]);
    assert_ne!(Ran::of(command.args(&next[1..])).status, Some(0));
    Ran::of(command.env("SHOP", "s3cr3t-0f-m1ne"))
        .expect(0)
        .says(&ids[2]);
}

#[test]
fn a_probe_that_hangs_now_and_then_is_flaky() {
    let arguments = [
        "--timeout=1s",
        "--max-runs=6",
        "test $CULPRIT_RUN != 3 || sleep 600",
    ];
    let result = measure(&Sandbox::folder(), &arguments).expect(0).json();
    assert_eq!(result["verdict"], "flaky");
    assert!(
        words(&result["next"])
            .windows(2)
            .any(|pair| pair == ["--on-timeout", "fail"])
    );
}

#[test]
fn only_edits_that_a_search_would_leave_out_are_told_of() {
    let (sandbox, _) = Sandbox::line(2, 1);
    sandbox.write("tests/check.sh", "true\n");
    sandbox.commit("add a test");
    sandbox.write("tests/check.sh", "false\n");
    let notes = || measure(&sandbox, &["sh tests/check.sh"]).json()["notes"].to_string();
    assert!(!notes().contains("uncommitted"));
    sandbox.write("n", "edited\n");
    assert!(notes().contains("uncommitted edits to n,"));
}
