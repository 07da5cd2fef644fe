//! Telling two failures apart by what they print, where their signatures are the same.
//!
//! For a runner of no known form, a signature may be no more than "… tests failed". A test that
//! was broken for a few commits then looks like the user's. But the lines that a commit adds to its
//! parent's output are its own failure, and the new end should print them too. Without a parent that
//! passes, all its lines count.

use std::borrow::Cow;
use std::path::Path;

use super::run_output::output_in;
use super::stored::{Stored, Symptoms};
use crate::engine::search::{Observation, Outcome};
use crate::probe::{has_known_form, plain_lines, telling_lines};
use crate::text::short_id;

/// The failures differ if the new end lacks this share of the lines. A line or two may be reworded,
/// and a runner puts the same headings around every failure.
const SHARE_GONE: f64 = 0.4;

/// So many logs of a commit are read, and so many lines are stored.
const MOST: usize = 10;

/// A longer line is data, and would bloat the journal.
const LONGEST_LINE: usize = 500;

impl Symptoms {
    /// `None` unless the commit has the new end's signature, and yet seems to fail in another way.
    pub fn unlike_new_end(stored: &Stored, commit: &str, parents: &[String]) -> Option<Self> {
        let logs = stored.dir.logs();
        let runs_at = |commits: &[String], failed: bool| {
            let runs = stored.runs().filter(|run| commits.contains(&run.subject));
            let mut seen = Vec::from_iter(runs.map(|run| &run.observation));
            seen.retain(|it| matches!(&it.outcomes[..], [one] if one.failed() == Some(failed)));
            seen.truncate(MOST);
            seen
        };
        let outputs = |runs: &[&Observation]| -> Option<Vec<String>> {
            runs.iter().map(|seen| output_in(&logs, seen)).collect()
        };
        let [own, at_end] = [commit.into(), stored.ends().new].map(|it| runs_at(&[it], true));
        let first = own.first()?;
        let [Outcome::Fail { signature }] = &first.outcomes[..] else {
            return None;
        };
        let names_an_error = first.failed_cases.iter().any(|it| !it.error.is_empty());
        if names_an_error || at_end.iter().all(|it| it.outcomes != first.outcomes) {
            return None;
        }
        let own = outputs(&own).filter(|outputs| !has_known_form(&outputs[0]))?;
        let mut lines = telling_lines(own, outputs(&runs_at(parents, false))?);
        let all = lines.len();
        for output in outputs(&at_end)? {
            lines = &lines - &plain_lines(&output);
        }
        let is_gone = lines.len() as f64 >= SHARE_GONE * all as f64;
        lines.retain(|line| line.len() <= LONGEST_LINE);
        (is_gone && !lines.is_empty()).then(|| Self {
            commit: commit.into(),
            signature: signature.clone(),
            lines: lines.into_iter().take(MOST).collect(),
        })
    }

    /// Gives a run that prints any of the lines a signature of its own.
    pub fn set_apart(&self, seen: &mut Cow<'_, Observation>, logs: &Path) {
        let is_shown = |output: String| {
            plain_lines(&output)
                .iter()
                .any(|it| self.lines.contains(it))
        };
        if matches!(&seen.outcomes[..], [Outcome::Fail { signature }] if *signature == self.signature)
            && output_in(logs, seen).is_some_and(is_shown)
        {
            let signature = format!("{}, as at {}", self.signature, short_id(&self.commit));
            seen.to_mut().outcomes = vec![Outcome::Fail { signature }];
        }
    }
}
