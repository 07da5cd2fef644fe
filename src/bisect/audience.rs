//! Everyone who is told about a search while it runs: the user, and the log of events.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::culprits;
use super::live_search::{LiveSearch, verdict_of};
use super::project::Project;
use super::report::Report;
use super::report::events::EventLog;
use super::result::range;
use super::stored::Stored;
use crate::engine::bisect::{Conclusion, Test};
use crate::journal::Run;
use crate::output::ui::Ui;
use crate::repo::Repo;
use crate::text::{count, short_id};

pub struct Audience {
    events: Option<EventLog>,
    told: HashSet<String>,
    worker_warnings: Vec<String>,
    /// The tests whose verdicts have been shown.
    settled: BTreeSet<Test>,
}

impl Audience {
    pub fn new(project: &Project, live: &mut LiveSearch, stored: &Stored) -> Result<Self> {
        let resumed = stored.runs().next().is_some();
        let mut events = stored
            .settings
            .output
            .events
            .as_ref()
            .map(|path| project.event_log(path, resumed))
            .transpose()?;
        if let Some(events) = &mut events {
            events.started(&range(stored, live.search.suspects()), live.log.runs);
        }
        Ok(Self {
            events,
            told: HashSet::new(),
            worker_warnings: Vec::new(),
            settled: BTreeSet::new(),
        })
    }

    /// Gives each warning once.
    pub fn warn(&mut self, ui: &mut dyn Ui, message: &str) {
        if self.is_news(message) {
            ui.warn(message);
            self.events
                .iter_mut()
                .for_each(|events| events.warning(message));
        }
    }

    pub fn is_news(&mut self, topic: &str) -> bool {
        self.told.insert(topic.to_owned())
    }

    /// These are not in the journal, so they are kept for the result.
    pub fn warn_of_worker(&mut self, ui: &mut dyn Ui, message: &str) {
        if !self.told.contains(message) {
            self.worker_warnings.push(message.to_owned());
        }
        self.warn(ui, message);
    }

    pub fn worker_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.worker_warnings)
    }

    pub fn tell_run(&mut self, run: &Run<String>) {
        self.events.iter_mut().for_each(|events| events.run(run));
    }

    /// Shows the verdict of each test as soon as it has one.
    pub fn tell_verdicts(&mut self, ui: &mut dyn Ui, repo: &Repo, live: &mut LiveSearch) {
        for finding in live.search.new_verdicts(&self.settled) {
            let (Some(conclusion), [first, others @ ..]) =
                (&finding.conclusion, &finding.tests[..])
            else {
                continue;
            };
            self.settled.extend(&finding.tests);
            let culprit = match conclusion {
                Conclusion::Found(commit) => Some(live.id(*commit)),
                _ => None,
            };
            let outcome = match &culprit {
                Some(id) => format!("{} {}", short_id(id), repo.subject(id).unwrap_or_default()),
                None => culprits::why_no_culprit(live, &finding).unwrap_or_default(),
            };
            let mut names = live.test_name(*first);
            if !others.is_empty() {
                names += &format!(" and {}", count(others.len(), "other test"));
            }
            ui.note(&format!("{names}: {outcome}"));
            if let Some(events) = &mut self.events {
                for &test in &finding.tests {
                    let verdict = verdict_of(conclusion);
                    events.test_verdict(&live.test_name(test), verdict, culprit.as_deref());
                }
            }
        }
    }

    pub fn finish(self, ui: &mut dyn Ui, report: &Report) {
        if let Some(Err(error)) = self.events.map(|events| events.finished(report)) {
            ui.warn(&format!("{error:#}"));
        }
    }
}
