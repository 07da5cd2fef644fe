//! Finding, for each commit, a way to carry the tests in which they run.

use anyhow::Result;

use super::misfit::Misfit;
use super::runner::{Attempt, TrialRunner};
use crate::engine::search::Observation;
use crate::probe::{Progress, Trial};

impl TrialRunner {
    /// Prepares the checkout and runs the probe. `label` sets this attempt's logs apart from others
    /// of the same trial.
    ///
    /// Only a test that does not fit the commit is tried in another way. To try any failure again
    /// would make a flaky test look better at some commits than at others.
    pub(super) fn attempt(
        &mut self,
        trial: &Trial,
        label: &str,
        seen: &mut Observation,
    ) -> Result<Attempt> {
        let Some(commit) = &trial.job.commit else {
            return self.attempt_one_way(trial, label, seen);
        };
        let asked = trial.job.substitutes.as_ref().map(|it| it.way);
        let known = asked.or(self.best_ways.get(commit).copied());
        self.pins.way = known.unwrap_or(0);
        seen.way = self.pins.way;
        let mut best = self.attempt_one_way(trial, label, seen)?;
        if known.is_some() || self.pins.count_ways() < 2 {
            return Ok(best);
        }
        let mut furthest = self.progress(trial, &best, seen);
        let misfit = self.misfit(trial, &best);
        if misfit
            .as_ref()
            .is_some_and(|it| self.lasting_misfits.contains(it))
            || furthest == Progress::FailsOtherwise && !self.repeats(trial, label, &best, seen)?
        {
            furthest = Progress::Ran;
        }
        let mut is_lasting = furthest != Progress::Ran;
        let limit = trial.job.patience_in_other_ways;
        let mut impatient = trial.clone();
        impatient.job.patience.busy = trial.job.patience.busy.or(limit);
        for way in 1..self.pins.count_ways() {
            // The ways after the second only help a test that cannot start.
            if furthest == Progress::Ran || furthest == Progress::FailsOtherwise && way > 1 {
                break;
            }
            tracing::debug!(way, "carrying the tests in another way");
            let (status, log) = (seen.status, seen.log.clone());
            (self.pins.way, self.prepared) = (way, None);
            let label = format!("{label}-way{}", way + 1);
            let next = self.attempt_one_way(&impatient, &label, seen)?;
            let progress = self.progress(trial, &next, seen);
            let was_ended = limit.is_some() && next.is_ok() && seen.status.is_none();
            is_lasting &= progress == furthest
                && (progress == Progress::FailsOtherwise || self.misfit(trial, &next) == misfit);
            if progress > furthest && !was_ended {
                (best, seen.way, furthest) = (next, way, progress);
            } else {
                (seen.status, seen.log, self.prepared) = (status, log, None);
            }
        }
        if is_lasting && trial.job.patch.is_none() {
            self.lasting_misfits.extend(misfit);
        }
        // A patch may be what keeps the test from running, and the next one may not.
        if furthest == Progress::Ran || trial.job.patch.is_none() {
            self.best_ways.insert(commit.clone(), seen.way);
        }
        Ok(best)
    }

    fn misfit(&self, trial: &Trial, attempt: &Attempt) -> Option<Misfit> {
        match attempt {
            Ok(probed) => Misfit::of_run(probed, &self.root(&trial.job)),
            Err(reason) => Misfit::of_build(reason),
        }
    }

    /// Whether one more run fails exactly as `first` did. A misfit does, and a flaky test may not.
    fn repeats(
        &mut self,
        trial: &Trial,
        label: &str,
        first: &Attempt,
        seen: &mut Observation,
    ) -> Result<bool> {
        let (status, log) = (seen.status, seen.log.clone());
        let second = self.attempt_one_way(trial, &format!("{label}-again"), seen)?;
        (seen.status, seen.log) = (status, log);
        Ok(matches!((first, &second), (Ok(a), Ok(b)) if a.seen.failed_cases == b.seen.failed_cases))
    }

    fn progress(&self, trial: &Trial, attempt: &Attempt, seen: &Observation) -> Progress {
        if let Ok(probed) = attempt {
            return match probed.progress() {
                _ if probed.fails_only_in(&trial.job.broken_parts) => Progress::Ran,
                Progress::Ran if probed.fails_otherwise(&trial.job.sought) => {
                    Progress::FailsOtherwise
                }
                // The new end names its failure, so this run has not come as far.
                Progress::Ran if !trial.job.sought.is_empty() && probed.fails_without_cases() => {
                    Progress::NotStarted
                }
                progress => progress,
            };
        }
        // Builds are dear, so one that fails is made again only if its errors name a carried file.
        let output = self.last_log(seen);
        let output = String::from_utf8_lossy(&output);
        let files = self.plan.probe.carried.files.iter();
        let mut names = files.filter_map(|file| file.today.path.file_name()?.to_str());
        if names.any(|name| output.contains(name)) || self.pins.way > 0 {
            Progress::NotStarted
        } else {
            Progress::Ran
        }
    }
}
