//! Finding the releases that matter among the packages that differ between two lock files.
//!
//! What is tested is always the new commit with another lock file, which the ecosystem's own
//! resolver has written. So whatever installed the packages before still does.

pub mod cargo;
mod lock;
mod locked;
mod mixes;
pub mod npm;
mod pyproject;
pub mod requirements;
mod search;
mod toml_files;
pub mod tools;

pub use locked::{Format, Locked};
pub use mixes::check_out;
pub use search::{NO_RELEASE, search};
