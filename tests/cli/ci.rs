//! A search as a CI job: GitHub's files, the action and its script.

use std::collections::HashMap;
use std::path::Path;

use crate::support::{BINARY, Ran, STEADY, Sandbox, flaky, have};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// A mainline on which pull request 42 brings the bug in the second of its three commits.
/// Returns that commit.
fn project_with_a_bad_pull_request() -> (Sandbox, String) {
    let (sandbox, _) = Sandbox::line(5, usize::MAX);
    let change = |name: &str| {
        sandbox.write(name, name);
        sandbox.commit(&format!("Add {name}"))
    };
    sandbox.git(&["switch", "-qc", "topic"]);
    let [_, culprit, _] = ["first", "bug", "third"].map(change);
    sandbox.git(&["switch", "-q", "main"]);
    change("other");
    sandbox.git(&[
        "merge",
        "-q",
        "-m",
        "Merge pull request #42 from a/topic",
        "topic",
    ]);
    for name in ["a", "b", "c", "d"] {
        change(name);
    }
    (sandbox, culprit)
}

fn outputs(text: &str) -> HashMap<String, String> {
    let pairs = text.lines().map(|line| line.split_once('=').unwrap());
    pairs
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

/// Runs the action's script in a fresh shallow clone of `origin`, as the job named `job`.
fn run_action(
    origin: &Sandbox,
    job: &str,
    inputs: &[(&str, &str)],
) -> (Ran, HashMap<String, String>) {
    let runner = origin.outside(job);
    let (url, clone) = (
        format!("file://{}", origin.dir.display()),
        runner.join("clone"),
    );
    origin.git(&["clone", "-q", "--depth=1", &url, clone.to_str().unwrap()]);
    let programs = Path::new(BINARY).parent().unwrap().display();
    let mut command = origin.command("bash");
    command
        .arg(format!("{PROJECT}/action/search.sh"))
        .current_dir(clone);
    command.env(
        "PATH",
        format!("{programs}:{}", std::env::var("PATH").unwrap()),
    );
    command
        .env("GITHUB_ACTIONS", "true")
        .env("XDG_CACHE_HOME", runner.join("cache"));
    command.env("RUNNER_TEMP", runner.join("temp"));
    command.env("GITHUB_OUTPUT", runner.join("outputs"));
    command.env("GITHUB_STEP_SUMMARY", runner.join("summary"));
    command.envs(
        inputs
            .iter()
            .map(|(name, value)| (format!("INPUT_{name}"), value)),
    );
    (
        Ran::of(&mut command),
        outputs(&origin.read(runner.join("outputs"))),
    )
}

#[test]
fn a_job_that_ran_out_of_budget_is_finished_by_the_next() {
    if !have("bash") {
        return;
    }
    let (origin, culprit) = project_with_a_bad_pull_request();
    let calls = origin.outside("calls");
    let probe = format!("echo >>'{}'; {}\n", calls.display(), flaky(0, 70));
    let job = |name, budget: u32| {
        let args = format!("--seed 1 --build-cost 1\n--max-runs '{budget}'");
        let inputs = [
            ("RUN", &*probe),
            ("ARGS", &args),
            ("GOOD", "0000"),
            ("DESCEND", "true"),
            ("MAX_TIME", "30m"),
        ];
        let (ran, outputs) = run_action(&origin, name, &inputs);
        (ran.expect(0), outputs)
    };

    let (ran, first) = job("first", 12);
    ran.says("::warning title=git-culprit::");
    assert_eq!(
        (&*first["verdict"], &*first["culprit"], &*first["runs"]),
        ("inconclusive", "", "12")
    );

    // The cache carries the state alone to another machine.
    origin.write("../second/temp/git-culprit/restored", "");
    let state = |job: &str| origin.outside(job).join("temp/git-culprit/state");
    std::fs::rename(state("first"), state("second")).unwrap();
    std::fs::remove_dir_all(origin.outside("first")).unwrap();

    let (ran, second) = job("second", 1000);
    ran.says(&format!(
        "::error title=git-culprit::{culprit} is the first bad commit"
    ));
    assert_eq!(
        (&*second["verdict"], &second["culprit"]),
        ("found", &culprit)
    );
    assert_eq!(second["pull-request"], "42");
    assert_eq!(second["runs"], origin.read(calls).len().to_string());
    let summary = origin.read("../second/summary");
    assert!(
        summary.contains(&culprit) && summary.contains("Pull request #42"),
        "{summary}"
    );
    assert_eq!(
        origin
            .read(format!("{}/report.md", second["reports"]))
            .trim(),
        summary.trim()
    );
}

#[test]
fn the_action_evaluates_no_input_and_fails_when_the_search_cannot_work() {
    if !have("bash") {
        return;
    }
    let (origin, _) = Sandbox::line(3, 2);
    let attack = format!("$(touch {})", origin.outside("evaluated").display());
    let inputs = [
        ("RUN", STEADY),
        ("GOOD", &attack),
        ("ARGS", &format!("--match '{attack}'")),
    ];
    run_action(&origin, "first", &inputs)
        .0
        .expect(1)
        .says(&attack);
    assert!(!origin.outside("evaluated").exists());

    let (ran, outputs) = run_action(&origin, "second", &[("RUN", "exit 255")]);
    ran.expect(7);
    assert_eq!(outputs["verdict"], "aborted");
}

#[test]
fn with_json_github_is_told_but_standard_output_holds_the_result_alone() {
    let (sandbox, culprit) = project_with_a_bad_pull_request();
    sandbox.git(&[
        "remote",
        "add",
        "origin",
        "https://me:secret@github.com/a/b.git",
    ]);
    sandbox.write("../outputs", "earlier=kept\n");
    let mut command = sandbox.command(BINARY);
    command.args([
        "run",
        "--json",
        "--descend",
        "--deterministic",
        "--good=HEAD~8",
        "--",
        STEADY,
    ]);
    command
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_OUTPUT", "../outputs");
    let result = Ran::of(&mut command)
        .says("::error title=git-culprit::")
        .blames(&culprit);
    assert!(!result.to_string().contains("secret"));
    assert_eq!(
        result["culprit"]["url"],
        format!("https://github.com/a/b/commit/{culprit}")
    );

    let mut outputs = outputs(&sandbox.read("../outputs"));
    assert_eq!(outputs.remove("earlier").unwrap(), "kept");
    assert_eq!(
        outputs["pull-request-url"],
        "https://github.com/a/b/pull/42"
    );
    let action = sandbox.read(format!("{PROJECT}/action.yml"));
    for name in outputs.keys() {
        assert!(
            action.contains(&format!("value: ${{{{ steps.search.outputs.{name} }}}}")),
            "{name}"
        );
    }
}

#[test]
fn actionlint_accepts_the_action_and_the_example() {
    if !have("actionlint") {
        return;
    }
    let sandbox = Sandbox::new();
    let action = sandbox.read(format!("{PROJECT}/action.yml"));
    sandbox.write("action.yml", &action);
    let example = sandbox.read(format!("{PROJECT}/examples/github-workflow.yml"));
    sandbox.write(
        ".github/workflows/example.yml",
        example.replace("OWNER/git-culprit@main", "./"),
    );

    // actionlint reads steps only in workflows, so the action's are moved into one.
    let (head, steps) = action.split_once("  steps:\n").unwrap();
    let inputs = head
        .split_once("inputs:\n")
        .unwrap()
        .1
        .split_once("\noutputs:")
        .unwrap()
        .0;
    let names = inputs.lines().filter(|line| !line.starts_with("    "));
    let inputs: String = names
        .map(|name| format!("    {name} {{type: string}}\n"))
        .collect();
    let workflow = format!(
        "on:\n  workflow_call:\n    inputs:\n{inputs}jobs:\n  a:\n    runs-on: ubuntu-latest\n    steps:\n{steps}"
    );
    sandbox.write(".github/workflows/steps.yml", &workflow);
    Ran::of(&mut sandbox.command("actionlint")).expect(0);

    sandbox.write(
        ".github/workflows/steps.yml",
        workflow.replace("inputs.good", "inputs.god"),
    );
    Ran::of(&mut sandbox.command("actionlint"))
        .expect(1)
        .says("god");
}
