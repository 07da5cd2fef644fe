//! A file, or a folder of them, as units.

mod cut;
mod files;
mod json_level;
mod pieces;
mod positions;
#[cfg(test)]
mod tests;

pub use cut::By;
pub use files::Files;
