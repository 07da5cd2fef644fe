//! What the journal of a search for a commit holds. Every field here is a released format.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::finding::Spent;
use super::report::{Experiment, Verdict};
use crate::config::{Options, Range, Settings};
use crate::journal::{Contents, Event, Journal, Run, SearchDir};
use crate::repo::bisect_log::Terms;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Entry {
    /// A command took the search up. Its settings hold from here on.
    Begin(Box<Begin>),
    /// The ends moved: an old one was found by looking back.
    Ends(Ends),
    /// Results from before the search.
    History {
        results: Vec<PastResult>,
    },
    Run(Run<String>),
    Said(Said),
    /// Takes back the last `Said` that still stands.
    Undo,
    Stop(Stop),
}

impl Event for Entry {
    /// Version 1 held options as typed values, and not as words.
    fn from_version_1(events: &mut [Value]) {
        let options = events
            .iter_mut()
            .filter_map(|event| event.get_mut("options"));
        for value in options
            .filter_map(Value::as_object_mut)
            .flat_map(|all| all.values_mut())
        {
            *value = Options::words_of(value).unwrap_or_default().into();
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Begin {
    pub at: f64,
    /// With revisions as ids, and pathspecs that start at the top.
    pub options: Options,
    /// Of the probe and the files that it uses; `None` while the search has no probe.
    pub fingerprint: Option<String>,
    /// The repository's git folder. Paths in the options mean nothing in another clone.
    pub home: PathBuf,
    /// The terms of an adopted `git bisect` or a replayed log.
    pub terms: Option<Terms>,
    pub adopted: bool,
    pub by_hand: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ends {
    /// Empty while the search looks back for one.
    pub old: Vec<String>,
    pub new: String,
}

/// A commit, and whether it failed.
pub type PastResult = (String, bool);

/// What a person said of some commits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Said {
    pub word: Word,
    pub commits: Vec<String>,
    /// Set if that moved an end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ends: Option<Ends>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Word {
    Pass,
    Fail,
    Good,
    Bad,
    Skip,
}

impl Word {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Skip => "skip",
        }
    }
}

/// How a command left the search, and what it said that the runs alone do not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stop {
    pub verdict: Verdict,
    /// Starts of the probe that ended the search, and so have no outcome.
    pub aborted_runs: u64,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    pub explanation: Vec<Experiment>,
    /// What `--explain` cost in this command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explaining: Option<Spent>,
    /// Whether every step of `--explain` got to its end.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub explained: bool,
}

/// A stored search, less what was undone.
pub struct Stored {
    pub dir: SearchDir,
    /// The last that was stored.
    pub begin: Begin,
    /// What its options come to.
    pub settings: Settings,
    pub entries: Vec<Entry>,
    /// What the user should know about the state of the journal.
    pub warning: Option<String>,
    /// `None` if the search is only being looked at.
    journal: Option<Journal<Entry>>,
}

impl Stored {
    /// Starts the journal in an empty folder.
    pub fn create(dir: SearchDir, begin: Begin) -> Result<Self> {
        let (mut journal, _) = Journal::open(&dir.journal())?;
        journal.append(&Entry::Begin(Box::new(begin)))?;
        Self::open(dir)
    }

    pub fn open(dir: SearchDir) -> Result<Self> {
        let (journal, contents) = Journal::open(&dir.journal())?;
        Self::of(dir, contents, Some(journal))
    }

    /// Needs no lock. What is appended to it is kept in memory only.
    pub fn read(dir: SearchDir) -> Result<Self> {
        let contents = Journal::read(&dir.journal())?;
        Self::of(dir, contents, None)
    }

    /// A copy on which to try entries out.
    pub fn draft(&self) -> Result<Self> {
        Self::read(self.dir.clone())
    }

    fn of(
        dir: SearchDir,
        contents: Contents<Entry>,
        journal: Option<Journal<Entry>>,
    ) -> Result<Self> {
        let mut stored = Self {
            dir,
            begin: Begin::default(),
            settings: Options::default().settings()?,
            entries: Vec::new(),
            warning: contents.warning,
            journal,
        };
        contents
            .entries
            .into_iter()
            .try_for_each(|entry| stored.apply(entry))?;
        ensure!(
            stored.begin.options.has("bad"),
            "{} does not say what it searches. Start again with `git culprit run`",
            stored.dir.journal().display()
        );
        Ok(stored)
    }

    pub fn append(&mut self, entry: Entry) -> Result<()> {
        if let Some(journal) = &mut self.journal {
            journal.append(&entry)?;
        }
        self.apply(entry)
    }

    fn apply(&mut self, entry: Entry) -> Result<()> {
        match &entry {
            Entry::Begin(begin) => {
                self.settings = begin.options.settings()?;
                self.begin = (**begin).clone();
            }
            Entry::Undo => {
                let last = self
                    .entries
                    .iter()
                    .rposition(|entry| matches!(entry, Entry::Said(_)));
                last.map(|place| self.entries.remove(place));
            }
            _ => {}
        }
        self.entries.push(entry);
        Ok(())
    }

    pub fn ends(&self) -> Ends {
        let moved = self.entries.iter().rev().find_map(|entry| match entry {
            Entry::Ends(ends) => Some(ends),
            Entry::Said(said) => said.ends.as_ref(),
            _ => None,
        });
        moved
            .cloned()
            .unwrap_or_else(|| Ends::of(&self.settings.range))
    }

    pub fn runs(&self) -> impl DoubleEndedIterator<Item = &Run<String>> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Run(run) => Some(run),
            _ => None,
        })
    }

    pub fn last_said(&self) -> Option<&Said> {
        self.entries.iter().rev().find_map(|entry| match entry {
            Entry::Said(said) => Some(said),
            _ => None,
        })
    }

    /// How the last command left the search, unless something has happened since.
    pub fn stop(&self) -> Option<&Stop> {
        match self.entries.last() {
            Some(Entry::Stop(stop)) => Some(stop),
            _ => None,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.stop()
            .is_some_and(|stop| !matches!(stop.verdict, Verdict::Inconclusive | Verdict::Aborted))
    }

    /// The time spent running probes, over all invocations, killed ones too.
    pub fn seconds(&self) -> f64 {
        let invocations = self
            .entries
            .chunk_by(|_, next| !matches!(next, Entry::Begin(_)));
        let length = |entries: &[Entry]| {
            let Entry::Begin(begin) = &entries[0] else {
                return None;
            };
            let ends = entries.iter().filter_map(|entry| match entry {
                Entry::Run(run) => Some(run.observation.started + run.observation.seconds()),
                _ => None,
            });
            Some(ends.fold(begin.at, f64::max) - begin.at)
        };
        invocations.filter_map(length).sum::<f64>().abs()
    }
}

impl Ends {
    pub fn of(range: &Range) -> Self {
        Self {
            old: range.good.clone(),
            new: range.bad.clone(),
        }
    }
}
