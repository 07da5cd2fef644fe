//! Small SVG charts. Places are shares from 0 to 1, from the left and from the bottom, so that a
//! chart fits any screen while its text keeps its size.

use super::document::Block;
use super::escape::xml;

/// A `class` is one of `page.css`. A `title` shows when the reader points at the shape.
pub struct Chart {
    height: u32,
    label: String,
    shapes: String,
    has_levels: bool,
}

impl Chart {
    /// `label` is for those who cannot see it.
    pub fn new(label: &str, height: u32) -> Self {
        Self {
            height,
            label: xml(label),
            shapes: String::new(),
            has_levels: false,
        }
    }

    /// A line across, with a label at its left if there is one.
    pub fn level(&mut self, y: f64, label: &str) {
        let (y, label) = (percent(1.0 - y), xml(label));
        self.shapes += &format!(r#"<line x2="100%" y1="{y}%" y2="{y}%"/>"#);
        if !label.is_empty() {
            self.has_levels = true;
            self.shapes +=
                &format!(r#"<text x="-12" y="{y}%" dy="4" text-anchor="end">{label}</text>"#);
        }
    }

    /// A dashed line from top to bottom.
    pub fn marker(&mut self, x: f64) {
        let x = percent(x);
        self.shapes += &format!(r#"<line class="accent" x1="{x}%" x2="{x}%" y2="100%"/>"#);
    }

    /// A bar from `left` to `right` that stands on the bottom.
    pub fn bar(&mut self, (left, right): (f64, f64), height: f64, class: &str, title: &str) {
        let [x, width, y, height] = [left, right - left, 1.0 - height, height].map(percent);
        self.shapes += &format!(
            r#"<rect class="{class}" x="{x}%" y="{y}%" width="{width}%" height="{height}%"><title>{}</title></rect>"#,
            xml(title)
        );
    }

    pub fn dot(&mut self, (x, y): (f64, f64), radius: f64, class: &str, title: &str) {
        let (x, y) = (percent(x), percent(1.0 - y));
        self.shapes += &format!(
            r#"<circle class="{class}" cx="{x}%" cy="{y}%" r="{radius:.1}"><title>{}</title></circle>"#,
            xml(title)
        );
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = (f64, f64)>) {
        let point = |(x, y): (f64, f64)| format!("{},{} ", percent(x), percent(1.0 - y));
        self.shapes += &format!(
            r#"<svg viewBox="0 0 100 100" preserveAspectRatio="none"><polyline points="{}"/></svg>"#,
            points.into_iter().map(point).collect::<String>()
        );
    }

    pub fn svg(&self) -> String {
        format!(
            r#"<svg height="{}" role="img" aria-label="{}">{}</svg>"#,
            self.height, self.label, self.shapes
        )
    }

    /// The chart, with these labels spread out under it.
    pub fn block(&self, axis: &[String]) -> Block {
        let label = |label: &String| format!("<span>{}</span>", xml(label));
        Block::Html(format!(
            r#"<div class="chart{}">{}<div class="axis">{}</div></div>"#,
            if self.has_levels { "" } else { " bare" },
            self.svg(),
            axis.iter().map(label).collect::<String>()
        ))
    }
}

/// A caption that ends in a key to the dots: the class of each kind, and what it stands for.
pub fn legend(text: &str, kinds: &[(&str, &str)]) -> Block {
    let kind = |&(class, meaning): &(&str, &str)| {
        let dot = match class {
            "pass" => '○',
            "muted" => '◌',
            _ => '●',
        };
        format!(r#" <span class="{class}">{dot} {}</span>"#, xml(meaning))
    };
    let kinds: String = kinds.iter().map(kind).collect();
    Block::Html(format!(
        r#"<p class="caption">{} <span class="key nowrap">{kinds}</span></p>"#,
        xml(text)
    ))
}

/// What lies outside the chart is drawn on its edge.
fn percent(share: f64) -> String {
    let share = if share > 0.0 { share.min(1.0) } else { 0.0 };
    format!("{:.2}", share * 100.0)
}
