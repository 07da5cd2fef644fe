//! The commands that search for a commit.

mod args;
mod by_hand;
mod demo;
mod describe;
mod drive;
mod explaining;
pub mod finding;
mod git_log;
mod notes;
mod plan;
mod progress_log;
mod project;
pub mod report;
mod report_command;
mod reset;
mod result;
mod samples;
mod session;
mod simulate;
mod simulation;
mod start;
mod status;
mod stored;
#[cfg(test)]
mod tests;

pub use args::Command;
