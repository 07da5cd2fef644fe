//! A document as Markdown, for a pull-request comment or a CI step summary.

use super::document::{Block, Cell, Document, is_numeric, shorten};
use super::escape::{self, markdown, markdown_block};

/// GitHub refuses a comment of more than 65,536 characters.
const LONGEST_DOCUMENT: usize = 64_000;

/// These keep one long text from using up the room of all the others.
const LONGEST_BLOCK: usize = 3000;
const LONGEST_FACT: usize = 500;
const LONGEST_CELL: usize = 120;

pub fn render(document: &Document) -> String {
    let title = markdown(&shorten(&document.title, LONGEST_FACT));
    let mut shown = format!("## {title}\n");
    if let Some(subtitle) = &document.subtitle
        && !subtitle.text.trim().is_empty()
    {
        shown += &format!("\n**{}**\n", cell(subtitle, LONGEST_FACT));
    }
    for block in blocks(&document.blocks) {
        if shown.len() + block.len() > LONGEST_DOCUMENT {
            return shown
                + "\nThe rest is too long for a comment. The JSON report has all of it.\n";
        }
        shown += &block;
    }
    shown
}

/// Each starts with the empty line that sets it apart.
fn blocks(blocks: &[Block]) -> impl Iterator<Item = String> {
    let shown = blocks.iter().filter(|block| !block.is_empty());
    let shown = shown.filter_map(block);
    shown.map(|block| format!("\n{}\n", block.trim_end()))
}

fn block(block: &Block) -> Option<String> {
    Some(match block {
        Block::Heading(title) => format!("### {}", prose(title)),
        Block::Paragraph(text) | Block::Caption(text) => paragraph(text),
        Block::Warning(text) => format!("**Warning:** {}", paragraph(text)),
        Block::List(items) => items
            .iter()
            .map(|item| format!("- {}\n", paragraph(item)))
            .collect(),
        Block::Facts(facts) => facts.iter().map(fact).collect(),
        Block::Table(columns, rows) => table(columns, rows),
        Block::Code(text, "sh") => markdown_block(text, "sh"),
        Block::Code(text, language) => head_and_tail(text, language),
        Block::Folded(title, content) => format!(
            "<details><summary>{}</summary>\n{}\n</details>",
            escape::xml(&escape::one_line(title)),
            blocks(content).collect::<String>()
        ),
        Block::Figures(_) | Block::Columns(_) | Block::Html(_) => return None,
    })
}

fn fact((label, value): &(String, Cell)) -> String {
    let value = cell(value, LONGEST_FACT);
    match &**label {
        "" => format!("  <br>{value}\n"),
        _ => format!("- **{}:** {value}\n", markdown(label)),
    }
}

/// A sentence, and under it as a block any lines that it quotes.
fn paragraph(text: &str) -> String {
    match text.trim().split_once('\n') {
        Some((first, rest)) => format!("{}\n\n{}", prose(first), head_and_tail(rest, "text")),
        None => prose(text),
    }
}

fn is_harmless_code(span: &str) -> bool {
    !span.is_empty() && !span.contains(['<', '[', '\\', '`'])
}

/// Text whose `code spans` stay code, if they hold nothing that could act.
fn prose(text: &str) -> String {
    let line = escape::one_line(&shorten(text, LONGEST_BLOCK));
    let escaped = markdown(&line);
    let parts: Vec<&str> = line.split('`').collect();
    let spans = || parts.iter().copied().skip(1).step_by(2);
    if parts.len().is_multiple_of(2) || line.contains("``") || !spans().all(is_harmless_code) {
        return escaped;
    }
    let between = escaped.split("\\`").step_by(2);
    let mut spans = spans().map(|span| format!("`{span}`"));
    between
        .map(|text| text.to_owned() + &spans.next().unwrap_or_default())
        .collect()
}

fn cell(cell: &Cell, limit: usize) -> String {
    let text = escape::one_line(&shorten(&cell.text, limit));
    let label = if cell.is_code && is_harmless_code(&text) && !text.contains('|') {
        format!("`{text}`")
    } else {
        markdown(&text)
    };
    let mut shown = match &cell.url {
        Some(url) => format!("[{label}]({url})"),
        None => label,
    };
    for line in &cell.below {
        shown += &format!("<br>{}", markdown(&shorten(line, limit)));
    }
    shown
}

fn table(columns: &[String], rows: &[Vec<Cell>]) -> String {
    let mut table = table_row(columns.iter().map(|title| markdown(title)));
    let numeric = (0..columns.len()).map(|column| is_numeric(rows, column));
    table += &table_row(numeric.map(|is_number| if is_number { "--:" } else { "---" }.into()));
    for (number, row) in rows.iter().enumerate() {
        if table.len() > LONGEST_DOCUMENT / 2 {
            return table + &format!("\n… and {} more", rows.len() - number);
        }
        table += &table_row(row.iter().map(|one| cell(one, LONGEST_CELL)));
    }
    table
}

fn table_row(cells: impl Iterator<Item = String>) -> String {
    format!("| {} |\n", Vec::from_iter(cells).join(" | "))
}

fn head_and_tail(text: &str, language: &str) -> String {
    let text = &escape::printable(text);
    let head = text.char_indices().nth(LONGEST_BLOCK / 3);
    let tail = text.char_indices().nth_back(LONGEST_BLOCK * 2 / 3);
    match head.zip(tail) {
        Some(((head, _), (tail, _))) if head < tail => markdown_block(
            &format!("{}\n[…]\n{}", &text[..head], &text[tail..]),
            language,
        ),
        _ => markdown_block(text, language),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_spans_survive_only_when_harmless() {
        assert_eq!(prose("Run `a --b *` or *c*"), r"Run `a --b *` or \*c\*");
        assert_eq!(prose(r"a\`b` c"), r"a\\`b` c");
        assert_eq!(prose("`<b>` and `"), r"\`&lt;b&gt;\` and \`");
    }
}
