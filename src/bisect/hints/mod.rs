//! Hints about a failure: the `suspects` command, and the prior that they give a search.

mod command;
mod given;
mod prior;

pub use command::{SuspectsArgs, suspects};
pub use given::Hints;
pub use prior::{Failure, Prior};
