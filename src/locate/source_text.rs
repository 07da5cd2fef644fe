//! What can be told from the text and the path of a source file, in any language.

use std::collections::HashSet;

use regex::regex;

use crate::language::Language;
use crate::output::document::shorten;

/// Minified code has lines of any length.
pub const LONGEST_LINE: usize = 400;

pub fn lines(source: &str) -> impl Iterator<Item = &str> {
    let separator = if source.contains('\n') { '\n' } else { '\r' };
    source.split_terminator(separator).map(str::trim_end)
}

/// A line as it is shown in a list.
pub fn excerpt(line: &str) -> String {
    shorten(line.trim(), LONGEST_LINE)
}

/// The number of names, literals and operators in a line: each is a thing that can be wrong.
pub fn tokens(path: &str, line: &str) -> usize {
    let token_pattern = regex!(r#""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|#|[-+*/%<>=!&|^~?]+"#);
    let comment = Language::of(path).map_or("//", Language::comment_mark);
    let tokens = token_pattern.find_iter(line).map(|token| token.as_str());
    tokens
        .take_while(|token| !token.starts_with(comment))
        .count()
}

/// Whether a line only declares, imports, closes or steps through something: that seldom goes wrong.
pub fn is_scaffolding(line: &str) -> bool {
    let opening = regex!(
        r"^((pub|async|export)\S* )*(for|foreach|def|fn|func|function|class|import|from|with|try)\b"
    );
    opening.is_match(line) || line.chars().all(|c| "()[]{},;".contains(c))
}

/// Whether the usual conventions mark `path` as a file of tests.
pub fn is_test_file(path: &str) -> bool {
    let test_path = regex!(
        r"(?x)
            (^|/) (tests? | __tests__ | spec) /
            | (^|/) (test_[^/]* | tests? | conftest) \.\w+$
            | (_tests? | _spec | \.test | \.spec) \.\w+$
            | [a-z0-9](Tests? | IT) \.(java | kt | scala | cs | php | swift)$"
    );
    // The folders above a project say nothing about it.
    let own_part = match path.rmatch_indices('/').nth(1) {
        Some((at, _)) if path.starts_with('/') => &path[at..],
        _ => path,
    };
    test_path.is_match(own_part)
}

/// The lines of Rust items under `#[cfg(test)]` or `#[test]`. An item ends at the first line that
/// closes it at its own indentation.
pub fn inline_tests(source: &str) -> HashSet<u32> {
    let attribute = regex!(r"^\s*#\[(cfg\((all\()?test\b|(\w+::)*test\b)");
    let mut found = HashSet::new();
    let mut item_indent = None;
    for (number, line) in (1..).zip(lines(source)) {
        let indent = line.len() - line.trim_start().len();
        if item_indent.is_none() && attribute.is_match(line) {
            item_indent = Some(indent);
        }
        if let Some(own) = item_indent {
            found.insert(number);
            let code = line.split(" //").next().unwrap_or(line).trim();
            if indent <= own && (code.ends_with(['}', ';', ',']) || code.starts_with('}')) {
                item_indent = None;
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_leave_out_brackets_and_comments() {
        for (path, line, expected) in [
            ("a.rs", "});", 0),
            ("a.py", "x = f(a // b)  # round down", 6),
            ("a.go", "log(\"a long // message\") // why", 2),
        ] {
            assert_eq!(tokens(path, line), expected, "{line}");
        }
    }

    #[test]
    fn scaffolding_is_told_by_its_first_word() {
        for line in [
            "for a in b:",
            "pub(crate) async fn a() {",
            "import a",
            "});",
        ] {
            assert!(is_scaffolding(line), "{line}");
        }
        for line in ["format(a)", "a = [b for b in c]", "from_date = a"] {
            assert!(!is_scaffolding(line), "{line}");
        }
    }

    #[test]
    fn test_files_are_told_by_their_paths() {
        for path in [
            "tests/a/b.py",
            "test_a.py",
            "a/b_test.go",
            "a.spec.ts",
            "x/CartTest.java",
        ] {
            assert!(is_test_file(path), "{path}");
        }
        for path in [
            "src/testing.py",
            "contest.py",
            "latest/a.go",
            "/test/project/src/a.c",
        ] {
            assert!(!is_test_file(path), "{path}");
        }
    }

    #[test]
    fn inline_tests_end_where_their_item_does() {
        let source = "#[cfg(test)]\nuse a;\nfn b() {}\n#[cfg(test)]\nmod tests {\n    fn c() {\n    \
                      }\n}\nfn d() {}\n#[tokio::test]\nasync fn e() {}\nfn f() {}";
        assert_eq!(inline_tests(source), [1, 2, 4, 5, 6, 7, 8, 10, 11].into());
    }
}
