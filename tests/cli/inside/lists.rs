//! `run --over`.

use std::process::Stdio;

use crate::support::{BINARY, Ran, Sandbox, wait_until};

/// A folder that is no repository, with the lines `build-1` to `build-60` in `list`.
fn builds() -> Sandbox {
    let sandbox = Sandbox::folder();
    sandbox.write(
        "list",
        String::from_iter((1..=60).map(|n| format!("build-{n}\n"))),
    );
    sandbox
}

const FROM_37: &str = "test ${CULPRIT_ITEM#build-} -lt 37";

fn search(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    let fixed = [
        "run",
        "--json",
        "--seed",
        "1",
        "--build-cost",
        "1",
        "--over",
        "list",
    ];
    sandbox.culprit(&[&fixed, arguments].concat())
}

#[test]
fn the_first_bad_line_is_found_without_a_repository_and_stays_stored() {
    let sandbox = builds();
    let reports = [
        "--report", "r.html", "--report", "r.xml", "--events", "events",
    ];
    let result = search(&sandbox, &[&reports[..], &["--", FROM_37]].concat()).blames("build-37");
    assert_eq!(result["range"]["old"][0], "build-1");
    assert!(result["runs"].as_u64().unwrap() <= 16, "{result:#}");
    sandbox.culprit(&["report", "--json"]).blames("build-37");
    sandbox
        .culprit(&["list"])
        .says("build-1..build-60  found build-37");
    let text = sandbox.culprit(&["status"]).expect(0).stdout;
    assert!(
        text.starts_with("build-37 is the first bad line\n"),
        "{text}"
    );
    let events = sandbox.read("events");
    assert_eq!(events.matches(r#""event":"finished""#).count(), 1);
    assert!(events.contains(r#""commit":"build-36""#));
    let id = regex::Regex::new(r"\b[0-9a-f]{40}\b").unwrap();
    for shown in [
        &text,
        &sandbox.read("r.html"),
        &sandbox.read("r.xml"),
        &events,
    ] {
        assert!(!id.is_match(shown), "{shown}");
    }
    let page = sandbox.read("r.html");
    for shown in [&text, page.split("</style>").last().unwrap()] {
        assert!(!shown.contains("commit"), "{shown}");
    }
    sandbox.culprit(&["reset"]).expect(0);
    sandbox.culprit(&["status"]).expect(1);
}

#[test]
fn a_line_stays_one_word_in_the_build_and_the_probe() {
    let sandbox = Sandbox::folder();
    let odd = "it's \"$(touch made)\" <b>* ; x";
    sandbox.write(
        "list",
        format!("\u{feff}one 1\r\n\r\n-two\r\n{odd}\r\nlast\r\n"),
    );
    sandbox.script(
        "t",
        r#"test $# = 1 -a "$1" = "$(cat built)" || exit 255; case $1 in it*|last) exit 1; esac"#,
    );
    for probe in [&["./t", "{}"][..], &["./t {}"], &["./t '{}'"]] {
        let options = ["--build", "printf %s {} >built", "--report", "r.html", "--"];
        search(&sandbox, &[&options, probe].concat()).blames(odd);
    }
    assert!(!sandbox.dir.join("made").exists() && !sandbox.read("r.html").contains("<b>*"));
}

#[test]
fn a_flaky_probe_and_a_number_are_searched_as_over_commits() {
    let sandbox = builds();
    let flaky = format!("{FROM_37} || test $((CULPRIT_SEED % 100)) -ge 40");
    let result = search(
        &sandbox,
        &["--confidence=0.999", "--jobs", "2", "--", &flaky],
    )
    .blames("build-37");
    assert!(result["confirmation"]["tosses"].as_u64().unwrap() > 5);
    let number = format!("if {FROM_37}; then echo n=100; else echo n=150; fi");
    let result =
        search(&sandbox, &["--metric-regex", r"n=(\d+)", "--", &number]).blames("build-37");
    assert_eq!(result["metric"]["ratio"], 1.5);
}

#[test]
fn a_budget_or_a_kill_loses_no_run() {
    let sandbox = builds();
    let probe = format!("echo >>runs; test $(wc -l <runs) != 7 || sleep 5; {FROM_37}");
    let stopped = search(&sandbox, &["--max-runs", "3", "--", &probe]).expect(6);
    assert_eq!(stopped.json()["runs"], 3);
    let mut again = sandbox.command(BINARY);
    again
        .args(["run", "--over", "list", "--", &probe])
        .stderr(Stdio::null());
    let mut running = again.spawn().unwrap();
    wait_until(|| sandbox.read("runs").len() >= 7);
    running.kill().unwrap();
    running.wait().unwrap();
    assert_eq!(sandbox.culprit(&["status", "--json"]).json()["runs"], 6);
    let result = sandbox.culprit(&["resume", "--json"]).blames("build-37");
    assert_eq!(result["runs"], sandbox.read("runs").len() - 1);
}

#[test]
fn ends_can_be_named_and_the_list_piped_in() {
    let sandbox = builds();
    let mut command = sandbox.command(BINARY);
    command.args([
        "run", "--json", "--over", "-", "--good", "build-30", "--bad", "build-40", "--", FROM_37,
    ]);
    command.stdin(std::fs::File::open(sandbox.dir.join("list")).unwrap());
    assert_eq!(
        Ran::of(&mut command).blames("build-37")["range"]["suspects"],
        10
    );
}

#[test]
fn no_verdict_gives_advice_that_needs_a_repository() {
    let sandbox = builds();
    let hidden = format!("test {{}} != build-36 || exit 125; {FROM_37}");
    for (probe, status) in [("false", 5), ("exit 125", 4), (&hidden, 2)] {
        let ran = sandbox
            .culprit(&["run", "--over", "list", "--", probe])
            .expect(status);
        let said = ran.stdout + &ran.stderr;
        assert!(
            !["commit", "--pin", "--patch", "a checkout"]
                .iter()
                .any(|it| said.contains(it)),
            "{said}"
        );
    }
}

#[test]
fn a_bad_list_is_refused_with_its_cause() {
    let sandbox = builds();
    search(&sandbox, &["--good", "build-7x", "true"])
        .expect(1)
        .says("Did you mean `build-7`");
    search(&sandbox, &["--good", "build-9", "--bad", "build-2", "true"])
        .expect(1)
        .says("oldest first");
    search(&sandbox, &["--first-parent", "true"])
        .expect(1)
        .says("--first-parent is for a search of commits");
    search(&sandbox, &["--events", "list", "true"]).expect(1);
    for (list, cause) in [
        ("a\n\nb\na\n", "`a` is on lines 1 and 4"),
        ("only\n", "two lines or more"),
    ] {
        sandbox.write("list", list);
        search(&sandbox, &["true"]).expect(1).says(cause);
    }
}
