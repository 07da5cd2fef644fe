//! JUnit XML, in the dialects that test runners write.

mod case;
mod names;
mod read;
#[cfg(test)]
mod tests;

pub use case::{Attempt, Failure, TestCase};
pub use names::select;
pub use read::parse;
