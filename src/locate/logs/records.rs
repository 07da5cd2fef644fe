//! What a log says, whether it is plain text, JSON Lines or a mixture.

use regex::{Captures, regex};
use serde_json::{Map, Value};

use super::fold::fold;
use super::item::{LogItem, Sink, event, field};
use super::otlp;
use crate::locate::SuspectKind;
use crate::text::without_colours;

/// Where structlog, tracing, pino, zap and their like put the text of an event.
const MESSAGE_KEYS: [&str; 4] = ["event", "message", "msg", "body"];

/// No more of a line of plain text is looked at.
const LONGEST_LINE: usize = 4096;

/// Returns false for OTLP/JSON that cannot be read.
pub fn read(text: &str, sink: Sink) -> bool {
    let text = text.trim_end();
    if text.trim_start().starts_with(['{', '[']) {
        // Documents that span lines, as an exporter or jq prints them.
        let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
        let mut documents = Vec::new();
        let (mut line, mut counted) = (1, 0);
        loop {
            let rest = text[stream.byte_offset()..].trim_start();
            let start = text.len() - rest.len();
            line += text[counted..start].matches('\n').count() as u32;
            counted = start;
            match stream.next() {
                Some(Ok(Value::Array(items))) if items.iter().all(Value::is_object) => {
                    documents.extend(items.into_iter().map(|item| (item, line)));
                }
                Some(Ok(document @ Value::Object(_))) => documents.push((document, line)),
                Some(_) => break,
                None => {
                    read_documents(documents, sink);
                    return true;
                }
            }
        }
    }
    let (mut traces, mut whole) = (Vec::new(), true);
    for (line, number) in crate::locate::source_text::lines(text).zip(1..) {
        match parse_line(line) {
            Ok(document) if otlp::is_document(&document) => traces.push((document, number)),
            Ok(Value::Object(record)) => read_record(&record, number, sink),
            _ => {
                whole &= !line.contains("\"resourceSpans\"");
                read_plain(line, number, sink);
            }
        }
    }
    otlp::read(&traces, sink);
    whole
}

/// Python writes `NaN` and `Infinity`, which JSON does not have.
fn parse_line(line: &str) -> serde_json::Result<Value> {
    let not_finite = regex!(r#"(": ?)(NaN|-?Infinity)\b"#);
    serde_json::from_str(line)
        .or_else(|_| serde_json::from_str(&not_finite.replace_all(line, r#"$1"$2""#)))
}

fn read_documents(documents: Vec<(Value, u32)>, sink: Sink) {
    for (document, line) in &documents {
        if let Value::Object(record) = document
            && !otlp::is_document(document)
        {
            read_record(record, *line, sink);
        }
    }
    otlp::read(&documents, sink);
}

/// `key=value` pairs, as in logfmt, are fields; the rest is the event.
fn read_plain(line: &str, number: u32, sink: Sink) {
    let pair_pattern = regex!(r#"(^|[ {])([A-Za-z_][A-Za-z0-9_.]*)=("[^"]*"|'[^']*'|[^ =,}]+)"#);
    let line = line
        .char_indices()
        .nth(LONGEST_LINE)
        .map_or(line, |(end, _)| &line[..end]);
    let line = without_colours(line);
    let rest = pair_pattern.replace_all(&line, |pair: &Captures| {
        let (key, value) = (&pair[2], pair[3].trim_matches(['"', '\'']));
        if MESSAGE_KEYS.contains(&key) {
            return format!("{}{value}", &pair[1]);
        }
        field("", key, value, number, sink);
        format!("{}{key}=…", &pair[1])
    });
    event(&rest, number, sink);
}

fn read_record(record: &Map<String, Value>, line: u32, sink: Sink) {
    // tracing nests the message and its fields.
    let nested = record.get("fields").and_then(Value::as_object);
    let message = MESSAGE_KEYS.into_iter().find_map(|key| {
        let value = record.get(key).or_else(|| nested?.get(key))?;
        Some((key, value.as_str()?))
    });
    let mut spans = Vec::new();
    let mut fields = Vec::new();
    for (key, value) in record.iter().chain(nested.into_iter().flatten()) {
        match (key.as_str(), value) {
            ("fields", Value::Object(_)) => {}
            ("span", Value::Object(span)) => spans.push(span),
            ("spans", Value::Array(all)) => spans.extend(all.iter().filter_map(Value::as_object)),
            (key, _) if message.is_some_and(|(message_key, _)| key == message_key) => {}
            _ => fields.push((key, value)),
        }
    }
    if let Some((_, message)) = message {
        event(message, line, sink);
    }
    for (key, value) in fields {
        json_field("", key, value, line, sink);
    }
    for span in spans {
        let name = fold(span.get("name").and_then(Value::as_str).unwrap_or("span"));
        for (key, value) in span.iter().filter(|(key, _)| *key != "name") {
            json_field(&name, key, value, line, sink);
        }
        sink(LogItem::new(SuspectKind::Span, name, line));
    }
}

fn json_field(span: &str, key: &str, value: &Value, line: u32, sink: Sink) {
    match value {
        Value::Object(inner) => {
            for (name, value) in inner {
                json_field(span, &format!("{key}.{name}"), value, line, sink);
            }
        }
        Value::Array(items) => {
            for item in items {
                json_field(span, key, item, line, sink);
            }
        }
        Value::String(text) => field(span, key, text, line, sink),
        other => field(span, key, &other.to_string(), line, sink),
    }
}
