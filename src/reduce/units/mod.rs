//! Inputs cut into units, and put together again from some of them.

pub mod config;
pub mod file;
mod json;
pub mod patch;
pub mod trace;
