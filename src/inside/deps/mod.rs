//! `deps`: testing the project as it is now with the packages of other times.
//!
//! The user's files become two commits that differ only in a lock file. From there on it is the
//! same search as `--descend` makes.

mod args;
mod ends;
mod installing;
mod python;
mod start;

pub use args::DepsArgs;
pub use start::{Packages, prepare, search};
