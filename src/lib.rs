//! Finds the commit that broke a test, even when the test is flaky.
//!
//! The supported interface is the `git-culprit` command line, its exit statuses and its JSON.
//! `docs/architecture.md` describes the modules.

mod bisect;
mod cli;
mod config;
mod engine;
mod environment;
mod explain;
mod flaky;
mod formats;
mod init;
mod inside;
mod journal;
mod language;
mod locate;
mod output;
mod probe;
mod reduce;
mod repo;
mod suspects;
mod sys;
mod text;
mod workers;

/// Runs the command line of this process and returns its exit status.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
