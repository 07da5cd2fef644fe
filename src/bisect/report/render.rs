//! Which file writes each format of a result.

use super::model::Report;
use super::{junit, layout, text};
use crate::output::junit::Suite;
use crate::output::ui::Line;
use crate::output::{Document, Format, Render, json};

impl Render for Report {
    fn json(&self) -> String {
        json::render(self)
    }

    fn document(&self, format: Format) -> Document {
        layout::document(self, format)
    }

    fn junit(&self) -> Vec<Suite> {
        junit::suites(self, self.render(Format::Text))
    }

    fn lines(&self) -> Vec<Line> {
        let mut text = text::opening(self);
        text.blocks(&self.document(Format::Text).blocks);
        text.lines
    }
}
