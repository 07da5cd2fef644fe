//! One run of the user's command, and the outcome that it stands for.

mod command;
mod conditions;
mod disk;
mod input;
mod judge;
mod log;
mod process;
mod ran;
mod runner;
mod secrets;
mod service;
mod shell;
mod signature;
mod spec;
mod test_report;
mod tool;

pub use command::{CommandLine, Mention, Role};
pub use conditions::*;
pub use process::Environment;
pub use ran::{End, Ran};
pub use runner::{Probed, Runner, Setting};
pub use secrets::Secrets;
pub use service::{Pipes, Service};
pub use spec::*;
pub use test_report::Stamp;
pub use tool::{Tool, run_tool};
