//! Running a test command so that it leaves per-test coverage and outcomes.

mod cargo;
mod pytest;
mod run;
mod tools;

pub use tools::{TestCommand, is_cargo_test};
