//! Finds the commit that broke a test, even when the test is flaky.
//!
//! The supported interface is the `git-culprit` command line, its exit statuses and its JSON.
//! `docs/architecture.md` describes the modules.

mod bisect;
mod cli;
mod clock;
mod commands;
mod config;
mod driver;
mod files;
mod journal;
mod junit;
mod locate;
mod probe;
mod reduce;
mod repo;
mod report;
mod search;
mod stats;
mod text;
mod ui;
mod workers;
mod xml;

/// Runs the command line of this process and returns its exit status.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
