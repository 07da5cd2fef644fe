//! One result value, and the formats that it is rendered in.

mod charts;
pub mod events;
mod evidence;
mod github;
mod inside;
mod junit;
mod layout;
mod measurements;
mod model;
pub mod names;
pub mod otlp;
pub mod publish;
mod render;
#[cfg(test)]
mod tests;
mod text;
mod triage;
mod wording;

pub use model::*;
pub use text::first_files;
pub use wording::listed;
