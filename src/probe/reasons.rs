//! The reasons for an untestable run that a search decides by. They are stored as text.

use std::path::Path;

use regex::regex;

use super::signature::{failed_before_tests, lacks_a_name};

const NO_TEST_RAN: &str = "no test ran";
const PRINTED: &str = "the probe printed";
const ABSENT: &str = "the report has no ";
const CANNOT_RUN: &str = "the test cannot run here";
const LACKED: &str = ", which this commit lacks";
const FAILS_OTHERWISE: &str = "the test fails in another way here";

/// For a run that met another failure before it could show the user's.
pub fn cannot_run(signature: &str) -> String {
    format!("{CANNOT_RUN}: {signature}")
}

/// For a commit that cannot be given the test, which is written in this source file.
pub fn lacks_source(file: &Path) -> String {
    cannot_run(&format!("it is in {}{LACKED}", file.display()))
}

/// For a run in which the user's test failed, and not as it does at the failing end.
pub fn fails_otherwise(signature: &str) -> String {
    format!("{FAILS_OTHERWISE}: {signature}")
}

/// Whether a run was untestable because the test does not fit the commit, or was not reached.
pub fn test_cannot_run(reason: &str) -> bool {
    reason.starts_with(CANNOT_RUN) || reason.starts_with(FAILS_OTHERWISE)
}

/// Whether the test does not build or load there, or asks for a name that the code lacks.
pub fn test_does_not_fit(reason: &str) -> bool {
    reason.starts_with(CANNOT_RUN)
        && (failed_before_tests(reason) || lacks_a_name(reason) || reason.ends_with(LACKED))
}

/// Whether a second try would end in the same way. A missing header is left out, since a parallel
/// build may have come to it too early.
pub fn is_lasting(reason: &str) -> bool {
    let compiler_error = regex!(r"^the build failed .*(?::\d+: error: |error\[E\d+\]: )");
    test_does_not_fit(reason) || compiler_error.is_match(reason)
}

/// Whether the test did run, and only its failure was not the user's.
pub fn test_fails_otherwise(reason: &str) -> bool {
    reason.starts_with(FAILS_OTHERWISE)
}

/// `evidence` is how the runner said so.
pub fn none_ran(evidence: &str) -> String {
    format!("{NO_TEST_RAN}: {evidence}")
}

/// For a run whose status alone would have counted as a pass or a failure.
pub fn none_ran_by_output(line: &str) -> String {
    none_ran(&format!(
        "{PRINTED} {line:?} (--no-detect goes by its status)"
    ))
}

pub fn was_told_by_output(reason: &str) -> bool {
    reason.starts_with(&none_ran(PRINTED))
}

/// `what` is "test NAME" or "benchmark NAME", with any hint after it.
pub fn absent(what: &str) -> String {
    format!("{ABSENT}{what}")
}

/// Whether a run was untestable because its runner found no test to run.
pub fn no_test_ran(reason: &str) -> bool {
    reason.starts_with(NO_TEST_RAN)
}

/// Whether a run was untestable because the commit lacks the test or benchmark that was asked for.
pub fn test_is_absent(reason: &str) -> bool {
    reason.starts_with(ABSENT) || no_test_ran(reason)
}
