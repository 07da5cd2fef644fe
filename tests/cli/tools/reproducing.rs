//! The command under "To see the failure", for a test that was carried back.

use crate::support::{Ran, Sandbox, have};

const OLD: &str = "import unittest\nfrom taxi import fare\n\nclass Fares(unittest.TestCase):
    def test_free(self): self.assertEqual(fare(0), 0)\n";

#[test]
fn it_fails_as_the_run_did_and_loses_no_work() {
    if !have("python3") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write(".gitignore", "__pycache__\n");
    sandbox.write("test_taxi.py", OLD);
    let ids = [3, 40].map(|price| {
        sandbox.write("taxi.py", format!("def fare(km): return {price} * km\n"));
        sandbox.commit("Set the price")
    });
    // Today's test file cannot be loaded at the culprit.
    let newer = OLD.replace("import fare", "import fare, TIP");
    sandbox.write("taxi.py", sandbox.read("taxi.py") + "TIP = 1\n");
    sandbox.write("test_taxi.py", &newer);
    sandbox.commit("Add tips");
    let mine = newer + "    def test_short(self): self.assertEqual(fare(2), 6)\n";
    sandbox.write("test_taxi.py", &mine);

    let probe = "python3 -B -m unittest test_taxi.Fares.test_short";
    let result = (sandbox.search(&ids[0], &["--deterministic", probe])).blames(&ids[1]);
    let command = result["reproduce"].as_str().unwrap();
    (Ran::of(sandbox.command("sh").args(["-c", command])).expect(1)).says("80 != 6");
    sandbox.git(&["checkout", "--force", "main"]);
    sandbox.git(&["stash", "pop"]);
    assert_eq!(sandbox.read("test_taxi.py"), mine);
}

#[test]
fn it_puts_by_whatever_is_in_its_way() {
    let sandbox = Sandbox::new();
    let once_tracked = ["local.cfg", "keys", ".env/sample", "tests/new.sh"];
    once_tracked
        .iter()
        .for_each(|path| sandbox.write(path, "example"));
    sandbox.write("tests/new.sh", "true");
    let ids = ["3", "4"].map(|price| {
        sandbox.write("price", price);
        sandbox.commit("Set the price")
    });
    sandbox.git(&[&["rm", "-q"], &once_tracked[..]].concat());
    sandbox.write(".gitignore", "local.cfg\nkeys\n.env\n");
    sandbox.write("price", "5");
    sandbox.commit("Tidy up");
    let mine = [
        ("local.cfg", "precious"),
        ("keys/own", "in a folder"),
        (".env", "in place of a folder"),
        ("tests/new.sh", "test $(cat price) = 3 || exit 9"),
        ("price", "an attempt"),
        ("announced", "soon"),
    ];
    mine.iter()
        .for_each(|(path, text)| sandbox.write(path, text));
    sandbox.git(&["add", "-N", "announced"]);

    let result = sandbox
        .search(&ids[0], &["--deterministic", "sh tests/new.sh"])
        .blames(&ids[1]);
    let command = result["reproduce"].as_str().unwrap();
    Ran::of(sandbox.command("sh").args(["-c", command])).expect(9);
    sandbox.git(&["checkout", "--force", "main"]);
    sandbox.git(&["stash", "pop"]);
    for (path, text) in mine {
        assert_eq!(sandbox.read(path), text);
    }
}
