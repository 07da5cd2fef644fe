//! One bisection over one graph: what it concludes, and what it runs until then.

mod next_run;
mod pairs;
mod standing;

pub use standing::{DOUBTFUL_END_RUNS, Finding, Stage};
