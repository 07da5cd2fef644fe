//! A document as the lines of a terminal or a log.

use console::{Alignment, measure_text_width, pad_str};

use super::document::{Block, Cell, Document, is_numeric, shorten};
use super::escape;
use super::ui::{Line, Tone};

/// A longer cell would push the other columns off the screen.
const WIDEST_CELL: usize = 100;

/// Lines in which other people's text cannot act.
#[derive(Default)]
pub struct Text {
    pub lines: Vec<Line>,
    /// Whether the next block belongs to the line above it, with no gap.
    follows_heading: bool,
}

pub fn lines(document: &Document) -> Vec<Line> {
    let mut text = Text::default();
    text.add(Tone::Strong, "", &document.title);
    if let Some(subtitle) = &document.subtitle {
        text.add(Tone::Plain, "", &escape::one_line(&subtitle.text));
    }
    text.blocks(&document.blocks);
    text.lines
}

impl Text {
    pub fn add(&mut self, tone: Tone, indent: &str, text: &str) {
        self.follows_heading = false;
        for line in escape::printable(text).lines() {
            let text = escape::terminal(format!("{indent}{line}").trim_end());
            self.lines.push(Line { tone, text });
        }
    }

    pub fn gap(&mut self) {
        self.add(Tone::Plain, "", "\n");
    }

    pub fn heading(&mut self, title: &str) {
        self.gap();
        self.add(Tone::Strong, "", title);
        self.follows_heading = true;
    }

    pub fn blocks(&mut self, blocks: &[Block]) {
        for block in blocks.iter().filter(|block| !block.is_empty()) {
            self.block(block);
        }
    }

    fn block(&mut self, block: &Block) {
        match block {
            Block::Figures(_) | Block::Folded(..) | Block::Columns(_) | Block::Html(_) => return,
            Block::Heading(_) | Block::Caption(_) => {}
            _ if self.follows_heading => {}
            _ => self.gap(),
        }
        match block {
            Block::Heading(title) => self.heading(title),
            Block::Paragraph(text) => self.add(Tone::Prose, "", text),
            Block::Caption(text) => self.add(Tone::Faint, "  ", text),
            Block::Warning(text) => self.add(Tone::Warning, "", &format!("Warning: {text}")),
            Block::List(items) => {
                for item in items {
                    let (sentence, quoted) = item.split_once('\n').unwrap_or((item, ""));
                    self.add(Tone::Item, "  ", sentence);
                    self.add(Tone::Plain, "  ", quoted);
                }
            }
            Block::Facts(facts) => self.facts(facts),
            Block::Table(columns, rows) => self.table(columns, rows),
            Block::Code(text, "diff") => {
                for line in text.split_inclusive('\n') {
                    self.add(Tone::of_patch_line(line), "", line);
                }
            }
            Block::Code(text, _) => self.add(Tone::Plain, "  ", text),
            Block::Figures(_) | Block::Folded(..) | Block::Columns(_) | Block::Html(_) => {}
        }
    }

    fn facts(&mut self, facts: &[(String, Cell)]) {
        let widths = facts.iter().map(|(label, _)| measure_text_width(label));
        let width = widths.max().unwrap_or(0);
        for (label, value) in facts {
            let label = pad_str(label, width, Alignment::Left, None);
            let url = value.url.as_deref().unwrap_or_default();
            let line = format!("{label}  {}  {url}", escape::one_line(&value.text));
            self.add(Tone::Plain, "  ", &line);
        }
    }

    fn table(&mut self, columns: &[String], rows: &[Vec<Cell>]) {
        let shown = |cell: &Cell| escape::one_line(&shorten(&cell.text, WIDEST_CELL));
        let mut lines = vec![columns.to_vec()];
        lines.extend(rows.iter().map(|row| row.iter().map(shown).collect()));
        let mut layouts = Vec::new();
        for column in 0..columns.len() {
            let cells = lines.iter().filter_map(|line| line.get(column));
            let width = cells.map(|cell| measure_text_width(cell)).max();
            let side = if is_numeric(rows, column) {
                Alignment::Right
            } else {
                Alignment::Left
            };
            layouts.push((width.unwrap_or(0), side));
        }
        for (number, line) in lines.iter().enumerate() {
            let cells = line.iter().zip(&layouts);
            let cells = cells.map(|(cell, &(width, side))| pad_str(cell, width, side, None));
            let tone = if number == 0 {
                Tone::Faint
            } else {
                Tone::Plain
            };
            self.add(tone, "  ", &cells.collect::<Vec<_>>().join("  "));
            let cells = number.checked_sub(1).map_or(&[][..], |row| &rows[row]);
            let mut indent = String::from("    ");
            for (cell, (width, _)) in cells.iter().zip(&layouts) {
                for line in &cell.below {
                    self.add(Tone::Faint, &indent, &shorten(line, WIDEST_CELL));
                }
                indent += &" ".repeat(width + 2);
            }
        }
    }
}
