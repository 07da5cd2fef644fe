//! Delta debugging for probes that may be flaky, over units that are only numbers here.
//!
//! `docs/reduce.md` gives the method and the guarantee.

mod audit;
mod evidence;
mod hunt;
mod minimizer;
mod moves;
mod proposals;
mod selection;
mod stage;
#[cfg(test)]
mod tests;
pub mod units;
mod verify;

pub use evidence::Proof;
pub use minimizer::{Algorithm, Conclusion, Minimizer, Settings};
pub use selection::Selection;
pub use stage::{Candidate, Units};
