//! The forms in which known tools report an error.

use std::sync::LazyLock;

use regex::{Regex, regex};

use super::words::without_data;
use crate::probe::pattern::Pattern;
use crate::sys::secrets::mask;

/// A way to tell the error from a tool's output. Its groups are `kind`, which is kept as it is,
/// `text`, whose data is left out, and `place`, which stands in if nothing is left of `text`.
struct Rule {
    /// Whether the last match names the error, as in a chain of Python exceptions, or the first.
    is_last: bool,
    pattern: Pattern,
}

const fn first(pattern: &'static str) -> Rule {
    Rule {
        is_last: false,
        pattern: Pattern::new(pattern),
    }
}

const fn last(pattern: &'static str) -> Rule {
    Rule {
        is_last: true,
        pattern: Pattern::new(pattern),
    }
}

/// The most telling first.
static RULES: [Rule; 25] = [
    // Sanitizers
    first(
        r"^SUMMARY: (?<kind>[A-Za-z]+Sanitizer: [A-Za-z][A-Za-z -]*[A-Za-z])(?: [^\n]*? in (?<text>[A-Za-z_][A-Za-z0-9_:]*))?",
    ),
    first(r"(?:ERROR|WARNING): (?<kind>[A-Za-z]+Sanitizer: [A-Za-z-]+)"),
    // Compilers that crash, and assert() in C
    first(r"(?<kind>internal compiler error):?(?<text>.*)"),
    first(r"(?<kind>Assertion [`'].*' failed)"),
    // Rust
    first(r"(?<kind>panicked) at (?:[^\n]*?(?<place>[^/\n]+\.rs):[0-9]+:[0-9]+:\n|')(?<text>.*)"),
    // Go
    first(r"^(?<kind>panic|fatal error): (?:runtime error: )?(?<text>.*)"),
    // pytest, then Python itself
    first(
        r"^E +(?<kind>assert|Failed|(?:[a-z_0-9]+\.)*[A-Z][A-Za-z0-9_.]*(?:Error|Exception|Exit|Warning|Iteration)|(?:[a-z_0-9]+\.)+[A-Z][A-Za-z0-9_.]*)(?:: (?<text>.*)| .*)?$",
    ),
    last(
        r#"^  File "[^\n]*", line [0-9]+(?:, in (?<place>.*))?\n(?:  .*\n)*(?<kind>[A-Za-z_][A-Za-z0-9_.<>]*)(?:: (?<text>.*))?$"#,
    ),
    first(r"^E +(?<kind>fixture '.*' not found)"),
    // node's details of a case in TAP, and a module that node or jest cannot find
    first(r#"^ +error: (?:\|-\n +|['"])(?<text>.*?)['"]?\n(?:.*\n)*? +name: '(?<kind>[A-Za-z]+)'"#),
    first(r"(?<kind>Cannot find module) (?<text>'[^'\n]*')"),
    // node-tap names the kind of error apart from its message, and uvu does not name it.
    first(r"not ok [0-9]+ - (?<text>.*)\n(?: .*\n)*? +type: (?<kind>[A-Za-z]+)\n +tapCaught: "),
    first(r"\A\n +(?<kind>\S+ is not (?:a function|a constructor|defined))$"),
    // C++
    first(
        r"terminate called after throwing an instance of '(?<kind>[^'\n]+)'(?:\n +what\(\): +(?<text>.*))?",
    ),
    // Ruby and RSpec
    first(r":in [`'][^\n]*?': (?<text>.*) \((?<kind>[A-Z][A-Za-z0-9_:]*)\)$"),
    first(r"^ +(?<kind>[A-Z][A-Za-z0-9_:]*Error):\n +(?<text>.*)"),
    // PHP and Perl
    first(
        r"Fatal error: +Uncaught (?<kind>[A-Za-z0-9_\\]+): (?<text>.*?)(?:, called in .*| in \S+:[0-9]+)?$",
    ),
    first(r"^(?<kind>Can't locate|Undefined subroutine) (?<text>.*) at \S+ line [0-9]"),
    // The root cause in Java, then exceptions in Java, node, .NET and their like
    last(r"^Caused by: (?<kind>[A-Za-z0-9_.$]+(?:Error|Exception))(?:: (?<text>.*))?$"),
    first(
        r#"^(?:Exception in thread "[^"\n]*" |Uncaught |Unhandled exception\. |# |error: (?:\(in promise\) )?| *)(?<kind>[A-Za-z0-9_.$\\]*(?:Error|Exception)(?: \[[A-Z_]+\])?)(?: \[Error\])?(?: ?: (?<text>.*))?$"#,
    ),
    // Compilers and linkers
    first(
        r"(?:^|: |- )(?:fatal |runtime )?(?<kind>error(?:\[[A-Z]+[0-9]+\]| [A-Z]+[0-9]+)?): (?<text>.*)",
    ),
    // Go's compiler and its tests
    first(r"^\S+\.(?<kind>go):[0-9]+:[0-9]+: (?<text>.*)"),
    // The message may begin on a later line, as under testify's headings.
    first(r"^ +\S+_(?<kind>test)\.go:[0-9]+:(?:\s+(?:Error Trace:(?s:.*?))?Error:)?\s+(?<text>.*)"),
    first(r"^--- (?<kind>FAIL: [A-Za-z0-9_]+)"),
    // Maven ends every failure with the same advice.
    first(
        r"^\[(?<kind>ERROR)\] (?:COMPILATION ERROR(?s:.*?)\[ERROR\] )?(?:\S+:\[[0-9,]+\] |Failed to execute goal .*? on project \S+ )?(?<text>\S.*)",
    ),
];

/// Errors that say that the code has no module, function or parameter of some name.
static LACKS_A_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(?:ModuleNotFound|Import|Name|Reference)Error: ",
        r"AttributeError: (?:module|type object|<|'[A-Z][A-Za-z0-9_]*' object has no)",
        r"TypeError[^:]*: .*(?:unexpected keyword|positional argument|is not a (?:function|constructor))",
        r"^\S+ is not (?:a function|a constructor|defined)$",
        r"NoMethodError: undefined method \S+(?:$| for (?:an instance of|class|module|[A-Z]))",
        r"ArgumentError: (?:wrong number of arguments|unknown keyword|missing keyword)",
        r"fixture '.*' not found|Cannot find module|does not provide an export|Export named",
        r"Error: (?:Call to undefined |Unknown named parameter|(?:Class|Interface|Trait) .* not found)",
        r"Can't locate: |Undefined subroutine: ",
        r"go: .*undefined|error\[E0(?:412|425|432|433|599)\]",
    ];
    Regex::new(&forms.join("|")).expect("a valid pattern")
});

/// The folders of a path, the note on where a module was found, and the object that lacks a method.
static PLACE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"[^ '"(]*[/\\]| \(.*\)$| for #<.*"#).expect("a valid pattern"));

/// The line of a test that failed, as pytest, jest, vitest and Python quote it.
static FAILING_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"^>   +(.+)",
        r"^ +> +[0-9]+ \| +(.+)",
        r"^ +[0-9]+\| +(.+)\n +\| +\^",
        r#"^  File ".*", line [0-9]+, in test.*\n    (.+)"#,
    ];
    Regex::new(&format!("(?m){}", forms.join("|"))).expect("a valid pattern")
});

/// Enough of a line to tell two checks of a test apart, and little enough to quote.
const LONGEST_LINE: usize = 100;

/// The kind of error that `output` reports, if it has a known form. With `keeps_names`, two errors
/// that miss different names are of different kinds.
pub fn recognise(output: &str, keeps_names: bool) -> Option<String> {
    RULES
        .iter()
        .find_map(|rule| rule.apply(output, keeps_names))
}

/// Whether `output` reports an error in one of the forms that are read.
pub fn has_known_form(output: &str) -> bool {
    recognise(output, true).is_some()
}

/// The error in a runner's account of one case. Empty if it does not tell.
pub fn error_of_case(account: &str) -> String {
    let account = &mask(account);
    match (recognise(account, true), failing_line(account)) {
        (Some(kind), Some(line)) if line.starts_with(&kind) => line,
        // The test's function is the case itself, whose name may change.
        (Some(kind), Some(line)) => {
            let kind = regex!(r"^(\S+) in test\w*$").replace(&kind, "$1");
            format!("{kind} at `{line}`")
        }
        (kind, line) => kind.or(line).unwrap_or_default(),
    }
}

/// Whether a signature says that the code lacks something that the test names.
pub fn lacks_a_name(signature: &str) -> bool {
    // A value that is None comes from a bug, and not from the age of the code.
    LACKS_A_NAME.is_match(signature) && !signature.contains("'NoneType'")
}

/// The text of the line at which a test failed. Its number would differ from commit to commit.
fn failing_line(account: &str) -> Option<String> {
    let groups = FAILING_LINE.captures(account)?;
    let line = groups.iter().skip(1).flatten().next()?;
    Some(line.as_str().trim().chars().take(LONGEST_LINE).collect())
}

impl Rule {
    fn apply(&self, output: &str, keeps_names: bool) -> Option<String> {
        let mut matches = self.pattern.captures(output);
        let groups = if self.is_last {
            matches.last()
        } else {
            matches.next()
        }?;
        let group = |name| groups.name(name).map_or("", |group| group.as_str());
        let text = without_data(group("text"));
        let kind = group("kind");
        let message = PLACE.replace_all(group("text"), "");
        let message = String::from_iter(message.chars().take(LONGEST_LINE));
        if keeps_names && !message.is_empty() && lacks_a_name(&format!("{kind}: {message}")) {
            return Some(format!("{kind}: {message}"));
        }
        Some(match (text.as_str(), group("place")) {
            ("", "") => kind.into(),
            ("", place) => format!("{kind} in {place}"),
            _ => format!("{kind}: {text}"),
        })
    }
}
