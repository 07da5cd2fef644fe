//! A document as a page.

use super::document::{Block, Cell, Document, is_numeric, shorten};
use super::escape::{printable, xml};
use super::page;
use super::ui::Tone;

/// Enough for any subject or name, while one endless line cannot swell a page.
const LONGEST_CELL: usize = 500;

pub fn render(document: &Document) -> String {
    let badge = document.badge.iter();
    let badge = badge.map(|word| format!("<span class=\"badge {0}\">{0}</span>", xml(word)));
    let subtitle = document.subtitle.iter();
    let subtitle = subtitle.map(|text| format!("<p class=\"subtitle\">{}</p>", cell(text)));
    let body = format!(
        "<header>{}<h1>{}</h1>{}</header>\n{}",
        badge.collect::<String>(),
        xml(&document.title),
        subtitle.collect::<String>(),
        sections(&document.blocks)
    );
    page::wrap(&document.title, &body)
}

/// A section for each heading, and one for the blocks before the first.
fn sections(all: &[Block]) -> String {
    let sections = all.chunk_by(|block, next| {
        !stands_alone(block) && !stands_alone(next) && !matches!(next, Block::Heading(_))
    });
    let sections = sections.map(|section| match blocks(section) {
        content if content.is_empty() || stands_alone(&section[0]) => content,
        content => format!("<section>\n{content}</section>\n"),
    });
    sections.collect()
}

fn stands_alone(block: &Block) -> bool {
    matches!(block, Block::Columns(_))
}

fn blocks(blocks: &[Block]) -> String {
    let shown = blocks.iter().filter(|block| !block.is_empty());
    shown.map(|one| block(one) + "\n").collect()
}

fn block(block: &Block) -> String {
    match block {
        Block::Heading(title) => format!("<h2>{}</h2>", xml(title)),
        Block::Paragraph(text) => paragraph("<p>", text),
        Block::Caption(text) => paragraph("<p class=\"caption\">", text),
        Block::Warning(text) => {
            paragraph("<p class=\"warning\"><b class=\"warn\">Warning:</b> ", text)
        }
        Block::List(items) => items.iter().map(|item| paragraph("<p>", item)).collect(),
        Block::Figures(figures) => {
            let mut shown = String::new();
            for (value, label) in figures {
                shown += &format!("<div><b>{}</b> {}</div>", xml(value), xml(label));
            }
            format!("<div class=\"figures\">{shown}</div>")
        }
        Block::Facts(facts) => {
            let mut shown = String::new();
            for (label, value) in facts {
                shown += &format!("<dt>{}</dt><dd>{}</dd>\n", xml(label), cell(value));
            }
            format!("<dl>\n{shown}</dl>")
        }
        Block::Table(columns, rows) => table(columns, rows),
        Block::Code(text, language) => code(text, language),
        Block::Folded(title, content) => format!(
            "<details><summary>{}</summary>\n{}</details>",
            xml(title),
            blocks(content)
        ),
        Block::Columns(content) => format!("<div class=\"columns\">\n{}</div>", sections(content)),
        Block::Html(markup) => markup.clone(),
    }
}

/// A sentence, and under it as a block any lines that it quotes.
fn paragraph(opening: &str, text: &str) -> String {
    let text = &printable(text);
    let (first, quoted) = text.trim().split_once('\n').unwrap_or((text, ""));
    let has_spans = first.matches('`').count().is_multiple_of(2);
    let parts = first.split(|mark| has_spans && mark == '`').enumerate();
    let parts = parts.map(|(number, part)| match number % 2 {
        0 => xml(part),
        _ => format!("<code>{}</code>", xml(part)),
    });
    let quoted = (!quoted.is_empty()).then(|| code(quoted, "text"));
    let (sentence, quoted) = (parts.collect::<String>(), quoted.unwrap_or_default());
    format!("{opening}{sentence}</p>{quoted}")
}

fn patch_line(line: &str) -> String {
    match Tone::of_patch_line(line) {
        Tone::Added => format!("<span class=\"pass\">{}</span>", xml(line)),
        Tone::Removed => format!("<span class=\"fail\">{}</span>", xml(line)),
        _ => xml(line),
    }
}

fn code(text: &str, language: &str) -> String {
    let (class, content) = match language {
        "diff" => ("", text.split_inclusive('\n').map(patch_line).collect()),
        "sh" => (" class=\"wrap\"", xml(text)),
        _ => ("", xml(text)),
    };
    format!("<pre tabindex=\"0\"{class}>{content}</pre>")
}

fn cell(cell: &Cell) -> String {
    if let Some(markup) = &cell.markup {
        return markup.clone();
    }
    let mut shown = xml(&shorten(&cell.text, LONGEST_CELL));
    if cell.is_code {
        shown = format!("<code>{shown}</code>");
    }
    if let Some(url) = &cell.url {
        shown = format!("<a href=\"{}\" rel=\"noreferrer\">{shown}</a>", xml(url));
    }
    for line in &cell.below {
        let line = xml(&shorten(line, LONGEST_CELL));
        shown += &format!("<div class=\"caption\">{line}</div>");
    }
    shown
}

fn table(columns: &[String], rows: &[Vec<Cell>]) -> String {
    let numeric = Vec::from_iter((0..columns.len()).map(|column| is_numeric(rows, column)));
    let mut table = table_row("th", columns.iter().map(|title| xml(title)), &numeric);
    for row in rows {
        table += &table_row("td", row.iter().map(cell), &numeric);
    }
    format!("<div class=\"scroll\"><table>\n{table}</table></div>")
}

fn table_row(tag: &str, cells: impl Iterator<Item = String>, numeric: &[bool]) -> String {
    let mut row = String::new();
    for (cell, &is_number) in cells.zip(numeric) {
        let class = if is_number { " class=\"number\"" } else { "" };
        row += &format!("<{tag}{class}>{cell}</{tag}>");
    }
    format!("<tr>{row}</tr>\n")
}
