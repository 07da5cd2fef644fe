//! How a reduction's candidates reach the probe, here and on launched workers.

use super::can_mount;
use super::launchers::far_away;
use crate::support::{Ran, Sandbox};

fn with_input(name: &str) -> Sandbox {
    let sandbox = Sandbox::folder();
    sandbox.write(name, "one\ntwo\nneedle\nthree\nneedles\n");
    sandbox
}

fn reduce(sandbox: &Sandbox, name: &str, arguments: &[&str]) -> Ran {
    let fixed = [
        "reduce",
        "file",
        name,
        "--out",
        "../out",
        "--json",
        "--deterministic",
        "--fresh",
    ];
    sandbox.culprit(&[&fixed, arguments].concat())
}

#[track_caller]
fn finds_needle(sandbox: &Sandbox, name: &str, arguments: &[&str]) {
    let result = reduce(sandbox, name, arguments).expect(0).json();
    assert_eq!(result["minimal"], 1, "{arguments:?}: {result:#}");
    assert!(sandbox.read("../out").starts_with("needle"));
}

#[test]
fn the_candidate_keeps_a_name_that_is_never_shell_syntax() {
    let name = "it's $(touch x) \"a\".txt";
    let sandbox = with_input(name);
    sandbox.write("name", name);
    let commands: [&[&str]; 5] = [
        &["! grep needle {}"],
        &["! grep -n needle '{}'"],
        &["sh", "-c", "! grep needle \"{}\""],
        &["sh", "-c", "! grep needle \"$0\"", "{}"],
        &["test \"${CULPRIT_INPUT##*/}\" = \"$(cat name)\" && ! grep needle <\"$CULPRIT_INPUT\""],
    ];
    for command in commands {
        finds_needle(&sandbox, name, &[&["--"], command].concat());
    }
    assert!(!sandbox.dir.join("x").exists());
}

#[test]
fn a_probe_that_names_the_input_gets_the_candidate() {
    let sandbox = with_input("data/bug.c");
    sandbox.write("pattern", "needle");
    sandbox.script("interesting.sh", "grep -f pattern bug.c >found");
    finds_needle(
        &sandbox,
        "data/bug.c",
        &["--invert", "-j2", "--", "./interesting.sh"],
    );
    assert!(!sandbox.dir.join("found").exists());
    sandbox.script(
        "wrapper.sh",
        "! \"$(dirname \"$0\")\"/interesting.* pattern bug.c",
    );
    finds_needle(&sandbox, "data/bug.c", &["--", "./wrapper.sh"]);
    finds_needle(&sandbox, "data/bug.c", &["--", "! grep needle data/bug.c"]);
}

#[test]
fn a_build_that_reads_the_candidate_runs_for_each() {
    let sandbox = with_input("in");
    finds_needle(
        &sandbox,
        "in",
        &["--build", "cp {} built", "--", "! grep -q needle built"],
    );
}

#[test]
fn a_mistyped_probe_does_not_shrink_the_input_to_nothing() {
    let sandbox = with_input("in");
    for command in [
        &["./typo", "{}"][..],
        &["no-such-program {}"],
        &["env", "no-such-program", "{}"],
        &["sh", "typo.sh", "{}"],
    ] {
        reduce(&sandbox, "in", &[&["--"], command].concat())
            .expect(7)
            .says("cannot run");
    }
}

#[test]
fn a_reduction_runs_on_workers_that_share_no_files() {
    if !can_mount() {
        return;
    }
    let sandbox = with_input("in");
    sandbox.script("../check.sh", "! grep -f \"$1\" \"$2\"");
    sandbox.write("data/pattern", "needle");
    let launcher = far_away(&sandbox);
    finds_needle(
        &sandbox,
        "in",
        &[
            "--launcher",
            &launcher,
            "-j2",
            "--",
            "../check.sh",
            "data/pattern",
            "{}",
        ],
    );
}
