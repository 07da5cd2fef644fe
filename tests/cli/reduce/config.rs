use serde_json::json;

use super::reduce;
use crate::support::Sandbox;

/// Forty settings in each format; `value` gives each one's.
fn settings(extension: &str, value: impl Fn(usize) -> String) -> String {
    let (open, line, close) = match extension {
        "env" => ("", "KEY=VALUE\n", ""),
        "ini" => ("[app]\n", "KEY = VALUE\n", ""),
        "toml" => ("[app]\n", "KEY = \"VALUE\"\n", ""),
        "yaml" => ("app:\n", "  KEY: VALUE\n", ""),
        _ => (
            "{\"app\": {\n",
            "  \"KEY\": \"VALUE\",\n",
            "  \"same\": 1\n}}\n",
        ),
    };
    let lines = (1..=40).map(|n| {
        line.replace("KEY", &format!("K{n}"))
            .replace("VALUE", &value(n))
    });
    format!("{open}{}{close}", lines.collect::<String>())
}

#[test]
fn forty_settings_come_down_to_one_and_to_two_that_only_fail_together() {
    let sandbox = Sandbox::folder();
    for extension in ["env", "ini", "toml", "yaml", "json"] {
        let with = |bad: &[usize]| {
            settings(extension, |n| {
                format!("{}{n}x", if bad.contains(&n) { "bad" } else { "good" })
            })
        };
        sandbox.write(format!("good.{extension}"), with(&[]));
        sandbox.write(format!("bad.{extension}"), with(&Vec::from_iter(1..=40)));
        for (needed, probe) in [
            (&[17][..], "! grep -q bad17x {}"),
            (&[4, 33], "! { grep -q bad4x {} && grep -q bad33x {}; }"),
        ] {
            let line =
                format!("config good.{extension} bad.{extension} --deterministic --out out --json");
            let result = reduce(&sandbox, &line, probe).expect(0).json();
            let section = if extension == "env" { "" } else { "app." };
            let keys = Vec::from_iter(needed.iter().map(|n| format!("{section}K{n}")));
            assert_eq!(
                (&result["original"], &result["kept"]),
                (&json!(40), &json!(keys))
            );
            assert_eq!(sandbox.read("out"), with(needed));
        }
    }
}

#[test]
fn env_exports_changed_added_and_removed_keys() {
    let sandbox = Sandbox::folder();
    sandbox.write("good", "SAME=\"a b\"\nREMOVED=1\nNOISE=1\n");
    sandbox.write("bad", "SAME=\"a b\"\nNOISE=2\nADDED=1\n");
    let probe = r#"[ "$SAME,${REMOVED-unset},$ADDED" != "a b,unset,1" ]"#;
    let result = reduce(&sandbox, "config good bad --env --out out --json", probe)
        .expect(0)
        .json();
    assert_eq!(
        result["changes"],
        json!([{"key": "REMOVED", "change": "removed"}, {"key": "ADDED", "change": "added"}])
    );
}

#[test]
fn values_stay_out_of_reports_unless_asked_for() {
    let sandbox = Sandbox::folder();
    sandbox.write("good.env", "TOKEN=swordfish\nPASSWORD=opensesame\nA=1\n");
    sandbox.write("bad.env", "TOKEN=hunter-2000\nPASSWORD=opensesame\nA=2\n");
    let line = "config good.env bad.env --env --deterministic --out out --report r.json --report r.html --report r.md --report r.xml";
    let echo = "echo error: rejected $TOKEN $PASSWORD";
    for (probe, status) in [
        (format!("{echo}; [ ${{#TOKEN}} = 9 ]"), 0),
        (echo.into(), 5),
    ] {
        let ran = reduce(&sandbox, line, &probe)
            .expect(status)
            .says("rejected");
        let reports = ["r.json", "r.html", "r.md", "r.xml"].map(|name| sandbox.read(name));
        let all = ran.stdout + &ran.stderr + &reports.concat();
        assert!(
            ["swordfish", "hunter", "opensesame"]
                .iter()
                .all(|secret| !all.contains(secret)),
            "{all}"
        );
    }
    reduce(
        &sandbox,
        &format!("{line} --show-values"),
        "[ $TOKEN = swordfish ]",
    )
    .expect(0)
    .says("hunter-2000");
}

#[test]
fn equal_and_unreadable_files_are_refused() {
    let sandbox = Sandbox::folder();
    sandbox.write("a.json", r#"{"a": 1, "b": 2}"#);
    sandbox.write("b.json", r#"{"b":2,"a":1}"#);
    sandbox.write("c.json", "{\n\"a\" 1}");
    reduce(&sandbox, "config a.json b.json --out out", "exit 1")
        .expect(1)
        .says("differ in no key");
    reduce(&sandbox, "config a.json c.json --out out", "exit 1")
        .expect(1)
        .says("cannot read c.json as JSON")
        .says("line 2");
}

#[test]
fn other_users_cannot_read_a_candidate() {
    let sandbox = Sandbox::folder();
    sandbox.write("good.env", "A=1\n");
    sandbox.write("bad.env", "A=2\n");
    let probe = r#"ls -ld "${CULPRIT_INPUT%/*}" >listing; grep -q 1 {}"#;
    reduce(&sandbox, "config good.env bad.env --out out", probe).expect(0);
    assert!(sandbox.read("listing").starts_with("drwx------"));
}
