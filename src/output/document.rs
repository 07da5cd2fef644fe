//! A result laid out once, for a terminal, for Markdown and for a page. Nothing here is escaped.

use crate::sys::secrets::mask;

/// Text is added as it is; each format escapes it.
#[derive(Clone, Debug, Default)]
pub struct Document {
    pub title: String,
    /// A word above the title of a page, such as the verdict.
    pub badge: Option<String>,
    pub subtitle: Option<Cell>,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub enum Block {
    Heading(String),
    /// `Code spans` stay code. Lines after the first are quoted as they are.
    Paragraph(String),
    /// A paragraph of less weight, such as a legend.
    Caption(String),
    Warning(String),
    /// Short paragraphs that belong together.
    List(Vec<String>),
    /// Large numbers and their labels. Only a page shows them.
    Figures(Vec<(String, String)>),
    /// Labels and their values. A value with no label belongs to the label above it.
    Facts(Vec<(String, Cell)>),
    /// Columns of numbers are aligned to the right. A table without rows is left out.
    Table(Vec<String>, Vec<Vec<Cell>>),
    /// Preformatted text and its language: `diff` is coloured, and `sh` is never shortened.
    Code(String, &'static str),
    /// Blocks that a reader opens under this title. A terminal leaves them out.
    Folded(String, Vec<Block>),
    /// Blocks whose sections a page sets side by side. Only a page shows them.
    Columns(Vec<Block>),
    /// Markup that is already escaped, such as a chart. Only a page shows it.
    Html(String),
}

/// One line of text in a table or a list of facts.
#[derive(Clone, Debug, Default)]
pub struct Cell {
    pub text: String,
    pub is_code: bool,
    pub url: Option<String>,
    /// Lines of less weight that a table shows under the cell's row.
    pub below: Vec<String>,
    /// What a page shows in place of the text, already escaped.
    pub markup: Option<String>,
}

impl Cell {
    pub fn code(text: impl Into<String>) -> Self {
        Self {
            is_code: true,
            ..Self::from(text.into())
        }
    }

    pub fn with_markup(self, markup: String) -> Self {
        Self {
            markup: Some(markup),
            ..self
        }
    }

    pub fn linked(self, url: Option<&str>) -> Self {
        Self {
            url: url.map(str::to_owned),
            ..self
        }
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Document {
    pub fn new(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, block: Block) {
        self.blocks.push(block);
    }

    pub fn heading(&mut self, title: impl Into<String>) {
        self.add(Block::Heading(title.into()));
    }

    /// Takes a list, or an `Option`.
    pub fn paragraphs(&mut self, texts: impl IntoIterator<Item: Into<String>>) {
        let texts = texts.into_iter().map(Into::into);
        self.blocks.extend(texts.map(Block::Paragraph));
    }

    pub fn warnings(&mut self, texts: impl IntoIterator<Item: Into<String>>) {
        let texts = texts.into_iter().map(Into::into);
        self.blocks.extend(texts.map(Block::Warning));
    }

    pub fn list(&mut self, items: impl IntoIterator<Item = String>) {
        self.add(Block::List(items.into_iter().collect()));
    }

    pub fn facts(&mut self, facts: impl IntoIterator<Item = (impl Into<String>, impl Into<Cell>)>) {
        let facts = facts.into_iter();
        let facts = facts.map(|(label, value)| (label.into(), value.into()));
        self.add(Block::Facts(facts.collect()));
    }

    /// The first `limit` rows, and a caption that counts the rest.
    pub fn table(
        &mut self,
        columns: &[&str],
        rows: impl IntoIterator<Item: IntoIterator<Item: Into<Cell>>>,
        limit: usize,
    ) {
        let mut rows = rows.into_iter();
        let shown = rows.by_ref().take(limit);
        let shown = shown.map(|row| row.into_iter().map(Into::into).collect());
        let columns = columns.iter().map(|&column| column.into()).collect();
        self.add(Block::Table(columns, shown.collect()));
        self.more(rows.count());
    }

    /// The first `limit` lines, and a caption that counts the rest.
    pub fn code(&mut self, text: &str, language: &'static str, limit: usize) {
        let mut lines = text.split_inclusive('\n');
        self.add(Block::Code(lines.by_ref().take(limit).collect(), language));
        self.more(lines.count());
    }

    fn more(&mut self, left_out: usize) {
        if left_out > 0 {
            self.add(Block::Caption(format!("… and {left_out} more")));
        }
    }
}

impl Block {
    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Facts(facts) => facts.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Table(_, rows) => rows.is_empty(),
            Self::Paragraph(text) | Self::Code(text, _) => text.trim().is_empty(),
            Self::Folded(_, blocks) | Self::Columns(blocks) => blocks.iter().all(Self::is_empty),
            _ => false,
        }
    }
}

/// Whether each cell of a table's column is a number, a share, a range or a count such as "1 of 5".
pub(super) fn is_numeric(rows: &[Vec<Cell>], column: usize) -> bool {
    let is_number = |cell: &Cell| {
        let is_part = |part: char| part.is_ascii_digit() || ".%<>-–×∞".contains(part);
        let text = cell.text.replace(" of ", "");
        !cell.is_code && cell.markup.is_none() && text.chars().all(is_part)
    };
    rows.iter().filter_map(|row| row.get(column)).all(is_number)
}

/// At most `limit` characters of `text`, and an ellipsis if there were more. Secrets are masked
/// first, since half of one could not be recognised later.
pub fn shorten(text: &str, limit: usize) -> String {
    let text = mask(text);
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
