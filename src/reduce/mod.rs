//! Delta debugging for probes that may be flaky, over units that are only numbers here.
//!
//! `docs/reduce.md` gives the method and the guarantee.

mod audit;
mod cost;
mod evidence;
mod hunt;
mod minimizer;
mod moves;
mod phases;
mod proposals;
mod selection;
mod settings;
mod stage;
#[cfg(test)]
mod tests;
pub mod units;
mod verify;

pub use evidence::Proof;
pub use minimizer::{Conclusion, Minimizer};
pub use selection::Selection;
pub use settings::{Algorithm, Settings};
pub use stage::{Candidate, Units};
