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
        .current_dir(&clone);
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
    command.env("GITHUB_WORKSPACE", &clone);
    command.env("GITHUB_REPOSITORY", "us/project");
    for (name, value) in inputs {
        let is_input = !name.starts_with("TRIGGER_");
        let prefix = if is_input { "INPUT_" } else { "" };
        command.env(format!("{prefix}{name}"), value);
    }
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
fn commands_run_as_steps_do_and_the_workspace_is_the_commit_under_test() {
    if !have("bash") {
        return;
    }
    let (origin, ids) = Sandbox::line(4, 2);
    let workspace = origin.outside("job/clone");
    let build = format!("[[ 'a b' == a* ]]\ncp {}/n built\n", workspace.display());
    let probe = "cmp n built || exit 255\ntest ! -e \"$GITHUB_WORKSPACE/bug\" | cat\necho done\n";
    let inputs = [
        ("BUILD", &*build),
        ("RUN", probe),
        ("GOOD", &ids[0]),
        ("ARGS", "--deterministic"),
    ];
    let (ran, outputs) = run_action(&origin, "job", &inputs);
    ran.expect(0);
    assert_eq!(outputs["culprit"], ids[2]);
}

#[test]
fn each_culprit_of_a_nightly_is_an_output_and_an_annotation() {
    if !have("bash") {
        return;
    }
    let (origin, ids) = Sandbox::line(6, usize::MAX);
    let probe = r#"{
        echo '<testsuite>'
        for test in early:2 late:5; do
            echo "<testcase name='${test%:*}'>"
            (($(<n) < ${test#*:})) || echo '<failure/>'
            echo '</testcase>'
        done
        echo '</testsuite>'
    } >out.xml
    ! grep -q failure out.xml"#;
    let inputs = [
        ("RUN", probe),
        ("GOOD", &ids[0]),
        ("JUNIT", "out.xml"),
        ("EACH_TEST", "true"),
        ("DESCEND", "true"),
        ("ARGS", "--deterministic"),
    ];
    let (ran, outputs) = run_action(&origin, "job", &inputs);
    assert_eq!(ran.expect(0).stdout.matches("::error ").count(), 2);
    assert_eq!(outputs["culprits"], format!("{} {}", ids[2], ids[5]));
    let culprits: serde_json::Value = serde_json::from_str(&outputs["culprits-json"]).unwrap();
    assert_eq!(culprits[1]["tests"][0], "late");
}

#[test]
fn a_change_in_a_number_is_an_output() {
    if !have("bash") {
        return;
    }
    let (origin, ids) = Sandbox::line(4, 3);
    let inputs = [
        ("RUN", "test -e bug && echo 'size 150' || echo 'size 100'"),
        ("GOOD", &ids[0]),
        ("METRIC_REGEX", r"size (\d+)"),
        ("HIGHER_IS_BETTER", "false"),
        ("DESCEND", "true"),
        ("ARGS", "--seed 1"),
    ];
    let (ran, outputs) = run_action(&origin, "job", &inputs);
    ran.expect(0);
    assert_eq!(outputs["culprit"], ids[3]);
    let names = ["metric-before", "metric-after", "metric-ratio"];
    let numbers = names.map(|name| outputs[name].parse::<f64>().unwrap());
    assert_eq!(numbers, [100.0, 150.0, 1.5]);
}

#[test]
fn under_workflow_run_the_commit_that_failed_is_searched_unless_it_is_from_a_fork() {
    if !have("bash") {
        return;
    }
    let (origin, ids) = Sandbox::line(4, 2);
    origin.git(&["rm", "-q", "bug"]);
    origin.commit("Fix it in the meantime");
    let job = |name, repository| {
        let inputs = [
            ("RUN", STEADY),
            ("GOOD", &ids[0]),
            ("ARGS", "--deterministic"),
            ("TRIGGER_COMMIT", &ids[4]),
            ("TRIGGER_REPOSITORY", repository),
        ];
        run_action(&origin, name, &inputs)
    };
    let (ran, outputs) = job("ours", "us/project");
    ran.expect(0);
    assert_eq!(outputs["culprit"], ids[2]);
    job("fork", "them/project").0.expect(1).says("from a fork");
}

#[test]
fn a_probe_under_the_action_can_be_ended_by_sigquit() {
    if !have("bash") {
        return;
    }
    let (origin, ids) = Sandbox::line(3, 2);
    let probe = format!("ulimit -c 0; if sh -c 'kill -QUIT $$'; then exit 255; fi; {STEADY}");
    let inputs = [
        ("RUN", &*probe),
        ("GOOD", &ids[0]),
        ("ARGS", "--deterministic"),
    ];
    let (ran, outputs) = run_action(&origin, "job", &inputs);
    ran.expect(0);
    assert_eq!(outputs["culprit"], ids[2]);
}

#[test]
fn nothing_that_the_action_caches_uploads_or_posts_holds_a_secret() {
    if !have("bash") {
        return;
    }
    let (origin, ids) = Sandbox::line(3, 2);
    let probe = format!("echo \"login $INPUT_API_TOKEN $INPUT_DATABASE\"; {STEADY}");
    let inputs = [
        ("RUN", &*probe),
        ("GOOD", &ids[0]),
        ("ARGS", "--deterministic"),
        ("API_TOKEN", "hush-by-name"),
        ("DATABASE", "hush-by-list"),
        ("SECRETS", "another\nhush-by-list\n"),
    ];
    run_action(&origin, "job", &inputs).0.expect(0);
    let search = |text| {
        let places = ["../job/temp", "../job/summary", "../job/outputs"];
        Ran::of(origin.command("grep").args(["-rlF", text]).args(places))
    };
    search("login *** ***").expect(0).says("report.html");
    search("hush-by").expect(1);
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
fn the_manual_has_each_input_and_output() {
    let read = |path| std::fs::read_to_string(format!("{PROJECT}/{path}")).unwrap();
    let (action, page) = (read("action.yml"), read("docs/ci.md"));
    let script = read("action/search.sh");
    let (head, steps) = action.split_once("\nruns:").unwrap();
    let (inputs, outputs) = head.split_once("\noutputs:").unwrap();
    let names = |section: &str| -> Vec<String> {
        let name = |line: &str| Some(line.strip_prefix("  ")?.strip_suffix(':')?.into());
        section.lines().filter_map(name).collect()
    };
    for name in names(inputs).iter().chain(&names(outputs)) {
        assert!(page.contains(&format!("`{name}`")), "{name}");
    }
    for name in names(inputs) {
        assert!(steps.contains(&format!("inputs.{name} ")), "{name}");
        let variable = format!("INPUT_{}", name.to_uppercase().replace('-', "_"));
        let is_read = script.contains(&variable) || script.contains(&format!(" {name}"));
        assert!(is_read || !steps.contains(&variable), "{name}");
    }
}

#[test]
fn actionlint_accepts_the_action_and_every_workflow() {
    if !have("actionlint") {
        return;
    }
    let sandbox = Sandbox::new();
    let action = sandbox.read(format!("{PROJECT}/action.yml"));
    sandbox.write("action.yml", &action);
    for folder in ["examples", ".github/workflows"] {
        for entry in std::fs::read_dir(format!("{PROJECT}/{folder}")).unwrap() {
            let path = entry.unwrap().path();
            if !path.ends_with("gitlab-ci.yml") {
                let workflow = sandbox.read(&path).replace("OWNER/git-culprit@main", "./");
                let name = path.file_name().unwrap();
                sandbox.write(Path::new(".github/workflows").join(name), workflow);
            }
        }
    }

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
