//! The two kinds of runner: how each is given an order, and how its victim is judged.

use std::path::Path;

use anyhow::{Result, ensure};
use regex::Regex;

use super::pytest::{Answer, Pytest};
use crate::config::Settings;
use crate::engine::search::Outcome;
use crate::probe::{CommandLine, OnOther};
use crate::sys::files::{FileCopy, read_at_most};
use crate::workers::session::HANG;

pub const INPUT_VARIABLE: &str = "CULPRIT_INPUT";

/// A larger program is no script.
const LARGEST_SCRIPT: u64 = 1 << 20;

pub enum TestRunner {
    Pytest {
        pytest: Pytest,
        /// `--match`, which applies to the victim's failure alone.
        pattern: Option<Regex>,
        on_other: OnOther,
    },
    /// Reads a file with a test on each line.
    ListFile,
}

impl TestRunner {
    pub fn of(settings: &Settings) -> Result<Self> {
        let words = &settings.probe.run;
        ensure!(
            !words.is_empty(),
            "there is no runner. Give its command after --, as in `-- python -m pytest`"
        );
        let command = CommandLine::new(words);
        let scripts = command
            .entry_points()
            .into_iter()
            .filter(|it| it.names_file());
        let scripts = scripts.flat_map(|it| read_at_most(Path::new(&it.path), LARGEST_SCRIPT));
        let scripts = Vec::from_iter(scripts.map(|it| String::from_utf8_lossy(&it).into_owned()));
        let says = |text| command.contains(text) || scripts.iter().any(|it| it.contains(text));
        let takes_list = command.contains("{}") || says(INPUT_VARIABLE);
        if takes_list || !(says("pytest") || says("py.test")) {
            return Ok(Self::ListFile);
        }
        let pattern = settings.probe.pattern.as_deref();
        Ok(Self::Pytest {
            pytest: Pytest::new(settings)?,
            pattern: pattern.map(Regex::new).transpose()?,
            on_other: settings.judging.on_other,
        })
    }

    pub fn pytest(&self) -> Option<&Pytest> {
        match self {
            Self::Pytest { pytest, .. } => Some(pytest),
            Self::ListFile => None,
        }
    }

    pub fn env(&self) -> Vec<(String, String)> {
        self.pytest()
            .map(|pytest| pytest.env.clone())
            .unwrap_or_default()
    }

    /// The file that asks for these tests, in this order.
    pub fn input(&self, tests: &[&str], victims_limit: Option<f64>) -> FileCopy {
        FileCopy {
            path: "tests-in-order.txt".into(),
            bytes: match self {
                Self::Pytest { .. } => Pytest::request(tests, false, victims_limit),
                Self::ListFile => (tests.join("\n") + "\n").into_bytes(),
            },
            executable: false,
        }
    }

    /// The victim's outcome in the run with this `CULPRIT_RUN`; `None` leaves it to the run's end.
    pub fn outcome(&self, run: &str, status: Option<i32>) -> Option<Outcome> {
        let Self::Pytest {
            pytest,
            pattern,
            on_other,
        } = self
        else {
            return None;
        };
        Some(match (pytest.take_answer(run), status) {
            (Some(Answer::Passed), _) => Outcome::Pass,
            (Some(Answer::Failed { message, details }), _) => {
                let matches = pattern
                    .iter()
                    .all(|it| it.is_match(&message) || it.is_match(&details));
                match on_other {
                    _ if matches => Outcome::from_failed(true),
                    OnOther::Pass => Outcome::Pass,
                    OnOther::Skip => {
                        untestable("the victim failed in a way that --match does not match")
                    }
                }
            }
            (Some(Answer::Hung), _) => Outcome::Fail {
                signature: HANG.into(),
            },
            (Some(Answer::Skipped), _) => untestable("the victim was skipped"),
            (Some(Answer::Missing), _) => untestable("pytest did not collect the victim"),
            // It hung or crashed, and the options for that apply.
            (Some(Answer::Started), None | Some(1..)) => return None,
            (_, None) => untestable("the run timed out before the victim started"),
            (_, Some(status)) => untestable(&format!(
                "pytest ended with status {status} before the victim had run"
            )),
        })
    }
}

fn untestable(reason: &str) -> Outcome {
    let reason = reason.into();
    Outcome::Untestable { reason }
}
