//! A search follows the failure of the new end.

use crate::support::Sandbox;

#[test]
fn another_case_that_fails_on_old_commits_does_not_count() {
    let (sandbox, ids) = Sandbox::line(9, 3);
    let probe = "echo 1..2; test -e bug && printf 'not '; echo 'ok 1 - fare'
        test $(cat n) -lt 6 && printf 'not '; echo 'ok 2 - tip'; exit 1";
    sandbox.search(&ids[0], &[probe]).blames(&ids[3]);
}

#[test]
fn a_module_that_never_loads_does_not_hide_the_passes_of_the_others() {
    let (sandbox, ids) = Sandbox::line(9, 3);
    sandbox.write("test_maps.py", "import a_package_that_is_not_installed\n");
    let test = "import os, unittest
class Fares(unittest.TestCase):
    def test_fare(self): self.assertFalse(os.path.exists('bug'))
";
    sandbox.write("test_fares.py", test);
    let command = "python3 -B -m unittest test_fares.py test_maps.py";
    sandbox.search(&ids[0], &[command]).blames(&ids[3]);
}

#[test]
fn a_pipe_does_not_hide_a_failure() {
    let (sandbox, ids) = Sandbox::line(6, 3);
    let probe = "echo 1 $(test -e bug && echo failed || echo passed) in 0.01s | cat";
    let ran = sandbox.search(&ids[0], &[probe]).says("behind a pipe");
    ran.blames(&ids[3]);
}

#[test]
fn commits_on_which_the_test_cannot_start_are_not_blamed() {
    let (sandbox, ids) = Sandbox::line(12, 9);
    for obstacle in ["echo 'ImportError: no tips'; exit 1", "exit 126"] {
        let probe = format!("case $(cat n) in [4-6]) {obstacle}; esac; test ! -e bug");
        sandbox.search(&ids[0], &[&probe]).blames(&ids[9]);
    }
}
