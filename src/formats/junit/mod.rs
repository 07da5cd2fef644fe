//! JUnit XML, in the dialects that test runners write.

mod case;
mod dialect;
mod merge;
mod names;
mod read;
#[cfg(test)]
mod tests;

pub use case::{Attempt, Failure, TestCase};
pub use dialect::without_xdist_group;
pub use merge::merge;
pub use names::{best_match, distinct_ids, loaded_modules, position_of, select, whole_match};
pub use read::parse;
