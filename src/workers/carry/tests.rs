use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::blocks::{parse, text_of};
use super::graft::{graft, only_tests};
use super::selection::{changed_cases, lacking_cases, selected_cases, selectors, without_cases};

/// The versions of one file. A line is in all of them unless it has a mark: `new|` is the user's
/// change, `since|` is in today's file but not in the old commit's, `once|` is only in the old
/// commit's, and `needs|` is a `since|` that the change needs. `made|` is only in the result.
fn check(marked: &str) {
    let version = |marks: &[&str]| -> String {
        let mut text = String::new();
        for line in marked.lines().skip(1) {
            match line
                .split_once('|')
                .filter(|(mark, _)| mark.chars().all(char::is_alphabetic))
            {
                Some((mark, line)) if marks.contains(&mark) => text += &format!("{line}\n"),
                Some(_) => {}
                None => text += &format!("{line}\n"),
            }
        }
        text
    };
    let (base, today) = (
        version(&["since", "needs"]),
        version(&["since", "needs", "new"]),
    );
    let grafted = graft(&base, &today, Some(&version(&["once"]))).unwrap();
    let expected = version(&["once", "needs", "new", "made"]);
    assert!(grafted == expected, "{grafted}\nis not\n{expected}");
}

#[test]
fn a_function_brings_the_names_that_it_uses_and_no_others() {
    check(
        r#"
once|from taxi import fare
since|from taxi import fare, tip, zone
made|from taxi import zone
needs|
needs|def ride(km):
needs|    return fare(km, zone("""
needs|north
needs|"""))

class Fares:
    def test_old(self):
        assert fare(1)
since|
since|    def test_tip(self):
since|        assert tip(1)
new|
new|    @slow
new|    def test_short(self):
new|        assert ride(2).tip == 6

def test_last():
    pass"#,
    );
}

#[test]
fn a_decorator_of_several_lines_goes_with_its_function() {
    check(
        r#"
needs|import sys
@cases(
    "km",
once|    [1],
since|    [1, 2],
)
def test_fare(km):
    assert fare(km)
since|
since|@cases(
since|    "n", [1],
since|)
since|def test_tip(n):
since|    assert tip(n)
new|
new|@skip_if(
new|    sys.platform == "win32",
new|)
new|@cases(
new|    "km", [2],
new|)
new|def test_short(km):
new|    assert fare(km) == 6"#,
    );
    let base = "@cases(\n    1,\n)\ndef test_fare(km): pass\ndef test_tip(): pass\n";
    let with_a_row = base.replace("1,\n", "1,\n    2,\n");
    assert_eq!(changed_cases(base, &with_a_row), ["test_fare"]);
    let rest = without_cases(base, &["test_fare".into()]);
    assert_eq!(rest, "def test_tip(): pass\n");
}

#[test]
fn a_comment_at_the_margin_does_not_hide_the_change_after_it() {
    check(
        r#"
class FareTest {
since|    void testTip() {}
//    void testOld() {}
    void testFare() {
        assertEquals(3, fare(1));
new|        assertEquals(6, fare(2));
    }
}"#,
    );
    check(
        r#"
class TestFares:
    def test_free(self): pass
since|#def test_old(self): pass
since|    def test_tip(self): pass
new|    def test_short(self): pass"#,
    );
}

#[test]
fn an_annotation_on_the_line_of_its_class_does_not_lead_the_next_block() {
    let text = "@Nested class Tips {\n    int tip;\n}\n@Rows({\n    1\n})\nvoid testFare() {}\n";
    let keys = Vec::from_iter(parse(text).iter().map(|block| block.key()));
    assert_eq!(keys, ["@NestedclassTips{", "testFare"]);
}

#[test]
fn a_file_that_a_commit_lacks_gets_its_imports_before_a_far_test() {
    let others = String::from_iter((0..60).map(|n| format!("def test_{n}(): pass\n")));
    let base = format!("import pytest\n{others}");
    let case = "@pytest.mark.slow\ndef test_fare(): pass\n";
    let grafted = graft(&base, &format!("{base}{case}"), None);
    assert_eq!(grafted, Some(format!("import pytest\n{case}")));
}

#[test]
fn a_backslash_escapes_a_backtick_except_in_go() {
    for text in [
        "it('a', `\n\\`\nb`)\nit('c')\nit(``)\n",
        "package a\nvar b = `\\`\nvar c = ``\n",
    ] {
        assert_eq!(parse(text).len(), 3, "{text}");
    }
}

#[test]
fn a_case_goes_into_the_body_of_a_class_with_a_long_head() {
    check(
        r#"
import unittest
needs|try:
needs|    import numpy
needs|except ImportError:
needs|    numpy = None
@cases(
    "km", [1],
)
class TestFares(
    Base
):
    def test_free(self): pass
since|    def test_tip(self): pass
new|    def test_many(self): numpy.sum(fare(2))"#,
    );
}

#[test]
fn a_rust_test_keeps_its_long_strings_and_brings_what_follows_a_lifetime() {
    check(
        r#"
#![cfg(feature = "taxi")]
once|use taxi::fare;
since|use taxi::{fare, Ride};
made|use taxi::{Ride};
since|#[test]
since|fn tip() {}
#[test]
fn usage() {
    let text = "\
Usage: taxi

Options:
new|  --tip
";
new|    fn last<'a>(it: Ride<'a>) {}
}"#,
    );
}

#[test]
fn a_new_block_does_not_replace_its_namesake() {
    check(
        r#"
since|func TestTip() {}
func (r Ride) String() {}
new|func (c Cab) String() {}"#,
    );
}

#[test]
fn a_row_keeps_its_number_and_leaves_younger_rows_behind() {
    check(
        r#"
@pytest.mark.parametrize(
    "km, price",
    [
        (0, 0),
since|        (-1, 0),  # refunds
made|        (0, 0),
new|        (2, 6),
    ],
)
def test_fare(km, price):
    assert fare(km) == price"#,
    );
    check(
        r#"
package taxi

import (
	"testing"
since|	"strings"
since|	"time"
)
made|import ("strings")

func TestFare(t *testing.T) {
	rows := []row{
		{
			name: "none",
		},
new|		{
new|			name: strings.ToLower("A time"),
new|		},
since|		{
since|			name: time.Hour,
since|		},
	}
once|	run(rows)
since|	run(t, rows)
}"#,
    );
}

#[test]
fn a_last_row_has_no_comma_where_today_has_none() {
    let (base, today) = ("[\n 1,\n 2\n]\n", "[\n 1,\n 2,\n 3\n]\n");
    assert_eq!(
        graft(base, today, Some("[\n 1\n]\n")).unwrap(),
        "[\n 1,\n 3\n]\n"
    );
}

#[test]
fn a_block_goes_into_its_own_suite() {
    check(
        r#"
once|const { fare } = require('../taxi');
since|const { fare, tip, Meter } = require('../taxi');
made|const {Meter} = require('../taxi');
once|describe("fare", function () {
since|describe('fare', () => {
  it('is free', () => {
    expect(fare(0)).toBe(0);
  });
since|  it('has tips', () => {
since|    tip();
since|  });
new|  it('is metered', () => {
new|    new Meter();
new|  });
});
describe('other', () => {
  it('is metered', () => {
  });
});"#,
    );
}

#[test]
fn a_statement_that_needs_earlier_ones_brings_its_whole_function() {
    check(
        r#"
def test_meter():
    meter = Meter()
needs|    meter.start()
new|    assert meter.runs"#,
    );
}

#[test]
fn a_check_gets_the_value_that_was_assigned_last() {
    check(
        r#"
def test_meter():
    meter = Meter(1)
    assert meter.runs
needs|    meter = Meter(2)
new|    assert meter.price == 6"#,
    );
    check(
        r#"
def test_meter():
    meter = Meter(1)
since|    assert meter.tips
new|    meter = Meter(2)
new|    assert meter.price == 6"#,
    );
}

#[test]
fn a_file_of_examples_is_merged_by_lines() {
    check(
        "\nFirst\n~~~\na\n~~~\nsince|Second\nsince|~~~\nsince|b\nsince|~~~\nnew|Third\nnew|~~~\nnew|c\nnew|~~~",
    );
}

const SOURCE: &str = "fn fare() -> u8 {\n    7\n}\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n\n    #[test]\n    fn tips() {\n        tip();\n    }\n}\n";
const SHORT: &str = "\n    #[test]\n    fn short() {\n        assert_eq!(fare(), 6);\n    }\n";

#[test]
fn tests_in_a_source_file_come_without_the_fix_and_without_the_other_tests() {
    let with_test = SOURCE.replace("    }\n}\n", &format!("    }}\n{SHORT}}}\n"));
    assert_eq!(only_tests(SOURCE, &with_test.replace('7', "6")), with_test);
    let grafted = graft(SOURCE, &with_test, Some("fn fare() -> u8 { 6 }\n")).unwrap();
    let module = format!("\n#[cfg(test)]\nmod tests {{\n    use super::*;\n{SHORT}}}\n");
    assert_eq!(grafted, format!("fn fare() -> u8 {{ 6 }}\n{module}"));
}

#[test]
fn a_commit_without_the_file_gets_the_selected_case_alone() {
    let today = "import os\nfrom taxi import fare, tip\ndef test_tip():\n    tip()\ndef test_fare():\n    fare()\n";
    let base = without_cases(today, &selected_cases(today, &["fare".into()]));
    let alone = "from taxi import fare\ndef test_fare():\n    fare()\n";
    assert_eq!(graft(&base, today, None).unwrap(), alone);
}

#[test]
fn each_runner_selects_cases_in_its_own_way() {
    for (command, expected) in [
        (
            "pytest -q tests/test_a.py::TestB::test_c[1.5]",
            "TestB::test_c",
        ),
        ("pytest tests/test_a.py::test_c", "test_c"),
        ("pytest tests/test_a.py -k 'one or two'", "one,two"),
        ("python -m unittest tests.test_a.B.test_c", "B::test_c"),
        ("go test ./a -run '^TestFare$/short'", "TestFare"),
        ("go test -run=TestFare", "TestFare"),
        ("cargo test -p taxi --test rides short_ride", "short_ride"),
        ("cargo nextest run fare::tests::short", "tests::short"),
        ("npx jest a.test.js -t 'fare is free'", "fare is free"),
        ("build/cart-test --gtest_filter=Cart.AddsUp", "Cart::AddsUp"),
        ("mvn test -Dtest=CartTest#addsUp", "CartTest::addsUp"),
        ("bundle exec rspec -e 'adds up'", "adds up"),
        ("tox -e lint", ""),
        ("./gradlew test --tests CartTest.addsUp", "CartTest::addsUp"),
        ("make test", ""),
        ("make -C tests test1", ""),
    ] {
        let found = selectors(&[command.into()], [].iter());
        assert_eq!(found.join(","), expected, "{command}");
    }
}

#[test]
fn a_namesake_in_another_class_does_not_stand_for_the_selected_case() {
    let class = |name| format!("class {name}:\n    def test_empty(self):\n        pass\n");
    let suite =
        |name| format!("describe('{name}', () => {{\n  it('is empty', () => {{}});\n}});\n");
    for (own, today, command, lacking) in [
        (
            class("TestCart"),
            class("TestBag"),
            "pytest a.py::TestBag::test_empty",
            "test_empty",
        ),
        (
            class("TestCart"),
            class("TestBag"),
            "pytest -k test_empty",
            "",
        ),
        (
            suite("cart"),
            suite("bag"),
            "jest -t 'bag is empty'",
            "is empty",
        ),
        (suite("cart"), suite("bag"), "jest -t 'is empty'", ""),
    ] {
        let selectors = selectors(&[command.into()], [].iter());
        let both = format!("{own}{today}");
        assert_eq!(
            lacking_cases(&both, &own, &selectors).concat(),
            lacking,
            "{command}"
        );
        assert!(lacking_cases(&both, &both, &selectors).is_empty());
    }
}

#[test]
fn a_java_test_is_known_wherever_its_annotation_stands() {
    for gap in [" ", "\n  "] {
        let case = |name| format!("  @Test{gap}public void {name}() {{\n    check();\n  }}\n");
        let class = format!("class Cart {{\n{}{}}}\n", case("hasTax"), case("addsUp"));
        assert_eq!(selected_cases(&class, &["addsUp".into()]), ["addsUp"]);
    }
}

fn any_code() -> impl Strategy<Value = String> {
    let piece = r#"( {0,4}(def test_[ab]\(\):|it\('[ab]', \{|\}\)?,?|\[|\],?|\(1\),|x = é|import \{a, b\}|@a|# c|"""|`|f\(x\))?\r?\n)"#;
    prop::collection::vec(piece, 0..12)
        .prop_map(|lines| format!("start()\n{}end()\n", lines.concat()))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..Default::default() })]

    #[test]
    fn parsing_loses_nothing(text in any_code()) {
        prop_assert_eq!(text_of(&parse(&text)), text);
    }

    #[test]
    fn no_change_leaves_the_own_copy(base in any_code(), own in any_code()) {
        prop_assume!(!own.lines().eq(base.lines()));
        prop_assert_eq!(graft(&base, &base, Some(&own)), Some(own));
    }

    #[test]
    fn a_new_function_is_in_any_result(base in any_code(), own in any_code()) {
        let today = format!("def test_new():\n    pass\n{base}");
        let grafted = graft(&base, &today, Some(&own));
        prop_assert!(grafted.is_some_and(|it| it.contains("def test_new():\n    pass\n")));
    }
}

#[test]
fn a_case_stays_in_a_namespace_that_is_not_indented() {
    let (new, younger) = (
        "new|TEST(Fares, Short) {\nnew|  EXPECT_EQ(fare(2), 6);\nnew|}\n",
        "since|TEST(Fares, Tip) {\nsince|  EXPECT_EQ(tip(9), 1);\nsince|}\n",
    );
    let start = "namespace taxi {\nnamespace {\nTEST(Fares, Free) {\n  EXPECT_EQ(fare(0), 0);\n}\n";
    let (inner_end, end) = ("}  // namespace\n", "}  // namespace taxi\n");
    check(&[start, new, younger, inner_end, end].concat());
    check(&[start, younger, new, inner_end, end].concat());
    check(&[start, younger, inner_end, new, end].concat());
}

#[test]
fn c_keeps_its_conditionals_and_a_new_test_stays_out_of_another_one() {
    check(
        r#"
#include "taxi.h"
needs|#include <taxi/fare.h>
since|#include <taxi/tip.h>
#ifdef ZONES
static int
test_zone(void) {
    return zone(1);
}
#endif
since|static int
since|test_tip(void) {
since|    return tip(1);
since|}
new|static int
new|test_short(void) {
new|    return fare(0);
new|}
int
main(void) {
    int failed = 0;
#ifdef ZONES
    failed |= test_zone();
#endif
since|    failed |= test_tip();
new|    failed |= test_short();
    return failed;
}"#,
    );
}

#[test]
fn a_record_is_added_beside_records_that_the_commit_lacks() {
    check(
        r#"
fare 1
= 3

since|tip 1
since|= 1
since|
new|fare 0
new|= 2
new|
fare 9
= 20"#,
    );
}

#[test]
fn a_row_of_several_lines_leaves_younger_rows_behind() {
    check(
        r#"
static case_t cases[] =
{
since|    { text("tip("
since|           "1)"),
since|      text("1") },
since|
    { text("fare(1)"),
      text("3") },

new|    { text("fare(0)"),
new|      text("2") },
new|
    { text("fare(9)"),
      text("20") },
};"#,
    );
}

#[test]
fn a_change_in_one_of_many_rows_that_open_alike_stays_in_that_row() {
    check(
        r#"
var cases = []ride{{
    km: 1,
}, {
    km: 2,
since|}, {
since|    tip: 3,
}, {
    km: 4,
new|    fare: 9,
}}"#,
    );
}

#[test]
fn a_sample_that_has_one_name_twice_is_merged_by_lines() {
    check(
        r#"
def fare(km,):
    start()
    drive()
new|    stop()
    pay()
# output
once|def fare(km):
since|def fare(km,):
    start()
    drive()
new|    stop()
    pay()"#,
    );
}

#[test]
fn lines_that_are_added_to_data_keep_its_line_ends() {
    let [base, today, own] = ["a\nb\n", "a\nb\nnew\n", "a\nold\n"];
    let grafted = graft(base, today, Some(own)).unwrap();
    let [base, today, own] = [base, today, own].map(|it| it.replace('\n', "\r\n"));
    assert_eq!(
        graft(&base, &today, Some(&own)).unwrap(),
        grafted.replace('\n', "\r\n")
    );
}

#[test]
fn an_edit_touches_only_the_innermost_cases_whose_code_it_changes() {
    let base =
        "class TestA:\n    def test_a(self):\n        a()\n    def test_b(self):\n        b()\n";
    let changed = |from, to| changed_cases(base, &base.replace(from, to));
    assert_eq!(changed("  b()", "  c()"), ["test_b"]);
    assert_eq!(
        changed("  b()", "  b()\n    def test_c(self):\n        c()"),
        ["test_c"]
    );
    assert_eq!(changed("TestA:", "TestA:\n    limit = 3"), ["TestA"]);
    assert!(changed("  b()", "  b()  # why").is_empty());
}

#[test]
fn two_slashes_are_not_always_a_comment() {
    for (head, line) in [
        ("def test_a():", "assert 7 // 2 == N"),
        ("it('a', () => {", r"assert.match(url, /^http:\/\/N/)"),
    ] {
        let [base, today] = ["3", "4"].map(|it| format!("{head}\n  {}\n", line.replace('N', it)));
        let own = format!("import taxi\n{base}");
        let grafted = graft(&base, &today, Some(&own));
        assert_eq!(grafted, Some(format!("import taxi\n{today}")));
    }
}
