//! Other tools' file formats.

pub mod history;
pub mod junit;
pub mod xml;
