//! Searching past the commit: in a submodule, among packages, and over any list.
//!
//! There is no search here. Each module says what there is to test, and `bisect` searches it.

mod deps;
mod descend;
mod list;
mod opening;
mod packages;
mod questions;
mod submodule;

pub use deps::DepsArgs;
pub use descend::descend;
pub use questions::{deps, over, resume};
