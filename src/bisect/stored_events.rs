//! What the journal of a search for a commit holds. Every field here is a released format.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::finding::Spent;
use super::hints::Prior;
use super::judgement::Spoiled;
use super::report::{Descent, Experiment, Report, Verdict};
use super::stored_trial::{StoredFollowUp, StoredToss, StoredTrial};
use crate::config::{Options, Range};
use crate::engine::bisect::Test;
use crate::journal::Event;
use crate::repo::bisect_log::Terms;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Entry {
    /// A command took the search up. Its settings hold from here on.
    Begin(Box<Begin>),
    /// The ends moved: an old one was found by stepping back, or a mark was doubted.
    Ends {
        #[serde(flatten)]
        ends: Ends,
        /// Whether the old end rests on its first pass, and so holds only for a steady failure.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_guess: bool,
    },
    /// Results from before the search. They replace any that were given earlier.
    History {
        results: Vec<PastResult>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        values: Vec<(String, f64)>,
    },
    /// Tests that no earlier report held. Runs name them by number.
    Tests {
        names: Vec<String>,
        /// The number of the first, so that a damaged line cannot shift the later ones.
        #[serde(default)]
        first: Test,
    },
    Run(Box<StoredTrial>),
    /// What the hints make of the range, from here on.
    Hints(Prior),
    /// Some runs no longer count. The note tells the user why.
    Spoiled {
        cause: Spoiled,
        note: String,
        /// The share of the allowed error that is lost by now, which dropping runs does not bring back.
        #[serde(default)]
        lost: f64,
    },
    /// Runs that show these count as another failure than the new end's, earlier ones too.
    Symptoms(Symptoms),
    FollowUp(StoredFollowUp),
    Said(Said),
    /// Takes back the last `Said` that still stands.
    Undo,
    Stop(Stop),
}

impl Entry {
    pub fn moving_to(ends: Ends) -> Self {
        let is_guess = false;
        Self::Ends { ends, is_guess }
    }

    /// The ends that hold from here on, if this moves them.
    pub fn ends(&self) -> Option<&Ends> {
        match self {
            Self::Ends { ends, .. } => Some(ends),
            Self::Said(said) => said.ends.as_ref(),
            _ => None,
        }
    }
}

impl Event for Entry {
    /// Version 1 held options as typed values, and not as words. It confirmed nothing and never
    /// stopped early, so a search that it finished keeps those rules, and with them its verdict.
    fn from_version_1(events: &mut [Value]) {
        let verdict = events
            .last()
            .and_then(|last| Verdict::deserialize(last.get("verdict")?).ok());
        let is_finished = verdict.is_some_and(is_final);
        for options in events
            .iter_mut()
            .filter_map(|event| event.get_mut("options")?.as_object_mut())
        {
            if is_finished {
                options.insert("confirm".into(), "off".into());
                options.insert("keep-going".into(), true.into());
            }
            for value in options.values_mut() {
                *value = Options::words_of(value).unwrap_or_default().into();
            }
        }
    }
}

fn is_final(verdict: Verdict) -> bool {
    !matches!(verdict, Verdict::Inconclusive | Verdict::Aborted)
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
    /// When that `git bisect` was started, which tells it from a later one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adopted_start: Option<SystemTime>,
    pub by_hand: bool,
    /// The cases that the user has just added or changed. Of several that fail, these are followed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub written_cases: Vec<String>,
    /// The cases that are not followed, since they failed in the very commit that added them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub added_cases: Vec<String>,
    /// The names that failing cases had at older commits, each with today's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub former_names: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ends {
    /// Empty while the search steps back for one.
    pub old: Vec<String>,
    pub new: String,
}

/// What a commit's failure prints, and the new end's does not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Symptoms {
    pub commit: String,
    /// The one that both failures have.
    pub signature: String,
    pub lines: Vec<String>,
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
    /// Set if it is the run that a coin asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub toss: Option<StoredToss>,
    /// With `pass`, the number that the run gave, and its unit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<(f64, String)>,
}

impl Said {
    pub fn new(word: Word, commits: Vec<String>) -> Self {
        Self {
            word,
            commits,
            ends: None,
            toss: None,
            value: None,
        }
    }

    /// The command that says it.
    pub fn name(&self) -> &'static str {
        self.value.as_ref().map_or(self.word.name(), |_| "value")
    }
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
    fn name(self) -> &'static str {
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
    /// Starts of the probe that have no outcome here: they ended the search, or tried the user's files.
    pub aborted_runs: u64,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// Why it stopped before the runs gave the confidence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_early: Option<String>,
    pub explanation: Vec<Experiment>,
    /// What `--explain` cost in this command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explaining: Option<Spent>,
    /// Whether every step of `--explain` got to its end.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub explained: bool,
    /// What a final verdict was about. Journals 1 and 2 lack it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Box<Report>>,
    /// What was found inside the culprit, or could be. It is no part of `result`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub descent: Option<Box<Descent>>,
}

impl Stop {
    pub fn is_final(&self) -> bool {
        is_final(self.verdict)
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
