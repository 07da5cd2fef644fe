//! Results as JSON. `docs/report.schema.json` describes that of a search.

use serde::Serialize;

use super::escape;

/// The version of every JSON result. New fields do not change it.
pub const SCHEMA: u32 = 1;

/// Any result, indented, with a final line break.
pub fn render(result: &impl Serialize) -> String {
    finish(serde_json::to_string_pretty(result))
}

/// One line of JSON Lines.
pub fn line(value: &impl Serialize) -> String {
    finish(serde_json::to_string(value))
}

fn finish(serialized: serde_json::Result<String>) -> String {
    escape::json(&serialized.expect("results hold only strings, numbers, lists and records")) + "\n"
}
