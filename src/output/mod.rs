//! What every result is drawn with: escaping, numbers, pages, and the files that they go to.

mod context;
pub mod escape;
mod format;
pub mod json;
pub mod junit;
pub mod numbers;
pub mod page;
pub mod targets;
pub mod ui;

pub use context::Context;
pub use format::Format;
pub use json::SCHEMA;
