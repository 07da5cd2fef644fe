//! Carrying a test back to commits that lack it.
//!
//! Today's test file often names things that an old commit lacks, and the commit's own file lacks
//! the test. So a checkout has several ways to get the test, which a worker tries until one runs.

mod blocks;
mod graft;
mod imports;
mod lines;
mod older_checks;
mod other_cases;
mod plans;
mod planting;
mod raw_text;
mod samples;
mod selection;
mod skips;
#[cfg(test)]
mod tests;
mod unused;
mod ways;

pub use graft::{added_text, only_tests};
pub use other_cases::{differ_only_in_other_cases, holds_failure};
pub use planting::with_fault;
pub use raw_text::{as_bytes, as_text, text_in};
pub use samples::is_sample;
pub use selection::{case_names, changed_cases, lacking_cases, selectors};
pub use ways::{Way, lacked_source, needs_failure, ways_to_carry};
