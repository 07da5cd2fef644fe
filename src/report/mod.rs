//! One result value, and the formats that it is rendered in.

mod charts;
pub mod escape;
pub mod events;
pub mod forge;
mod format;
pub mod github;
pub mod html;
pub mod json;
pub mod junit;
pub mod markdown;
mod model;
pub mod otlp;
pub mod page;
pub mod reduction;
#[cfg(test)]
mod tests;
pub mod text;
pub mod wording;

pub use format::Format;
pub use model::*;
