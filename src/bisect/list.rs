//! `list`: the stored searches, one to a line.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use serde::Serialize;

use super::project::{Place, is_question};
use super::question::last_report;
use super::report::Verdict;
use super::stored::{Entry, Stored};
use crate::config::Options;
use crate::output::{Context, SCHEMA, escape, json};
use crate::text::{count, short_id};

#[derive(Serialize)]
struct Listed {
    number: u64,
    current: bool,
    /// RFC 3339, in UTC.
    started: String,
    old: Vec<String>,
    new: String,
    verdict: Verdict,
    culprits: Vec<String>,
    runs: u64,
    command: Option<String>,
}

pub fn list(context: &mut Context, flags: &Options) -> Result<u8> {
    let place = Place::find(context, flags)?;
    let stored = place.store.searches();
    if !stored.iter().any(is_question)
        && let Err(no_repository) = place.repo
    {
        return Err(no_repository);
    }
    let mut searches = Vec::new();
    for dir in stored.into_iter().rev() {
        let number = dir.number();
        match Stored::read(dir).and_then(|stored| listed(&place, &stored)) {
            Ok(search) => searches.push(search),
            Err(error) => context
                .ui
                .warn(&format!("search {number} cannot be read: {error:#}")),
        }
    }
    if context.json {
        let result = serde_json::json!({ "schema": SCHEMA, "searches": searches });
        context.ui.print(&json::render(&result));
    } else if searches.is_empty() {
        context.ui.note("No search is stored here.");
    } else {
        searches
            .iter()
            .for_each(|search| context.ui.print(&search.line()));
    }
    Ok(0)
}

fn listed(place: &Place, stored: &Stored) -> Result<Listed> {
    let report = last_report(place, stored)?;
    let started = match stored.entries.first() {
        Some(Entry::Begin(first)) => Duration::try_from_secs_f64(first.at)?,
        _ => Duration::ZERO,
    };
    Ok(Listed {
        number: stored.dir.number(),
        current: place.store.current().as_ref() == Some(&stored.dir),
        started: humantime::format_rfc3339_seconds(UNIX_EPOCH + started).to_string(),
        old: report.range.old,
        new: report.range.new,
        verdict: report.verdict,
        culprits: report
            .culprits
            .into_iter()
            .map(|blame| blame.commit.id)
            .collect(),
        runs: report.runs,
        command: report.command,
    })
}

impl Listed {
    fn line(&self) -> String {
        let outcome = match &self.culprits[..] {
            [] => self.verdict.name().to_owned(),
            [one] => format!("found {}", short_id(one)),
            several => format!("found {}", count(several.len(), "commit")),
        };
        let line = format!(
            "{} {:<3} {}  {}..{}  {outcome:<16} {:>9}  {}",
            if self.current { '*' } else { ' ' },
            self.number,
            self.started,
            self.old.first().map_or("", |old| short_id(old)),
            short_id(&self.new),
            count(self.runs, "run"),
            self.command.as_deref().unwrap_or("(by hand)")
        );
        escape::terminal(&escape::one_line(&line)) + "\n"
    }
}
