//! The searches and their statistics. No files, processes, clocks, git or sentences for people.

pub mod bisect;
pub mod confirm;
pub mod flaky;
pub mod reduce;
pub mod search;
pub mod stats;
