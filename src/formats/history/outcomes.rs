//! A history of passes and failures.

use std::path::Path;

use anyhow::{Result, bail};

use super::columns::{Row, Wanted, count, find, is_no_result, is_one_of};
use super::rows::read_file;
use crate::engine::search::Outcome;

// GitHub has both a conclusion and a status, which is merely "completed".
const OUTCOME_NAMES: &str =
    "outcome conclusion result testresult buildresult verdict status teststatus buildstatus state";
const PASSED_NAMES: &str = "passed pass success succeeded ok";
const FAILED_NAMES: &str = "failed fail failure";
const EXIT_NAMES: &str = "exitcode exitstatus returncode exit";

const PASSES: &str = "pass passed passing success successful succeeded ok good green fixed";
const FAILURES: &str = "fail failed failing failure bad red broken unstable stillfailing";

/// The revision and the outcome of each run that passed or failed, in the order of the file.
pub fn read(path: &Path) -> Result<Vec<(String, Outcome)>> {
    read_file(&Outcomes, path)
}

pub struct Outcomes;

impl Wanted for Outcomes {
    type Place = (usize, Spelling);
    type Value = Outcome;
    const EXAMPLE: (&str, &str) = ("outcome", "pass");

    fn named(&self, names: &[String]) -> Option<Self::Place> {
        let spellings = [
            (OUTCOME_NAMES, Spelling::Words),
            (PASSED_NAMES, Spelling::TrueIfPassed),
            (FAILED_NAMES, Spelling::TrueIfFailed),
            (EXIT_NAMES, Spelling::ExitStatus),
        ];
        spellings
            .into_iter()
            .find_map(|(known, spelling)| Some((find(names, known)?, spelling)))
    }

    fn guessed(&self, rows: &[Row], width: usize) -> Option<(usize, Self::Place)> {
        let is_outcome = |cell: &str| is_one_of(cell, PASSES) || is_one_of(cell, FAILURES);
        let column = (0..width)
            .rev()
            .max_by_key(|&column| count(rows, column, is_outcome))?;
        (count(rows, column, is_outcome) > 0).then_some((column, (column, Spelling::Words)))
    }

    fn read(&(column, spelling): &Self::Place, row: &Row) -> Result<Option<Outcome>> {
        Ok(spelling.failed(row.cell(column))?.map(Outcome::from_failed))
    }
}

/// How a column says what happened.
#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    Words,
    TrueIfPassed,
    TrueIfFailed,
    ExitStatus,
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
            _ if is_no_result(word) => None,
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
