//! No value of `env` reaches any output, and printed commands still work.

use serde_json::Value;

use crate::support::{Ran, Sandbox};

/// Escaping of any kind changes its middle, and leaves its ends to be looked for.
const VALUE: &str = "QZXW<it's> \"é\" `a`\\&_JKVB";

#[track_caller]
fn assert_hidden(text: &str) {
    let lines = text.split("\\n").flat_map(str::lines);
    let leaks = Vec::from_iter(lines.filter(|line| line.contains("QZXW") || line.contains("JKVB")));
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
fn a_value_that_the_probe_prints_is_in_no_output() {
    let (sandbox, ids) = Sandbox::line(4, 2);
    sandbox.write("bisect.toml", format!("env = {{ SK = '''{VALUE}''' }}"));
    let probe = r#"printf 'error: %s at https://me:JKVB@example.com\n' "$SK"; test ! -e bug"#;
    let reports = ["r.json", "r.md", "r.html", "r.xml"].map(|name| sandbox.outside(name));
    let others = ["events", "trace", "summary", "outputs"].map(|name| sandbox.outside(name));
    let mut search = sandbox.search_command(&ids[0], &[]);
    for report in &reports {
        search.arg("--report").arg(report);
    }
    search.arg("--events").arg(&others[0]);
    search.arg("--otlp-file").arg(&others[1]);
    search.env("GITHUB_ACTIONS", "true").env("CULPRIT_LOG", "1");
    search.env("GITHUB_STEP_SUMMARY", &others[2]);
    search.env("GITHUB_OUTPUT", &others[3]);
    let ran = Ran::of(search.args(["--", "sh", "-c", probe, VALUE]));
    assert_hidden(&format!("{ran:?}"));
    let result = ran.blames(&ids[2]);
    let quoted = "error: ${SK} at https://***@example.com\n";
    assert_eq!(result["failing_log"]["text"], quoted);
    for file in reports.iter().chain(&others) {
        assert_hidden(&sandbox.read(file));
    }

    // From here on only the stored search knows the value.
    std::fs::remove_file(sandbox.dir.join("bisect.toml")).unwrap();
    for command in ["status", "list", "log", "report", "resume"] {
        for form in ["--json", "--color=never"] {
            assert_hidden(&format!("{:?}", sandbox.culprit(&[command, form])));
        }
    }
}

#[test]
fn no_other_command_shows_a_value_that_is_printed_or_names_a_test() {
    let (sandbox, ids) = Sandbox::line(3, 2);
    sandbox.write("bisect.toml", "env = { SK = 'QZXW-7c41e9/JKVB' }");
    sandbox.write("../input", "a\nb\n");
    let report = r#"<testsuite><testcase name=\"t $SK\">$failure</testcase></testsuite>"#;
    let probe = format!(
        "failure=; test -e bug && failure=\"<failure message='no $SK'/>\"; \
         echo \"{report}\" >r.xml; echo \"error: $SK is refused\"; test ! -e bug"
    );
    let good = format!("--good={}", ids[0]);
    let commands: [&[&str]; 5] = [
        &["run", &good, "--explain"],
        &["run", &good, "--each-test", "--junit=r.xml"],
        &["flaky", "--stress=none", "--junit=r.xml"],
        &["polluter", "--test=b", "--order=../input"],
        &["reduce", "file", "../input", "--out=../small"],
    ];
    let options = ["--max-runs=14", "--seed=1"];
    let rest = ["--report=../r.json", "--report=../r.html", "--", &probe];
    for command in commands {
        let ran = sandbox.culprit(&[command, &options, &rest].concat());
        assert_ne!(ran.status, Some(1), "{ran:?}");
        assert_hidden(&format!("{ran:?}"));
        assert_hidden(&(sandbox.read("../r.json") + &sandbox.read("../r.html")));
    }
}

#[test]
fn short_values_and_our_own_words_leave_a_result_whole() {
    let (sandbox, ids) = Sandbox::line(4, 2);
    let id = format!("--env=C={}", &ids[2][1..8]);
    let variables = ["--env=A=1", "--env=B=regression", &id];
    let probe = ["echo 1 failed, A=$A; test ! -e bug"];
    let result = (sandbox.search(&ids[0], &[&variables[..], &probe].concat())).blames(&ids[2]);
    assert_eq!(result["schema"], 1);
    assert_eq!(result["culprits"][0]["direction"], "regression");
    assert_eq!(result["failing_log"]["text"], "1 failed, A=${A}\n");
}

#[test]
fn a_configuration_that_cannot_be_read_is_not_quoted() {
    let (sandbox, ids) = Sandbox::line(1, 1);
    for text in ["env = { A = QZXW }", "[env]\nA = \"QZXW", "env = ['QZXW']"] {
        sandbox.write("bisect.toml", text);
        let ran = sandbox.search(&ids[0], &["true"]).expect(1).says("line ");
        assert_hidden(&format!("{ran:?}"));
    }
}

fn paste(sandbox: &Sandbox, result: &Value, value: Option<&str>) -> Ran {
    let mut shell = sandbox.command("sh");
    shell.args(["-c", result["reproduce"].as_str().unwrap()]);
    Ran::of(shell.envs(value.map(|value| ("SK", value))))
}

#[test]
fn a_printed_command_takes_the_value_from_the_shell_or_asks_for_it() {
    let (sandbox, ids) = Sandbox::line(4, 2);
    let probe = r#"test "$0" = "x$SK" && test -e bug && exit 9; true"#;
    let (variable, word) = (format!("--env=SK={VALUE}"), format!("x{VALUE}"));
    let ran = sandbox.search(&ids[0], &[&variable, "--", "sh", "-c", probe, &word]);
    assert_hidden(&format!("{ran:?}"));
    let result = ran.blames(&ids[2]);
    paste(&sandbox, &result, Some(VALUE)).expect(9);
    paste(&sandbox, &result, None).says("SK");
}

#[test]
fn a_printed_command_brings_submodules_along() {
    let (library, versions) = Sandbox::line(1, 1);
    let sandbox = Sandbox::new();
    sandbox.git(&["config", "--global", "protocol.file.allow", "always"]);
    sandbox.git(&["submodule", "add", library.dir.to_str().unwrap(), "lib"]);
    let ids = [0, 1].map(|version| {
        sandbox.git(&["-C", "lib", "checkout", &versions[version]]);
        sandbox.commit("Move the library")
    });
    let result = (sandbox.search(&ids[0], &["test ! -e lib/bug || exit 9"])).blames(&ids[1]);
    sandbox.git(&["checkout", "--recurse-submodules", &ids[0]]);
    paste(&sandbox, &result, None).expect(9);
}
