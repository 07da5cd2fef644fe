//! Putting lines and releases in place of the commits that stand for them, in all that a search says.

use std::collections::HashMap;

use anyhow::Result;
use regex::{Captures, regex};
use serde_json::Value;

use super::model::{Culprit, Report, Searched};
use crate::text::short_id;

/// A sentence with one of these gives advice that holds only for a repository's own commits.
const ONLY_OF_COMMITS: [&str; 11] = [
    "--cherry-pick",
    "--in-place",
    "--link",
    "--patch",
    "--pin",
    "--reads-history",
    "checkout lacks",
    "git culprit flaky",
    "installed copy",
    "repository",
    "your own files",
];

/// How notes quote the output of a run.
const QUOTE: &str = "\n  | ";

pub struct Names {
    searched: Searched,
    /// By the short id of the commit that stands for each.
    names: HashMap<String, String>,
}

impl Names {
    pub fn new(searched: Searched, ids: &[String], names: &[String]) -> Self {
        let ids = ids.iter().map(|id| short_id(id).to_owned());
        Self {
            searched,
            names: ids.zip(names.iter().cloned()).collect(),
        }
    }

    /// The name that `id` stands for. Any other text stays as it is.
    pub fn of<'a>(&'a self, id: &'a str) -> &'a str {
        self.names.get(short_id(id)).map_or(id, String::as_str)
    }

    /// A note or a warning as it is true of lines or releases. It is empty if none of it is.
    pub fn message(&self, message: &str) -> String {
        let (own, quoted) = message.split_at(message.find(QUOTE).unwrap_or(message.len()));
        let mut sentences: Vec<&str> = own.split_inclusive(". ").collect();
        sentences.retain(|it| !ONLY_OF_COMMITS.iter().any(|words| it.contains(words)));
        let own = sentences.concat();
        let own = own.replace("its parent", self.searched.parent());
        let noun = format!("{}$1", self.searched.noun());
        let own = regex!(r"\bcommit(s?)\b").replace_all(own.trim_end(), noun);
        let name = |id: &Captures| self.of(&id[0]).to_owned();
        regex!(r"\b[0-9a-f]{9,64}\b")
            .replace_all(&own, name)
            .into_owned()
            + quoted
    }

    /// Replaces each string of `value` that is an id.
    pub fn replace_ids(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.of(text).to_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.replace_ids(item)),
            Value::Object(fields) => fields.values_mut().for_each(|it| self.replace_ids(it)),
            _ => {}
        }
    }

    pub fn report(&self, report: &Report) -> Result<Report> {
        let mut value = serde_json::to_value(report)?;
        self.replace_ids(&mut value);
        let mut report: Report = serde_json::from_value(value)?;
        report.searched = self.searched;
        report.reproduce = None;
        let blamed = report.culprits.iter_mut().map(|blame| &mut blame.commit);
        for culprit in blamed.chain(&mut report.culprit) {
            *culprit = Culprit {
                id: std::mem::take(&mut culprit.id),
                parents: std::mem::take(&mut culprit.parents),
                ..Culprit::default()
            };
        }
        let of_tests = report.tests.iter_mut().flatten();
        let of_tests = of_tests.filter_map(|test| test.note.as_mut());
        let messages = report.notes.iter_mut().chain(&mut report.warnings);
        for message in messages.chain(&mut report.stopped_early).chain(of_tests) {
            *message = self.message(message);
        }
        report.notes.retain(|note| !note.is_empty());
        report.warnings.retain(|warning| !warning.is_empty());
        Ok(report)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_speaks_of_lines_and_leaves_output_and_names_alone() {
        let id = "ab".repeat(20);
        let names = Names::new(Searched::Lines, &[id], &["my commit".into()]);
        assert_eq!(
            names.message("2 commits up to ababababa. Try --pin. It said:\n  | commit ababababa"),
            "2 lines up to my commit. It said:\n  | commit ababababa"
        );
    }
}
