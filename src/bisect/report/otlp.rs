//! `--otlp-file`: the search as an OpenTelemetry trace, in OTLP's JSON encoding.

use serde_json::{Value, json};

use super::model::{Report, Verdict};
use crate::engine::search::Outcome;
use crate::journal::Run;
use crate::output::json;
use crate::sys::clock::now;
use crate::workers::trace_ids::{Stage, span_id};

const SEARCH_SPAN_ID: &str = "fffffffffffffffc";
const KIND_INTERNAL: u8 = 1;
const STATUS_ERROR: u8 = 2;

struct Span {
    id: String,
    name: &'static str,
    /// Seconds since the Unix epoch.
    start: f64,
    end: f64,
    attributes: Value,
    error: Option<String>,
}

/// One export request on one line, as the OpenTelemetry Collector's file receiver reads it.
pub fn render(trace_id: &str, report: &Report, runs: &[Run<String>]) -> String {
    let stages: Vec<Span> = runs.iter().flat_map(stages).collect();
    let search = search(report, &stages);
    let spans = std::iter::once(&search).chain(&stages);
    let spans: Vec<Value> = spans.map(|span| span.encode(trace_id)).collect();
    let version = env!("CARGO_PKG_VERSION");
    let service = json!({ "service.name": "git-culprit", "service.version": version });
    json::line(&json!({
        "resourceSpans": [{
            "resource": { "attributes": attributes(&service) },
            "scopeSpans": [{
                "scope": { "name": "git-culprit", "version": version },
                "spans": spans,
            }],
        }],
    }))
}

fn search(report: &Report, stages: &[Span]) -> Span {
    let start = stages
        .iter()
        .map(|span| span.start)
        .reduce(f64::min)
        .unwrap_or_else(now);
    let failed = matches!(report.verdict, Verdict::Aborted | Verdict::Untestable);
    Span {
        id: SEARCH_SPAN_ID.into(),
        name: "search",
        start,
        end: stages.iter().map(|span| span.end).fold(start, f64::max),
        attributes: json!({
            "culprit.verdict": report.verdict,
            "culprit.confidence": report.confidence,
            "culprit.commit": report.culprit.as_ref().map(|culprit| &culprit.id),
            "culprit.pull_request": report.pull_request().map(|pull| pull.number),
            "culprit.old": report.range.old.join(" "),
            "culprit.new": report.range.new,
            "culprit.command": report.command,
            "culprit.runs": report.runs,
            "culprit.builds": report.builds,
        }),
        error: failed.then(|| report.headline()),
    }
}

/// The spans of one trial. The last stage that it reached carries its outcome.
fn stages(run: &Run<String>) -> Vec<Span> {
    let seen = &run.observation;
    // A result that was typed in or imported has no time.
    if seen.started <= 0.0 {
        return Vec::new();
    }
    let reached = [
        (
            Stage::Checkout,
            "checkout",
            seen.checkout_seconds,
            seen.checkouts > 0,
        ),
        (
            Stage::Build,
            "build",
            seen.build_seconds,
            seen.build_seconds > 0.0,
        ),
        (
            Stage::Probe,
            "run",
            seen.probe_seconds,
            seen.probe_starts > 0,
        ),
    ];
    let mut clock = seen.started;
    let mut spans = Vec::new();
    for (stage, name, seconds, happened) in reached {
        let start = clock;
        clock += seconds;
        let attributes = json!({
            "vcs.ref.head.revision": run.subject,
            "culprit.run": run.run,
            "culprit.value": seen.measurement.as_ref().map(|measured| measured.value),
            "culprit.worker": seen.worker,
            "host.name": seen.machine,
        });
        if happened {
            let id = span_id(run.run, stage);
            spans.push(Span {
                id,
                name,
                start,
                end: clock,
                attributes,
                error: None,
            });
        }
    }
    if let Some(last) = spans.last_mut() {
        let (outcome, error) = match seen.outcomes.iter().find(|&one| *one != Outcome::Pass) {
            Some(Outcome::Fail { signature }) => ("fail", Some(signature.clone())),
            Some(Outcome::Untestable { reason }) => ("skip", Some(reason.clone())),
            _ => ("pass", None),
        };
        last.attributes["culprit.outcome"] = outcome.into();
        last.attributes["process.exit.code"] = seen.status.into();
        last.error = error;
    }
    spans
}

impl Span {
    fn encode(&self, trace_id: &str) -> Value {
        let nanoseconds = |seconds: f64| ((seconds * 1e9) as u64).to_string();
        let mut span = json!({
            "traceId": trace_id,
            "spanId": self.id,
            "name": self.name,
            "kind": KIND_INTERNAL,
            "startTimeUnixNano": nanoseconds(self.start),
            "endTimeUnixNano": nanoseconds(self.end),
            "attributes": attributes(&self.attributes),
        });
        if self.id != SEARCH_SPAN_ID {
            span["parentSpanId"] = SEARCH_SPAN_ID.into();
        }
        if let Some(message) = &self.error {
            span["status"] = json!({ "code": STATUS_ERROR, "message": message });
        }
        span
    }
}

/// The strings and numbers of a JSON object, as OTLP's list of keys and typed values.
fn attributes(object: &Value) -> Vec<Value> {
    let typed = |(key, value): (&String, &Value)| {
        let value = match value {
            Value::String(text) => json!({ "stringValue": text }),
            Value::Number(number) if number.is_f64() => json!({ "doubleValue": number }),
            Value::Number(number) => json!({ "intValue": number.to_string() }),
            _ => return None,
        };
        Some(json!({ "key": key, "value": value }))
    };
    object
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(typed)
        .collect()
}
