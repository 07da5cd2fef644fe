use serde_json::json;

use super::*;
use crate::engine::reduce::tests::{reduce, trusting};
use crate::engine::search::Outcome;

fn reduced(text: &str, group_key: Option<&str>, sought: &Sought) -> String {
    let (trace, _) = Trace::new(text.into(), group_key).unwrap();
    let result = reduce(trace, &trusting(), 1, |trace, kept| {
        Outcome::from_failed(trace.shows(kept, sought))
    });
    let best = result.minimizer.best().unwrap();
    result.minimizer.units(&best).text(&best.kept)
}

#[test]
fn every_form_keeps_its_shape_its_unknown_fields_and_forward_dependencies() {
    let events = [
        r#"{"id":"x","type":"error","output":"","input":{"ok":false},"dependencies":["z"],"cost":1.50}"#,
        r#"{"id":"y","type":"note","metadata":{"group":"g"}}"#,
        r#"{"id":"z","type":"note","metadata":{"group":"g"}}"#,
    ];
    let forms = [
        ("[", ", ", "]"),
        ("{\"events\":[", ",", "],\"own\":[1]}"),
        ("", "\r\n", "\r\n"),
    ];
    for (open, between, close) in forms {
        for (group_key, text) in [(None, "'ok': False"), (Some("group"), "\"ok\":false")] {
            let input = format!("{open}{}{close}", events.join(between));
            let expected = format!("{open}{}{between}{}{close}", events[0], events[2]);
            assert_eq!(
                reduced(&input, group_key, &Sought::Exception(text.into())),
                expected
            );
        }
    }
}

#[test]
fn a_span_keeps_its_parents_and_empty_resources_go() {
    let status = json!({"code": 2, "message": "card declined"});
    let child = json!({"traceId": "T", "spanId": "c", "parentSpanId": "R", "status": status});
    let root = json!({"traceId": "t", "spanId": "r", "parentSpanId": ""});
    let other = |trace| json!({"traceId": trace, "spanId": "o", "parentSpanId": "r"});
    let resource = |spans| json!({"resource": {}, "scopeSpans": [{"spans": spans}]});
    let input = json!({"resourceSpans": [resource(json!([child, other("t"), root])), resource(json!([other("u")]))]});
    let expected = json!({"resourceSpans": [resource(json!([child, root]))]});
    assert_eq!(
        reduced(
            &input.to_string(),
            None,
            &Sought::Exception("declined".into())
        ),
        expected.to_string()
    );
    let (_, warnings) = Trace::new(input.to_string().into(), None).unwrap();
    assert!(
        warnings[0].ends_with("roots: `o` depends on `r`"),
        "{warnings:?}"
    );
}

#[test]
fn faults_of_the_graph_are_named() {
    let event = |id: &str, needs: &[&str]| json!({"id": id, "type": "t", "dependencies": needs});
    for (events, expected) in [
        (
            json!([event("a", &[]), event("a", &[])]),
            "duplicate id `a`: events 1 and 2",
        ),
        (
            json!([event("a", &["b"])]),
            "missing dependencies: `a` depends on `b`",
        ),
        (
            json!([event("a", &["b"]), event("b", &["c"]), event("c", &["b"])]),
            "dependency cycle: `b` -> `c` -> `b`",
        ),
        (json!([{"type": "t"}]), "line 1: an event has no `id`"),
        (json!({"events": []}), "it has no events"),
    ] {
        let error = Trace::new(events.to_string().into(), None)
            .err()
            .unwrap()
            .to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn a_long_chain_of_dependencies_is_no_trouble() {
    let link = |n: usize| {
        format!(
            "{{\"id\":{n},\"type\":\"tool_result\",\"output\":\"<{n}>\",\"dependencies\":[{}]}}\n",
            n + 1
        )
    };
    let input: String = (0..10_000)
        .map(link)
        .chain(["{\"id\":10000}".into()])
        .collect();
    assert_eq!(
        reduced(&input, None, &Sought::Output("<9999>".into()))
            .lines()
            .count(),
        2
    );
}
