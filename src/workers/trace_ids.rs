//! The ids of a search's OpenTelemetry trace and of its spans.

/// Span ids follow from the run's number, so that a probe can be told its parent beforehand.
#[derive(Clone, Copy)]
pub enum Stage {
    Checkout = 1,
    Build = 2,
    Probe = 3,
}

/// A random trace id. It ignores `--seed`: two searches are never one trace.
pub fn new_trace_id() -> String {
    format!("{:032x}", fastrand::u128(1..))
}

/// The id of the span of a probe's run, for `TRACEPARENT`.
pub fn run_span_id(run: u64) -> String {
    span_id(run, Stage::Probe)
}

pub fn span_id(run: u64, stage: Stage) -> String {
    format!("{:016x}", run << 2 | stage as u64)
}
