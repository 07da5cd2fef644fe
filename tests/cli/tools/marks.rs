//! Tests that are marked as expected to fail.

use crate::support::{Sandbox, have_python};

#[test]
fn a_named_test_fails_although_pytest_expects_it_to() {
    if !have_python("pytest") {
        return;
    }
    let sandbox = Sandbox::new();
    let test =
        "import os, pytest\n@pytest.mark.xfail\ndef test_a(): assert not os.path.exists('bug')";
    sandbox.write("test_a.py", test);
    let good = sandbox.commit("Quarantine a test");
    sandbox.write("bug", "");
    let bad = sandbox.commit("Break it");
    let probe = "python3 -m pytest --junitxml r.xml";
    let arguments = ["--deterministic", "--test=test_a", "--junit=r.xml", probe];
    sandbox.search(&good, &arguments).blames(&bad);
}
