//! `polluter` with pytest.

use serde_json::{Value, json};

use super::{reproduce, run_next};
use crate::support::{Ran, Sandbox, have_python};

const VICTIM: &str = "tests/test_b.py::test_victim";
const POLLUTER: &str = "tests/test_c.py::TestC::test_leak[a b::c/'d'.py]";

/// One test always fails, one file cannot be imported, and the polluter comes after its victim.
fn project() -> Option<Sandbox> {
    let sandbox = have_python("pytest").then(Sandbox::new)?;
    sandbox.write("pytest.ini", "[pytest]\naddopts = -x -p no:cacheprovider\n");
    sandbox.write("tests/test_a.py", "def test_broken(): assert False\n");
    sandbox.write(
        "tests/test_b.py",
        "import os\ndef test_victim(): assert 'LEAK' not in os.environ\n",
    );
    sandbox.write("tests/test_d.py", "import missing\n");
    sandbox.commit("tests");
    let leak = r#"import os, pytest
class TestC:
    @pytest.mark.parametrize("text", ["a b::c/'d'.py"])
    def test_leak(self, text): os.environ["LEAK"] = text
"#;
    sandbox.write("tests/test_c.py", leak);
    sandbox.commit("polluter");
    Some(sandbox)
}

fn search(sandbox: &Sandbox, flags: &[&str]) -> Ran {
    let fixed = ["polluter", "--json", "--deterministic"];
    let runner = ["--", "python3", "-B", "-m", "pytest", "tests"];
    sandbox.culprit(&[&fixed, flags, &runner].concat())
}

#[test]
fn the_polluter_is_found_and_then_the_commit_that_added_it() {
    let Some(sandbox) = project() else { return };
    let result = search(&sandbox, &["--test=test_victim"])
        .expect(0)
        .says("tests/test_d.py")
        .json();
    assert_eq!(
        (&result["victim"], &result["polluters"]),
        (&json!(VICTIM), &json!([[POLLUTER]]))
    );
    assert!(
        result["reproduce"]
            .as_str()
            .unwrap()
            .starts_with("python3 -B -m pytest 'tests/test_c")
    );
    reproduce(&sandbox, &result)
        .expect(1)
        .says("1 failed, 1 passed");
    let head = sandbox.git(&["rev-parse", "HEAD"]);
    run_next(&sandbox, &result, &["--deterministic", "--good=HEAD~"]).blames(&head);
}

#[test]
fn the_order_of_a_report_is_forced_past_a_plugin_that_sorts() {
    let Some(sandbox) = project() else { return };
    let sorting =
        "def pytest_collection_modifyitems(items): items.sort(key=lambda it: it.nodeid)\n";
    sandbox.write("conftest.py", sorting);
    let report = r#"<testsuite><testcase classname="gone" name="test_gone"/>
        <testcase classname="ci.tests.test_c.TestC" name="test_leak[a b::c/'d'.py]"/>
        <testcase classname="ci.tests.test_b" name="test_victim"><failure/></testcase></testsuite>"#;
    sandbox.write("../ci.xml", report);
    let ran = search(&sandbox, &["--test", VICTIM, "--order=../ci.xml"]);
    let result = ran.expect(0).says("gone::test_gone").json();
    assert_eq!(
        (&result["polluters"], &result["tests"]),
        (&json!([[POLLUTER]]), &json!(2))
    );
    reproduce(&sandbox, &result)
        .expect(1)
        .says("1 failed, 1 passed");
}

#[test]
fn a_mistyped_victim_gets_the_nearest_name() {
    let Some(sandbox) = project() else { return };
    search(&sandbox, &["--test=tests/test_b.py::test_victin"])
        .expect(1)
        .says(VICTIM);
}

/// The result for a victim with this source, beside a file `test_a.py` with that.
fn pollution(victim: &str, other: &str, flags: &[&str]) -> Option<(Sandbox, Value)> {
    let sandbox = have_python("pytest").then(Sandbox::folder)?;
    sandbox.write("tests/test_b.py", format!("import os, pytest\n{victim}\n"));
    sandbox.write("tests/test_a.py", format!("import os, pytest\n{other}\n"));
    let flags = [&["--test=test_victim"], flags].concat();
    let result = search(&sandbox, &flags).expect(0).json();
    Some((sandbox, result))
}

const NEEDS_NO_LEAK: &str = "def test_victim(): assert 'LEAK' not in os.environ";
const LEAKS: &str = "def test_leak(): os.environ['LEAK'] = '1'";

#[test]
fn a_file_that_pollutes_as_it_is_imported_is_named_although_it_has_no_test() {
    let other = "os.environ['LEAK'] = '1'\npytest.importorskip('an_absent_library')";
    let Some((sandbox, result)) = pollution(NEEDS_NO_LEAK, other, &[]) else {
        return;
    };
    assert_eq!(result["polluters"], json!([["tests/test_a.py"]]));
    assert_eq!(result["imports"], json!(["tests/test_a.py"]));
    reproduce(&sandbox, &result).expect(1).says("1 failed");
}

#[test]
fn the_victim_is_judged_by_its_own_code_under_xfail_and_with_a_skipped_subtest() {
    let with_subtest = "import unittest\nclass T(unittest.TestCase):\n def test_victim(self):
  with self.subTest(): self.skipTest('not here')
  assert 'LEAK' not in os.environ";
    let quarantined = format!("@pytest.mark.xfail\n{NEEDS_NO_LEAK}");
    let has_subtests = have_python("_pytest.subtests");
    for victim in [&*quarantined]
        .into_iter()
        .chain(has_subtests.then_some(with_subtest))
    {
        let Some((_, result)) = pollution(victim, LEAKS, &[]) else {
            return;
        };
        assert_eq!(result["polluters"], json!([["tests/test_a.py::test_leak"]]));
    }
}

#[test]
fn an_order_as_xdist_prints_it_is_understood() {
    let order = tempfile::NamedTempFile::new().unwrap();
    let lines = "[gw0] [ 50%] PASSED tests/test_a.py::test_leak@db\n\
                 [gw0] [100%] FAILED tests/test_b.py::test_victim@db\n";
    std::fs::write(&order, lines).unwrap();
    let flags = ["--order", order.path().to_str().unwrap()];
    let Some((_, result)) = pollution(NEEDS_NO_LEAK, LEAKS, &flags) else {
        return;
    };
    assert_eq!(result["polluters"], json!([["tests/test_a.py::test_leak"]]));
    assert_eq!(result["warnings"], json!([]));
}
