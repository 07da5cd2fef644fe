//! The formats of coverage.

mod contexts;
mod format;
mod owner;
mod per_test;

pub use format::{CoverageFormat, read};
pub use owner::CoverageOwner;
