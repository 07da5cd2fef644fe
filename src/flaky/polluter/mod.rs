//! `polluter`: the tests that change another's outcome by running before it.

mod command;
mod inquiry;
mod once;
mod order;
mod pytest;
mod render;
mod reproduce;
mod result;
mod runner;
mod summary;

pub use command::search;
pub use once::run_once;
