//! Telling a probe that fails from one that could not run.

use anyhow::{Result, bail};

use super::error::TrialError;
use super::runner::TrialRunner;
use crate::engine::search::{Observation, Outcome};
use crate::probe::{End, Job, Probed, Trial};
use crate::sys::paths::has_folder;
use crate::text::short_id;

impl TrialRunner {
    /// The run's outcomes, once it is clear that they come from the probe and not from its absence.
    pub(super) fn conclude(
        &mut self,
        trial: &Trial,
        probed: Probed,
        seen: &mut Observation,
    ) -> Result<Vec<Outcome>> {
        let at = trial
            .job
            .commit
            .as_ref()
            .map_or(String::new(), |id| format!("at {}, ", short_id(id)));
        let log = self
            .shown_logs
            .join(seen.log.as_deref().unwrap_or_default());
        // An old commit's packages may lack the program, which is no better than a failed install.
        if let Some(missing) = &probed.missing
            && self
                .dependencies
                .as_ref()
                .is_some_and(|it| it.are_its_own())
        {
            seen.probe_starts = 0;
            let reason = format!("with its own packages, {missing} was not found");
            return Ok(vec![Outcome::Untestable { reason }]);
        }
        if could_not_run(&probed) && !self.known_to_run {
            self.check(trial, &probed, seen)?;
        }
        if let Some(missing) = &probed.missing {
            seen.warnings
                .push(format!("Commits that lack {missing} count as untestable."));
            let reason = format!("{missing} was not found");
            return Ok(vec![Outcome::Untestable { reason }]);
        }
        let is_doubtful = could_not_run(&probed) && trial.job.commit.is_some();
        seen.measurement = probed.seen.measurement;
        seen.failed_cases = probed.seen.failed_cases;
        seen.broken_parts = probed.seen.broken_parts;
        seen.reach = probed.seen.reach;
        seen.tests = probed.seen.tests;
        seen.test_ids = probed.seen.test_ids;
        seen.conditions = probed.seen.conditions;
        seen.warnings.extend(probed.seen.warnings);
        let outcomes = probed.outcomes.map_err(|error| {
            TrialError::Probe(format!("{at}{error:#}. Its output is in {}", log.display()))
        })?;
        if is_doubtful && matches!(outcomes[..], [Outcome::Fail { .. }]) {
            seen.warnings.push(
                "Status 126 or 127 often means that a command is missing or not executable, and \
                 not that a test failed."
                    .into(),
            );
        }
        Ok(outcomes)
    }

    /// As git does, takes a first 126 or 127 for a result only if the passing end gives another.
    fn check(&mut self, trial: &Trial, probed: &Probed, seen: &mut Observation) -> Result<()> {
        let passing = self
            .plan
            .passing
            .clone()
            .filter(|_| trial.job.commit.is_some());
        let Some(passing) = passing else {
            // A patch under test may be what removes the script.
            let is_ours =
                probed.missing.is_some() || matches!(probed.ran.end, End::NotStarted { .. });
            let is_own_tree = trial.job.commit.is_none() && self.checkout.is_some();
            if is_ours && trial.job.patch.is_none() && !is_own_tree {
                bail!(cannot_run(probed, trial.job.commit.as_deref(), ""));
            }
            return Ok(());
        };
        let there = Job::at_commit(passing.clone());
        let refusal = |probed| cannot_run(probed, Some(&passing), ", where it should pass");
        if (&trial.job.commit, &trial.job.patch) == (&there.commit, &None) {
            bail!(refusal(probed));
        }
        let (status, log, way) = (seen.status, seen.log.clone(), seen.way);
        let trial = Trial {
            job: there,
            ..*trial
        };
        let second = self.attempt(&trial, "-check", seen)?;
        (seen.status, seen.log, seen.way) = (status, log, way);
        if let Ok(second) = &second
            && (second.missing.is_some() || second.ran.end.status() == status)
        {
            bail!(refusal(second));
        }
        self.known_to_run = true;
        Ok(())
    }
}

fn could_not_run(probed: &Probed) -> bool {
    probed.missing.is_some() || matches!(probed.ran.end.status(), Some(126 | 127))
}

fn cannot_run(probed: &Probed, commit: Option<&str>, remark: &str) -> TrialError {
    let status = probed.ran.end.status().unwrap_or_default();
    let said = match probed.ran.last_line() {
        line if line.is_empty() => line,
        line => format!(": {line}"),
    };
    let advice = match &probed.missing {
        Some(script) if has_folder(script) || script.contains('.') => {
            format!("; if {script} is not in every commit, name it with --pin")
        }
        _ => String::new(),
    };
    TrialError::Probe(match commit {
        Some(commit) => format!(
            "the probe cannot run at {}{remark} (status {status}{said}). Check the command{advice}",
            short_id(commit)
        ),
        None => format!("the probe cannot run (status {status}{said}). Check the command"),
    })
}
