//! The columns of a history: that of the commit, and those of what is read about it.

use anyhow::{Result, ensure};

// Names and words are in lower case, letters and digits only. Of several columns the one named
// first wins.
const COMMIT_NAMES: &str = "commit commitsha commitid commithash headsha headcommit sha sha1 \
    gitsha gitcommit revision vcsrevision sourceversion rev hash";

/// A kind of result that a history may hold for each run.
pub trait Wanted {
    /// Where in a row it is, and how it is written.
    type Place;
    type Value;
    /// For messages: the usual name of its column, and an entry.
    const EXAMPLE: (&str, &str);

    fn named(&self, names: &[String]) -> Option<Self::Place>;

    /// Tells the column by what it holds.
    fn guessed(&self, rows: &[Row], width: usize) -> Option<(usize, Self::Place)>;

    /// `None` for a run without a result.
    fn read(place: &Self::Place, row: &Row) -> Result<Option<Self::Value>>;
}

pub struct Columns<W: Wanted> {
    pub commit: usize,
    pub result: W::Place,
}

impl<W: Wanted> Columns<W> {
    pub fn named(wanted: &W, names: &[String]) -> Option<Self> {
        Some(Self {
            commit: commit_column(names)?,
            result: wanted.named(names)?,
        })
    }

    pub fn guessed(wanted: &W, rows: &[Row]) -> Option<Self> {
        let width = rows.iter().map(|row| row.cells.len()).max()?;
        let (taken, result) = wanted.guessed(rows, width)?;
        // A run's number or a time can look like an id, but has no letters.
        let has_letters = |cell: &str| is_id(cell) && cell.contains(char::is_alphabetic);
        let commit = (0..width)
            .rev()
            .filter(|&column| column != taken)
            .max_by_key(|&column| (count(rows, column, has_letters), count(rows, column, is_id)))?;
        // Only a file of two columns may name its commits by tags alone.
        (width == 2 || count(rows, commit, is_id) > 0).then_some(Self { commit, result })
    }

    /// The result in a row, if it has one.
    pub fn read(&self, row: &Row) -> Result<Option<(String, W::Value)>> {
        let Some(result) = W::read(&self.result, row)? else {
            return Ok(None);
        };
        let commit = row.cell(self.commit);
        ensure!(!commit.is_empty(), "the commit is missing");
        let commit = if is_id(commit) {
            commit.to_ascii_lowercase()
        } else {
            commit.to_owned()
        };
        Ok(Some((commit, result)))
    }
}

#[derive(Default)]
pub struct Row {
    pub line: u64,
    pub cells: Vec<String>,
    /// Whether an open quote has swallowed the rest of the file.
    pub is_cut_off: bool,
}

impl Row {
    /// Without the quotes, and the `=` or `'`, that keep a spreadsheet from reading an id as a number.
    pub fn cell(&self, column: usize) -> &str {
        let cell = self.cells.get(column).map_or("", String::as_str);
        cell.trim_matches(|c: char| c.is_whitespace() || "=\"'\u{200b}".contains(c))
    }
}

pub fn commit_column(names: &[String]) -> Option<usize> {
    find(names, COMMIT_NAMES)
}

/// The column that has the first of the `known` names.
pub fn find(names: &[String], known: &str) -> Option<usize> {
    let names: Vec<String> = names.iter().map(|name| plain(name)).collect();
    let mut known = known.split(' ');
    known.find_map(|known| names.iter().position(|name| name == known))
}

/// How many cells of a column fit.
pub fn count(rows: &[Row], column: usize, fits: impl Fn(&str) -> bool) -> usize {
    rows.iter().filter(|row| fits(row.cell(column))).count()
}

/// Whether a cell stands for a run that did not finish, or did not get to the test.
pub fn is_no_result(cell: &str) -> bool {
    const NO_RESULTS: &str = "skip skipped untestable cancelled canceled aborted stopped error errored \
    timedout timeout startupfailure infrastructurefail neutral stale actionrequired manual pending \
    queued created waiting scheduled running inprogress notbuilt notrun blocked null none na";
    cell.is_empty() || cell == "-" || is_one_of(cell, NO_RESULTS)
}

pub fn plain(word: &str) -> String {
    let kept = word.chars().filter(|c| c.is_alphanumeric());
    kept.flat_map(char::to_lowercase).collect()
}

pub fn is_one_of(word: &str, known: &str) -> bool {
    let word = plain(word);
    known.split(' ').any(|known| known == word)
}

pub fn is_id(word: &str) -> bool {
    (4..=64).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}
