//! Undoing the culprit on the new end, and judging whether the failure rate goes back.

use anyhow::{Result, bail, ensure};

use super::extra_runs::{ExtraRuns, JobRuns, failures};
use super::step_result::StepResult;
use crate::engine::stats::{Tally, ln_evidence_of_difference};
use crate::probe::Job;
use crate::text::short_id;

const REVERTED: usize = 0;
const UNCHANGED: usize = 1;

/// With fewer runs to compare them with, even many reverted runs prove little.
const LEAST_CONTROL: u64 = 4;

pub fn whole(extra: &mut ExtraRuns) -> Result<StepResult> {
    let id = &extra.finding.culprit.id;
    check(extra, id, short_id(id))
}

/// Reverts only `patch`, a part of the culprit.
pub fn part(extra: &mut ExtraRuns, patch: &[u8]) -> Result<StepResult> {
    let tree = extra
        .finding
        .repo
        .patched_tree(extra.finding.parent()?, patch)?;
    let mut found = check(extra, &tree, "only the hunks found below")?;
    found.experiment += " The whole commit cannot be reverted and tested there.";
    Ok(found)
}

/// Undoes the change from the culprit's parent to `changed`.
fn check(extra: &mut ExtraRuns, changed: &str, name: &str) -> Result<StepResult> {
    let (finding, report) = (extra.finding, extra.finding.report);
    let patch = finding.repo.diff(Some(changed), finding.parent()?, 3)?;
    ensure!(!patch.is_empty(), "the commit changes no file.");
    let end = &report.range.new;
    let unchanged = Job::at_commit(end.clone());
    let reverted = Job {
        patch: Some(patch),
        ..unchanged.clone()
    };
    let (old, new) = finding.sides();
    let judge = Judge {
        old,
        new,
        fix: report.range.fix,
        confidence: Some(report.confidence).filter(|_| !finding.trusts_single_runs()),
    };
    let at_end = report.commits.iter().find(|commit| commit.id == *end);
    let at_end = at_end.map_or_else(Tally::default, |commit| Tally {
        passes: commit.runs - commit.skips - commit.failures,
        failures: commit.failures,
    });
    // A later commit could have hidden the change, so the end itself must have shown it.
    let is_shown = |seen: &[JobRuns]| judge.symptoms(at_end + seen[UNCHANGED].tally) > 0;
    let doing = format!("Reverting {name} on {}", short_id(end));
    let seen = extra.trials(&doing, &[reverted, unchanged], |seen| {
        let (reverted, control) = (seen[REVERTED].tally, seen[UNCHANGED].tally);
        let is_decided = judge.judge(reverted, control) != Effect::Unclear;
        let lacks_control = !is_decided && (new + control).runs() < LEAST_CONTROL;
        if reverted.runs() > 0 && (!is_shown(seen) || lacks_control) {
            Some(UNCHANGED)
        } else {
            (!is_decided).then_some(REVERTED)
        }
    })?;
    if let Some(reason) = seen[REVERTED].untestable() {
        bail!("the revert cannot be tested on {}: {reason}", short_id(end));
    }
    let (reverted, control) = (seen[REVERTED].tally, seen[UNCHANGED].tally);
    let verdict = match (judge.judge(reverted, control), judge.fix) {
        _ if !is_shown(&seen) => "Undecided: the new end did not show the change even unreverted",
        (Effect::Undone, false) => "Confirmed: the failure goes away",
        (Effect::Undone, true) => "Confirmed: the failure comes back",
        (Effect::Partial, _) => "Partly confirmed: the failure rate does not go all the way back",
        (Effect::Nothing, false) => {
            "Refuted: it still fails, so a later commit has a part in it too"
        }
        (Effect::Nothing, true) => "Refuted: it still passes, so a later commit fixes it too",
        (Effect::Unclear, _) => "Undecided: these runs are too few to tell",
    };
    Ok(StepResult {
        experiment: format!("Ran the probe on {} with {name} reverted.", short_id(end)),
        result: format!(
            "{verdict}. Reverted, {}; with the commit, {}; before it, {}.",
            failures(reverted),
            failures(new + control),
            failures(old)
        ),
        detail: None,
    })
}

#[derive(Debug, PartialEq)]
enum Effect {
    Undone,
    Partial,
    Nothing,
    Unclear,
}

/// Compares reverted runs with those that the search made on either side of the change.
struct Judge {
    old: Tally,
    new: Tally,
    fix: bool,
    /// `None` trusts single runs.
    confidence: Option<f64>,
}

impl Judge {
    /// The runs that ended as the change makes them end.
    fn symptoms(&self, tally: Tally) -> u64 {
        if self.fix {
            tally.passes
        } else {
            tally.failures
        }
    }

    /// The test holds however often it is looked at, so runs can stop as soon as it is met.
    fn shows_more(&self, more: Tally, less: Tally) -> bool {
        let is_more = self.symptoms(more) * less.runs() > self.symptoms(less) * more.runs();
        let suffices =
            |confidence: f64| ln_evidence_of_difference(more, less) > -(1.0 - confidence).ln();
        is_more && self.confidence.is_none_or(suffices)
    }

    fn judge(&self, reverted: Tally, control: Tally) -> Effect {
        match (
            self.shows_more(self.new + control, reverted),
            self.shows_more(reverted, self.old),
        ) {
            (true, false) => Effect::Undone,
            (true, true) => Effect::Partial,
            (false, true) => Effect::Nothing,
            (false, false) => Effect::Unclear,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 400 checks end in each of `Undone` and `Nothing`.
    fn endings(old: f64, new: f64, reverted: f64) -> (usize, usize) {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = |rate: f64, runs| (0..runs).map(|_| Tally::of(random.f64() < rate)).sum();
        let (mut undone, mut nothing) = (0, 0);
        for _ in 0..400 {
            let judge = Judge {
                old: draw(old, 100),
                new: draw(new, 100),
                fix: new < old,
                confidence: Some(0.95),
            };
            let mut tally = Tally::default();
            let mut effects = (0..200).map(|_| {
                tally += draw(reverted, 1);
                judge.judge(tally, Tally::default())
            });
            let effect = effects.find(|effect| *effect != Effect::Unclear);
            undone += usize::from(effect == Some(Effect::Undone));
            nothing += usize::from(effect == Some(Effect::Nothing));
        }
        (undone, nothing)
    }

    #[test]
    fn a_flaky_probe_rarely_misleads_the_check() {
        for (old, new) in [(0.0, 0.25), (0.05, 0.4), (0.5, 0.0), (0.0, 1.0)] {
            let (undone, nothing) = endings(old, new, old);
            assert!(
                undone >= 380 && nothing <= 20,
                "{old} {new}: {undone} {nothing}"
            );
            let (undone, nothing) = endings(old, new, new);
            assert!(
                nothing >= 380 && undone <= 20,
                "{old} {new}: {undone} {nothing}"
            );
        }
    }
}
