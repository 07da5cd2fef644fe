//! A stored search that is not over a repository's commits: `run --over` and `deps`.
//!
//! Its own journal holds only its options and its results. The runs are in its parts.

use std::fs::File;

use anyhow::{Context as _, Result, anyhow, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::drive::GO_ON;
use super::project::{Place, QUESTION, is_question};
use super::report::events::EventLog;
use super::report::{Report, Searched, Verdict, publish};
use super::stored::{Begin, Entry, Stop, Stored};
use super::{parts, plan, result};
use crate::config::{Options, Settings};
use crate::journal::SearchDir;
use crate::output::{Context, SCHEMA, targets};
use crate::sys::clock::now;
use crate::sys::files::write_atomically;
use crate::workers::probe_setup::ProbeSetup;

/// A question that this command works on.
pub struct Question {
    stored: Stored,
    events: Option<EventLog>,
    _lock: File,
}

impl Question {
    /// Stores a new question, unless the same one is unfinished. `subject` says what is searched.
    pub fn ask(
        context: &mut Context,
        place: &Place,
        options: Options,
        setup: &ProbeSetup,
        subject: &impl Serialize,
    ) -> Result<Self> {
        let subject = serde_json::to_string(subject)?;
        let seeks_fix = place.settings.range.seeks_fix();
        let meaning = format!("{subject} {} {seeks_fix}", setup.fingerprint());
        let mut begin = Begin {
            at: now(),
            options: options.with_absolute_paths()?,
            fingerprint: Some(hex::encode(Sha256::digest(meaning))),
            home: place.home(),
            ..Begin::default()
        };
        let lock = place.store.lock()?;
        let mut searches = place.store.searches().into_iter().flat_map(Stored::read);
        let same = searches.find(|stored| stored.begin.fingerprint == begin.fingerprint);
        let stored = match same {
            Some(same) if !same.is_finished() && !place.settings.state.fresh => {
                context.ui.note("Resuming the search.");
                begin.options = begin.options.or(same.begin.options.only(&["seed"]));
                let mut stored = Stored::open(same.dir)?;
                stored.append(Entry::Begin(Box::new(begin)))?;
                stored
            }
            _ => {
                let dir = place.store.create()?;
                write_atomically(&dir.path().join(QUESTION), subject.as_bytes())?;
                setup.save(&dir)?;
                let random = Options::default().with("seed", [fastrand::u32(..)]);
                begin.options = begin.options.or(random);
                Stored::create(dir, begin)?
            }
        };
        Self::take_up(place, stored, lock)
    }

    /// Takes up the question in `dir` again, with `flags` over its options.
    pub fn resume(place: &Place, dir: SearchDir, flags: &Options) -> Result<Self> {
        ensure!(
            !flags.has("run"),
            "this search has a probe already. Start another search to use this one"
        );
        let lock = place.store.lock()?;
        let mut stored = Stored::open(dir)?;
        let earlier = stored.begin.options.clone().without(&["Budget"]);
        let options = flags.clone().without(&["search"]).or(earlier);
        let settings = options.settings()?;
        plan::check_resumed(&settings)?;
        targets::check_targets(&settings)?;
        stored.append(Entry::Begin(Box::new(Begin {
            at: now(),
            options: options.with_absolute_paths()?,
            ..stored.begin.clone()
        })))?;
        Self::take_up(place, stored, lock)
    }

    fn take_up(place: &Place, stored: Stored, lock: File) -> Result<Self> {
        place.store.set_current(&stored.dir)?;
        let is_resumed = stored.entries.len() > 1;
        let events = stored.settings.output.events.as_ref();
        let events = events.map(|path| EventLog::create(path, is_resumed));
        Ok(Self {
            events: events.transpose()?,
            stored,
            _lock: lock,
        })
    }

    pub fn dir(&self) -> &SearchDir {
        &self.stored.dir
    }

    pub fn options(&self) -> &Options {
        &self.stored.begin.options
    }

    pub fn settings(&self) -> &Settings {
        &self.stored.settings
    }

    /// What [`Self::ask`] was given.
    pub fn subject<T: DeserializeOwned>(&self) -> Result<T> {
        let path = self.dir().path().join(QUESTION);
        let subject = serde_json::from_slice(&std::fs::read(&path)?);
        subject.with_context(|| format!("{} is damaged. Start again with --fresh", path.display()))
    }

    /// Stores the result, prints it, and returns the exit status.
    pub fn answer(mut self, context: &mut Context, result: Result<Report>) -> Result<u8> {
        let report = result.or_else(|error| self.aborted(context, error))?;
        self.stored.append(Entry::Stop(Stop {
            verdict: report.verdict,
            result: Some(Box::new(report.clone())),
            ..Stop::default()
        }))?;
        if let Some(Err(error)) = self.events.map(|events| events.finished(&report)) {
            context.ui.warn(&format!("{error:#}"));
        }
        publish::publish(context, &report, &self.stored.settings)?;
        Ok(context
            .interrupted()
            .unwrap_or(report.verdict.exit_status()))
    }

    /// A registry that cannot be reached, or the like, is no evidence and costs no run.
    fn aborted(&self, context: &Context, error: anyhow::Error) -> Result<Report> {
        let mut report = standing(&self.stored)?;
        // Before the first part has begun, there is nothing to go on from.
        if report.searched == Searched::Commits {
            return Err(error);
        }
        report.notes = vec![GO_ON.into()];
        // Ctrl-C reaches git and the resolvers too, whose death then comes back as an error.
        if context.interrupted().is_none() {
            report.verdict = Verdict::Aborted;
            report.notes.insert(0, format!("Cause: {error:#}"));
        }
        Ok(report)
    }
}

pub fn status(context: &mut Context, dir: SearchDir) -> Result<u8> {
    let logs = parts::logs(&dir);
    context.print_result(&standing(&Stored::read(dir)?)?);
    if let Some(logs) = logs
        && !context.json
    {
        let note = format!("\nThe output of each run is in {}", logs.display());
        context.ui.note(&note);
    }
    Ok(0)
}

/// The result of a stored search of any kind.
pub fn last_report(place: &Place, stored: &Stored) -> Result<Report> {
    if is_question(&stored.dir) {
        return standing(stored);
    }
    let repo = place.repo.as_ref().map_err(|error| anyhow!("{error:#}"))?;
    result::last_report(repo, stored)
}

/// The result of a question as it stands, also while it runs and after it was killed.
fn standing(stored: &Stored) -> Result<Report> {
    if let Some(result) = stored.stop().and_then(|stop| stop.result.as_deref()) {
        return Ok(result.clone());
    }
    let mut report = parts::standing(&stored.dir)?.unwrap_or_default();
    // The verdict of a part is not yet that of the whole.
    (report.schema, report.verdict) = (SCHEMA, Verdict::Inconclusive);
    (report.culprit, report.culprits) = (None, Vec::new());
    Ok(report)
}
