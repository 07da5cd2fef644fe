//! Planting a fault in a test, so that a commit which runs it cannot pass.

use regex::{Captures, regex};

use super::blocks::{Block, parse, text_of};
use super::other_cases::{keep_cases, may_be_called};
use super::raw_text::{as_bytes, as_text};
use crate::engine::search::FailedCase;
use crate::language::Language;
use crate::sys::files::FileCopy;

/// No language accepts this.
const NONSENSE: &[u8] = b") <?php ] }\n";

/// `file` with a statement that fails in each of these `cases`, or in C with the assertions that the user
/// has `added` turned round. Where that cannot be written, the file is nonsense, which shows only whether
/// it is read.
pub fn with_fault(file: &FileCopy, cases: &[FailedCase], added: &str) -> FileCopy {
    let planted = as_text(&file.bytes).and_then(|text| match Language::of(&file.path)? {
        Language::C => negated(&text, added),
        language => in_cases(&text, language, cases),
    });
    FileCopy {
        bytes: planted.map_or(NONSENSE.into(), |text| as_bytes(&text)),
        ..file.clone()
    }
}

/// A build may compile assertions out, so a fault of another form would prove nothing.
fn negated(text: &str, added: &str) -> Option<String> {
    let check = regex!(
        r"(?m)^([ \t]*(?:assert|ASSERT|CHECK|REQUIRE|\w+_(?:TRUE|ASSERT))\()((?:[^(),\n]|\([^()\n]*\))+)\);"
    );
    let changed = check.replace_all(text, |found: &Captures| {
        if added.contains(found[0].trim()) {
            format!("{}!({}));", &found[1], &found[2])
        } else {
            found[0].to_owned()
        }
    });
    (changed != text).then(|| changed.into_owned())
}

fn in_cases(text: &str, language: Language, cases: &[FailedCase]) -> Option<String> {
    use Language::*;
    // Compilers may refuse the code after a statement that plainly never returns.
    let fault = match language {
        Python => "raise AssertionError",
        JavaScript | TypeScript | Java => "if (true) throw new Error();",
        Rust => "if true { panic!() }",
        Go => "if true { panic(0) }",
        Ruby => "raise",
        _ => return None,
    };
    let (mut blocks, mut planted) = (parse(text), Vec::new());
    keep_cases(&mut blocks, &[], Some(language), &mut |_, case| {
        if cases.iter().any(|it| may_be_called(&case.key(), &it.name)) {
            planted.push(plant(case, fault));
        }
        true
    });
    (planted.contains(&true) && !planted.contains(&false)).then(|| text_of(&blocks))
}

/// The fault goes as late as every pass must get, since a helper may skip the case on the way. Returns
/// whether there is such a place.
fn plant(case: &mut Block, fault: &str) -> bool {
    let expects_failure = regex!(r"(?i)should_panic|xfail|raises|expected|\.fail(?:s|ing)\b");
    let mut heads = case.lines.iter().map(|line| &line.code);
    let is_marked = heads.any(|it| !it.starts_with("def ") && expects_failure.is_match(it));
    // Of the lines that have others inside, the earlier ones are decorators and parameters.
    let body = case.lines.iter_mut().rfind(|line| !line.inner.is_empty());
    let opens_body = regex!(r"(?:[:{]|\bdo)$|^def \w+$");
    let Some(body) = body.filter(|line| !is_marked && opens_body.is_match(&line.code)) else {
        return false;
    };
    let may_return = |it: &Block| regex!(r"\breturn\b").is_match(&it.code());
    let last = body.inner.iter().rposition(|it| !it.code().is_empty());
    let Some(place) = body.inner.iter().position(may_return).or(last) else {
        return false;
    };
    let statement = format!("{}{fault}\n", body.inner[place].indent());
    body.inner.splice(place..place, parse(&statement));
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The line that begins with `+` is the one to be planted. Without one, none can be.
    fn check(language: Language, marked: &str) {
        let lines = marked.lines().filter(|line| !line.starts_with('+'));
        let text = String::from_iter(lines.flat_map(|line| [line, "\n"]));
        let case = FailedCase {
            name: "Fares.test_fare".into(),
            ..FailedCase::default()
        };
        let wanted = marked.contains('+').then(|| marked.replace('+', "") + "\n");
        assert_eq!(in_cases(&text, language, &[case]), wanted);
    }

    #[test]
    fn the_fault_comes_before_the_last_statement_of_the_failing_case() {
        check(
            Language::Python,
            "def test_tip():\n    tip()\n@mark(\n    1,\n)\ndef test_fare(\n    km,\n):\n    need_maps()\n+    raise AssertionError\n    assert fare()\n    # done",
        );
        check(
            Language::JavaScript,
            "describe('a', () => {\n  it('test_fare', () => {\n+    if (true) throw new Error();\n    fare()\n  })\n})",
        );
        check(
            Language::Rust,
            "#[test]\nfn test_fare() -> R {\n    fare()?;\n+    if true { panic!() }\n    Ok(())\n}",
        );
    }

    #[test]
    fn a_case_that_passes_by_returning_meets_the_fault() {
        check(
            Language::Python,
            "def test_fare():\n+    raise AssertionError\n    try:\n        fare()\n    except Error:\n        return\n    assert False",
        );
    }

    #[test]
    fn only_an_added_assertion_of_one_condition_is_negated() {
        let added = "  assert(fare(2, 1) == 6);\n  CHECK(fare(3), 9);\n";
        let text = format!("  assert(fare(0) == 0);\n{added}");
        let wanted = text.replace("(fare(2, 1) == 6)", "(!(fare(2, 1) == 6))");
        assert_eq!(negated(&text, added), Some(wanted));
        assert_eq!(negated(&text, ""), None);
    }

    #[test]
    fn none_is_planted_where_it_might_not_fail() {
        check(
            Language::Rust,
            "#[test]\n#[should_panic]\nfn test_fare() {\n    fare();\n}",
        );
        check(Language::Python, "def test_fare(): assert fare(\n    2,\n)");
        check(Language::JavaScript, "it(\n  'test_fare',\n  fare,\n)");
        check(Language::C, "void test_fare(void) {\n  fare();\n}");
    }
}
