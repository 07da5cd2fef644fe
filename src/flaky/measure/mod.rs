//! `flaky` and `--stress auto`: how often a probe fails, and under which conditions.

mod auto_stress;
mod command;
mod inquiry;
mod next_search;
mod render;
mod result;
mod summary;

pub use auto_stress::choose_stress;
pub use command::flaky;
