//! Searches that are parts of a larger question, such as which package broke a test.
//!
//! Each part is an ordinary stored search, in a folder below that of the question. Its commits are
//! a submodule's, or stand for the steps of a line. A function says what is tested for each.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::drive::{Start, carry_on};
use super::finding::Explainer;
use super::project::{Project, StandIns, Tested, WhatIsTested};
use super::report::names::Names;
use super::report::{Report, Searched, Verdict};
use super::result::last_report;
use super::stored::{Begin, Entry, Stored};
use crate::config::{Budget, Options};
use crate::journal::{SearchDir, Store};
use crate::output::Context;
use crate::output::ui::{Progress, Ui};
use crate::probe::Job;
use crate::repo::Repo;
use crate::sys::clock::now;
use crate::sys::files::write_atomically;
use crate::workers::probe_setup::ProbeSetup;

/// The options of the question that mean nothing to its parts.
const NOT_FOR_PARTS: &[&str] = &[
    "Range",
    "Output",
    "Budget",
    "history",
    "prior",
    "hint",
    "hint-file",
    "fresh",
    "search",
    "-find",
    "-all-steps",
    "-events",
];

/// In the folder of a part that searches a line: its commits, and the names that they stand for.
const LINE: &str = "line.git";
const NAMES: &str = "names.json";

/// One thing that a line of them is searched over.
pub struct Step {
    pub name: String,
    key: String,
}

impl Step {
    /// `meaning` tells it from others of that name, so that a part is resumed only if it is the same.
    pub fn new(name: String, meaning: &str) -> Self {
        let key = hex::encode(Sha256::digest(format!("{name}\0{meaning}")));
        Self { name, key }
    }
}

/// What a part's answer is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AnswerFor {
    /// It is reported, so it needs the confidence and the coin.
    Verdict,
    /// It only shapes a later part, which gives the verdict and makes up for a wrong guess.
    Guess,
}

/// What the parts of a question cost together.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub runs: u64,
    pub builds: u64,
    pub seconds: f64,
}

/// What one part searches, and where it is stored.
struct Subject {
    dir: SearchDir,
    repo: Repo,
    ends: [String; 2],
    tested: WhatIsTested,
    names: Option<Rc<Names>>,
}

pub struct Parts<'a, 'c> {
    pub context: &'a mut Context<'c>,
    pub options: Options,
    pub setup: ProbeSetup,
    /// Given to the setup, the build and the probe, and never stored.
    pub variables: Vec<(String, String)>,
    /// Whether each checkout starts from nothing, and gets the packages that it asks for.
    pub builds_clean: bool,
    /// Whether one side is expected to fail always and the other never. That spares the repeats by
    /// which each part would learn it again. If it is wrong, it costs runs and nothing else.
    pub seems_steady: bool,
    /// The repository that workers check out. Without one, they run where the user stood.
    tested: Option<Repo>,
    dir: SearchDir,
    budget: Budget,
    started: Instant,
    /// What this command has spent of the budget.
    new_runs: u64,
    /// By the number of each part that was asked for.
    costs: BTreeMap<u64, Cost>,
    /// What the user has been told already, or need not be.
    told: HashSet<String>,
}

impl<'a, 'c> Parts<'a, 'c> {
    /// `dir` is the folder of the question. The caller holds the lock of its store.
    pub fn new(
        context: &'a mut Context<'c>,
        dir: &SearchDir,
        options: &Options,
        setup: ProbeSetup,
        tested: Option<Repo>,
        budget: Budget,
    ) -> Self {
        Self {
            context,
            options: options.clone().without(NOT_FOR_PARTS),
            told: setup
                .adapted()
                .into_iter()
                .chain(setup.warnings())
                .collect(),
            setup,
            variables: Vec::new(),
            builds_clean: false,
            seems_steady: false,
            tested,
            dir: dir.clone(),
            budget,
            started: Instant::now(),
            new_runs: 0,
            costs: BTreeMap::new(),
        }
    }

    pub fn dir(&self) -> &SearchDir {
        &self.dir
    }

    pub fn budget_left(&self) -> Budget {
        let seconds = self.started.elapsed().as_secs_f64();
        self.budget.less(self.new_runs, seconds)
    }

    pub fn cost(&self) -> Cost {
        let mut total = Cost::default();
        for cost in self.costs.values() {
            total.runs += cost.runs;
            total.builds += cost.builds;
            total.seconds += cost.seconds;
        }
        total
    }

    /// Searches `steps`, of which the first is the old end and the last the new one. Returns the
    /// result in their names, and the place of the culprit.
    pub fn search_line(
        &mut self,
        searched: Searched,
        steps: &[Step],
        purpose: AnswerFor,
        tested: impl Fn(usize) -> Result<Tested> + 'static,
    ) -> Result<(Report, Option<usize>)> {
        let keys = String::from_iter(steps.iter().map(|step| &*step.key));
        let dir = self.folder_of(&format!("{purpose:?} {keys}"))?;
        if !dir.path().join(NAMES).exists() {
            Repo::create_line(&dir.path().join(LINE), steps.len())?;
            let names = Vec::from_iter(steps.iter().map(|step| &step.name));
            let names = serde_json::to_vec(&(searched, names))?;
            write_atomically(&dir.path().join(NAMES), &names)?;
        }
        let (repo, ids, names) = open_line(&dir)?;
        let places: HashMap<String, usize> = ids.iter().cloned().zip(0..).collect();
        let tested = Rc::new(move |id: &str| tested(places[id]));
        // Commits that mean nothing give no hints.
        let mut options = self.options.clone().with("no-hints", [true]);
        if purpose == AnswerFor::Guess {
            options = options.with("confirm", ["off"]);
        }
        let line = Subject {
            dir,
            repo,
            ends: [ids[0].clone(), ids[ids.len() - 1].clone()],
            tested,
            names: Some(Rc::clone(&names)),
        };
        // Single runs are enough for a guess, but not for saying that there is no culprit.
        let is_measured = options.settings()?.probe.measuring.metric().is_some();
        let mut guess = None;
        if purpose == AnswerFor::Guess && self.seems_steady && !is_measured {
            guess = Some(self.search(&line, options.clone().with("deterministic", [true]))?);
        }
        let report = match guess {
            Some(guess) if guess.verdict != Verdict::NoChange => guess,
            _ => self.search(&line, options)?,
        };
        let culprit = report.culprit.as_ref();
        let place = culprit.and_then(|culprit| ids.iter().position(|id| *id == culprit.id));
        Ok((names.report(&report)?, place))
    }

    /// Searches the commits of `repo` between the `ends`, first along the mainline.
    pub fn search_range(
        &mut self,
        repo: &Repo,
        ends: [&str; 2],
        tested: impl Fn(&str) -> Result<Tested> + 'static,
    ) -> Result<Report> {
        let range = Subject {
            dir: self.folder_of(&format!("{ends:?} {:?}", tested(ends[0])?))?,
            repo: repo.clone(),
            ends: ends.map(String::from),
            tested: Rc::new(tested),
            names: None,
        };
        self.search(&range, self.options.clone().with("descend", [true]))
    }

    /// The folder of the part that `key` describes. It is made if there is none.
    fn folder_of(&self, key: &str) -> Result<SearchDir> {
        let store = store_of(&self.dir);
        let key = Sha256::digest(key);
        let key_file = |dir: &SearchDir| dir.path().join("key");
        for dir in store.searches() {
            if std::fs::read(key_file(&dir)).is_ok_and(|stored| stored == key[..]) {
                return Ok(dir);
            }
        }
        let dir = store.create()?;
        write_atomically(&key_file(&dir), &key)?;
        Ok(dir)
    }

    fn search(&mut self, subject: &Subject, options: Options) -> Result<Report> {
        let (dir, [old, new]) = (subject.dir.clone(), &subject.ends);
        let stand_ins = StandIns {
            repo: self.tested.clone(),
            tested: Rc::clone(&subject.tested),
            variables: self.variables.clone(),
            builds_clean: self.builds_clean,
            names: subject.names.clone(),
        };
        let Budget { runs, time } = self.budget_left();
        // A limit of no time at all cannot be written as an option.
        let time = time.map(|time| time.max(Duration::from_millis(1)).as_secs_f64());
        let mut options = options.with("good", [old]).with("bad", [new]);
        let settings = options.settings()?;
        let has_rates = options.has("old-rate") || options.has("new-rate");
        if self.seems_steady && !has_rates && settings.probe.measuring.metric().is_none() {
            let old_rate = u8::from(settings.range.seeks_fix());
            options = options.with("old-rate", [old_rate]);
            options = options.with("new-rate", [1 - old_rate]);
        }
        // With one seed for all, each part would toss the same coins.
        let seed = settings.state.seed.unwrap_or(0);
        let options = options.with("seed", [seed.wrapping_add(dir.number())]);
        let options = options.with("max-runs", runs).with("max-time", time);
        let project = Project {
            repo: subject.repo.clone(),
            settings: options.settings()?,
            options,
            store: store_of(&self.dir),
            stand_ins: Some(stand_ins),
            descend: None,
        };
        let mut setup = self.setup.clone();
        let passing = if project.settings.range.seeks_fix() {
            new
        } else {
            old
        };
        setup.passing = project.job(Job::at_commit(passing.into()))?.commit;
        setup.save(&dir)?;
        let mut stored = begin(dir, &project.options)?;
        project.store.set_current(&stored.dir)?;

        let runs_before = runs_in(&stored);
        let names = project
            .stand_ins
            .as_ref()
            .and_then(|it| it.names.as_deref());
        let mut context = Context {
            ui: &mut PartUi {
                ui: self.context.ui,
                names,
                told: &mut self.told,
            },
            signal: self.context.signal,
            json: self.context.json,
        };
        let start = Start::default();
        let finished = carry_on(
            &mut context,
            &project,
            &mut stored,
            setup,
            start,
            Explainer::NONE,
        );
        self.new_runs += runs_in(&stored) - runs_before;
        let cost = self.costs.entry(stored.dir.number()).or_default();
        cost.runs = runs_in(&stored);
        let mut report = finished?.report;
        (cost.runs, cost.builds, cost.seconds) = (report.runs, report.builds, report.seconds);
        self.seems_steady = report.verdict == Verdict::Found && report.is_steady();
        // Whoever asked the question has given these.
        let of_setup = self.setup.warnings();
        report.warnings.retain(|it| !of_setup.contains(it));
        Ok(report)
    }
}

fn store_of(question: &SearchDir) -> Store {
    Store::new(question.path().join("parts"))
}

/// Opens the search in `dir`, or starts it, under these options.
fn begin(dir: SearchDir, options: &Options) -> Result<Stored> {
    let begin = Begin {
        at: now(),
        options: options.clone(),
        fingerprint: Some(String::new()),
        ..Begin::default()
    };
    if !dir.journal().exists() {
        return Stored::create(dir, begin);
    }
    let mut stored = Stored::open(dir)?;
    stored.append(Entry::Begin(Box::new(begin)))?;
    Ok(stored)
}

fn runs_in(stored: &Stored) -> u64 {
    let starts = stored.runs().map(|run| run.observation.probe_starts);
    starts.map(u64::from).sum()
}

fn open_line(dir: &SearchDir) -> Result<(Repo, Vec<String>, Rc<Names>)> {
    let (repo, ids) = Repo::open_line(&dir.path().join(LINE))?;
    let stored = std::fs::read(dir.path().join(NAMES))?;
    let (searched, names): (Searched, Vec<String>) = serde_json::from_slice(&stored)?;
    let names = Names::new(searched, &ids, &names);
    Ok((repo, ids, Rc::new(names)))
}

/// The folder with the output of the last part's runs.
pub fn logs(question: &SearchDir) -> Option<PathBuf> {
    Some(store_of(question).current()?.logs())
}

/// Where the last part of a question stands, with the runs of all its parts. `None` before the first.
pub fn standing(question: &SearchDir) -> Result<Option<Report>> {
    let store = store_of(question);
    let Some(dir) = store.current() else {
        return Ok(None);
    };
    let (repo, _, names) = open_line(&dir)?;
    let mut report = names.report(&last_report(&repo, &Stored::read(dir.clone())?)?)?;
    for other in store.searches().into_iter().filter(|other| *other != dir) {
        report.further_runs += runs_in(&Stored::read(other)?);
    }
    report.runs += report.further_runs;
    Ok(Some(report))
}

/// Passes on what a part says, once, and in the names of what it searches.
struct PartUi<'a> {
    ui: &'a mut dyn Ui,
    names: Option<&'a Names>,
    told: &'a mut HashSet<String>,
}

impl PartUi<'_> {
    fn news(&mut self, message: &str) -> Option<String> {
        if self.told.contains(message) {
            return None;
        }
        let named = self.names.map(|names| names.message(message));
        let message = named.unwrap_or_else(|| message.into());
        (!message.is_empty() && self.told.insert(message.clone())).then_some(message)
    }
}

impl Ui for PartUi<'_> {
    fn print(&mut self, text: &str) {
        self.ui.print(text);
    }

    fn note(&mut self, message: &str) {
        if let Some(message) = self.news(message) {
            self.ui.note(&message);
        }
    }

    fn warn(&mut self, message: &str) {
        if let Some(message) = self.news(message) {
            self.ui.warn(&message);
        }
    }

    fn activity(&mut self, line: &str) {
        self.ui.activity(line);
    }

    fn progress(&mut self, progress: &Progress) {
        let mut progress = progress.clone();
        if let Some(names) = self.names {
            let leader = progress.leader.iter_mut().map(|(leader, _)| &mut leader.id);
            let last = progress.last.iter_mut().map(|(id, _)| id);
            for id in progress.testing.iter_mut().chain(leader).chain(last) {
                *id = names.of(id).to_owned();
            }
        }
        self.ui.progress(&progress);
    }
}
