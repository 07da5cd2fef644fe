//! Taking out the number of checks that a test in Perl announces.
//!
//! Each commit has a number of its own, which is wrong once the user's checks are added.

use regex::regex;

/// The plan of a subtest is indented, and stays.
pub fn without_plan(text: &str) -> String {
    let plan = regex!(r"(?m)^(use Test::\w+|plan)([ (]+)'?tests'? *=> *[0-9]+( *\)? *;)");
    let text = plan.replace_all(text, "$1$2'no_plan'$3");
    let end = regex!(r"(?m)^done_testing[ (]+[0-9]+ *\)? *;");
    end.replace_all(&text, "done_testing();").into_owned()
}
