//! A stored search: its journal, and what the events in it come to.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::hints::Prior;
use super::judgement::{Judgement, Rules, Spoiled};
pub use super::stored_events::{Begin, Ends, Entry, Said, Stop, Symptoms, Word};
use super::stored_trial::{StoredToss, StoredTrial};
use crate::config::{Options, Settings};
use crate::engine::bisect::{Commits, Test, TestNames, Trial};
use crate::engine::search::Observation;
use crate::journal::{Contents, Journal, Run, SearchDir};
use crate::sys::signals::is_fault;

/// Far more than any suite has. A higher number is damage, and would fill the memory.
const MOST_TESTS: Test = 1 << 24;

/// The options that say what a verdict must hold. With others, `resume` has nothing to search for.
const QUESTION: &[&str] = &["Range", "-deepen", "Certainty", "Judging", "each-test"];

/// A stored search, less what was undone.
pub struct Stored {
    pub dir: SearchDir,
    /// The last that was stored.
    pub begin: Begin,
    /// What its options come to.
    pub settings: Settings,
    /// The runs among them have the outcomes that they count as today.
    pub entries: Vec<Entry>,
    /// Every run, with the outcomes that its worker gave it.
    pub runs_as_made: Vec<Run<String>>,
    pub judgement: Judgement,
    rules: Rules,
    /// Rises whenever entries come to mean something else, so that they must be replayed.
    pub revision: u64,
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
            runs_as_made: Vec::new(),
            judgement: Judgement::default(),
            rules: Rules::default(),
            revision: 0,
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
        stored.read_runs();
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
        let counted_a_rate = self.counts_a_rate();
        self.apply(entry)?;
        self.read_runs();
        self.revision += u64::from(counted_a_rate != self.counts_a_rate());
        Ok(())
    }

    /// Gives each run the outcomes that it counts as. Usually that concerns only the last.
    fn read_runs(&mut self) {
        let judgement = self.current_judgement();
        let has_changed = judgement != self.judgement;
        let mut is_revised = judgement.seeks_hang != self.judgement.seeks_hang;
        self.judgement = judgement;
        let made = self.runs_as_made.iter().enumerate().rev();
        let entries = self.entries.iter_mut().enumerate().rev();
        let last = entries.len().saturating_sub(1);
        let counted = entries.filter_map(|(place, entry)| match entry {
            Entry::Run(trial) => Some((place == last, &mut trial.run.observation)),
            _ => None,
        });
        let due = if has_changed { usize::MAX } else { 1 };
        for ((is_new, counted), (place, made)) in counted.zip(made).take(due) {
            let outcomes = self.judgement.outcomes(place, &made.observation);
            is_revised |= !is_new && outcomes != counted.outcomes;
            counted.outcomes = outcomes;
            counted.measurement = made.observation.measurement.clone();
            if self.judgement.seeks_hang || counted.outcomes.is_empty() {
                counted.measurement = None;
            }
        }
        self.revision += u64::from(is_revised);
    }

    fn current_judgement(&self) -> Judgement {
        if self.was_finished_earlier() {
            return Judgement::default();
        }
        self.judgement_between(&self.ends())
    }

    /// What the runs would count as in a search between these ends.
    pub fn judgement_between(&self, Ends { old, new }: &Ends) -> Judgement {
        let (new, rules) = (std::slice::from_ref(new), self.rules.clone());
        if self.settings.range.seeks_fix() {
            Judgement::new(&self.runs_as_made, rules, old, new)
        } else {
            Judgement::new(&self.runs_as_made, rules, new, old)
        }
    }

    /// Stores a run, after the names of the tests that are new in it. Returns it as it counts.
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
        let counted = self.runs().next_back().filter(|it| it.run == run.run);
        Ok(counted.cloned().unwrap_or(stored))
    }

    fn apply(&mut self, entry: Entry) -> Result<()> {
        match &entry {
            Entry::Begin(begin) => self.take_begin(begin)?,
            Entry::Hints(prior) => {
                self.revision += u64::from(self.prior().unwrap_or(&Prior::default()) != prior);
            }
            Entry::Symptoms(_) => self.revision += 1,
            Entry::Spoiled { cause, .. } => match cause {
                Spoiled::Leftovers => self.rules.needs_clean_builds = true,
                Spoiled::Selection => self.rules.needs_whole_runs = true,
                Spoiled::Crowding | Spoiled::Unbuilt(_) | Spoiled::Helpers(_) => {
                    self.rules.first_unspoiled = self.runs_as_made.len()
                }
            },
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
                self.runs_as_made.push(trial.run.clone());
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

    fn take_begin(&mut self, begin: &Begin) -> Result<()> {
        let settings = begin.options.settings()?;
        let has_new_limit = settings.judging.timeout != self.settings.judging.timeout;
        let judges_several = settings.probe.each_test || settings.probe.test.len() > 1;
        if begin.options.has("on-timeout") || judges_several {
            self.rules.first_hang = None;
        } else if has_new_limit || self.runs_as_made.is_empty() {
            self.rules.first_hang = Some(self.runs_as_made.len());
        }
        self.rules.written_cases.clone_from(&begin.written_cases);
        self.rules.added_cases.extend(begin.added_cases.clone());
        self.rules.former_names.extend(begin.former_names.clone());
        self.rules.has_timeout = settings.judging.timeout.is_some();
        (self.settings, self.begin) = (settings, begin.clone());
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
            .extend(later.filter(|it| !matches!(it, Entry::FollowUp(_) | Entry::Ends { .. })));
    }

    pub fn ends(&self) -> Ends {
        let moved = self.entries.iter().rev().find_map(Entry::ends);
        moved.cloned().unwrap_or_else(|| self.widest_ends())
    }

    /// The ends before any guess or step back has moved them.
    pub fn widest_ends(&self) -> Ends {
        let mut ends = Ends::of(&self.settings.range);
        for entry in &self.entries {
            if let Entry::Spoiled {
                cause: Spoiled::Helpers(helpers),
                ..
            } = entry
            {
                ends.new.clone_from(&helpers.commit);
            }
        }
        ends
    }

    pub fn symptoms(&self) -> impl Iterator<Item = &Symptoms> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Symptoms(symptoms) => Some(symptoms),
            _ => None,
        })
    }

    /// Those that count.
    pub fn trials(&self) -> impl DoubleEndedIterator<Item = &StoredTrial> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Run(trial) if !trial.run.observation.outcomes.is_empty() => Some(&**trial),
            _ => None,
        })
    }

    pub fn runs(&self) -> impl DoubleEndedIterator<Item = &Run<String>> {
        self.trials().map(|trial| &trial.run)
    }

    /// The runs as they were made, since the search last dropped all that it had.
    pub fn recent_runs_as_made(&self) -> &[Run<String>] {
        &self.runs_as_made[self.rules.first_unspoiled..]
    }

    pub fn has_run(&self, id: &str) -> bool {
        self.runs().any(|run| run.subject == id)
    }

    pub fn has_timeout(&self) -> bool {
        self.rules.has_timeout
    }

    /// Whether a run that times out may be taken for the failure.
    pub fn may_seek_hang(&self) -> bool {
        self.rules.first_hang.is_some()
    }

    /// Whether a crash may yet be taken for the failure.
    pub fn may_seek_crash(&self) -> bool {
        !self.begin.options.has("on-crash")
    }

    /// Whether the end that should fail has crashed, and no option says yet what a crash means.
    pub fn has_first_crash(&self, end: &str) -> bool {
        let mut at_end = self.runs().filter(|run| run.subject == end);
        self.may_seek_crash() && at_end.any(|run| run.observation.status.is_some_and(is_fault))
    }

    /// The unit of the numbers that were measured or told; `None` if there are none.
    pub fn unit(&self) -> Option<&str> {
        self.entries.iter().find_map(|entry| match entry {
            Entry::Run(trial) => Some(&*trial.run.observation.measurement.as_ref()?.unit),
            Entry::Said(said) => Some(&*said.value.as_ref()?.1),
            _ => None,
        })
    }

    /// Whether the number is so much a second, of which more is better unless the user says not.
    pub fn counts_a_rate(&self) -> bool {
        let options = &self.begin.options;
        let has_said = options.has("higher-is-better") || options.has("find");
        !has_said
            && !self.was_finished_earlier()
            && self.unit().is_some_and(|it| it.ends_with("/s"))
    }

    /// Whether journal 1 or 2 holds its verdict. That rests on the runs as they were made.
    fn was_finished_earlier(&self) -> bool {
        self.final_stop().is_some_and(|stop| stop.result.is_none())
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
        // `--descend` changes the search itself only for a culprit that is a merge.
        let culprit = stop
            .result
            .as_ref()
            .and_then(|result| result.culprit.as_ref());
        let mut question = QUESTION.to_vec();
        if culprit.is_some_and(|culprit| culprit.parents.len() == 1) {
            question.push("-descend");
        }
        let asks_the_same = then.options.only(&question) == self.begin.options.only(&question);
        (stop.is_final() && asks_the_same).then_some(stop)
    }

    pub fn is_finished(&self) -> bool {
        self.final_stop().is_some()
    }

    pub fn needs_clean_builds(&self) -> bool {
        self.rules.needs_clean_builds
    }

    pub fn prior(&self) -> Option<&Prior> {
        self.entries.iter().rev().find_map(|entry| match entry {
            Entry::Hints(prior) => Some(prior),
            _ => None,
        })
    }

    /// Whether a person has said that this commit cannot be tested.
    pub fn is_skipped(&self, id: &str) -> bool {
        self.entries.iter().any(|entry| {
            matches!(entry, Entry::Said(said) if said.word == Word::Skip && said.commits.iter().any(|it| it == id))
        })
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
