//! Before a search: how flaky a probe is, what makes it fail, and which test pollutes it.

mod args;
mod measure;
mod next_command;
mod polluter;

pub use args::Command;
pub use measure::choose_stress;
