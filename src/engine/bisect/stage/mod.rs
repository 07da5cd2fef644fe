//! The part of a bisection on one graph: what it concludes, and what it runs until then.

mod checks;
mod choice;
mod exploring;
mod measuring;
mod pairs;
mod shortlist;
mod standing;
mod stay;
mod untestable;

pub use choice::{Choice, Failures, Origin, Position};
pub use standing::{DOUBTFUL_END_RUNS, Finding, Proof, Stage};
