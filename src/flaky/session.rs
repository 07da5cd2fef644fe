//! Running one of the searches on one commit: the stored runs first, then new ones.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::stored_trial::{self, StoredTrial};
use super::user_tree::has_changed_since;
use crate::config::{self, Options, Settings};
use crate::engine::search::{Observation, Outcome, Search};
use crate::journal::{Run, SearchDir};
use crate::output::Context;
use crate::output::numbers::duration;
use crate::output::ui::Ui;
use crate::probe::{Job, Secrets};
use crate::reduce::{Fingerprint, StoredRuns};
use crate::repo::Repo;
use crate::text::count;
use crate::workers::driver::{Driver, Ending, Host};
use crate::workers::probe_setup::ProbeSetup;

/// Written whenever a command leaves its runs. Later changes to the tree are the user's.
const LEFT_MARK: &str = "left";

/// A run may hang once it has taken this many seconds, and many times as long as any other.
const HANGS_AFTER: f64 = 60.0;

/// The flags over `bisect.toml`, less the keys of `ignored` and those that only a search of
/// commits has a use for.
pub fn settings(
    context: &mut Context,
    flags: &Options,
    repo: Option<&Repo>,
    ignored: &[&str],
) -> Result<Settings> {
    let of_searches = [
        "Output",
        "Measuring",
        "each-test",
        "in-place",
        "no-checkout",
    ];
    let options = config::resolve(flags.clone(), repo.and_then(Repo::top))?;
    let options = options.without(&of_searches).without(ignored);
    let settings = flags.clone().or(options).settings()?;
    anyhow::ensure!(
        (1e-4..1.0).contains(&settings.certainty.min_rate),
        "--min-rate must be at least 0.0001 and below 1"
    );
    context.json |= settings.state.json;
    Ok(settings)
}

/// `git culprit run` with these options and this probe, as words. Secrets are masked.
pub fn search_command(options: &Options, probe: &[String], settings: &Settings) -> Vec<String> {
    let words = ["git", "culprit", "run"].map(String::from).into_iter();
    let typed = |flag: String| match flag.split_once('=') {
        Some((flag, value)) => flag_with_value(flag, value),
        None => vec![flag],
    };
    let words = words.chain(options.flags().into_iter().flatten().flat_map(typed));
    let probe = probe
        .split_first()
        .map(|_| "--".to_owned())
        .into_iter()
        .chain(probe.to_vec());
    masked(words.chain(probe), settings)
}

/// As people type it: in two words, unless the value would pass for a flag.
pub fn flag_with_value(flag: &str, value: &str) -> Vec<String> {
    match value.starts_with('-') {
        true => vec![format!("{flag}={value}")],
        false => vec![flag.into(), value.into()],
    }
}

/// Results are shared, and the user's shell may have expanded a secret into any word.
pub fn masked(words: impl IntoIterator<Item = String>, settings: &Settings) -> Vec<String> {
    let variables = settings.probe.env.iter();
    let variables = variables.map(|(name, value)| (name.clone(), Some(value.into())));
    let secrets = Secrets::of(&Vec::from_iter(variables));
    words.into_iter().map(|word| secrets.mask(&word)).collect()
}

/// What a command adds to its search.
pub trait Inquiry {
    type Search: Search<Subject: Serialize + DeserializeOwned>;

    /// Where in the state folder its runs are kept.
    const FOLDER: &str;

    fn search(&self, seed: u64) -> Self::Search;

    fn job(&self, subject: &SubjectOf<Self>) -> Job;

    /// May decide a run's outcomes again.
    fn judge(&self, _observation: &mut Observation) {}

    /// What the search has found and is doing, to follow the count of runs.
    fn activity(&self, search: &Self::Search, pending: &[SubjectOf<Self>]) -> String;
}

type SubjectOf<I> = <<I as Inquiry>::Search as Search>::Subject;

pub struct Session<'a> {
    pub settings: &'a Settings,
    pub repo: Option<&'a Repo>,
    pub setup: &'a ProbeSetup,
    /// Whether runs are made in a checkout, and not in the user's tree.
    pub checks_out: bool,
    /// Of all beside the probe that gives a run its meaning.
    pub fingerprint: Fingerprint,
}

/// A search with its runs.
pub struct Stored<I: Inquiry> {
    pub search: I::Search,
    pub runs: Vec<Run<SubjectOf<I>>>,
    pub store: StoredRuns<StoredTrial<SubjectOf<I>>>,
}

impl Session<'_> {
    /// The search, with the runs that an unfinished command has left.
    pub fn open<I: Inquiry>(&self, context: &mut Context, inquiry: &I) -> Result<Stored<I>> {
        let fingerprint = self.fingerprint.clone().with(self.setup.fingerprint());
        let open = |settings| StoredRuns::open(settings, self.repo, I::FOLDER, fingerprint.clone());
        let (mut store, mut runs) = open(self.settings)?;
        let mut fresh = self.settings.clone();
        if !runs.is_empty() && self.tree_has_changed(&store.dir)? {
            (context.ui)
                .note("Files have changed since the unfinished runs, so this starts again.");
            drop(store);
            fresh.state.fresh = true;
            (store, runs) = open(&fresh)?;
        }
        let (mut search, runs) = (inquiry.search(store.seed), stored_trial::restore(runs));
        for run in &runs {
            search.observe(&run.subject, &run.observation);
        }
        Ok(Stored {
            search,
            runs,
            store,
        })
    }

    fn tree_has_changed(&self, dir: &SearchDir) -> Result<bool> {
        let Some(top) = self.repo.and_then(Repo::top).filter(|_| !self.checks_out) else {
            return Ok(false);
        };
        // A killed command leaves no mark, but each run's start has changed the folder of logs.
        let traces = [dir.path().join(LEFT_MARK), dir.logs()];
        let times = traces.iter().flat_map(|path| path.metadata()?.modified());
        times
            .max()
            .map_or(Ok(true), |time| has_changed_since(top, time))
    }

    /// Makes runs until the search is over or must stop.
    pub fn run<I: Inquiry>(
        &self,
        context: &mut Context,
        inquiry: &I,
        stored: &mut Stored<I>,
    ) -> Result<Ending> {
        let Stored {
            search,
            runs,
            store,
        } = stored;
        if !runs.is_empty() {
            let runs = count(runs.len(), "run");
            (context.ui).note(&format!("Going on after {runs}; --fresh starts again."));
        }
        let driver = Driver {
            budget: self.settings.budget,
            seed: store.seed,
            first_run: store.dir.next_run(runs.iter().map(|run| run.run)),
            signal: context.signal,
        };
        let repo = self.repo.filter(|_| self.checks_out);
        let mut workers = self.setup.start(self.settings, repo, &store.dir.logs())?;
        let mut host = InquiryHost {
            inquiry,
            ui: context.ui,
            last_result: self.settings.judging.timeout.is_none().then(Instant::now),
            runs,
            store,
        };
        driver.drive(search, &mut *workers, &mut host)
    }
}

impl<I: Inquiry> Stored<I> {
    /// The path of a run's log.
    pub fn log(&self, observation: &Observation) -> Option<PathBuf> {
        let log = self.store.dir.logs().join(observation.log.as_ref()?);
        let here = std::env::current_dir().unwrap_or_default();
        Some(log.strip_prefix(here).map_or(log.clone(), Path::to_owned))
    }

    pub fn seconds(&self) -> f64 {
        let seconds = self.runs.iter().map(|run| run.observation.seconds());
        seconds.fold(0.0, |sum, seconds| sum + seconds)
    }

    /// What the runs have warned of, and why the last untestable one was so.
    pub fn warnings(&self) -> Vec<String> {
        let seen = || self.runs.iter().map(|run| &run.observation);
        let mut warnings: Vec<String> = Vec::new();
        for warning in seen().flat_map(|seen| &seen.warnings) {
            if !warnings.contains(warning) {
                warnings.push(warning.clone());
            }
        }
        let untestable = Vec::from_iter(seen().filter_map(|seen| match &seen.outcomes[..] {
            [Outcome::Untestable { reason }] => Some((reason, seen)),
            _ => None,
        }));
        if let Some((reason, seen)) = untestable.last() {
            let mut warning = format!(
                "{} of {} could not be judged. In the last, {}.",
                untestable.len(),
                count(self.runs.len(), "run"),
                reason.trim_end_matches('.')
            );
            if let Some(log) = self.log(seen) {
                warning += &format!(" Its output is in {}", log.display());
            }
            warnings.push(warning);
        }
        warnings
    }

    /// To be called last, once all reports are written. Returns the exit status.
    pub fn leave(self, ending: &Ending, status: u8) -> Result<u8> {
        match ending {
            Ending::Finished => self.store.mark_finished()?,
            _ => fs::write(self.store.dir.path().join(LEFT_MARK), "\n")?,
        }
        Ok(match ending {
            Ending::Interrupted { signal } => 128 + *signal as u8,
            _ => status,
        })
    }
}

/// Why the runs ended early, and how to go on.
pub fn stopped_early(ending: &Ending) -> Option<String> {
    let cause = match ending {
        Ending::Finished => return None,
        Ending::Aborted { reason } => return Some(format!("Stopped: {reason}")),
        Ending::OutOfRuns => "--max-runs is spent",
        Ending::OutOfTime => "--max-time is spent",
        Ending::Interrupted { .. } => "It was interrupted",
    };
    Some(format!("{cause}. The same command goes on from here."))
}

struct InquiryHost<'a, I: Inquiry> {
    inquiry: &'a I,
    ui: &'a mut dyn Ui,
    /// `None` where there is no need to warn of a run that hangs.
    last_result: Option<Instant>,
    runs: &'a mut Vec<Run<SubjectOf<I>>>,
    store: &'a mut StoredRuns<StoredTrial<SubjectOf<I>>>,
}

impl<I: Inquiry> Host<I::Search> for InquiryHost<'_, I> {
    fn job(&mut self, _: &I::Search, subject: &SubjectOf<I>) -> Result<Job> {
        Ok(self.inquiry.job(subject))
    }

    fn judge(&self, observation: &mut Observation) {
        self.inquiry.judge(observation);
    }

    fn record(&mut self, run: &Run<SubjectOf<I>>) -> Result<()> {
        self.store
            .record(&stored_trial::store(run, self.runs.last()))?;
        self.runs.push(run.clone());
        self.last_result = self.last_result.map(|_| Instant::now());
        Ok(())
    }

    fn waiting(&mut self, search: &mut I::Search, pending: &[SubjectOf<I>]) {
        let runs = count(self.runs.len(), "run");
        let activity = self.inquiry.activity(search, pending);
        self.ui.activity(&format!("{runs}: {activity}"));
        let waited = self
            .last_result
            .map_or(0.0, |time| time.elapsed().as_secs_f64());
        let mut others = self.runs.iter().map(|run| run.observation.seconds());
        if waited > HANGS_AFTER && self.runs.len() > 1 && others.all(|it| waited > 20.0 * it) {
            self.last_result = None;
            self.ui.warn(&format!(
"a run has taken {}, far longer than any other. If it hangs, press Ctrl-C and go on \
                 with --timeout, and with --on-timeout fail if the hang is the bug",
duration(waited)));
        }
    }

    fn warn(&mut self, message: &str) {
        self.ui.warn(message);
    }
}
