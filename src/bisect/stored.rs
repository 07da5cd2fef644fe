//! What the journal of a search for a commit holds. Every field here is a released format.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::finding::Spent;
use super::report::{Experiment, Report, Verdict};
use super::stored_trial::{StoredFollowUp, StoredToss, StoredTrial};
use crate::config::{Options, Range, Settings};
use crate::engine::bisect::{Commits, Test, TestNames, Trial};
use crate::engine::search::Observation;
use crate::journal::{Contents, Event, Journal, Run, SearchDir};
use crate::repo::bisect_log::Terms;

/// Far more than any suite has. A higher number is damage, and would fill the memory.
const MOST_TESTS: Test = 1 << 24;

/// The options that say what a verdict must hold. With others, `resume` has nothing to search for.
const QUESTION: &[&str] = &["Range", "-deepen", "Certainty", "Judging", "each-test"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Entry {
    /// A command took the search up. Its settings hold from here on.
    Begin(Box<Begin>),
    /// The ends moved: an old one was found by stepping back, or a mark was doubted.
    Ends(Ends),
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
    FollowUp(StoredFollowUp),
    Said(Said),
    /// Takes back the last `Said` that still stands.
    Undo,
    Stop(Stop),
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
    pub by_hand: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ends {
    /// Empty while the search steps back for one.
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
}

impl Stop {
    pub fn is_final(&self) -> bool {
        is_final(self.verdict)
    }
}

/// A stored search, less what was undone.
pub struct Stored {
    pub dir: SearchDir,
    /// The last that was stored.
    pub begin: Begin,
    /// What its options come to.
    pub settings: Settings,
    pub entries: Vec<Entry>,
    pub tests: TestNames,
    /// Tests whose names were on a damaged line.
    pub lost_tests: BTreeSet<Test>,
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
            tests: TestNames::default(),
            lost_tests: BTreeSet::new(),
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

    /// Windows and NFS do not remove a folder while a file in it is open.
    pub fn close(self) -> SearchDir {
        self.dir
    }

    pub fn append(&mut self, entry: Entry) -> Result<()> {
        if let Some(journal) = &mut self.journal {
            journal.append(&entry)?;
        }
        self.apply(entry)
    }

    /// Stores a run, after the names of the tests that are new in it.
    pub fn append_run(&mut self, run: &Run<Trial>, commits: &Commits) -> Result<Run<String>> {
        let known = self.tests.all().len();
        let tests = self.tests.results(&run.observation.tests);
        if let names @ [_, ..] = &self.tests.all()[known..] {
            self.append(Entry::Tests {
                names: names.to_vec(),
                first: known as Test,
            })?;
        }
        let observation = Observation {
            tests: Vec::new(),
            ..run.observation.clone()
        };
        let stored = Run {
            run: run.run,
            subject: commits.id(run.subject.commit),
            observation,
        };
        self.append(Entry::Run(
            StoredTrial::new(stored.clone(), run.subject.clone(), tests, commits).into(),
        ))?;
        Ok(stored)
    }

    fn apply(&mut self, entry: Entry) -> Result<()> {
        match &entry {
            Entry::Begin(begin) => {
                self.settings = begin.options.settings()?;
                self.begin = (**begin).clone();
            }
            Entry::Tests { names, first } => {
                self.mark_tests_as_lost(*first);
                for name in names {
                    self.tests.number(name);
                }
            }
            Entry::Run(trial) => {
                let tests = trial.tests();
                let passed = tests.passed.iter().map(|&(_, last)| last);
                let highest = passed.chain(tests.failed).max();
                let needed = highest.map_or(0, |test| test.saturating_add(1));
                ensure!(
                    needed <= MOST_TESTS,
                    "{} is damaged. Start again with --fresh",
                    self.dir.journal().display()
                );
                self.mark_tests_as_lost(needed);
            }
            Entry::History { .. } => self
                .entries
                .retain(|earlier| !matches!(earlier, Entry::History { .. })),
            Entry::Undo => self.take_back_last_said(),
            _ => {}
        }
        self.entries.push(entry);
        Ok(())
    }

    /// Keeps the numbers below `count` that have no name from being given to other tests.
    fn mark_tests_as_lost(&mut self, count: Test) {
        for test in self.tests.all().len() as Test..count.min(MOST_TESTS) {
            self.tests.number(&format!("\0{test}"));
            self.lost_tests.insert(test);
        }
    }

    /// What the search concluded from it goes with it.
    fn take_back_last_said(&mut self) {
        let is_said = |entry: &Entry| matches!(entry, Entry::Said(_));
        let Some(said) = self.entries.iter().rposition(is_said) else {
            return;
        };
        let later = self.entries.split_off(said).into_iter().skip(1);
        self.entries
            .extend(later.filter(|it| !matches!(it, Entry::FollowUp(_) | Entry::Ends(_))));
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

    pub fn trials(&self) -> impl DoubleEndedIterator<Item = &StoredTrial> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Run(trial) => Some(&**trial),
            _ => None,
        })
    }

    pub fn runs(&self) -> impl DoubleEndedIterator<Item = &Run<String>> {
        self.trials().map(|trial| &trial.run)
    }

    /// The unit of the numbers that were measured or told; `None` if there are none.
    pub fn unit(&self) -> Option<&str> {
        self.entries.iter().find_map(|entry| match entry {
            Entry::Run(trial) => Some(&*trial.run.observation.measurement.as_ref()?.unit),
            Entry::Said(said) => Some(&*said.value.as_ref()?.1),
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

    /// The verdict that ended the search, unless it has learned or been asked anything new since.
    pub fn final_stop(&self) -> Option<&Stop> {
        let is_begin = |entry: &Entry| matches!(entry, Entry::Begin(_));
        let last = self.entries.iter().rposition(|entry| !is_begin(entry))?;
        let Entry::Stop(stop) = &self.entries[last] else {
            return None;
        };
        let Entry::Begin(then) = self.entries[..last].iter().rfind(|entry| is_begin(entry))? else {
            return None;
        };
        let asks_the_same = then.options.only(QUESTION) == self.begin.options.only(QUESTION);
        (stop.is_final() && asks_the_same).then_some(stop)
    }

    pub fn is_finished(&self) -> bool {
        self.final_stop().is_some()
    }

    /// The results of `--history` that count.
    pub fn history(&self) -> Option<&Entry> {
        let mut entries = self.entries.iter();
        entries.find(|entry| matches!(entry, Entry::History { .. }))
    }

    /// The toss of each confirming run, whether a worker or a person made it.
    pub fn tosses(&self) -> impl Iterator<Item = &StoredToss> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Run(trial) => trial.toss.as_ref(),
            Entry::Said(said) => said.toss.as_ref(),
            _ => None,
        })
    }

    pub fn has_follow_ups(&self) -> bool {
        let mut entries = self.entries.iter();
        entries.any(|entry| matches!(entry, Entry::FollowUp(_)))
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
                Entry::Run(it) => Some(it.run.observation.started + it.run.observation.seconds()),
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
