//! Finding the events in each form of trace.

use anyhow::{Result, bail, ensure};
use serde_json::Value as Json;

use crate::reduce::units::json::{JsonValue, Outline};

/// The types of event that failmin takes for a run's output, and for its exception.
const OUTPUT_KINDS: [&str; 3] = ["model_output", "assistant_message", "tool_result"];
const EXCEPTION_KINDS: [&str; 2] = ["exception", "error"];
/// Where OpenInference and OpenTelemetry's conventions put a span's output.
const OUTPUT_ATTRIBUTES: [&str; 4] = [
    "output",
    "output.value",
    "gen_ai.completion",
    "gen_ai.output.messages",
];

pub struct TraceEvent {
    pub id: String,
    pub kind: String,
    pub dependencies: Vec<String>,
    /// As it is written.
    pub metadata: Option<String>,
    /// Ids are unique within this: a span's trace.
    pub(super) scope: String,
    pub(super) group: Option<String>,
    /// What a replay without a command takes for the run's output, and for its exception.
    pub(super) output: Option<String>,
    pub(super) exception: Option<String>,
    /// Its number in the outline of the text.
    pub(super) node: usize,
}

/// The events, and whether they are OTLP spans.
pub fn events(
    text: &str,
    outline: &Outline,
    group_key: Option<&str>,
) -> Result<(Vec<TraceEvent>, bool)> {
    let (mut records, mut spans) = (Vec::new(), Vec::new());
    for index in outline.roots() {
        let root = JsonValue {
            text,
            outline,
            index,
        };
        // An event may have a field `events` of its own.
        let is_event = root.get("id").is_some() && root.get("type").is_some();
        let list = if is_event { None } else { root.get("events") };
        if let Some(resources) = any_of(root, &["resourceSpans", "resource_spans", "batches"]) {
            let scopes = resources.children().flat_map(|resource| {
                items(any_of(
                    resource,
                    &["scopeSpans", "scope_spans", "instrumentationLibrarySpans"],
                ))
            });
            spans.extend(scopes.flat_map(|scope| items(scope.get("spans"))));
        } else if let Some(list) = list.or(Some(root).filter(|root| root.is_array())) {
            ensure!(
                list.is_array(),
                "line {}: `events` must be a list",
                list.line()
            );
            records.extend(list.children());
        } else {
            records.push(root);
        }
    }
    if spans.is_empty() {
        let events = records.into_iter().map(|record| event(record, group_key));
        return Ok((events.collect::<Result<_>>()?, false));
    }
    let events = spans.into_iter().map(|record| span(record, group_key));
    Ok((events.collect::<Result<_>>()?, true))
}

fn any_of<'a>(object: JsonValue<'a>, names: &[&str]) -> Option<JsonValue<'a>> {
    names.iter().find_map(|name| object.get(name))
}

/// The first of these members, unless it is empty.
fn text_of(object: JsonValue, names: &[&str]) -> Option<String> {
    Some(any_of(object, names)?.string()).filter(|text| !text.is_empty())
}

fn items(list: Option<JsonValue<'_>>) -> impl Iterator<Item = JsonValue<'_>> {
    list.into_iter().flat_map(JsonValue::children)
}

fn event(record: JsonValue, group_key: Option<&str>) -> Result<TraceEvent> {
    let Some(id) = record.get("id").map(JsonValue::string) else {
        bail!(
            "line {}: an event has no `id`. A trace is a list of events, an object with `events`, \
             JSON Lines or OTLP/JSON; `reduce file --by json` takes any other JSON",
            record.line()
        );
    };
    let kind = record
        .get("type")
        .map(JsonValue::string)
        .unwrap_or_default();
    let dependencies = record.get("dependencies");
    ensure!(
        dependencies.is_none_or(JsonValue::is_array),
        "line {}: the `dependencies` of `{id}` must be a list of ids",
        record.line()
    );
    let (output, metadata) = (record.get("output"), record.get("metadata"));
    let filled = |value: &JsonValue| !matches!(value.raw(), "\"\"" | "0" | "false" | "[]" | "{}");
    let shown = |value: Option<JsonValue>| value.map_or("null", JsonValue::raw).to_owned();
    Ok(TraceEvent {
        dependencies: items(dependencies).map(JsonValue::string).collect(),
        metadata: metadata.map(|metadata| metadata.raw().to_owned()),
        scope: String::new(),
        group: group_key
            .and_then(|key| metadata?.get(key))
            .map(JsonValue::string),
        output: OUTPUT_KINDS.contains(&&*kind).then(|| shown(output)),
        exception: EXCEPTION_KINDS
            .contains(&&*kind)
            .then(|| shown(output.filter(filled).or(record.get("input")))),
        node: record.index,
        id,
        kind,
    })
}

fn span(record: JsonValue, group_key: Option<&str>) -> Result<TraceEvent> {
    let Some(id) = text_of(record, &["spanId", "span_id"]) else {
        bail!("line {}: a span has no `spanId`", record.line());
    };
    let parent = text_of(record, &["parentSpanId", "parent_span_id"])
        .filter(|id| id.bytes().any(|digit| digit != b'0'));
    let raised = items(record.get("events"))
        .flat_map(|event| ["exception.type", "exception.message"].map(|key| attribute(event, key)));
    let status = record.get("status").and_then(|status| {
        let has_failed = matches!(&*status.get("code")?.string(), "2" | "STATUS_CODE_ERROR");
        has_failed.then_some(status.get("message")?)
    });
    let exception: Vec<String> = raised
        .chain([status])
        .flatten()
        .map(JsonValue::string)
        .collect();
    Ok(TraceEvent {
        id,
        kind: text_of(record, &["name"]).unwrap_or_default(),
        dependencies: parent.into_iter().collect(),
        metadata: None,
        scope: text_of(record, &["traceId", "trace_id"]).unwrap_or_default(),
        group: group_key
            .and_then(|key| attribute(record, key))
            .map(JsonValue::string),
        output: OUTPUT_ATTRIBUTES
            .iter()
            .find_map(|key| attribute(record, key))
            .map(|value| value.raw().to_owned()),
        exception: (!exception.is_empty())
            .then(|| serde_json::Value::from(exception.join(": ")).to_string()),
        node: record.index,
    })
}

fn attribute<'a>(owner: JsonValue<'a>, key: &str) -> Option<JsonValue<'a>> {
    let named = |pair: &JsonValue| pair.get("key").is_some_and(|name| name.string() == key);
    items(owner.get("attributes"))
        .find(named)?
        .get("value")?
        .children()
        .next()
}

/// The ways in which a user may have seen a recorded JSON value: a string's content; anything else
/// as it is written, and as Python prints it, which is what failmin searches.
pub fn spellings(recorded: &str) -> Vec<String> {
    match serde_json::from_str(recorded) {
        Ok(Json::String(text)) => vec![text],
        Ok(value) => vec![recorded.to_owned(), value.to_string(), python(&value)],
        Err(_) => vec![recorded.to_owned()],
    }
}

fn python(value: &Json) -> String {
    match value {
        Json::Null => "None".into(),
        Json::Bool(true) => "True".into(),
        Json::Bool(false) => "False".into(),
        Json::Number(number) => number.to_string(),
        Json::String(text) => python_string(text),
        Json::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(python)).join(", ")),
        Json::Object(members) => {
            let members = members.iter();
            let members =
                members.map(|(key, it)| format!("{}: {}", python_string(key), python(it)));
            format!("{{{}}}", Vec::from_iter(members).join(", "))
        }
    }
}

fn python_string(text: &str) -> String {
    let text = text.replace('\\', "\\\\").replace('\n', "\\n");
    if text.contains('\'') && !text.contains('"') {
        format!("\"{text}\"")
    } else {
        format!("'{}'", text.replace('\'', "\\'"))
    }
}
