//! What every result is drawn with: escaping, numbers, pages, and the files that they go to.

pub mod chart;
mod context;
pub mod document;
pub mod escape;
mod format;
mod html;
pub mod json;
pub mod junit;
mod markdown;
pub mod numbers;
mod page;
mod render;
pub mod targets;
pub mod text;
pub mod ui;

pub use context::Context;
pub use document::{Block, Cell, Document};
pub use format::Format;
pub use json::SCHEMA;
pub use render::Render;
