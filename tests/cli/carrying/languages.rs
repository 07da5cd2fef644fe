//! A new test in a file that old commits cannot compile or load, with each language's own runner.

use super::*;
use crate::support::have;

#[test]
fn a_block_in_a_spec_file_of_node() {
    if !have("node") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, _, price, has_tips| {
        let code = format!("export const fare = km => {price} * km;\nexport const tip = 1;");
        sandbox.write("taxi.mjs", with_tips(has_tips, &code));
        let spec = "import assert from 'node:assert';
import { describe, it } from 'node:test';
import { fare } from './taxi.mjs';
import { tip } from './taxi.mjs';
describe('taxi', () => {
  it('is free', () => assert.equal(fare(0), 0));
  it('has a tip', () => assert(tip));
}); // end";
        sandbox.write("taxi.spec.mjs", with_tips(has_tips, spec));
    });
    let block = "  it('is short', () => {\n    assert.equal(fare(2), 6);\n  });\n}); // end";
    edit(&sandbox, "taxi.spec.mjs", "}); // end", block);
    search(&sandbox, &ids, &["node --test taxi.spec.mjs"]).blames(&ids[CULPRIT]);
}

#[test]
fn a_test_inside_a_source_file_of_rust() {
    if !have("rustc") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, _, price, has_tips| {
        let code = format!(
            "fn fare(km: u8) -> u8 {{ {price} * km }}\nfn tip() {{}}\n#[cfg(test)]\nmod tests {{
    use super::*;\n    #[test] fn tips() {{ tip() }}\n}} // end"
        );
        sandbox.write("taxi.rs", with_tips(has_tips, &code));
    });
    let test = "    #[test]\n    fn short() {\n        assert_eq!(fare(2), 6);\n    }\n} // end";
    edit(&sandbox, "taxi.rs", "} // end", test);
    edit(&sandbox, "taxi.rs", "4 * km", "3 * km");
    let arguments = ["--build", "rustc --test taxi.rs -o target", "./target"];
    search(&sandbox, &ids, &arguments).blames(&ids[CULPRIT]);
}

#[test]
fn the_commit_that_moved_the_code_under_a_rust_test_is_not_blamed() {
    if !have("rustc") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, _, price, has_moved| {
        let code = format!(
            "fn fare(km: u8) -> u8 {{ {price} * km }}\n#[cfg(test)]\nmod tests {{
    use super::*;\n    #[test] fn free() {{ assert_eq!(fare(0), 0) }}\n}} // end"
        );
        sandbox.write("taxi.rs", "mod fares;\n");
        sandbox.write(if has_moved { "fares.rs" } else { "taxi.rs" }, code);
    });
    let test = "    #[test]\n    fn short() {\n        assert_eq!(fare(2), 6);\n    }\n} // end";
    edit(&sandbox, "fares.rs", "} // end", test);
    for command in ["./target", "./target -q", "./target >/dev/null"] {
        let arguments = ["--build", "rustc --test taxi.rs -o target", command];
        let ran = search(&sandbox, &ids, &arguments);
        let result = ran.expect(2).says("it is in fares.rs").json();
        let candidates = result["candidates"].as_array().unwrap();
        assert!(candidates.iter().any(|it| it["id"] == ids[CULPRIT]));
    }
}

#[test]
fn the_source_of_a_test_program_in_c() {
    if !have("cc") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, _, price, _| {
        sandbox.write(
            "taxi.c",
            format!("int fare(int km) {{ return {price} * km; }}\n"),
        );
        let tests =
            "int fare(int);\nint main(void) {\n    int err = fare(0);\n    return err;\n}\n";
        sandbox.write("testfares.c", tests);
    });
    let test = "    err |= fare(2) != 6;\n    return";
    edit(&sandbox, "testfares.c", "    return", test);
    edit(&sandbox, "taxi.c", "4 * km", "3 * km");
    let build = "mkdir -p target && cc *.c -o target/testfares";
    search(&sandbox, &ids, &["--build", build, "target/testfares"]).blames(&ids[CULPRIT]);
}

#[test]
fn of_the_cases_that_a_name_selects_only_the_failing_one_is_carried() {
    if !have("rustc") {
        return;
    }
    // The failing case is committed with the tips, beside one that needs them.
    let (sandbox, ids) = taxi(|sandbox, _, price, has_tips| {
        let code = format!("pub fn fare(km: u8) -> u8 {{ {price} * km }}\npub fn tip() {{}}\n");
        sandbox.write("taxi.rs", with_tips(has_tips, &code));
        let mut tests =
            "mod taxi;\n#[test]\nfn ride_free() { assert_eq!(taxi::fare(0), 0) }\n".to_owned();
        if has_tips {
            tests += "#[test]\nfn ride_tip() { taxi::tip() }\n";
            tests += "#[test]\nfn ride_short() { assert_eq!(taxi::fare(2), 6) }\n";
        }
        sandbox.write("tests.rs", tests);
    });
    sandbox.script(
        "../run",
        "rustc --test tests.rs -o target && ./target \"$2\"",
    );
    search(&sandbox, &ids, &["../run", "--filter", "ride_"]).blames(&ids[CULPRIT]);
}

#[test]
fn a_program_that_lies_built_in_the_tree_is_made_again_for_each_commit() {
    if !have("cc") || !have("make") {
        return;
    }
    let (sandbox, ids) = taxi(|sandbox, _, price, _| {
        sandbox.write(
            "check.c",
            format!("int main(void) {{ return {price} != 3; }}\n"),
        );
    });
    Ran::of(sandbox.command("make").arg("check")).expect(0);
    search(&sandbox, &ids, &["--build", "make check", "./check"]).blames(&ids[CULPRIT]);
}

#[test]
fn a_new_case_that_needs_a_younger_name_does_not_hide_the_one_beside_it() {
    let (sandbox, ids) = python_taxi();
    let generous = "    def test_big(self): self.assertEqual(tip(99), 9)\n";
    sandbox.write("test_taxi.py", [TESTS, generous, SHORT_RIDE].concat());
    search(&sandbox, &ids, &["python3 -m unittest test_taxi"]).blames(&ids[CULPRIT]);
}

/// The commit that makes rides dearer also makes waiting free, and its parent adds a case for that. The user
/// adds an assertion about fares to that case, between two that fail at every older commit.
fn search_with_an_extended_case(file: &str, code: &str, case: [&str; 4], command: &[&str]) {
    let [head, older, written, tail] = case;
    let (sandbox, ids) = taxi(|sandbox, n, price, _| {
        let mut text = code.replace("PRICE", &price.to_string());
        text = text.replace("WAIT", if n < CULPRIT { "1" } else { "0" });
        let (source, empty_tests) = text.split_once("---\n").unwrap();
        sandbox.write(file.replace("test_", ""), source);
        let case = if n < CULPRIT - 1 {
            String::new()
        } else {
            [head, older, older, tail].concat()
        };
        sandbox.write(file, empty_tests.to_owned() + &case);
    });
    edit(
        &sandbox,
        file,
        &older.repeat(2),
        &[older, written, older].concat(),
    );
    search(&sandbox, &ids, command).blames(&ids[CULPRIT]);
}

#[test]
fn an_assertion_that_is_added_to_the_culprits_own_case_in_python() {
    let code = "price, wait = PRICE, WAIT\n---\nimport unittest, taxi
class Fares(unittest.TestCase):\n    def test_nothing(self): pass\n";
    let case = [
        "    def test_waiting(self):\n",
        "        self.assertEqual(\n            taxi.wait, 0\n        )  # Free\n",
        "        self.assertEqual(taxi.price, 3)\n",
        "",
    ];
    for command in ["python3 -m unittest", "python3 -m unittest -k test_waiting"] {
        search_with_an_extended_case("test_taxi.py", code, case, &[command]);
    }
}

#[test]
fn an_assertion_that_is_added_to_the_culprits_own_case_in_javascript() {
    let code = "export const price = PRICE, wait = WAIT;\n---\nimport assert from 'node:assert';
import { it } from 'node:test';\nimport * as taxi from './taxi.mjs';\n";
    let case = [
        "it('waits', () => {\n",
        "  assert\n    .equal(taxi.wait, 0) // Free\n",
        "  assert.equal(taxi.price, 3);\n",
        "});\n",
    ];
    if have("node") {
        search_with_an_extended_case("test_taxi.mjs", code, case, &["node --test test_taxi.mjs"]);
    }
}

#[test]
fn an_assertion_that_is_added_to_the_culprits_own_case_in_rust() {
    let code = "pub const RATES: [u8; 2] = [PRICE, WAIT];\n---\nmod taxi;\n";
    let mut case = [
        "#[test]\nfn waiting() {\n",
        "    assert_eq!(taxi::RATES[1], 0);\n",
        "    assert_eq!(taxi::RATES[0], 3);\n",
        "}\n",
    ];
    let command = ["--build", "rustc --test test_taxi.rs -o target", "./target"];
    if have("rustc") {
        search_with_an_extended_case("test_taxi.rs", code, case, &command);
        // Here the older assertions do not compile before the culprit.
        case[1] = "    assert_eq!(\n        taxi::RATE_0,\n        0\n    );\n";
        let code =
            "pub const RATES: [u8; 1] = [PRICE];\npub const RATE_WAIT: u8 = 0;\n---\nmod taxi;\n";
        search_with_an_extended_case("test_taxi.rs", code, case, &command);
    }
}
