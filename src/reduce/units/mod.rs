//! Inputs cut into units, and put together again from some of them.

pub mod config;
mod encoding;
pub mod file;
mod json;
pub mod patch;
pub mod trace;
