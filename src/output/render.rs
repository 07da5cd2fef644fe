//! How every kind of result is rendered, printed and written to its reports.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::context::Context;
use super::document::Document;
use super::format::Format;
use super::junit::{self, Suite};
use super::ui::Line;
use super::{html, markdown, text};
use crate::sys::files::write_atomically;

pub trait Render {
    /// The whole result, from [`super::json::render`].
    fn json(&self) -> String;

    /// The result for people. `format` is text, Markdown or HTML, and says how much there is room
    /// for.
    fn document(&self, format: Format) -> Document;

    fn junit(&self) -> Vec<Suite>;

    fn lines(&self) -> Vec<Line> {
        text::lines(&self.document(Format::Text))
    }

    fn render(&self, format: Format) -> String {
        match format {
            Format::Text => Line::plain(&self.lines()),
            Format::Json => self.json(),
            Format::Markdown => markdown::render(&self.document(format)),
            Format::Html => html::render(&self.document(format)),
            Format::Junit => junit::write(&self.junit()),
        }
    }
}

impl Context<'_> {
    /// Prints a result and writes its reports. A file that cannot be written costs a warning: the
    /// result and its exit status stand.
    pub fn publish(&mut self, result: &impl Render, reports: &[PathBuf]) {
        self.print_result(result);
        for path in reports {
            let format = Format::of_path(path);
            if let Err(error) = format.and_then(|format| self.write_report(result, path, format)) {
                self.ui.warn(&format!("{error:#}"));
            }
        }
    }

    /// Prints a result as text, or as JSON if that was asked for.
    pub fn print_result(&mut self, result: &impl Render) {
        if self.json {
            self.ui.print(&result.json());
        } else {
            self.ui.print_lines(&result.lines());
        }
    }

    pub fn write_report(
        &mut self,
        result: &impl Render,
        path: &Path,
        format: Format,
    ) -> Result<()> {
        write_atomically(path, result.render(format).as_bytes())?;
        self.ui.note(&format!("Wrote {}", path.display()));
        Ok(())
    }
}
