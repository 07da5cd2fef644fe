//! Before a search: how flaky a probe is, what makes it fail, and which test pollutes it.

mod args;
mod measure;
mod polluter;
mod session;
mod stored_trial;
mod user_tree;

pub use args::Command;
pub use measure::choose_stress;
