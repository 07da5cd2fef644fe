//! Telling whether a case has landed where an older commit switches its tests off.
//!
//! That commit would pass without running the case, and the one that took the mark away would be blamed.

use regex::regex;

use super::blocks::{Block, Kind, parse};

/// Whether `grafted` has more marks that may skip one of `cases` than today's file has. A condition is
/// often reworded, so the marks are only counted.
pub fn skips_more(grafted: &str, today: &str, cases: &[String]) -> bool {
    let count = |text| {
        parse(text)
            .iter()
            .map(|it| marks_in(it, cases))
            .sum::<usize>()
    };
    !cases.is_empty() && count(grafted) > count(today)
}

fn marks_in(block: &Block, cases: &[String]) -> usize {
    let bears_on_them = match block.kind() {
        _ if block.has_case(&|it| cases.contains(&it.key())) => true,
        Kind::Definition(name) => regex!(r"(?i)^set_?up").is_match(&name),
        _ => !block.has_case(&|_| true),
    };
    if !bears_on_them {
        return 0;
    }
    let own = block.lines.iter().filter(|line| is_mark(&line.code));
    own.count() + block.inner().map(|it| marks_in(it, cases)).sum::<usize>()
}

fn is_mark(code: &str) -> bool {
    regex!(
        r"(?x)
        ^(?:@|pytestmark\b)[^(]*\b(?:skip|skip[iI]f|skipUnless|xfail|expectedFailure|Disabled|Ignore)\b
        | ^\#\[ignore
        | ^x(?:describe|context|it)\b
        | \b(?:describe|context|suite|it|test)\.(?:skip|todo)\b
        | \b(?:t\.Skip\w*|self\.skipTest|pytest\.(?:skip|xfail)|this\.skip|GTEST_SKIP)\("
    )
    .is_match(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only the commit's own file has the lines that begin with `+`.
    fn is_skipped(marked: &str) -> bool {
        let today = marked.lines().filter(|line| !line.starts_with('+'));
        let today = Vec::from_iter(today).join("\n");
        skips_more(&marked.replace('+', ""), &today, &["test_fare".into()])
    }

    #[test]
    fn a_mark_counts_on_the_case_and_around_it() {
        for marked in [
            "+pytestmark = pytest.mark.skip('slow')\ndef test_fare(): pass",
            "+@unittest.skip('slow')\nclass Fares:\n    def test_fare(self): pass",
            "class Fares:\n    def setUp(self):\n+        self.skipTest('slow')\n    def test_fare(self): pass",
            "describe('fares', () => {\n+  before(function () { this.skip() })\n  it('test_fare', fare)\n})",
            "#[test]\n+#[ignore]\nfn test_fare() {}",
            "func test_fare(t *testing.T) {\n+\tt.Skip()\n}",
        ] {
            assert!(is_skipped(marked), "{marked}");
        }
    }

    #[test]
    fn a_mark_on_something_else_does_not() {
        for marked in [
            "+from unittest import skip\n+@skip('slow')\ndef test_tip(): pass\ndef test_fare(): pass",
            "+@pytest.mark.xfail\nclass Tips:\n    def test_tip(self): pass\ndef test_fare(): pass",
            "def need_maps():\n+    pytest.skip('no maps')\ndef test_fare(): pass",
            "+@pytest.mark.parametrize('skip', [1])\ndef test_fare(skip): pass",
            "@pytest.mark.skipif(WINDOWS)\ndef test_fare(): pass",
        ] {
            assert!(!is_skipped(marked), "{marked}");
        }
    }
}
