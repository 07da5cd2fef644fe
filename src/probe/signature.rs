//! The kind of a failure: alike for runs that fail for one reason, whatever their data.

use std::sync::LazyLock;

use regex::Regex;

use super::log::without_colours;

/// Only this much of each end of the output is read, which bounds the cost of a repeat.
const READ: usize = 64 << 10;

/// Messages tend to name the problem first and quote the data last.
const MOST_WORDS: usize = 6;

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

/// What a failure with this status (128 + N for signal N) and this output is recognised by.
pub fn signature(status: i32, output: &[u8]) -> String {
    match kind_of_error(output) {
        kind if kind.is_empty() => format!("status {status}"),
        kind => format!("status {status}: {kind}"),
    }
}

/// Empty if the output does not tell.
pub fn kind_of_error(output: &[u8]) -> String {
    let ends = match output.len().checked_sub(2 * READ) {
        Some(middle) => [&output[..READ], b"\n", &output[READ + middle..]].concat(),
        None => output.to_vec(),
    };
    let text = String::from_utf8_lossy(&without_colours(&ends)).replace("\r\n", "\n");
    let recognised = RULES.iter().find_map(|rule| rule.apply(&text));
    recognised.unwrap_or_else(|| telling_line(&text))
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

/// For output in no known form: the last line that sounds like trouble, or else the last line.
fn telling_line(output: &str) -> String {
    const TROUBLE: [&str; 11] = [
        "error",
        "fail",
        "fatal",
        "abort",
        "crash",
        "fault",
        "bug",
        "invalid",
        "cannot",
        "missing",
        "not found",
    ];
    let is_trouble = |line: &&str| {
        let line = line.to_ascii_lowercase();
        TROUBLE.iter().any(|word| line.contains(word))
    };
    // A traced shell echoes its commands, data and all.
    let lines = output
        .lines()
        .rev()
        .filter(|line| !line.starts_with('+'))
        .take(50);
    let mut kinds = lines
        .clone()
        .filter(is_trouble)
        .chain(lines)
        .map(without_data);
    kinds.find(|kind| !kind.is_empty()).unwrap_or_default()
}

/// The first words of a message, but for numbers, paths, ids and whatever is quoted or bracketed.
pub fn without_data(message: &str) -> String {
    let mut kept = Vec::new();
    let plain = without_enclosed(message);
    for word in plain.split_whitespace() {
        let bare = word.trim_matches(|c: char| !c.is_alphanumeric() && c != '/');
        let is_id = bare.len() >= 8 && bare.chars().all(|c| c.is_ascii_hexdigit());
        let is_prose = bare
            .chars()
            .all(|c| c.is_alphabetic() || "_-':".contains(c));
        if is_prose && !is_id && !bare.is_empty() {
            kept.push(bare);
        }
        // What follows "bad row:" is data; what follows "sh:" or "error:" is the message.
        if kept.len() == MOST_WORDS || kept.len() > 1 && is_prose && word.ends_with(':') {
            break;
        }
    }
    kept.join(" ")
}

fn without_enclosed(message: &str) -> String {
    let mut plain = String::new();
    let mut closers = Vec::new();
    let mut characters = message.chars().take(1000);
    while let Some(character) = characters.next() {
        let in_quotes = closers
            .last()
            .is_some_and(|closer| "'\"`’”".contains(*closer));
        match character {
            _ if closers.last() == Some(&character) => drop(closers.pop()),
            // GNU tools open with a backtick and close with an apostrophe.
            '\'' if closers.last() == Some(&'`') => drop(closers.pop()),
            '\\' if in_quotes => drop(characters.next()),
            _ if in_quotes => {}
            '\'' if closers.is_empty() && is_apostrophe(&plain) => plain.push(character),
            '\'' | '"' | '`' | '‘' | '“' | '(' | '[' | '{' => {
                closers.push(match character {
                    '‘' => '’',
                    '“' => '”',
                    '(' => ')',
                    '[' => ']',
                    '{' => '}',
                    quote => quote,
                });
                plain.push(' ');
            }
            _ if closers.is_empty() => plain.push(character),
            _ => {}
        }
    }
    plain
}

/// True after "can", false after a space or the `b` of a Python bytes literal.
fn is_apostrophe(before: &str) -> bool {
    before
        .chars()
        .rev()
        .take_while(|c| c.is_alphabetic())
        .count()
        > 1
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Output with `@` where the data goes, and the kind that it has for any data.
    const KINDS: &[(&str, &str)] = &[
        (
            "Traceback (most recent call last):\n  File \"/t/@/p.py\", line 3, in <module>\n    f()\n  File \"p.py\", line 9, in total\n    int(x)\n    ^^^^^^\nValueError: invalid literal for int() with base 10: '@'\n",
            "ValueError: invalid literal for int with base",
        ),
        (
            "Traceback (most recent call last):\n  File \"p.py\", line 9, in total\n    row[k]\nKeyError: '@'\n",
            "KeyError in total",
        ),
        (
            "  File \"p.py\", line 1, in a\nKeyError: 1\n\nDuring handling of the above exception, another exception occurred:\n\nTraceback (most recent call last):\n  File \"p.py\", line 4, in b\napp.Broken: no such row: word@ more\n",
            "app.Broken: no such row",
        ),
        (
            "  File \"@.py\", line 1\n    def (@\n        ^\nSyntaxError: invalid syntax\n",
            "SyntaxError: invalid syntax",
        ),
        (
            ">       assert f(@) == 2\nE       assert @ == 2\n\nt.py:4: AssertionError\n1 failed in 0.@s\n",
            "assert",
        ),
        (
            "x\nE       ZeroDivisionError: division by zero\n1 failed in 0.@s\n",
            "ZeroDivisionError: division by zero",
        ),
        (
            "thread 'main' (@) panicked at src/main.rs:4:5:\nindex out of bounds: the len is 3 but the index is @\nnote: run with\nerror: test failed\n",
            "panicked: index out of bounds",
        ),
        (
            "thread 'main' panicked at src/a.rs:4:5:\ncalled `Result::unwrap()` on an `Err` value: Bad(\"@\")\n",
            "panicked: called on an value",
        ),
        (
            "panic: runtime error: index out of range [@] with length 3\n\ngoroutine 1 [running]:\nexit status 2\n",
            "panic: index out of range with length",
        ),
        (
            "--- FAIL: TestSum (0.@s)\n    a_test.go:9: got @\nFAIL\n",
            "FAIL: TestSum",
        ),
        (
            "Exception in thread \"main\" java.lang.NumberFormatException: For input string: \"@\"\n\tat A.main(A.java:3)\n",
            "java.lang.NumberFormatException: For input string",
        ),
        (
            "java.lang.RuntimeException: wrapped\n\tat A.b(A.java:3)\nCaused by: java.io.EOFException\n\tat A.c(A.java:@)\n",
            "java.io.EOFException",
        ),
        (
            "/t/@.js:1\nx.y\n  ^\n\nTypeError: Cannot read properties of undefined (reading '@')\n    at f (/t/a.js:1:3)\n\nNode.js v20.1.0\n",
            "TypeError: Cannot read properties of undefined",
        ),
        (
            "a.rb:3:in `/': divided by @ (ZeroDivisionError)\n",
            "ZeroDivisionError: divided by",
        ),
        (
            "@.c: In function ‘main’:\n@.c:3:5: \x1B[1;31merror: \x1B[0m‘v@’ undeclared (first use in this function)\r\n",
            "error: undeclared",
        ),
        (
            "error[E0308]: mismatched types\n --> @.rs:2:5\nerror: aborting due to @ previous errors\n",
            "error[E0308]: mismatched types",
        ),
        (
            "a.c:1:1: error: x\n@.c:9:1: internal compiler error: Segmentation fault\n",
            "internal compiler error: Segmentation fault",
        ),
        (
            "==@==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x@\nSUMMARY: AddressSanitizer: heap-buffer-overflow /t/a.c:@ in parse_row\n",
            "AddressSanitizer: heap-buffer-overflow: parse_row",
        ),
        (
            "==@==ERROR: LeakSanitizer: detected memory leaks\nSUMMARY: AddressSanitizer: @ byte(s) leaked\n",
            "LeakSanitizer: detected",
        ),
        (
            "a.c:3:@: runtime error: signed integer overflow: @ + 1 cannot be represented\n",
            "error: signed integer overflow",
        ),
        (
            "app: a.c:@: main: Assertion `n > 0' failed.\nAborted\n",
            "Assertion `n > 0' failed",
        ),
        (
            "terminate called after throwing an instance of 'std::out_of_range'\n  what():  stoi\n@",
            "std::out_of_range: stoi",
        ),
        (
            "read @ rows\nBUG: can't balance the books at /tmp/@/x\ndone in @ms\n",
            "BUG can't balance the books at",
        ),
        ("+ test @ = 1\nno header\n+ exit 1\n", "no header"),
        ("@\n", ""),
    ];

    #[test]
    fn each_kind_of_failure_has_one_signature_of_its_own() {
        for (output, kind) in KINDS {
            for data in ["7", "31415926"] {
                assert_eq!(kind_of_error(output.replace('@', data).as_bytes()), *kind);
            }
        }
        let distinct: HashSet<_> = KINDS.iter().map(|(_, kind)| kind).collect();
        assert_eq!(distinct.len(), KINDS.len());
    }

    #[test]
    fn the_status_is_part_of_the_signature() {
        assert_eq!(signature(139, b""), "status 139");
        assert_eq!(signature(1, b"too slow\n"), "status 1: too slow");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn quoted_data_never_counts(data in "[^\"\\\\\n]{0,40}") {
            prop_assert_eq!(without_data(&format!("bad value \"{data}\" here")), "bad value here");
        }
    }
}
