//! What a culprit and its parent were tested with, and the jobs that test them again.

use std::path::Path;

use crate::bisect::hangs::silence_of_hang;
use crate::bisect::judgement::{Helpers, fails_as, has_failed, has_passed, signature};
use crate::bisect::selection::usual_words;
use crate::bisect::stored::{Stop, Stored};
use crate::engine::search::{FailedCase, Observation, Outcome, Reach};
use crate::journal::Run;
use crate::probe::{Job, Patience, Substitutes, test_is_absent};
use crate::repo::Repo;
use crate::sys::files::FileCopy;
use crate::workers::probe_setup::ProbeSetup;

/// At most so often may a flaky failure hide in all those runs, and so lose its verdict.
const CHANCE_OF_HIDING: f64 = 0.01;

/// Why a culprit cannot be named yet.
pub enum Doubt {
    Stop(Box<Stop>),
    /// Older commits must be given these. The note tells the user why.
    Helpers(Helpers, String),
}

/// Makes a run that the search does not count.
pub type RunAside<'a> = &'a mut dyn FnMut(Job) -> Option<Observation>;

/// Something that a run may show.
type Sign<'a> = fn(&Pair<'a>, &Observation) -> bool;

/// A culprit and its parent, as they were tested.
pub struct Pair<'a> {
    pub repo: &'a Repo,
    pub stored: &'a Stored,
    pub setup: &'a ProbeSetup,
    /// The culprit's last failure.
    pub failure: &'a Run<String>,
    /// The parent's last pass.
    pub pass: &'a Run<String>,
    /// The followed cases that fail at the culprit. There are none if the runner names none.
    pub failing: Vec<FailedCase>,
    /// Today's copies of the files that bring checkouts the failing test.
    pub given: Vec<FileCopy>,
    /// The words that most runs add to the command.
    selecting: Vec<String>,
}

impl<'a> Pair<'a> {
    /// `None` if no test is given to them, or one of the two runs is lacking.
    pub fn of(
        repo: &'a Repo,
        stored: &'a Stored,
        setup: &'a ProbeSetup,
        culprit: &str,
        parent: &str,
    ) -> Option<Self> {
        let selecting = usual_words(stored);
        let is_selected = !selecting.is_empty();
        let usual = || {
            stored
                .runs()
                .filter(|it| it.observation.selected == is_selected)
        };
        let failure = usual().rfind(|it| it.subject == culprit && has_failed(&it.observation))?;
        let pass = usual().rfind(|it| it.subject == parent && has_passed(&it.observation))?;
        let mut failing = stored.judgement.failures();
        failing.retain(|case| failure.observation.fails_in(case));
        let given = setup.given_test_files(&failing);
        (!given.is_empty()).then_some(Self {
            repo,
            stored,
            setup,
            failure,
            pass,
            failing,
            given,
            selecting,
        })
    }

    /// The given files, as `run` had them. `None` if it lacked one.
    pub fn files_of(&self, run: &Run<String>) -> Option<Vec<FileCopy>> {
        let files = self.as_tested(run, &self.given);
        files.iter().all(|it| !it.bytes.is_empty()).then_some(files)
    }

    /// These files as `run` had them. One that it lacked is empty.
    pub fn as_tested(&self, run: &Run<String>, files: &[FileCopy]) -> Vec<FileCopy> {
        let (sought, way) = (self.stored.judgement.failures(), run.observation.way);
        with_bytes(files, |path| {
            self.setup
                .file_as_tested(self.repo, &run.subject, path, &sought, way)
        })
    }

    /// The culprit's own copies of these files. One that it lacks is empty.
    pub fn as_committed(&self, files: &[FileCopy]) -> Vec<FileCopy> {
        with_bytes(files, |path| {
            self.repo.file_at(&self.failure.subject, path).ok()?
        })
    }

    /// Whether `job` comes out so in every one of as many runs as it takes a flaky failure to show.
    pub fn is_always(&self, job: Job, is_so: Sign<'a>, run: RunAside) -> bool {
        (0..self.runs_needed()).all(|_| run(job.clone()).is_some_and(|seen| is_so(self, &seen)))
    }

    /// Whether it does in any of them.
    pub fn is_ever(&self, job: Job, is_so: Sign<'a>, run: RunAside) -> bool {
        let mut runs = (0..self.runs_needed()).map_while(|_| run(job.clone()));
        runs.any(|seen| is_so(self, &seen))
    }

    fn runs_needed(&self) -> u32 {
        let there = self
            .stored
            .runs()
            .filter(|it| it.subject == self.failure.subject);
        let (runs, passes) = there.fold((0.0, 0.0), |(runs, passes), it| {
            (runs + 1.0, passes + f64::from(!has_failed(&it.observation)))
        });
        // Laplace's rule keeps a few failures in a row from seeming certain.
        let chance_of_pass: f64 = (passes + 1.0) / (runs + 2.0);
        CHANCE_OF_HIDING.log(chance_of_pass).ceil() as u32
    }

    /// Whether a run has failed just as the culprit did.
    pub fn shows_failure(&self, seen: &Observation) -> bool {
        let at_culprit = &self.failure.observation;
        if self.failing.is_empty() {
            return signature(at_culprit).is_some_and(|wanted| fails_as(seen, wanted));
        }
        let mut alike = seen
            .failed_cases
            .iter()
            .filter(|it| it.is_among(&at_culprit.failed_cases));
        alike.any(|case| self.failing.iter().any(|it| it.is_same_case(case)))
    }

    /// Other cases may well fail with another commit's file, and the commit's own may lack the selected one.
    pub fn lacks_failure(&self, seen: &Observation) -> bool {
        has_passed(seen)
            || matches!(&seen.outcomes[..], [Outcome::Untestable { reason }] if test_is_absent(reason))
            || self.names_every_failure(seen)
                && !self.failing.is_empty()
                && !self.failing.iter().any(|case| seen.fails_in(case))
    }

    pub fn names_every_failure(&self, seen: &Observation) -> bool {
        seen.reach == Reach::AllCases && seen.broken_parts == self.failure.observation.broken_parts
    }

    /// The job that repeats `run` with other copies of some files.
    /// An empty helper is removed. An empty test file stays, since the command may name it.
    pub fn again(&self, run: &Run<String>, mut files: Vec<FileCopy>) -> Job {
        let way = run.observation.way;
        let is_lacked = |file: &mut FileCopy| {
            file.bytes.is_empty() && self.given.iter().all(|it| it.path != file.path)
        };
        let removed = files.extract_if(.., is_lacked).map(|it| it.path).collect();
        Job {
            clean: run.observation.clean,
            substitutes: Some(Substitutes {
                way,
                files,
                removed,
            }),
            // The failure may be a hang, and another commit's test may bring one.
            patience: Patience {
                idle: None,
                busy: silence_of_hang(self.stored).filter(|_| !self.stored.has_timeout()),
            },
            test_ids: run.observation.test_ids.clone(),
            selecting: self.selecting.clone(),
            sought: self.stored.judgement.failures(),
            ..Job::at_commit(run.subject.clone())
        }
    }
}

fn with_bytes(files: &[FileCopy], read: impl Fn(&Path) -> Option<Vec<u8>>) -> Vec<FileCopy> {
    let copies = files.iter().map(|file| FileCopy {
        bytes: read(&file.path).unwrap_or_default(),
        ..file.clone()
    });
    copies.collect()
}
