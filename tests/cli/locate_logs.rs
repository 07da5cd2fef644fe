//! `locate --logs`.

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, have};

/// Ranks the logs of 12 runs, of which every third fails.
fn rank(log: impl Fn(bool, &mut fastrand::Rng) -> String) -> (Sandbox, Value) {
    let sandbox = Sandbox::folder();
    let mut random = fastrand::Rng::with_seed(1);
    for run in 0..12 {
        let failed = run % 3 == 0;
        let folder = if failed { "fail" } else { "pass" };
        sandbox.write(format!("logs/{folder}/{run}.log"), log(failed, &mut random));
    }
    let result = sandbox
        .culprit(&["locate", "--json", "--logs", "logs"])
        .expect(0)
        .json();
    assert_eq!([&result["passed"], &result["failed"]], [8, 4]);
    (sandbox, result)
}

fn texts(list: &Value) -> Vec<&str> {
    let suspects = list.as_array().unwrap().iter();
    suspects
        .map(|suspect| suspect["text"].as_str().unwrap())
        .collect()
}

#[test]
fn plain_text_is_ranked_without_its_ids_times_and_numbers() {
    let (_, result) = rank(|failed, random| {
        let (time, id, took) = (random.u32(10..60), random.u64(..), random.u32(..900));
        let start =
            format!("2026-01-01 10:00:{time} \x1b[32mINFO\x1b[0m request {id:016x} pid={took}\r\n");
        if failed {
            format!("{start}cache entry {took} is stale\nwrong total after {took}ms\n")
        } else {
            format!("{start}lock taken\n")
        }
    });
    assert_eq!(
        texts(&result["suspects"]),
        ["cache entry <n> is stale", "wrong total after <time>"]
    );
    assert_eq!(texts(&result["missing"]), ["lock taken"]);
    let first = &result["suspects"][0];
    assert_eq!(first["file"], "logs/fail/0.log");
    assert_eq!(
        [
            &first["line"],
            &first["ef"],
            &first["ep"],
            &first["rank_worst"]
        ],
        [2, 4, 0, 2]
    );
}

#[test]
fn json_lines_are_ranked_by_event_field_and_span() {
    let (_, result) = rank(|failed, random| {
        let structlog = json!({
            "event": "fetched", "level": "info", "timestamp": random.f64(), "bytes": random.u32(..9999),
            "request_id": random.alphabetic().to_string(), "status": if failed { 503 } else { 200 },
            "db": { "host": if failed { "replica" } else { "primary" } },
        });
        let tracing = json!({
            "level": "WARN", "target": "app", "fields": { "message": "gave up" },
            "spans": [{ "name": "retry", "reason": "busy" }],
        });
        format!(
            "starting\n{structlog}\n{}\n",
            if failed { tracing } else { Value::Null }
        )
    });
    assert_eq!(
        texts(&result["suspects"]),
        [
            "gave up",
            "retry",
            "status=503",
            "db.host=replica",
            "retry: reason=busy"
        ]
    );
}

#[test]
fn numbers_are_read_as_python_writes_them() {
    let (_, result) = rank(|failed, random| {
        let (loss, status) = if failed {
            ("NaN", ["503", "503.0"][random.usize(..2)])
        } else {
            ("0.25", "200")
        };
        format!(r#"{{"event": "step", "loss": {loss}, "status": {status}}}"#)
    });
    assert_eq!(texts(&result["suspects"]), ["loss=NaN", "status=503"]);
}

fn trace(failed: bool, random: &mut fastrand::Rng) -> [Value; 3] {
    let trace_id = format!("{:032x}", random.u128(..));
    [("query", "c", "b"), ("charge", "b", "a"), ("checkout", "a", "")].map(|(name, id, parent)| {
        let span = json!({
            "traceId": trace_id, "spanId": id, "parentSpanId": parent, "name": name,
            "attributes": [{ "key": "db.shard", "value": { "intValue": "7" } }],
            "status": if failed && id != "a" { json!({ "code": 2, "message": "deadlock" }) } else { json!({}) },
        });
        json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": [span] }] }] })
    })
}

#[test]
fn a_failed_span_comes_with_its_parents_and_attributes() {
    for write in [
        |batch: Value| format!("{batch}\n"),
        |batch: Value| format!("{batch:#}\n"),
    ] {
        let (sandbox, result) = rank(|failed, random| trace(failed, random).map(write).concat());
        assert_eq!(texts(&result["suspects"]), ["query", "charge"]);
        let span = json!({
            "parents": ["checkout", "charge"], "attributes": { "db.shard": "7" }, "message": "deadlock",
        });
        assert_eq!(result["suspects"][0]["span"], span);
        let shown = sandbox.culprit(&["locate", "--logs", "logs", "--report", "r.html"]);
        shown
            .says("failed span  query")
            .says("inside: checkout > charge");
        assert!(sandbox.read("r.html").contains("with: db.shard=7"));
    }
}

#[test]
fn logs_that_cannot_be_used_are_named() {
    let sandbox = Sandbox::folder();
    let locate = || sandbox.culprit(&["locate", "--logs", "logs"]);
    locate().expect(1).says("cannot read logs");
    sandbox.write("logs/1.log", "a");
    locate()
        .expect(1)
        .says("no log of a failing run")
        .says("logs/fail");
    sandbox.write("logs/2.fail.log", r#"{"resourceSpans": [{"#);
    locate().expect(1).says("no log of a passing run");
    sandbox.write("logs/3.pass.log", "[".repeat(100_000));
    locate()
        .expect(0)
        .says("2.fail.log looks like OTLP")
        .says("such as logs/1.log");
}

#[test]
fn a_compressed_log_is_read_and_each_list_counts_the_runs_that_have_the_event() {
    if !have("gzip") {
        return;
    }
    let (sandbox, plain) = rank(|failed, _| if failed { "stale" } else { "fresh" }.into());
    Ran::of(sandbox.command("gzip").arg("logs/fail/3.log")).expect(0);
    let packed = sandbox.culprit(&["locate", "--json", "--logs", "logs"]);
    assert_eq!(packed.json(), plain);
    (sandbox.culprit(&["locate", "--logs", "logs"]))
        .says("4 of 4   0 of 8  event  stale")
        .says("0 of 4   8 of 8  event  fresh");
}
