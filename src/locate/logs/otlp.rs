//! Spans and log records in OTLP/JSON.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::fold::fold;
use super::item::{LogItem, Sink, event, field};
use crate::locate::source_text::excerpt;
use crate::locate::{FailedSpan, SuspectKind};

/// No more parents are followed, which also ends a cycle.
const MOST_PARENTS: usize = 64;

pub fn is_document(document: &Value) -> bool {
    ["resourceSpans", "resourceLogs"]
        .iter()
        .any(|key| document[key].is_array())
}

/// Reads the documents of a file together, since a parent may be exported after its children.
pub fn read(documents: &[(Value, u32)], sink: Sink) {
    let mut spans = Vec::new();
    for (document, line) in documents {
        let found = leaves(document, ["resourceSpans", "scopeSpans", "spans"]);
        spans.extend(found.map(|span| (span, *line)));
        for record in leaves(document, ["resourceLogs", "scopeLogs", "logRecords"]) {
            event(&plain(&record["body"]), *line, sink);
            fields("", record, *line, sink);
        }
        for resource in list(document, "resourceSpans").chain(list(document, "resourceLogs")) {
            fields("", &resource["resource"], *line, sink);
        }
    }
    let by_id: HashMap<(&str, &str), &Value> = spans
        .iter()
        .filter(|(span, _)| !text(span, "spanId").is_empty())
        .map(|&(span, _)| ((text(span, "traceId"), text(span, "spanId")), span))
        .collect();
    let parent = |span: &&Value| {
        let key = (text(span, "traceId"), text(span, "parentSpanId"));
        by_id.get(&key).copied()
    };
    for &(span, line) in &spans {
        let name = fold(text(span, "name"));
        let status = &span["status"];
        if status["code"] == 2.0 || ["2", "STATUS_CODE_ERROR"].contains(&text(status, "code")) {
            let parents = std::iter::successors(parent(&span), parent).take(MOST_PARENTS);
            let mut parents: Vec<String> = parents.map(|it| excerpt(text(it, "name"))).collect();
            parents.reverse();
            let mut item = LogItem::new(SuspectKind::FailedSpan, name.clone(), line);
            item.span = Some(FailedSpan {
                parents,
                attributes: attributes(span),
                message: excerpt(text(status, "message")),
            });
            sink(item);
        }
        fields(&name, span, line, sink);
        for span_event in list(span, "events") {
            event(&format!("{name}: {}", text(span_event, "name")), line, sink);
            fields(&name, span_event, line, sink);
        }
        sink(LogItem::new(SuspectKind::Span, name, line));
    }
}

fn list<'a>(value: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value[key].as_array().into_iter().flatten()
}

fn leaves<'a>(document: &'a Value, keys: [&'a str; 3]) -> impl Iterator<Item = &'a Value> {
    let scopes = list(document, keys[0]).flat_map(move |resource| list(resource, keys[1]));
    scopes.flat_map(move |scope| list(scope, keys[2]))
}

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

fn fields(span: &str, owner: &Value, line: u32, sink: Sink) {
    for pair in list(owner, "attributes") {
        field(span, text(pair, "key"), &plain(&pair["value"]), line, sink);
    }
}

fn attributes(owner: &Value) -> BTreeMap<String, String> {
    let entry = |pair| {
        (
            text(pair, "key").to_owned(),
            excerpt(&plain(&pair["value"])),
        )
    };
    list(owner, "attributes").map(entry).collect()
}

/// An `AnyValue`, such as `{"intValue": "3"}`, as text.
fn plain(any: &Value) -> String {
    let item = |item: &Value| match item["key"].as_str() {
        Some(key) => format!("{key}={}", plain(&item["value"])),
        None => plain(item),
    };
    match any.as_object().and_then(|kinds| kinds.values().next()) {
        None => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(nested @ Value::Object(_)) => {
            let items: Vec<String> = list(nested, "values").map(item).collect();
            format!("[{}]", items.join(", "))
        }
        Some(other) => other.to_string(),
    }
}
