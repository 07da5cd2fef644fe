use anyhow::Result;

use super::case::{Attempt, TestCase};
use super::names::select;
use super::read::parse;

const PYTEST: &[u8] = include_bytes!("../../../tests/fixtures/junit/pytest.xml");
const RERUNS: &[u8] = include_bytes!("../../../tests/fixtures/junit/pytest-reruns.xml");
const NEXTEST: &[u8] = include_bytes!("../../../tests/fixtures/junit/nextest.xml");
const SUREFIRE: &[u8] = include_bytes!("../../../tests/fixtures/junit/surefire.xml");
const JEST: &[u8] = include_bytes!("../../../tests/fixtures/junit/jest.xml");
const VITEST: &[u8] = include_bytes!("../../../tests/fixtures/junit/vitest.xml");
const NODE: &[u8] = include_bytes!("../../../tests/fixtures/junit/node.xml");
const MARKS: &[u8] = include_bytes!("../../../tests/fixtures/junit/pytest-marks.xml");
const SUBTEST: &[u8] = include_bytes!("../../../tests/fixtures/junit/pytest-subtest.xml");
const EACH: &[u8] = include_bytes!("../../../tests/fixtures/junit/pytest-each.xml");
const NAMESAKES: &[u8] = include_bytes!("../../../tests/fixtures/junit/jest-namesakes.xml");
const STRESS: &[u8] = include_bytes!("../../../tests/fixtures/junit/nextest-stress.xml");
const TODO: &[u8] = include_bytes!("../../../tests/fixtures/junit/node-todo.xml");
const GO: &[u8] = include_bytes!("../../../tests/fixtures/junit/gotestsum.xml");

fn find(report: &[u8], name: &str) -> Result<Option<TestCase>> {
    Ok(select(&parse(report)?, name)?.cloned())
}

/// A letter for each attempt.
fn attempts(report: &[u8], name: &str) -> String {
    let case = find(report, name).unwrap().expect(name);
    let letter = |attempt: &Attempt| match attempt {
        Attempt::Passed => 'P',
        Attempt::Failed(_) => 'F',
    };
    case.attempts_despite_marks().iter().map(letter).collect()
}

#[test]
fn every_attempt_counts_once() {
    for (report, name, expected) in [
        (PYTEST, "test_fails", "F"),
        (PYTEST, "test_skipped", ""),
        (PYTEST, "test_xfail", "F"),
        (PYTEST, "test_both", "F"),
        (PYTEST, "test_teardown", "F"),
        (PYTEST, "test_sub", "F"),
        (RERUNS, "test_flaky", "FFP"),
        (RERUNS, "test_fails", "FFF"),
        (RERUNS, "test_both", "FFF"),
        (RERUNS, "test_teardown", "FFF"),
        (RERUNS, "test_add[a|b]", "P"),
        (NEXTEST, "flaky", "FFP"),
        (NEXTEST, "fails", "FFF"),
        (SUREFIRE, "flaky", "FFP"),
        (SUREFIRE, "fails", "FFF"),
        (SUREFIRE, "throwsUp", "FFF"),
        (SUREFIRE, "ignored", ""),
        (JEST, "Cart fails", "F"),
        (JEST, "Cart later", ""),
        (MARKS, "test_xfails", "F"),
        (MARKS, "test_xpasses", "P"),
        (MARKS, "test_strict", "P"),
        (MARKS, "test_not_run", ""),
        (MARKS, "test_rerun", "FP"),
        (MARKS, "test_fails_one", "F"),
        (MARKS, "tests/test_q.py::test_load", "P"),
        (MARKS, "tests/test_q.py::test_load@db", "P"),
        (MARKS, "test_save[a@b]", "P"),
        (SUBTEST, "test_skips_one", "P"),
        (EACH, "test_load", "PP"),
        (NAMESAKES, "renders", "F"),
        (NAMESAKES, "adds", "F"),
        (STRESS, "tests::flush", "PFP"),
        (TODO, "fails later", "F"),
        (TODO, "passes later", "P"),
        (TODO, "skipped", ""),
        (TODO, "twin", "F"),
        (GO, "TestFlaky", "FP"),
        (GO, "TestTable/a b", "FF"),
        (GO, "TestSkip", ""),
        (GO, "example.com/app/crash", "F"),
    ] {
        assert_eq!(attempts(report, name), expected, "{name}");
    }
}

#[test]
fn a_subtest_hides_no_rerun() {
    let report = br#"<testsuite name="pytest" tests="3"><testcase classname="t" name="a"/>
        <testcase classname="t" name="a"/><testcase classname="t" name="b"/></testsuite>"#;
    assert_eq!(attempts(report, "a"), "FP");
}

#[test]
fn an_expected_failure_is_no_failure_of_the_suite() {
    for (report, name) in [(MARKS, "test_xfails"), (TODO, "fails later")] {
        assert!(find(report, name).unwrap().unwrap().skipped(), "{name}");
    }
}

#[test]
fn a_failure_keeps_its_type_message_and_trace() {
    let case = find(SUREFIRE, "throwsUp").unwrap().unwrap();
    for attempt in case.attempts {
        let Attempt::Failed(failure) = attempt else {
            panic!("it passed");
        };
        assert_eq!(failure.kind, "java.lang.IllegalStateException");
        assert_eq!(failure.message, "a < b");
        assert!(failure.details.contains("a < b"), "{failure:?}");
    }
}

#[test]
fn tests_are_found_by_the_names_that_people_type() {
    let total = "tests.test_cart.TestCart::test_total";
    let add = "tests.test_cart.TestCart::test_add[c::d/e.py]";
    for (report, name, id) in [
        (PYTEST, "tests/test_cart.py::TestCart::test_total", total),
        (PYTEST, "./tests/test_cart.py::TestCart::test_total", total),
        (PYTEST, "TestCart.test_total", total),
        (PYTEST, "test_cart.py::TestCart::test_add[c::d/e.py]", add),
        (PYTEST, "test_add[c::d/e.py]", add),
        (
            PYTEST,
            "test_cart.py::test_total",
            "tests.test_cart::test_total",
        ),
        (NEXTEST, "tests::passes", "calc::tests::passes"),
        (NEXTEST, "calc tests::passes", "calc::tests::passes"),
        (NEXTEST, "api::passes", "calc::api::passes"),
        (SUREFIRE, "CartTest#flaky", "shop.CartTest::flaky"),
        (SUREFIRE, "shop.CartTest.flaky", "shop.CartTest::flaky"),
        (SUREFIRE, "flaky()", "shop.CartTest::flaky"),
        (JEST, "Cart › adds an item", "Cart adds an item"),
        (JEST, "adds an item", "Cart adds an item"),
        (JEST, "fails", "Cart fails"),
        (JEST, "top level", "top level"),
        (
            VITEST,
            "v/a.test.mjs > cart > bad",
            "v/a.test.mjs::cart > bad",
        ),
        (VITEST, "cart > bad", "v/a.test.mjs::cart > bad"),
        (VITEST, "adds up", "v/a.test.mjs::cart > adds up"),
        (NODE, "cart > adds up", "cart::adds up"),
        (NODE, "cart > deep > bad", "cart > deep::bad"),
        (NODE, "deep > bad", "cart > deep::bad"),
        (NODE, "top", "top"),
    ] {
        assert_eq!(find(report, name).unwrap().expect(name).id(), id);
    }
}

#[test]
fn a_part_of_a_name_finds_nothing() {
    for (report, name) in [
        (PYTEST, "total"),
        (PYTEST, "app/tests/test_cart.py::TestCart::test_total"),
        (PYTEST, ""),
        (PYTEST, "test_add[x]"),
        (PYTEST, "tests/test_other.py::test_fails"),
        (SUREFIRE, "OtherTest#flaky"),
        (JEST, "item"),
        (VITEST, "v/b.test.mjs > cart > bad"),
        (NODE, "stock > adds up"),
    ] {
        assert_eq!(find(report, name).unwrap(), None, "{name}");
    }
}

#[test]
fn an_ambiguous_name_lists_choices_that_each_find_one_test() {
    let twins = br#"<testsuites><testsuite name="a"><testcase name="works"/></testsuite>
        <testsuite name="b"><testcase name="works"/></testsuite></testsuites>"#;
    for (report, name) in [
        (PYTEST, "test_total"),
        (PYTEST, "test_add"),
        (twins, "works"),
    ] {
        let message = find(report, name).unwrap_err().to_string();
        let choices = message.lines().skip(1);
        let found: Vec<_> = choices
            .map(|id| find(report, id).unwrap().unwrap())
            .collect();
        assert!(found.len() == 2 && found[0] != found[1], "{message}");
    }
}

#[test]
fn what_is_not_a_whole_report_is_refused() {
    let deep = "<testsuite>".repeat(100_000);
    for (bytes, cause) in [
        (&b""[..], "no <testsuite>"),
        (b"<html></html>", "no <testsuite>"),
        (b"<testsuite><testcase name='a'/>", "cut short"),
        (b"<testsuite>\n</testcase>", "line 2"),
        (deep.as_bytes(), "nested"),
    ] {
        let message = format!("{:#}", parse(bytes).unwrap_err());
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn utf16_with_crlf_reads_alike() {
    let text = String::from_utf8_lossy(NEXTEST).replace('\n', "\r\n");
    let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
    let bytes: Vec<u8> = units.flat_map(u16::to_le_bytes).collect();
    assert_eq!(parse(&bytes).unwrap(), parse(NEXTEST).unwrap());
}
