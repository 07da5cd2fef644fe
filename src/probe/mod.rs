//! One run of the user's command, and the outcome that it stands for.

mod cases_followed;
#[cfg(test)]
mod cases_tests;
mod command;
mod conditions;
mod disk;
mod input;
mod judge;
mod log;
mod measure;
mod pattern;
mod process;
mod ran;
mod reading;
mod reasons;
mod runner;
mod runners;
mod service;
mod shell;
mod signature;
mod spec;
mod stall;
mod test_report;
#[cfg(test)]
mod tests;
mod tool;
mod written;

pub use cases_followed::{Followed, LeftOut, is_written};
pub use command::{CommandLine, Mention, Role};
pub use conditions::*;
pub use measure::number_pattern;
pub use process::Environment;
pub use ran::{End, Ran};
pub use reasons::{
    is_lasting, lacks_source, test_cannot_run, test_fails_otherwise, test_is_absent,
    was_told_by_output,
};
pub use runner::{Probed, Progress, Runner, Setting};
pub use runners::{end_of_name_in, is_slow_suite, selecting};
pub use service::{Pipes, Service};
pub use signature::{
    failed_before_tests, has_known_form, kind_of_error, lacks_a_name, plain_lines, same_signature,
    telling_lines,
};
pub use spec::*;
pub use stall::Patience;
pub use tool::{Tool, run_tool};
