//! Flakiness on one commit: what makes a probe fail more, and which tests make another fail.
//!
//! `docs/flaky.md` gives the methods and the guarantees.

mod bisection;
pub mod conditions;
pub mod draws;
pub mod order;
pub mod polluter;
pub mod rate;
#[cfg(test)]
mod tests;
