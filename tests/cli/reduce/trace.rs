use serde_json::{Value, json};

use super::reduce;
use crate::support::Sandbox;

/// Sixteen events, of which the last gives a wrong price because of two others.
fn sixteen() -> Sandbox {
    let noise = |n: usize| json!({"id": format!("page{n}"), "type": "retrieval", "metadata": {"group": n / 4}});
    let mut events: Vec<Value> = (0..13).map(noise).collect();
    events.insert(
        2,
        json!({"id": "ask", "type": "user_message", "input": "How much is it?"}),
    );
    events.insert(
        9,
        json!({"id": "cache", "type": "tool_result", "output": "old list", "own": true}),
    );
    events.push(json!({"id": "reply", "type": "model_output", "output": "It costs 12", "dependencies": ["ask", "cache"]}));
    let sandbox = Sandbox::folder();
    sandbox.write(
        "run.json",
        json!({"schema_version": "0.2", "events": events, "metadata": {"agent": 7}}).to_string(),
    );
    sandbox
}

#[test]
fn sixteen_events_come_down_to_three_with_and_without_a_command() {
    let sandbox = sixteen();
    for (options, probe) in [
        ("--output-contains costs", ""),
        (
            "--output-contains costs --strategy hierarchical --runs 3 --threshold 0.6 --no-cache",
            "",
        ),
        ("--jobs 2", "! grep -q costs {}"),
        ("--output-contains costs", "cat {}"),
        (
            "--exception-contains (costs",
            "grep -q costs {} && echo '(costs'; exit 1",
        ),
    ] {
        let line = format!("trace run.json --out out --json {options}");
        let result = reduce(&sandbox, &line, probe).expect(0).json();
        assert_eq!(
            (&result["original"], &result["kept"]),
            (&json!(16), &json!(["ask", "cache", "reply"]))
        );
        let out: Value = serde_json::from_str(&sandbox.read("out")).unwrap();
        assert_eq!(
            (&out["events"][1]["own"], &out["metadata"]["agent"]),
            (&json!(true), &json!(7))
        );
    }
}

#[test]
fn the_reports_give_the_figures_and_the_critical_events() {
    let sandbox = sixteen();
    let line = "trace run.json --output-contains costs --report-json r.json --report-html page";
    reduce(&sandbox, line, "")
        .expect(0)
        .says("minimal-trace.json");
    let report: Value = serde_json::from_str(&sandbox.read("r.json")).unwrap();
    assert_eq!(report["summary"]["reduction"], 13.0 / 16.0);
    assert_eq!(report["summary"]["replay_calls"], report["runs"]);
    assert_eq!(
        report["critical_elements"][2]["dependencies"],
        json!(["ask", "cache"])
    );
    let page = sandbox.read("page");
    for text in [
        "<b>81%</b> reduction",
        "replays",
        "cache hits",
        "<b>100%</b> failure rate",
        "ask, cache",
    ] {
        assert!(page.contains(text), "{text}");
    }
}

#[test]
fn a_threshold_decides_what_counts_as_failing() {
    let sandbox = sixteen();
    let every_other = "[ $((CULPRIT_RUN % 2)) = 0 ] || ! grep -q costs {}";
    let result = reduce(
        &sandbox,
        "trace run.json --runs 4 --threshold 0.5 --json",
        every_other,
    )
    .expect(0)
    .json();
    assert_eq!(result["minimal"], 3);
    reduce(
        &sandbox,
        "trace run.json --runs 4 --threshold 0.8",
        every_other,
    )
    .expect(5)
    .says("not fail often enough");
}

#[test]
fn a_trace_without_the_failure_or_with_a_cycle_is_refused() {
    let sandbox = sixteen();
    reduce(&sandbox, "trace run.json --output-contains free", "")
        .expect(5)
        .says("does not fail");
    reduce(&sandbox, "trace run.json", "")
        .expect(1)
        .says("--output-contains");
    sandbox.write(
        "loop.jsonl",
        r#"{"id": "a", "type": "t", "dependencies": ["a"]}"#,
    );
    reduce(&sandbox, "trace loop.jsonl", "exit 1")
        .expect(1)
        .says("cycle: `a` -> `a`");
}
