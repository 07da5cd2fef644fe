//! One thing that a log says, without what differs between any two runs.

use super::fold::{fold, is_volatile_key, says_nothing};
use crate::locate::{FailedSpan, SuspectKind};

/// Fields that say where an event comes from. They tell no more than the event does.
const ORIGIN_KEYS: [&str; 10] = [
    "level",
    "levelname",
    "severity",
    "logger",
    "target",
    "filename",
    "line_number",
    "lineno",
    "caller",
    "func_name",
];

pub type Sink<'a> = &'a mut dyn FnMut(LogItem);

#[derive(Debug)]
pub struct LogItem {
    pub kind: SuspectKind,
    pub text: String,
    pub line: u32,
    /// The field's name, if its value is a whole number.
    pub number_of: Option<String>,
    pub span: Option<FailedSpan>,
}

impl LogItem {
    pub fn new(kind: SuspectKind, text: String, line: u32) -> Self {
        Self {
            kind,
            text,
            line,
            number_of: None,
            span: None,
        }
    }
}

pub fn event(text: &str, line: u32, sink: Sink) {
    let text = fold(text);
    if !says_nothing(&text) {
        sink(LogItem::new(SuspectKind::Event, text, line));
    }
}

/// `span` is the folded name of the span that has the field, or empty.
pub fn field(span: &str, key: &str, value: &str, line: u32, sink: Sink) {
    if is_volatile_key(key) || ORIGIN_KEYS.contains(&key) {
        return;
    }
    let name = match span {
        "" => fold(key),
        span => format!("{span}: {}", fold(key)),
    };
    if let Ok(value) = value.strip_suffix(".0").unwrap_or(value).parse::<i32>() {
        let mut item = LogItem::new(SuspectKind::Field, format!("{name}={value}"), line);
        item.number_of = Some(name);
        return sink(item);
    }
    // A stack trace ends in what was raised.
    let value = fold(value.trim_end().lines().last().unwrap_or_default());
    if value.is_empty() || !says_nothing(&value) {
        sink(LogItem::new(
            SuspectKind::Field,
            format!("{name}={value}"),
            line,
        ));
    }
}
