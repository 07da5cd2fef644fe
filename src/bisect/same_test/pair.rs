//! What a culprit and its parent were tested with, and the jobs that test them again.

use crate::bisect::hangs::silence_of_hang;
use crate::bisect::judgement::{has_failed, has_passed};
use crate::bisect::selection::usual_words;
use crate::bisect::stored::Stored;
use crate::engine::search::{FailedCase, Observation};
use crate::journal::Run;
use crate::probe::{Job, Patience, Substitutes};
use crate::repo::Repo;
use crate::sys::files::FileCopy;
use crate::workers::probe_setup::ProbeSetup;

/// Makes a run that the search does not count.
pub type RunAside<'a> = &'a mut dyn FnMut(Job) -> Option<Observation>;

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
    given: Vec<FileCopy>,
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

    /// The given files, as `run` had them.
    pub fn files_of(&self, run: &Run<String>) -> Option<Vec<FileCopy>> {
        let (sought, way) = (self.stored.judgement.failures(), run.observation.way);
        let mut files = self.given.clone();
        for file in &mut files {
            file.bytes =
                self.setup
                    .file_as_tested(self.repo, &run.subject, &file.path, &sought, way)?;
        }
        Some(files)
    }

    /// The job that repeats `run` with other copies of some files.
    pub fn again(&self, run: &Run<String>, files: Vec<FileCopy>) -> Job {
        let way = run.observation.way;
        Job {
            clean: run.observation.clean,
            substitutes: Some(Substitutes { way, files }),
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
