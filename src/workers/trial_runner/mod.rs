//! One worker's trials, from checkout through build to the probe, on whichever machine it is.

mod best_way;
mod conclusion;
mod error;
mod misfit;
mod preparation;
mod probe_builds;
mod runner;

pub use error::TrialError;
pub use runner::TrialRunner;
