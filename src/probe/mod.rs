//! One run of the user's command, and the outcome that it stands for.

pub mod bytes;
mod command;
mod family;
mod input;
mod judge;
mod log;
mod process;
mod runner;
mod service;
mod shell;
mod signature;
mod spec;
mod test_report;

pub use command::{CommandLine, Mention, Role};
pub use process::{End, Environment, Ran, Tool, run_tool};
pub use runner::{Probed, Runner, Setting};
pub use service::{Pipes, Service};
pub use signature::signature;
pub use spec::*;
pub use test_report::Stamp;
