//! Today's other cases, which may do harm at a commit that they were not written for.

use super::*;

/// Its first case writes to the user's tree at a commit without tips.
const HARMFUL: &str = "import os, unittest, taxi
class Fares(unittest.TestCase):
    def test_a_tip_is_refused(self):
        if not hasattr(taxi, 'tip'): open(os.environ['CULPRIT_REPO'] + '/harm', 'w').close()
";

fn short_ride() -> String {
    SHORT_RIDE.replace("fare", "taxi.fare")
}

#[test]
fn a_file_that_a_commit_lacks_is_given_with_the_failing_case_alone() {
    for is_committed in [false, true] {
        for option in ["--jobs=1", "--jobs=3", "--no-hints"] {
            let (sandbox, ids) = taxi(|sandbox, _, price, has_tips| {
                write_python(sandbox, price, has_tips);
                let case = if is_committed {
                    short_ride()
                } else {
                    "".into()
                };
                if has_tips {
                    sandbox.write("test_taxi.py", HARMFUL.to_owned() + &case);
                }
            });
            sandbox.write("test_taxi.py", HARMFUL.to_owned() + &short_ride());
            let ran = search(&sandbox, &ids, &[option, "python3 -m unittest test_taxi"]);
            ran.blames(&ids[CULPRIT]);
            assert!(
                !sandbox.git(&["status", "-s"]).contains("harm"),
                "{is_committed} {option}"
            );
        }
    }
}

#[test]
fn a_case_that_has_gained_a_harmful_line_runs_as_the_commit_has_it() {
    let (sandbox, ids) = taxi(|sandbox, _, price, has_tips| {
        write_python(sandbox, price, has_tips);
        // The failing case needs today's `setUp`, and what the case before it leaves.
        let tests = "import os, unittest, taxi
class Fares(unittest.TestCase):
    def setUp(self): self.distance = 2  # since tips
    def test_meter(self):
        Fares.meter = taxi.fare
        if not hasattr(taxi, 'tip'): open(os.environ['CULPRIT_REPO'] + '/harm', 'w').close()
";
        sandbox.write("test_taxi.py", with_tips(has_tips, tests));
    });
    let case = "    def test_short(self): self.assertEqual(Fares.meter(self.distance), 6)\n";
    sandbox.write("test_taxi.py", sandbox.read("test_taxi.py") + case);
    search(&sandbox, &ids, &["python3 -m unittest test_taxi"]).blames(&ids[CULPRIT]);
    assert!(!sandbox.git(&["status", "-s"]).contains("harm"));
}
