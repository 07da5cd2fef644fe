//! What the steps after a verdict know of the search.

use anyhow::{Result, bail};

use super::report::{Culprit, Rate, Report};
use crate::config::Options;
use crate::engine::stats::Tally;
use crate::journal::SearchDir;
use crate::repo::Repo;
use crate::workers::probe_setup::Rig;

/// A search that has found its culprit.
pub struct Case<'a> {
    pub repo: &'a Repo,
    pub options: &'a Options,
    pub rig: &'a Rig,
    pub dir: &'a SearchDir,
    pub report: &'a Report,
    pub culprit: &'a Culprit,
}

impl Case<'_> {
    pub fn parent(&self) -> Result<&str> {
        match self.culprit.parents.first() {
            Some(parent) => Ok(parent),
            None => bail!("the commit has no parent to compare it with."),
        }
    }

    /// The search's runs before and after the change.
    pub fn sides(&self) -> (Tally, Tally) {
        let tally = |rate: &Rate| Tally {
            passes: rate.runs - rate.failures,
            failures: rate.failures,
        };
        (tally(&self.report.rates.old), tally(&self.report.rates.new))
    }

    pub fn trusts_single_runs(&self) -> bool {
        self.options.deterministic == Some(true)
    }
}
