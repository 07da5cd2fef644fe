//! What is tried after a verdict, to say why: revert, reduce, rank lines, compare logs.

mod build_warnings;
mod effect;
mod extra_runs;
mod hunks;
mod line_tracing;
mod lines;
mod logs;
mod measured_hunks;
mod revert;
mod shell_tracing;
mod step_result;
mod steps;
mod symptoms;
mod trials;

pub use steps::EXPLAINER;
