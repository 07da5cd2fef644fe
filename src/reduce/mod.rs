//! `reduce`: the smallest part of a file, a commit, a configuration or a trace that still fails.

mod args;
mod commit;
mod config;
mod file;
mod input;
mod output;
mod reducible;
mod render;
mod report;
mod run_totals;
mod session;
mod stored;
mod summary;
mod task;
mod trace;
mod units;

pub use args::Command;
pub use commit::read_commit;
pub use report::ReductionVerdict;
pub use session::{OutcomeRule, ReductionSession};
pub use stored::{Fingerprint, StoredRuns};
pub use summary::summarize;
pub use task::method_of;
pub use units::patch::{ChangedLines, Diff, DiffSide, PatchUnit};
