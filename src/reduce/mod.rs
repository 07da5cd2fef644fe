//! `reduce`: the smallest part of a file, a commit, a configuration or a trace that still fails.

mod args;
mod breakdowns;
mod commit;
mod config;
mod file;
mod input;
mod output;
mod reducer;
mod reducible;
mod render;
mod report;
mod summary;
mod task;
mod trace;
mod units;

pub use args::Command;
pub use breakdowns::Breakdowns;
pub use commit::read_change;
pub use reducer::{OutcomeRule, Reduced, ReducedFor, Reducer};
pub use report::ReductionVerdict;
pub use summary::summarize;
pub use task::method_of;
pub use units::patch::{ChangedLines, Diff, DiffSide, Patch, PatchUnit};
