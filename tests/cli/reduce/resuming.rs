use std::process::Stdio;

use super::{SEVEN_AND_31, numbers, reduce};
use crate::support::{BINARY, Ran, Sandbox, wait_until};

fn forty() -> Sandbox {
    let sandbox = Sandbox::folder();
    sandbox.write("in", numbers(40));
    sandbox
}

#[test]
fn the_same_command_goes_on_and_a_finished_one_starts_again() {
    let sandbox = forty();
    let probe = format!("echo >>runs; {SEVEN_AND_31}");
    let line = "file in --by line,char --out out --json";
    let whole = reduce(&sandbox, line, &probe).expect(0).json()["runs"]
        .as_u64()
        .unwrap();

    let stopped = reduce(&sandbox, &format!("{line} --max-runs 12"), &probe)
        .expect(6)
        .json();
    assert_eq!(
        (&stopped["verdict"], &stopped["runs"]),
        (&"inconclusive".into(), &12.into())
    );
    let so_far = sandbox.read("out");
    assert!(so_far.lines().count() < 40 && so_far.contains("7\n") && so_far.contains("31\n"));

    let resumed = reduce(&sandbox, line, &probe)
        .expect(0)
        .says("Going on after 12 runs")
        .json();
    assert_eq!(resumed["runs"], whole);
    assert_eq!(sandbox.read("runs").len() as u64, 2 * whole);
    assert_eq!(sandbox.read("out"), "7\n31");
}

#[test]
fn fresh_and_a_changed_input_start_again() {
    let sandbox = forty();
    let runs = |line: &str| reduce(&sandbox, line, SEVEN_AND_31).expect(6).json()["runs"].clone();
    let line = "file in --out out --json --max-runs 3";
    assert_eq!(
        [runs(line), runs(line), runs(&format!("{line} --fresh"))],
        [3, 6, 3]
    );
    sandbox.write("in", numbers(41));
    assert_eq!(runs(line), 3);
}

#[test]
fn a_crash_aborts_and_loses_nothing() {
    let sandbox = forty();
    let probe = "echo >>starts; if grep -qx 7 {}; then grep -qx 31 {} && exit 1; exit 200; fi";
    let aborted = reduce(&sandbox, "file in --out out --json", probe)
        .expect(7)
        .says("--on-crash");
    assert_eq!(aborted.json()["verdict"], "aborted");
    assert_eq!(
        aborted.json()["runs"],
        sandbox.read("starts").lines().count()
    );
    reduce(&sandbox, "file in --out out --on-crash skip", probe)
        .expect(0)
        .says("Going on");
    assert_eq!(sandbox.read("out"), "7\n31\n");
}

#[test]
fn a_signal_leaves_the_best_result_so_far() {
    for (signal, status) in [("-INT", Some(130)), ("-KILL", None)] {
        let sandbox = forty();
        let probe = format!(
            "if [ $CULPRIT_RUN = 12 ]; then touch waiting; while [ -e waiting ]; do sleep 0.05; done; fi; {SEVEN_AND_31}"
        );
        let mut command = sandbox.command(BINARY);
        command.args(["reduce", "file", "in", "--out", "out", "--", &probe]);
        let mut child = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until(|| sandbox.dir.join("waiting").exists());
        let kill = format!("kill {signal} {}", child.id());
        Ran::of(sandbox.command("sh").args(["-c", &kill])).expect(0);
        assert_eq!(child.wait().unwrap().code(), status);
        std::fs::remove_file(sandbox.dir.join("waiting")).unwrap();
        assert!((2..40).contains(&sandbox.read("out").lines().count()));
        reduce(&sandbox, "file in --out out", &probe)
            .expect(0)
            .says("Going on after 11 runs");
        assert_eq!(sandbox.read("out"), "7\n31\n");
    }
}

#[test]
fn a_journal_of_the_first_release_is_resumed() {
    let sandbox = forty();
    let line = "file in --by line,char --state-dir state --out out --json";
    reduce(&sandbox, &format!("{line} --max-runs 1"), SEVEN_AND_31).expect(6);
    let store = sandbox
        .dir
        .join("state/reductions")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let journal = include_str!("../../fixtures/reduction-1.jsonl");
    sandbox.write(store.path().join("searches/1/journal.jsonl"), journal);
    let result = reduce(&sandbox, &format!("{line} --max-runs 0"), SEVEN_AND_31)
        .expect(0)
        .json();
    assert_eq!(result["runs"], journal.lines().count() - 2);
    assert_eq!(sandbox.read("out"), "7\n31");
}

#[test]
fn a_crash_or_a_hang_of_the_input_is_the_bug_also_when_resumed() {
    let sandbox = Sandbox::folder();
    sandbox.write("in", numbers(3));
    for (ending, said) in [("kill -SEGV $$", "crashes"), ("sleep 600", "times out")] {
        let probe = format!("! grep -qx 2 {{}} || {ending}");
        let line = "file in --out out --deterministic --timeout 1s";
        reduce(&sandbox, &format!("{line} --max-runs 1"), &probe)
            .expect(6)
            .says(said);
        reduce(&sandbox, line, &probe).expect(0);
        assert_eq!(sandbox.read("out"), "2\n");
    }
}

#[test]
fn a_candidate_that_crashes_is_invalid_if_the_input_does_not() {
    let sandbox = forty();
    let probe = "grep -qx 7 {} || exit 0; grep -qx 31 {} || kill -SEGV $$; exit 1";
    reduce(&sandbox, "file in --out out --any-failure", probe).expect(0);
    assert_eq!(sandbox.read("out"), "7\n31\n");
}
