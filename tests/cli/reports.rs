//! What a real search writes: every format, events, the trace, and progress.

use std::collections::HashSet;

use serde_json::Value;

use crate::support::{BINARY, Ran, STEADY, Sandbox, flaky, have_python};

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// Runs a script of `tests/validators`, if Python has the `module` that it needs.
fn validate(sandbox: &Sandbox, module: &str, script: &str, files: &[&str]) -> Option<Ran> {
    have_python(module).then(|| {
        let script = format!("{PROJECT}/tests/validators/{script}");
        Ran::of(sandbox.command("python3").arg(script).args(files))
    })
}

#[test]
fn real_results_fit_the_schema() {
    let (sandbox, ids) = Sandbox::line(8, 5);
    let skipping = format!("test $(cat n) = 4 && exit 125; {STEADY}");
    let flaky = flaky(0, 60);
    let searches: [(&[&str], i32); 8] = [
        (&["--explain", "--", &flaky], 0),
        (&["--confidence", "2"], 1),
        (&["--", &skipping], 2),
        (&["--", "exit 125"], 4),
        (&["--deterministic", "--", "true"], 5),
        (&["--", "false"], 5),
        (&["--max-runs", "2", "--", STEADY], 6),
        (&["--", "exit 255"], 7),
    ];
    let mut files = vec![format!("{PROJECT}/docs/report.schema.json")];
    for (arguments, status) in searches {
        files.push(format!("../{}.json", files.len()));
        let result = sandbox.search(&ids[0], arguments).expect(status).stdout;
        sandbox.write(files.last().unwrap(), result);
    }
    files.push("../by-hand.json".into());
    let by_hand = sandbox.culprit(&["start", "--json", "--no-checkout", "HEAD", &ids[0]]);
    sandbox.write("../by-hand.json", by_hand.expect(0).stdout);
    let files: Vec<&str> = files.iter().map(String::as_str).collect();
    if let Some(valid) = validate(&sandbox, "jsonschema", "result.py", &files) {
        valid.expect(0);
        sandbox.write(
            files[1],
            sandbox.read(files[1]).replace("\"found\"", "\"ambiguous\""),
        );
        validate(&sandbox, "jsonschema", "result.py", &files)
            .unwrap()
            .expect(1);
    }
}

/// Runs a search that finds something, checks its JSON against the schema, and returns its reports.
fn reports_of(sandbox: &Sandbox, good: &str, arguments: &[&str]) -> [String; 4] {
    let result = sandbox.search(good, arguments).expect(0).stdout;
    sandbox.write("../result.json", result);
    let schema = format!("{PROJECT}/docs/report.schema.json");
    let files = [&schema, "../result.json"];
    if let Some(valid) = validate(sandbox, "jsonschema", "result.py", &files) {
        valid.expect(0);
    }
    let render = |format| sandbox.culprit(&["report", "--format", format]).expect(0);
    ["text", "markdown", "html", "junit"].map(|format| render(format).stdout)
}

#[test]
fn a_real_slowdown_is_told_and_plotted() {
    let (sandbox, ids) = Sandbox::line(8, 5);
    let probe = "test -e bug && echo took 600 ms || echo took 400 ms";
    let reports = reports_of(&sandbox, &ids[0], &["--metric-regex=took (.*)", probe]);
    for report in &reports {
        assert!(
            report.contains("1.50× slower: 400 ms, then 600 ms"),
            "{report}"
        );
        assert!(report.contains("about the whole difference"), "{report}");
    }
    let [text, _, page, _] = reports;
    let step = text.lines().find(|line| line.ends_with("● │ ← step"));
    assert!(step.is_some_and(|row| row.contains(&ids[5][..9])), "{text}");
    assert!(page.contains("The confirming runs"), "{page}");
}

#[test]
fn real_tests_with_two_culprits_are_listed_by_culprit() {
    let (sandbox, ids) = Sandbox::line(8, 5);
    let suite = r#"check() {
            echo "<testcase name='$1'>"; test $(cat n) -lt $2 || echo '<failure/>'; echo '</testcase>'
        }
        { echo '<testsuite>'; check early 2; check late 6; check also 6; echo '</testsuite>'; } > out.xml"#;
    let tests = ["--test=early", "--test=late", "--test=also"];
    let arguments = [&tests[..], &["--junit=out.xml", suite]].concat();
    let reports = reports_of(&sandbox, &ids[0], &arguments);
    for report in &reports {
        let place = |commit: usize, effect| report.find(&format!("{} {effect}", &ids[commit][..9]));
        let places = [place(6, "breaks 2 tests"), place(2, "breaks 1 test")];
        assert!(places[0].is_some() && places.is_sorted(), "{report}");
    }
    let [_, _, page, junit] = reports;
    assert_eq!(page.matches(" data-culprit>✕").count(), 3, "{page}");
    assert_eq!(junit.matches(r#"classname="git-culprit.tests""#).count(), 3);
}

#[test]
fn report_renders_the_last_search_again_without_a_run() {
    let (sandbox, ids) = Sandbox::line(8, 5);
    sandbox
        .culprit(&["report"])
        .expect(1)
        .says("git culprit run");
    let calls = sandbox.outside("calls");
    let probe = format!("echo >>'{}'; {STEADY}", calls.display());
    let formats = [
        ("json", "json"),
        ("markdown", "md"),
        ("html", "HTML"),
        ("junit", "xml"),
    ];
    let reports = formats.map(|(_, extension)| format!("--report=../out/r.{extension}"));
    let mut arguments: Vec<&str> = reports.iter().map(String::as_str).collect();
    arguments.extend(["--", &probe]);
    let result = sandbox.search(&ids[0], &arguments).blames(&ids[5]);
    let calls_made = sandbox.read(&calls);

    for (format, extension) in formats {
        let again = sandbox
            .culprit(&["report", "--format", format])
            .expect(0)
            .stdout;
        assert_eq!(
            again,
            sandbox.read(format!("../out/r.{extension}")),
            "{format}"
        );
        assert!(again.contains(&ids[5]), "{again}");
    }
    assert_eq!(
        sandbox.culprit(&["report", "--json"]).expect(0).json(),
        result
    );
    let text = sandbox
        .culprit(&["report", "--report", "../again.md"])
        .expect(0)
        .stdout;
    assert!(
        text.starts_with(&format!("{} is the first bad commit\n", ids[5])),
        "{text}"
    );
    assert_eq!(sandbox.read("../again.md"), sandbox.read("../out/r.md"));
    sandbox
        .culprit(&["report", "--json", "--format", "html"])
        .expect(1);
    assert_eq!(sandbox.read(&calls), calls_made);
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_any_run() {
    let (sandbox, ids) = Sandbox::line(4, 2);
    let probe = format!("touch '{}'", sandbox.outside("ran").display());
    let refused: [(&[&str], &str); 4] = [
        (&["--report", "r.pdf"], ".html"),
        (&["--report", "n/r.md"], "is not a folder"),
        (&["--events", "."], "it is a folder"),
        (
            &["--report", "r.json", "--otlp-file", "./r.json"],
            "two outputs",
        ),
    ];
    for (arguments, cause) in refused {
        sandbox
            .search(&ids[0], &[arguments, &["--", &probe]].concat())
            .expect(1)
            .says(cause);
    }
    assert!(!sandbox.outside("ran").exists());
}

#[test]
fn a_report_that_fails_at_the_end_leaves_the_verdict_standing() {
    let (sandbox, ids) = Sandbox::line(4, 2);
    let probe = format!("touch '{}'; {STEADY}", sandbox.outside("taken").display());
    let arguments = [
        "--report",
        "../taken/r.md",
        "--report",
        "../r.md",
        "--",
        &probe,
    ];
    sandbox
        .search(&ids[0], &arguments)
        .says("warning: cannot write")
        .blames(&ids[2]);
    assert!(sandbox.read("../r.md").contains(&ids[2]));
}

#[test]
fn events_are_written_as_they_happen_and_go_on_after_a_resume() {
    let (sandbox, ids) = Sandbox::line(16, 5);
    let path = sandbox.outside("events.jsonl");
    // Each run sees the start, and every run before it.
    let probe = format!(
        "test $(wc -l <'{}') -ge $CULPRIT_RUN || exit 255; {STEADY}",
        path.display()
    );
    let search = |budget| {
        sandbox.search(
            &ids[0],
            &[
                "--events",
                "../events.jsonl",
                "--max-runs",
                budget,
                "--",
                &probe,
            ],
        )
    };
    search("3").expect(6);
    let result = search("100").blames(&ids[5]);

    let events = sandbox.read(&path);
    let events: Vec<Value> = events
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let of_kind = |kind: &str| {
        events
            .iter()
            .filter(|event| event["event"] == kind)
            .collect::<Vec<_>>()
    };
    assert_eq!(of_kind("started")[1]["runs"], 3);
    assert_eq!(of_kind("run").len(), result["runs"]);
    for run in of_kind("run") {
        let place = ids.iter().position(|id| run["commit"] == **id).unwrap();
        assert_eq!(run["outcome"], if place < 5 { "pass" } else { "fail" });
    }
    assert_eq!(events.last().unwrap()["result"], result);
}

#[test]
fn the_trace_is_valid_otlp_and_holds_the_parent_of_each_probe() {
    let (sandbox, ids) = Sandbox::line(8, 6);
    let parents = sandbox.outside("parents");
    let probe = format!("echo $TRACEPARENT >>'{}'; {STEADY}", parents.display());
    let build = "case $(cat n) in 3|4) exit 1; esac";
    let arguments = [
        "--no-hints",
        "--otlp-file",
        "../trace.json",
        "--build",
        build,
        "--",
        &probe,
    ];
    let result = sandbox.search(&ids[0], &arguments).blames(&ids[6]);

    let trace: Value = serde_json::from_str(&sandbox.read("../trace.json")).unwrap();
    let spans = trace["resourceSpans"][0]["scopeSpans"][0]["spans"]
        .as_array()
        .unwrap();
    let named = |name: &'static str| spans.iter().filter(move |span| span["name"] == name);
    let field = |span: &Value, name: &str| span[name].as_str().unwrap().to_owned();
    let parent = |span| {
        format!(
            "00-{}-{}-01\n",
            field(span, "traceId"),
            field(span, "spanId")
        )
    };
    assert_eq!(
        named("run").map(parent).collect::<String>(),
        sandbox.read(parents)
    );
    assert_eq!(named("checkout").count(), result["builds"]);
    let failed = |name| {
        named(name)
            .filter(|span| span["status"]["code"] == 2)
            .count() as u64
    };
    let total = |key: &str| -> u64 {
        result["commits"]
            .as_array()
            .unwrap()
            .iter()
            .map(|commit| commit[key].as_u64().unwrap())
            .sum()
    };
    assert_eq!(
        (failed("run"), failed("build")),
        (total("failures"), total("skips"))
    );
    assert!(failed("build") > 0);
    assert!(
        spans[1..]
            .iter()
            .all(|span| span["parentSpanId"] == spans[0]["spanId"])
    );
    let distinct: HashSet<String> = spans.iter().map(|span| field(span, "spanId")).collect();
    assert_eq!(distinct.len(), spans.len());

    if let Some(read) = validate(
        &sandbox,
        "opentelemetry.proto",
        "otlp.py",
        &["../trace.json"],
    ) {
        assert_eq!(read.expect(0).stdout.trim(), spans.len().to_string());
    }
}

#[test]
fn without_a_terminal_progress_is_sparse_and_colour_is_off_unless_asked_for() {
    let (sandbox, ids) = Sandbox::line(64, 20);
    let ran = sandbox.search(&ids[0], &["--", &flaky(0, 30)]).expect(0);
    let lines = ran
        .stderr
        .lines()
        .filter(|line| line.contains("; fails "))
        .count() as u64;
    assert!(
        lines > 0 && lines * 3 < ran.json()["runs"].as_u64().unwrap(),
        "{}",
        ran.stderr
    );
    assert!(!ran.stderr.contains(['\x1b', '\r']), "{}", ran.stderr);

    let coloured = |variables: &[(&str, &str)], arguments: &[&str]| {
        let mut command = sandbox.command(BINARY);
        let ran = Ran::of(
            command
                .arg("report")
                .args(arguments)
                .envs(variables.iter().copied()),
        );
        ran.expect(0).stdout.contains('\x1b')
    };
    assert!(!coloured(&[], &[]));
    assert!(coloured(&[("NO_COLOR", "1")], &["--color", "always"]));
    assert!(coloured(&[("CLICOLOR_FORCE", "1")], &[]));
    assert!(!coloured(
        &[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")],
        &[]
    ));
}

#[test]
fn hostile_subjects_and_logs_stay_text_in_every_output() {
    const HOSTILE: &str = "::error::a \x1b[31m\x1b]0;t\x07 ##[error]b <script>c</script> ]]> \
        [d](javascript:e) %0A\r::warning::f\n\n::stop-commands::g\n```\n</pre>\nverdict=h\n";
    let sandbox = Sandbox::new();
    let good = sandbox.commit("start");
    sandbox.commit(HOSTILE);
    sandbox.write("bug", "");
    sandbox.write("::error::<script>.txt", "a");
    let culprit = sandbox.commit(HOSTILE);
    sandbox.commit(HOSTILE);
    sandbox.write("../hostile", HOSTILE);
    let shout = format!("cat '{}'", sandbox.outside("hostile").display());

    // An abort, a failed build and an end that contradicts its label quote the output too.
    let (steady, aborting) = (format!("{shout}; {STEADY}"), format!("{shout}; exit 255"));
    let failing = format!("{shout}; exit 1");
    let searches: [(&[&str], i32); 4] = [
        (&["--", &aborting], 7),
        (&["--build", &failing, "--", "true"], 4),
        (&["--deterministic", "--", &failing], 5),
        (&["--explain", "--", &steady], 0),
    ];
    for (arguments, status) in searches {
        let mut command = sandbox.command(BINARY);
        command.args([
            "run",
            "--seed=1",
            "--good",
            &good,
            "--events=../events",
            "--otlp-file=../trace",
        ]);
        command.args(["json", "md", "html", "xml"].map(|kind| format!("--report=../r.{kind}")));
        command.env("GITHUB_ACTIONS", "true");
        for (variable, file) in [
            ("GITHUB_STEP_SUMMARY", "../summary"),
            ("GITHUB_OUTPUT", "../outputs"),
        ] {
            sandbox.write(file, "");
            command.env(variable, file);
        }
        let ran = Ran::of(command.args(arguments)).expect(status);

        let (text, annotation) = ran.stdout.trim_end().rsplit_once('\n').unwrap();
        let (_, message) = annotation.split_once(" title=git-culprit::").unwrap();
        assert!(!message.contains("%0A"), "{message}");
        let markup =
            ["r.md", "r.html", "r.xml", "summary"].map(|file| sandbox.read(format!("../{file}")));
        let data = ["r.json", "events", "trace"].map(|file| sandbox.read(format!("../{file}")));
        let others = ["status", "log"].map(|command| sandbox.culprit(&[command]).stdout);
        let files = markup
            .iter()
            .chain(&data)
            .chain(&others)
            .map(String::as_str);
        for shown in files.chain([text, message, &ran.stderr]) {
            assert!(
                !shown.contains(['\x1b', '\x07', '\r']) && !shown.contains("##["),
                "{shown}"
            );
            assert!(
                !shown.lines().any(|line| line.trim().starts_with("::")),
                "{shown}"
            );
        }
        for shown in &markup {
            assert!(!shown.contains("<script"), "{shown}");
            assert!(status != 0 || shown.contains("&lt;script&gt;c"), "{shown}");
        }
        assert_eq!(
            sandbox
                .read("../outputs")
                .split(['\n', '\r'])
                .filter(|line| line.starts_with("verdict="))
                .count(),
            1
        );
    }
    let result: Value = serde_json::from_str(&sandbox.read("../r.json")).unwrap();
    assert_eq!(result["culprit"]["id"], culprit);
    assert!(
        result["culprit"]["subject"]
            .as_str()
            .unwrap()
            .contains("\x07 ##[error]b <script>")
    );
}

#[test]
fn the_merge_around_a_commit_names_its_pull_request_and_a_huge_message_is_cut() {
    let (sandbox, ids) = Sandbox::line(1, 9);
    sandbox.git(&["checkout", "-qb", "topic"]);
    sandbox.write("bug", "");
    sandbox.write(
        "../message",
        format!("Cache (#12)\n\n{}", "log\n".repeat(100_000)),
    );
    sandbox.git(&["add", "bug"]);
    sandbox.git(&["commit", "-qF", "../message"]);
    let culprit = sandbox.git(&["rev-parse", "HEAD"]);
    sandbox.git(&["checkout", "-q", "main"]);
    sandbox.git(&[
        "merge",
        "-q",
        "--no-ff",
        "topic",
        "-m",
        "Merge pull request #40 from a/b",
    ]);
    let result = sandbox
        .search(&ids[0], &["--deterministic", STEADY])
        .blames(&culprit);
    assert_eq!(result["culprit"]["pull_request"], 40);
    assert!(sandbox.culprit(&["report"]).expect(0).stdout.len() < 50_000);
}

#[test]
fn a_pull_request_that_github_squashed_is_named_and_not_the_merge_of_its_branch() {
    let (sandbox, ids) = Sandbox::line(1, 9);
    sandbox.git(&["checkout", "-qb", "next"]);
    sandbox.write("bug", "");
    sandbox.git(&["add", "bug"]);
    let mut squash = sandbox.command("git");
    squash.env("GIT_COMMITTER_EMAIL", "noreply@github.com");
    Ran::of(squash.args(["commit", "-qm", "Cache (#12)"])).expect(0);
    let culprit = sandbox.git(&["rev-parse", "HEAD"]);
    sandbox.git(&["checkout", "-q", "main"]);
    sandbox.git(&["merge", "-q", "--no-ff", "next", "-m", "Merge next (#40)"]);
    let result = sandbox.search(&ids[0], &["--deterministic", STEADY]);
    assert_eq!(result.blames(&culprit)["culprit"]["pull_request"], 12);
}

#[test]
fn the_page_shows_the_culprits_diff_as_text_and_says_where_it_is_cut() {
    let sandbox = Sandbox::new();
    let good = sandbox.commit("start");
    let numbered = String::from_iter((0..600).map(|n| format!("line {n}\n")));
    sandbox.write("bug", format!("</pre><script>x</script>\n{numbered}"));
    let culprit = sandbox.commit("Break it");
    let result = sandbox.search(&good, &["--", STEADY]).blames(&culprit);
    assert!(!result.to_string().contains("line 1"));
    let page = sandbox.culprit(&["report", "--format=html"]).stdout;
    assert!(page.contains("+&lt;/pre&gt;&lt;script&gt;") && !page.contains("<script>"));
    assert!(page.contains("+line 400") && !page.contains("+line 500"));
    assert!(page.contains("The diff is cut at 500 lines or 100 kB"));
}
