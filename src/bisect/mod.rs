//! The commands that search for a commit.

mod adopted;
mod args;
mod by_hand;
mod culprits;
mod demo;
mod describe;
mod drive;
mod early_stop;
mod explaining;
pub mod finding;
mod follow_ups;
mod git_log;
mod hints;
mod history;
mod list;
mod metric;
mod migration;
mod notes;
mod plan;
mod progress;
mod progress_log;
mod project;
pub mod report;
mod report_command;
mod reset;
mod result;
mod samples;
mod session;
mod simulate;
mod start;
mod status;
mod stored;
mod stored_trial;
mod warnings;

pub use args::Command;
