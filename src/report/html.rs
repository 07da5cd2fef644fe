//! The result as one self-contained page.

use super::{Report, escape, page, text};

pub fn render(report: &Report) -> String {
    let body = format!("<pre>{}</pre>", escape::xml(&text::render(report)));
    page::wrap(&report.headline(), &body)
}
