//! Delta debugging for probes that may be flaky, over units that are only numbers here.
//!
//! `docs/reduce.md` gives the method and the guarantee.

mod cost;
mod evidence;
mod last_needed_unit;
mod method;
mod minimizer;
mod moves;
mod phases;
mod proposals;
mod rate_check;
mod selection;
mod stage;
#[cfg(test)]
pub mod tests;
mod verify;

pub use cost::SwitchCosts;
pub use evidence::Proof;
pub use method::{Algorithm, Method};
pub use minimizer::{Activity, Conclusion, Minimizer};
pub use selection::Selection;
pub use stage::{Candidate, Units, identity_of};
