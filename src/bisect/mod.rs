//! The commands that search for a commit.

mod args;
mod by_hand;
mod demo;
mod drive;
mod explaining;
pub mod finding;
mod git_log;
mod notes;
mod plan;
mod progress_log;
mod project;
pub mod report;
pub mod report_command;
mod result;
mod session;
mod simulate;
mod simulation;
mod start;
mod status;
mod stored;
#[cfg(test)]
mod tests;

pub use args::Command;
pub use by_hand::{say, start, undo};
pub use demo::demo;
pub use git_log::{log, replay};
pub use project::Typed;
pub use simulate::simulate;
pub use start::{resume, run};
pub use status::{current_report, reset, status};
pub use stored::Word;
