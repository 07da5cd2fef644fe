//! Other tools' file formats.

pub mod benchmarks;
pub mod history;
pub mod junit;
pub mod quantity;
pub mod xml;
