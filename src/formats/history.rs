//! Reads past results for `--history`: CSV or JSON, as CI systems and spreadsheets export them.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use crate::engine::search::Outcome;
use crate::text;

const LARGEST_FILE: u64 = 64 << 20;

/// How many rows are looked at to find the separator and the columns.
const SAMPLE_ROWS: usize = 50;

// Names and words are in lower case, letters and digits only. Of several columns the one named
// first wins: GitHub has both a conclusion and a status, which is merely "completed".
const COMMIT_NAMES: &str = "commit commitsha commitid commithash headsha headcommit sha sha1 \
    gitsha gitcommit revision vcsrevision sourceversion rev hash";
const OUTCOME_NAMES: &str =
    "outcome conclusion result testresult buildresult verdict status teststatus buildstatus state";
const PASSED_NAMES: &str = "passed pass success succeeded ok";
const FAILED_NAMES: &str = "failed fail failure";
const EXIT_NAMES: &str = "exitcode exitstatus returncode exit";

const PASSES: &str = "pass passed passing success successful succeeded ok good green fixed";
const FAILURES: &str = "fail failed failing failure bad red broken unstable stillfailing";
/// Runs that did not finish, or did not get to the test.
const NO_RESULTS: &str = "skip skipped untestable cancelled canceled aborted stopped error errored \
    timedout timeout startupfailure infrastructurefail neutral stale actionrequired manual pending \
    queued created waiting scheduled running inprogress notbuilt notrun blocked null none na";

/// The revision and the outcome of each run that passed or failed, in the order of the file.
pub fn read(path: &Path) -> Result<Vec<(String, Outcome)>> {
    let bytes = crate::sys::files::read_at_most(path, LARGEST_FILE)?;
    parse(&bytes).with_context(|| format!("cannot read the history {}", path.display()))
}

fn parse(bytes: &[u8]) -> Result<Vec<(String, Outcome)>> {
    let text = text::decode(bytes);
    ensure!(
        !text.trim_end_matches('\0').contains('\0'),
        "it is not text. Save it as CSV or JSON Lines, in UTF-8"
    );
    // Files that were joined have a byte order mark each, and DOS ends a file with Ctrl-Z.
    let text = text::without_colours(&text).replace(['\u{feff}', '\u{1a}', '\0'], "");
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // Comments are emptied, not removed, so that errors name the right line.
    let is_comment = |line: &str| {
        ["# ", "//", "```"]
            .iter()
            .any(|mark| line.starts_with(mark))
    };
    let lines = text.lines().map(|line| {
        if is_comment(line.trim_start()) {
            ""
        } else {
            line
        }
    });
    let text = lines.collect::<Vec<_>>().join("\n");
    match text.trim_start().chars().next() {
        None => Ok(Vec::new()),
        Some('{' | '[') => parse_json(&text),
        Some(_) => parse_table(&text),
    }
}

/// How a column says what happened.
#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    Words,
    TrueIfPassed,
    TrueIfFailed,
    ExitStatus,
}

#[derive(Clone, Copy)]
struct Columns {
    commit: usize,
    outcome: usize,
    spelling: Spelling,
}

impl Columns {
    fn named(names: &[String]) -> Option<Self> {
        let names: Vec<String> = names.iter().map(|name| plain(name)).collect();
        let find = |known: &str| {
            let mut known = known.split(' ');
            known.find_map(|known| names.iter().position(|name| name == known))
        };
        let spellings = [
            (OUTCOME_NAMES, Spelling::Words),
            (PASSED_NAMES, Spelling::TrueIfPassed),
            (FAILED_NAMES, Spelling::TrueIfFailed),
            (EXIT_NAMES, Spelling::ExitStatus),
        ];
        let (outcome, spelling) = spellings
            .into_iter()
            .find_map(|(known, spelling)| Some((find(known)?, spelling)))?;
        Some(Self {
            commit: find(COMMIT_NAMES)?,
            outcome,
            spelling,
        })
    }

    /// Tells the columns by what they hold.
    fn guessed(rows: &[Row]) -> Option<Self> {
        let width = rows.iter().map(|row| row.cells.len()).max()?;
        let count = |column: usize, fits: &dyn Fn(&str) -> bool| {
            rows.iter().filter(|row| fits(row.cell(column))).count()
        };
        let is_outcome = |cell: &str| is_one_of(cell, PASSES) || is_one_of(cell, FAILURES);
        let columns = (0..width).rev();
        let outcome = (columns.clone()).max_by_key(|&column| count(column, &is_outcome))?;
        // A run's number or a time can look like an id, but has no letters.
        let has_letters = |cell: &str| is_id(cell) && cell.contains(char::is_alphabetic);
        let commit = columns
            .filter(|&column| column != outcome)
            .max_by_key(|&column| (count(column, &has_letters), count(column, &is_id)))?;
        // Only a file of two columns may name its commits by tags alone.
        let has_commits = width == 2 || count(commit, &is_id) > 0;
        (has_commits && count(outcome, &is_outcome) > 0).then_some(Self {
            commit,
            outcome,
            spelling: Spelling::Words,
        })
    }

    /// The result in a row, if it has one.
    fn read(self, row: &Row) -> Result<Option<(String, Outcome)>> {
        let (commit, word) = (row.cell(self.commit), row.cell(self.outcome));
        let Some(failed) = self.spelling.failed(word)? else {
            return Ok(None);
        };
        ensure!(!commit.is_empty(), "the commit is missing");
        let commit = match is_id(commit) {
            true => commit.to_ascii_lowercase(),
            false => commit.to_owned(),
        };
        Ok(Some((commit, Outcome::from_failed(failed))))
    }
}

impl Spelling {
    /// `None` for a run without a result.
    fn failed(self, word: &str) -> Result<Option<bool>> {
        let number = word.parse::<f64>().ok();
        let truth = match number {
            Some(number) => [0.0, 1.0].contains(&number).then_some(number == 1.0),
            None => is_one_of(word, "true yes y false no n").then(|| is_one_of(word, "true yes y")),
        };
        Ok(match (self, truth, number) {
            _ if word.is_empty() || word == "-" || is_one_of(word, NO_RESULTS) => None,
            _ if is_one_of(word, PASSES) => Some(false),
            _ if is_one_of(word, FAILURES) => Some(true),
            (Self::ExitStatus, _, Some(status)) => {
                let is_result = (0.0..128.0).contains(&status) && status != 125.0;
                is_result.then_some(status != 0.0)
            }
            (Self::TrueIfPassed, Some(truth), _) => Some(!truth),
            (Self::TrueIfFailed, Some(truth), _) => Some(truth),
            (Self::Words, Some(_), _) => bail!(
                "{word:?} could mean a pass or a failure. Write pass or fail, or name the column \
                 passed, failed or exit_code"
            ),
            _ => {
                let start: String = word.chars().take(40).collect();
                bail!("{start:?} is not an outcome. Write pass, fail or skip")
            }
        })
    }
}

#[derive(Default)]
struct Row {
    line: u64,
    cells: Vec<String>,
    /// Whether an open quote has swallowed the rest of the file.
    is_cut_off: bool,
}

impl Row {
    /// Without the quotes, and the `=` or `'`, that keep a spreadsheet from reading an id as a number.
    fn cell(&self, column: usize) -> &str {
        let cell = self.cells.get(column).map_or("", String::as_str);
        cell.trim_matches(|c: char| c.is_whitespace() || "=\"'\u{200b}".contains(c))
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

fn parse_table(text: &str) -> Result<Vec<(String, Outcome)>> {
    let sample = |separator| -> Vec<Row> { rows(text, separator).take(SAMPLE_ROWS).collect() };
    let by_header = |separator| {
        let mut rows = sample(separator).into_iter();
        rows.find_map(|row| Some((separator, Columns::named(&row.cells)?, row.line)))
    };
    let by_content = |separator| Some((separator, Columns::guessed(&sample(separator))?, 0));
    // Spaces come last of all, since a title has them too.
    let layout = [&b",;\t|"[..], b" "].into_iter().find_map(|separators| {
        let separators = || separators.iter().copied();
        (separators().find_map(by_header)).or_else(|| separators().find_map(by_content))
    });
    let (separator, columns, header_line) = layout.context(
        "found no column of commits with a column of outcomes. Start with the header \
         `commit,outcome`, then give rows such as `1a2b3c4,pass`",
    )?;

    let mut results = Vec::new();
    for row in rows(text, separator).filter(|row| row.line > header_line) {
        let commit = row.cell(columns.commit);
        ensure!(
            !commit.contains('\n') && !row.cell(columns.outcome).contains('\n') && !row.is_cut_off,
            "line {}: a quote is not closed on this line",
            row.line
        );
        let names_a_commit = is_id(commit)
            || (commit.contains(|c: char| c.is_ascii_digit()) && !commit.contains(' '));
        match columns.read(&row) {
            _ if commit.starts_with('#') => {}
            Ok(result) => results.extend(result),
            // A title, a total, or the header once more.
            Err(_)
                if !names_a_commit
                    && columns.spelling.failed(row.cell(columns.outcome)).is_err() => {}
            Err(error) => return Err(error.context(format!("line {}", row.line))),
        }
    }
    Ok(results)
}

/// Reads a series of values: each a run, a list of runs, or an object that holds such a list.
fn parse_json(text: &str) -> Result<Vec<(String, Outcome)>> {
    let mut results = Vec::new();
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    while let Some(value) = values.next() {
        let value = value.context("it is not valid JSON")?;
        let line = || text[..values.byte_offset()].lines().count();
        let is_list = |value: &&Value| value.get(0).is_some_and(|run| as_row(run).is_some());
        let listed = match &value {
            Value::Array(runs) => Some(runs),
            Value::Object(fields) if as_row(&value).is_none() => {
                fields.values().find(is_list).and_then(Value::as_array)
            }
            _ => None,
        };
        let runs = listed.map_or(std::slice::from_ref(&value), Vec::as_slice);
        for (place, run) in runs.iter().enumerate() {
            let row = as_row(run).context(
                r#"a commit or an outcome is missing. Expected {"commit": "1a2b3c4", "outcome": "pass"}"#,
            );
            let result = row.and_then(|(columns, row)| columns.read(&row));
            results.extend(result.with_context(|| match listed {
                Some(_) => format!("entry {} of the list", place + 1),
                None => format!("line {}", line()),
            })?);
        }
    }
    Ok(results)
}

fn as_row(run: &Value) -> Option<(Columns, Row)> {
    let fields: &Map<String, Value> = run.as_object()?;
    let cell = |value: &Value| {
        let inner = ["sha", "id", "hash"].iter().find_map(|key| value.get(key));
        match inner.unwrap_or(value) {
            Value::String(text) => text.clone(),
            scalar @ (Value::Bool(_) | Value::Number(_)) => scalar.to_string(),
            Value::Null => String::new(),
            Value::Array(_) => "[…]".to_owned(),
            Value::Object(_) => "{…}".to_owned(),
        }
    };
    let names: Vec<String> = fields.keys().cloned().collect();
    let cells = fields.values().map(cell).collect();
    Some((
        Columns::named(&names)?,
        Row {
            cells,
            ..Row::default()
        },
    ))
}

fn plain(word: &str) -> String {
    let kept = word.chars().filter(|c| c.is_alphanumeric());
    kept.flat_map(char::to_lowercase).collect()
}

fn is_one_of(word: &str, known: &str) -> bool {
    let word = plain(word);
    known.split(' ').any(|known| known == word)
}

fn is_id(word: &str) -> bool {
    (4..=64).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_export_of_the_same_runs_reads_alike() {
        let runs = [("abc1234", false), ("1234567", true)];
        let runs = runs.map(|(id, failed)| (id.to_owned(), Outcome::from_failed(failed)));
        for file in [
            "commit,outcome\nabc1234,pass\n1234567,fail\n",
            "ABC1234,Success\r\n\r\n1234567,FAILURE",
            "\u{feff}sep=;\nRuns of the nightly job\n;\nResult;Commit SHA\nok;abc1234\nfailed;=\"1234567\"\nTotal;2 runs\n",
            "# exported today\nabc1234\tpassed\n1234567\tfailed\nfedcba9\tcancelled\n",
            "sha,result,note\nabc1234,\x1b[32mpass\x1b[0m,\n1234567,fail,\"two\nlines\"",
            "```json\n// runs\n{\"sha\":\"abc1234\",\"ok\":true}{\"sha\":\"1234567\",\"ok\":false}\n```",
            "abc1234   pass\n1234567 fail\n",
            "| commit | outcome |\n|---|---|\n| abc1234 | pass |\n| 1234567 | fail |\n",
            "1700000000,\"a, b\",abc1234,pass\n1700000001,c,1234567,fail\n",
            "id,status,conclusion,head_sha\n1,completed,success,abc1234\n2,queued,,abc1234\n3,completed,failure,1234567\n",
            "Stand,Ergebnis\nabc1234,pass\nStand,Ergebnis\n1234567,fail\n",
            "sha,exit_code\nabc1234,0\nabc1234,125\nabc1234,137\n1234567,2\n",
            "sha,passed\nabc1234,TRUE\n1234567,0\n",
            "{\"commit\":\"abc1234\",\"outcome\":\"pass\"}\n\n{\"sha\":1234567,\"failed\":true}\n",
            r#"[{"headSha":"abc1234","conclusion":"success"},{"headSha":"1234567","conclusion":"failure"}]"#,
            r#"{"total":3,"runs":[{"commit":{"id":"abc1234"},"status":"success"},
                {"sha":"abc1234","result":null},{"sha":"1234567","state":"failed"}]}"#,
        ] {
            let read = parse(file.as_bytes()).unwrap_or_else(|error| panic!("{file}: {error:#}"));
            assert_eq!(read, runs, "{file}");
        }
    }

    #[test]
    fn what_cannot_be_read_is_named_with_its_line() {
        for (file, complaint) in [
            ("commit,outcome\n\nabc1234,pas\n", "line 3: \"pas\" is not"),
            ("commit,outcome\nabc1234,1\n", "line 2: \"1\" could mean"),
            ("commit,outcome\n,pass\n", "line 2: the commit is missing"),
            (
                "abc1234,pass\n\"abc1234,fail\nabc1234,fail\n",
                "line 2: a quote",
            ),
            ("abc1234,pass,\"note\nabc1234,fail,x\n", "line 1: a quote"),
            ("abc1234\nfedcba9\n", "found no column"),
            (
                "outcome,date,seconds\npass,2024-01-02,3\n",
                "found no column",
            ),
            (
                "{\"commit\":\"a\",\"outcome\":\"ok\"}\n{\"commit\":\"a\"}",
                "line 2: a commit or",
            ),
            (
                "{\"commit\":\"a\",\"outcome\":\"ok\"}\n{\"commit\":",
                "at line 2",
            ),
            (&"[".repeat(100_000), "not valid JSON"),
            ("PK\x03\x04\0\0x", "not text"),
        ] {
            let error = format!("{:#}", parse(file.as_bytes()).unwrap_err());
            assert!(error.contains(complaint), "{file}: {error}");
        }
    }

    #[test]
    fn a_history_may_be_empty() {
        for file in ["", "\n", "commit,outcome\n", "[]"] {
            assert_eq!(parse(file.as_bytes()).unwrap(), []);
        }
    }
}
