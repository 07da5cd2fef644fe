//! What the steps after a verdict know of the search.

use std::path::Path;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::hangs::silence_of_hang;
use super::report::{Culprit, Descent, Experiment, Report};
use super::stored::Stored;
use crate::config::{Budget, Options, Settings};
use crate::engine::search::Observation;
use crate::journal::{Run, SearchDir};
use crate::output::Context;
use crate::probe::{Job, Patience};
use crate::repo::Repo;
use crate::workers::probe_setup::ProbeSetup;

/// A search that has found its culprit.
pub struct Finding<'a> {
    pub repo: &'a Repo,
    pub settings: &'a Settings,
    pub setup: &'a ProbeSetup,
    pub dir: &'a SearchDir,
    pub report: &'a Report,
    pub culprit: &'a Culprit,
    stored: &'a Stored,
}

impl<'a> Finding<'a> {
    pub(super) fn new(
        repo: &'a Repo,
        stored: &'a Stored,
        setup: &'a ProbeSetup,
        report: &'a Report,
        culprit: &'a Culprit,
    ) -> Self {
        Self {
            repo,
            settings: &stored.settings,
            setup,
            dir: &stored.dir,
            report,
            culprit,
            stored,
        }
    }

    /// Whether the search came to build each commit from nothing, with its own packages.
    pub fn builds_clean(&self) -> bool {
        self.stored.needs_clean_builds()
    }

    /// The job, with all that the search has learned of how to run the probe.
    pub fn as_searched(&self, job: Job) -> Job {
        let seeks_hang = self.stored.judgement.seeks_hang;
        Job {
            clean: self.builds_clean(),
            sought: self.stored.judgement.failures(),
            broken_parts: self.stored.judgement.broken_parts(),
            selecting: super::selection::usual_words(self.stored),
            patience: Patience {
                idle: None,
                busy: seeks_hang.then(|| silence_of_hang(self.stored)).flatten(),
            },
            ..job
        }
    }

    /// Makes a later run count as one of the search would: by the user's failure, and not by any.
    pub fn judge(&self, seen: &mut Observation) {
        let place = self.stored.runs_as_made.len();
        seen.outcomes = self.stored.judgement.outcomes(place, seen);
    }

    /// Gives a checkout of `commit` the tests that the search carried to it.
    pub fn carry_into(&self, root: &Path, commit: &str) -> Result<()> {
        let run = self.stored.runs().rfind(|run| run.subject == commit);
        let way = run.map_or(0, |run| run.observation.way);
        self.setup
            .carry_into(root, &self.stored.judgement.failures(), way)
    }

    /// The names of the cases by which runs are judged.
    pub fn cases(&self) -> Vec<&str> {
        self.stored.judgement.cases()
    }

    pub fn parent(&self) -> Result<&str> {
        match self.culprit.parents.first() {
            Some(parent) => Ok(parent),
            None => bail!("the commit has no parent to compare it with."),
        }
    }
}

/// What `--explain` cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spent {
    pub runs: u64,
    pub builds: u64,
    pub seconds: f64,
}

#[derive(Default)]
pub struct Explanation {
    pub steps: Vec<Experiment>,
    pub spent: Spent,
    /// Whether a budget or a signal kept a step from finishing.
    pub is_cut_short: bool,
}

/// The steps after a verdict. They are built on the search, so the command line hands them in.
#[derive(Clone, Copy)]
pub struct Explainer {
    /// Those of `--explain`, given the runs of the search and what is left of its budget.
    pub steps: fn(&mut Context, &Finding, &[&Run<String>], Budget) -> Explanation,
    /// The one that costs no run, if it has something to say.
    pub logs: fn(&SearchDir, &Report, &[&Run<String>]) -> Option<Experiment>,
}

/// Goes on inside the culprit. It returns what is left of the budget too.
pub type Descend = fn(&mut Context, &Finding, &Options, Budget) -> (Descent, Budget);

impl Explainer {
    /// With this, no verdict is explained.
    pub const NONE: Self = Self {
        steps: |_, _, _, _| Explanation::default(),
        logs: |_, _, _| None,
    };
}
