//! Two files of settings, and the keys in which they differ.

mod differences;
mod flat;
mod json;
#[cfg(test)]
mod tests;
mod toml;
mod tree;
mod yaml;

pub use differences::{ConfigDiff, SettingsFile, Syntax};
