//! One result value, and the formats that it is rendered in.

mod charts;
pub mod events;
pub mod github;
pub mod html;
pub mod junit;
pub mod markdown;
mod model;
pub mod otlp;
pub mod publish;
#[cfg(test)]
mod tests;
pub mod text;
pub mod wording;

pub use model::*;

use crate::output::{Format, json};

impl Report {
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => text::render(self),
            Format::Json => json::render(self),
            Format::Markdown => markdown::render(self),
            Format::Html => html::render(self),
            Format::Junit => junit::render(self),
        }
    }
}
