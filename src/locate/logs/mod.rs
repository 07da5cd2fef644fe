//! Reading logs, and ranking what they say.

mod features;
mod fold;
mod item;
mod otlp;
mod records;

pub use features::Logs;
