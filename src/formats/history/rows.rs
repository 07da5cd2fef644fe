//! The rows of a history, from a table or from JSON.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::columns::{Columns, Row, Wanted, is_id};
use crate::text;

/// About a million runs. The file is read whole into memory.
const LARGEST_FILE: u64 = 64 << 20;

/// How many rows are looked at to find the separator and the columns.
const SAMPLE_ROWS: usize = 50;

/// The revision and the result of each run that has one.
type Runs<W> = Vec<(String, <W as Wanted>::Value)>;

pub fn read_file<W: Wanted>(wanted: &W, path: &Path) -> Result<Runs<W>> {
    let bytes = crate::sys::files::read_at_most(path, LARGEST_FILE)?;
    parse(wanted, &bytes).with_context(|| format!("cannot read the history {}", path.display()))
}

pub fn parse<W: Wanted>(wanted: &W, bytes: &[u8]) -> Result<Runs<W>> {
    let text = text::decode(bytes);
    ensure!(
        !text.trim_end_matches('\0').contains('\0'),
        "it is not text. Save it as CSV or JSON Lines, in UTF-8"
    );
    // Files that were joined have a byte order mark each, and DOS ends a file with Ctrl-Z.
    let text = text::without_colours(&text).replace(['\u{feff}', '\u{1a}', '\0'], "");
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // Comments are emptied, not removed, so that errors name the right line.
    let text = regex::regex!(r"(?m)^[^\S\n]*(# |//|```).*").replace_all(&text, "");
    match text.trim_start().chars().next() {
        None => Ok(Vec::new()),
        Some('{' | '[') => parse_json(wanted, &text),
        Some(_) => parse_table(wanted, &text),
    }
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .delimiter(separator);
    let records = builder.from_reader(text.as_bytes()).into_records();
    // Text in memory can neither fail to be read nor be invalid, the reader's only errors.
    records.flatten().map(move |record| {
        // A record's position is that of any blank lines before it.
        let position = record
            .position()
            .cloned()
            .unwrap_or_else(csv::Position::new);
        let rest = &text.as_bytes()[position.byte() as usize..];
        let blank_lines = rest.iter().take_while(|&&byte| byte == b'\n').count();
        let cells = record
            .iter()
            .filter(|cell| separator != b' ' || !cell.is_empty());
        Row {
            line: position.line() + blank_lines as u64,
            cells: cells.map(str::to_owned).collect(),
            is_cut_off: record.iter().next_back().is_some_and(|cell| {
                cell.contains('\n')
                    && rest
                        .strip_suffix(cell.as_bytes())
                        .is_some_and(|start| start.ends_with(b"\""))
            }),
        }
    })
}

fn parse_table<W: Wanted>(wanted: &W, text: &str) -> Result<Runs<W>> {
    let sample = |separator| -> Vec<Row> { rows(text, separator).take(SAMPLE_ROWS).collect() };
    let by_header = |separator| {
        let mut rows = sample(separator).into_iter();
        rows.find_map(|row| Some((separator, Columns::named(wanted, &row.cells)?, row.line)))
    };
    let by_content =
        |separator| Some((separator, Columns::guessed(wanted, &sample(separator))?, 0));
    // Spaces come last of all, since a title has them too.
    let layout = [&b",;\t|"[..], b" "].into_iter().find_map(|separators| {
        let separators = || separators.iter().copied();
        (separators().find_map(by_header)).or_else(|| separators().find_map(by_content))
    });
    let (name, entry) = W::EXAMPLE;
    let (separator, columns, header_line) = layout.with_context(|| {
        format!(
            "found no column of commits with a column of {name}s. Start with the header \
             `commit,{name}`, then give rows such as `1a2b3c4,{entry}`"
        )
    })?;

    let mut results = Vec::new();
    for row in rows(text, separator).filter(|row| row.line > header_line) {
        let commit = row.cell(columns.commit);
        let result = columns.read(&row);
        let is_split = |cell: &String| cell.contains('\n');
        ensure!(
            !(commit.contains('\n')
                || row.is_cut_off
                || result.is_err() && row.cells.iter().any(is_split)),
            "line {}: a quote is not closed on this line",
            row.line
        );
        let names_a_commit = is_id(commit)
            || (commit.contains(|c: char| c.is_ascii_digit()) && !commit.contains(' '));
        match result {
            _ if commit.starts_with('#') => {}
            Ok(result) => results.extend(result),
            // A title, a total, or the header once more.
            Err(_) if !names_a_commit && W::read(&columns.result, &row).is_err() => {}
            Err(error) => return Err(error.context(format!("line {}", row.line))),
        }
    }
    Ok(results)
}

/// Reads a series of values: each a run, a list of runs, or an object that holds such a list.
fn parse_json<W: Wanted>(wanted: &W, text: &str) -> Result<Runs<W>> {
    let mut results = Vec::new();
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    while let Some(value) = values.next() {
        let value = value.context("it is not valid JSON")?;
        let line = || text[..values.byte_offset()].lines().count();
        let is_list = |value: &&Value| {
            value
                .get(0)
                .is_some_and(|run| as_row(wanted, run).is_some())
        };
        let listed = match &value {
            Value::Array(runs) => Some(runs),
            Value::Object(fields) if as_row(wanted, &value).is_none() => {
                fields.values().find(is_list).and_then(Value::as_array)
            }
            _ => None,
        };
        let runs = listed.map_or(std::slice::from_ref(&value), Vec::as_slice);
        for (place, run) in runs.iter().enumerate() {
            let row = as_row(wanted, run).with_context(|| {
                let (name, entry) = W::EXAMPLE;
                format!(
                    r#"a commit or its {name} is missing. Expected {{"commit": "1a2b3c4", "{name}": "{entry}"}}"#
                )
            });
            let result = row.and_then(|(columns, row)| columns.read(&row));
            results.extend(result.with_context(|| match listed {
                Some(_) => format!("entry {} of the list", place + 1),
                None => format!("line {}", line()),
            })?);
        }
    }
    Ok(results)
}

fn as_row<W: Wanted>(wanted: &W, run: &Value) -> Option<(Columns<W>, Row)> {
    let fields: &Map<String, Value> = run.as_object()?;
    let names: Vec<String> = fields.keys().cloned().collect();
    let row = Row {
        cells: fields.values().map(as_cell).collect(),
        ..Row::default()
    };
    Some((Columns::named(wanted, &names)?, row))
}

/// A commit may be an object with its id inside.
fn as_cell(value: &Value) -> String {
    let inner = ["sha", "id", "hash"].iter().find_map(|key| value.get(key));
    match inner.unwrap_or(value) {
        Value::String(text) => text.clone(),
        scalar @ (Value::Bool(_) | Value::Number(_)) => scalar.to_string(),
        Value::Null => String::new(),
        Value::Array(_) => "[…]".to_owned(),
        Value::Object(_) => "{…}".to_owned(),
    }
}
