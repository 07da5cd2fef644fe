use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::kind::{failed_before_tests, kind_of_error, same_signature, signature};
use super::words::without_data;
use crate::sys::files::FileCopy;

/// Output with `@` where the data goes, and the kind that it has for any data.
const KINDS: &[(&str, &str)] = &[
    (
        "[ERROR] COMPILATION ERROR : \n[INFO] ---\n[ERROR] /@/A.java:[3,9] cannot find symbol\n[ERROR] -> [Help 1]\n[ERROR] For more information about the errors, read on\n",
        "ERROR: cannot find symbol",
    ),
    (
        "[ERROR] Failed to execute goal a:b:@ (c) on project d: No tests were executed -> [Help 1]\n[ERROR] For more information about the errors, read on\n",
        "ERROR: No tests were executed …",
    ),
    (
        "wrong total\nPASS: reports an error\nfails gently in @ ... ok\n",
        "wrong total",
    ),
    (
        "Traceback (most recent call last):\n  File \"/t/@/p.py\", line 3, in <module>\n    f()\n  File \"p.py\", line 9, in total\n    int(x)\n    ^^^^^^\nValueError: invalid literal for int() with base 10: '@'\n",
        "ValueError: invalid literal for int … with base …",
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
        "x\nE   pytest.PytestRemovedIn10Warning: not a collection\n@ deselected, 1 error in 0.1s\n",
        "pytest.PytestRemovedIn10Warning: not a collection",
    ),
    (
        "x\nE       click.exceptions.Abort\n1 failed in 0.@s\n",
        "click.exceptions.Abort",
    ),
    (
        "PHP Fatal error:  Uncaught Shop\\Refused: out of stock in /@/a.php:3\nStack trace:\n",
        "Shop\\Refused: out of stock",
    ),
    (
        "thread 'main' (@) panicked at src/main.rs:4:5:\nindex out of bounds: the len is 3 but the index is @\nnote: run with\nerror: test failed\n",
        "panicked: index out of bounds",
    ),
    (
        "thread 'main' panicked at src/a.rs:4:5:\ncalled `Result::unwrap()` on an `Err` value: Bad(\"@\")\n",
        "panicked: called … on an … value",
    ),
    (
        "panic: runtime error: index out of range [@] with length 3\n\ngoroutine 1 [running]:\nexit status 2\n",
        "panic: index out of range … with length …",
    ),
    (
        "--- FAIL: TestSum (0.@s)\n    a_test.go:9: got @\nFAIL\n",
        "test: got …",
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
        "TypeError: Cannot read properties of undefined …",
    ),
    (
        "a.rb:3:in `/': divided by @ (ZeroDivisionError)\n",
        "ZeroDivisionError: divided by …",
    ),
    (
        "@.c: In function ‘main’:\n@.c:3:5: \x1B[1;31merror: \x1B[0m‘v@’ undeclared (first use in this function)\r\n",
        "error: … undeclared …",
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
        "BUG: can't balance the books at …",
    ),
    ("+ test @ = 1\nno header\n+ exit 1\n", "no header"),
    ("@\n", ""),
];

#[test]
fn each_kind_of_failure_has_one_signature_of_its_own() {
    for (output, kind) in KINDS {
        for data in ["7", "31415926"] {
            assert_eq!(
                kind_of_error(output.replace('@', data).as_bytes(), &[]),
                *kind
            );
        }
    }
    let distinct: HashSet<_> = KINDS.iter().map(|(_, kind)| kind).collect();
    assert_eq!(distinct.len(), KINDS.len());
}

#[test]
fn the_status_is_part_of_the_signature() {
    assert_eq!(signature(139, b"", &[]), "status 139");
    assert_eq!(signature(1, b"too slow\n", &[]), "status 1: too slow");
}

#[test]
fn a_build_error_is_marked_and_still_equals_its_unmarked_form() {
    let marked = signature(2, b"a.c:3:5: error: 'v' undeclared here\n", &[]);
    assert_eq!(
        marked,
        "status 2: error: … undeclared here (does not build)"
    );
    assert!(failed_before_tests(&marked));
    assert!(!failed_before_tests(&signature(
        2,
        b"error: bad sum\n",
        &[]
    )));
    assert!(same_signature(&marked, "status 2: error: undeclared here"));
    assert!(!same_signature(&marked, "status 2: error: undeclared"));
}

#[test]
fn what_a_probe_repeats_of_its_input_does_not_count() {
    let input = [FileCopy {
        path: "in".into(),
        bytes: b"ann,oslo\nERROR bob\n".into(),
        executable: false,
    }];
    for output in ["2:ERROR bob\n", "< ERROR bob\n", "oslo ann 12\n"] {
        assert_eq!(signature(1, output.as_bytes(), &input), "status 1");
    }
    assert_eq!(
        signature(1, b"wrong total\nann\n", &input),
        "status 1: wrong total"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn quoted_data_never_counts(data in "[^\"\\\\\n]{0,40}") {
        prop_assert_eq!(without_data(&format!("bad value \"{data}\" here")), "bad value … here");
    }
}

#[test]
fn a_message_of_go_that_begins_on_a_later_line_is_read() {
    let testify =
        "    a_test.go:9: \n\t\tError Trace:\t/src/a_test.go:9\n\t\tError:      \tNot equal\n";
    assert_eq!(super::error_of_case(testify), "test: Not equal");
    let plain = "    a_test.go:9: \n        Error:\n        Expected an error\n";
    assert_eq!(super::error_of_case(plain), "test: Expected an error");
}
