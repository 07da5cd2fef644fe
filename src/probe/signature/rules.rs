//! The forms in which known tools report an error.

use std::sync::LazyLock;

use regex::Regex;

use super::words::without_data;

/// A way to tell the error from a tool's output. Its groups are `kind`, which is kept as it is,
/// `text`, whose data is left out, and `place`, which stands in if nothing is left of `text`.
struct Rule {
    /// The pattern is compiled only for output that holds one of these.
    cues: &'static [&'static str],
    /// Whether the last match names the error, as in a chain of Python exceptions, or the first.
    last: bool,
    pattern: LazyLock<Regex>,
}

macro_rules! rule {
    ($cues:expr, $which:ident, $pattern:expr) => {
        Rule {
            cues: &$cues,
            last: matches!(stringify!($which).as_bytes(), b"last"),
            pattern: LazyLock::new(|| {
                Regex::new(concat!("(?m)", $pattern)).expect("a valid pattern")
            }),
        }
    };
}

/// The most telling first.
static RULES: [Rule; 14] = [
    // Sanitizers
    rule!(
        ["SUMMARY: "],
        first,
        r"^SUMMARY: (?<kind>[A-Za-z]+Sanitizer: [A-Za-z][A-Za-z -]*[A-Za-z])(?: [^\n]*? in (?<text>[A-Za-z_][A-Za-z0-9_:]*))?"
    ),
    rule!(
        ["Sanitizer: "],
        first,
        r"(?:ERROR|WARNING): (?<kind>[A-Za-z]+Sanitizer: [A-Za-z-]+)"
    ),
    // Compilers that crash, and assert() in C
    rule!(
        ["internal compiler error"],
        first,
        r"(?<kind>internal compiler error):?(?<text>.*)"
    ),
    rule!(["Assertion "], first, r"(?<kind>Assertion [`'].*' failed)"),
    // Rust
    rule!(
        ["panicked at"],
        first,
        r"(?<kind>panicked) at (?:[^\n]*?(?<place>[^/\n]+\.rs):[0-9]+:[0-9]+:\n|')(?<text>.*)"
    ),
    // Go
    rule!(
        ["panic: ", "fatal error: "],
        first,
        r"^(?<kind>panic|fatal error): (?:runtime error: )?(?<text>.*)"
    ),
    // pytest, then Python itself
    rule!(
        ["\nE  "],
        first,
        r"^E +(?<kind>assert|Failed|(?:[a-z_0-9]+\.)*[A-Z][A-Za-z0-9_.]*(?:Error|Exception|Exit))(?:: (?<text>.*)| .*)?$"
    ),
    rule!(
        ["  File \""],
        last,
        r#"^  File "[^\n]*", line [0-9]+(?:, in (?<place>.*))?\n(?:  .*\n)*(?<kind>[A-Za-z_][A-Za-z0-9_.<>]*)(?:: (?<text>.*))?$"#
    ),
    // C++
    rule!(
        ["terminate called"],
        first,
        r"terminate called after throwing an instance of '(?<kind>[^'\n]+)'(?:\n +what\(\): +(?<text>.*))?"
    ),
    // Ruby
    rule!(
        [":in "],
        first,
        r":in [`'][^\n]*?': (?<text>.*) \((?<kind>[A-Z][A-Za-z0-9_:]*)\)$"
    ),
    // The root cause in Java, then exceptions in Java, node, .NET and their like
    rule!(
        ["Caused by: "],
        last,
        r"^Caused by: (?<kind>[A-Za-z0-9_.$]+(?:Error|Exception))(?:: (?<text>.*))?$"
    ),
    rule!(
        ["Error", "Exception"],
        first,
        r#"^(?:Exception in thread "[^"\n]*" |Uncaught |Unhandled exception\. | *)(?<kind>[A-Za-z0-9_.$]*(?:Error|Exception)(?: \[[A-Z_]+\])?)(?:: (?<text>.*))?$"#
    ),
    // Compilers and linkers
    rule!(
        ["error"],
        first,
        r"(?:^|: |- )(?:fatal |runtime )?(?<kind>error(?:\[[A-Z]+[0-9]+\]| [A-Z]+[0-9]+)?): (?<text>.*)"
    ),
    // Go's tests
    rule!(["--- FAIL: "], first, r"^--- (?<kind>FAIL: [A-Za-z0-9_]+)"),
];

/// The kind of error that `output` reports, if it has a known form.
pub fn recognise(output: &str) -> Option<String> {
    RULES.iter().find_map(|rule| rule.apply(output))
}

impl Rule {
    fn apply(&self, output: &str) -> Option<String> {
        if !self.cues.iter().any(|cue| output.contains(cue)) {
            return None;
        }
        let mut matches = self.pattern.captures_iter(output);
        let groups = if self.last {
            matches.last()
        } else {
            matches.next()
        }?;
        let group = |name| groups.name(name).map_or("", |group| group.as_str());
        let text = without_data(group("text"));
        let kind = group("kind");
        Some(match (text.as_str(), group("place")) {
            ("", "") => kind.into(),
            ("", place) => format!("{kind} in {place}"),
            _ => format!("{kind}: {text}"),
        })
    }
}
