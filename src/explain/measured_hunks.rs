//! The hunks of a culprit that move a number.
//!
//! A part counts if it takes the number past the middle of the step. The machine's speed can change
//! and mislead that, so the result must then beat the parent by coin, or the work is done again.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::effect::{drift, level};
use super::extra_runs::ExtraRuns;
use super::hunks::{self, Part, Way};
use super::trials::{Next, Seen};
use crate::engine::reduce::{Method, Proof, Units};
use crate::engine::search::{Observation, Outcome};
use crate::probe::Job;
use crate::reduce::{OutcomeRule, PatchUnit, read_change};

/// A machine whose speed changes during this many attempts will not calm down.
const ATTEMPTS: u32 = 3;

/// A part that shows less than this share of the step, after this many runs of each side, is wrong.
const LEAST_SHARE: f64 = 0.3;
const RUNS_TO_REFUTE: usize = 6;

pub fn of_number(extra: &mut ExtraRuns) -> Result<Part> {
    let effect = extra.effect;
    let before = level(&effect.before).context("the parent was not measured.")?;
    let is_exact = extra.finding.report.deterministic || effect.noise == 0.0;
    // The median of this many runs is on the wrong side of the middle about once in 50.
    let wanted = (5.2 * effect.noise / effect.step())
        .powi(2)
        .clamp(3.0, 15.0);
    let runs = if is_exact { 1 } else { wanted as u64 | 1 };
    let method = Method {
        deterministic: true,
        same_failure: false,
        proof: Proof::Vote {
            runs,
            needed: runs / 2 + 1,
        },
        ..Method::default()
    };
    let parent = Job::at_commit(extra.finding.parent()?.into());
    // Lines out of their hunk can be slow for a reason of their own, so they are the last resort.
    let (whole, _) = read_change(
        extra.finding.repo,
        extra.finding.parent()?,
        &extra.finding.culprit.id,
        PatchUnit::Hunk,
    )?;
    let finest = if whole.count() > 1 {
        PatchUnit::Hunk
    } else {
        PatchUnit::Line
    };
    let first_run = extra.spent().runs;
    for _ in 0..if is_exact { 1 } else { ATTEMPTS } {
        let now = if is_exact {
            before
        } else {
            measure(extra, &parent, runs)?
        };
        let step = drift(before, now) * effect.step();
        let apply = |seen: &mut Observation, _: &Path| {
            if let Some(measured) = &seen.measurement {
                seen.outcomes = vec![Outcome::from_failed((measured.value - now) / step >= 0.5)];
            }
        };
        let rule = OutcomeRule {
            name: format!("half of the step, in {runs} runs"),
            apply: &apply,
        };
        let Ok(mut part) = hunks::reduce(extra, Way::Applied, method.clone(), rule, finest)? else {
            continue;
        };
        if is_exact || part.is_whole() || confirm(extra, &parent, &mut part, step)? {
            part.runs = part.runs.max(extra.spent().runs - first_run);
            return Ok(part);
        }
    }
    bail!(
        "no part of the commit showed {} steadily on its parent. The machine may be too busy.",
        effect.name()
    )
}

/// The median of a few new runs.
fn measure(extra: &mut ExtraRuns, parent: &Job, runs: u64) -> Result<f64> {
    let jobs = std::slice::from_ref(parent);
    let seen = extra.trials("Measuring the parent again", 0.5, jobs, |seen| {
        (seen.finished() < runs as usize).then_some(Next::Run(0))
    })?;
    let reason = seen.jobs[0].untestable().unwrap_or_default();
    level(&seen.jobs[0].readings).with_context(|| format!("the parent gave no number: {reason}"))
}

/// Puts the part to the coin against the parent. Returns false if it does not have the effect.
fn confirm(extra: &mut ExtraRuns, parent: &Job, part: &mut Part, step: f64) -> Result<bool> {
    let effect = extra.effect;
    let stake = (1.0 - extra.finding.report.confidence) / f64::from(ATTEMPTS);
    let patched = Job {
        patch: Some(part.diff.render().0),
        ..parent.clone()
    };
    let doing = "Comparing the parent with and without that part";
    let seen = extra.trials(doing, 1.0, &[parent.clone(), patched], |seen| {
        (!is_refuted(seen, step)).then_some(Next::Toss { subject: 1, stake })
    });
    let seen = match seen {
        Ok(seen) if is_refuted(&seen, step) => return Ok(false),
        Ok(seen) => seen,
        Err(error) => {
            part.remark = format!(" This is not confirmed: {error:#}");
            return Ok(true);
        }
    };
    part.remark = if seen.draws.proves(&1, stake) {
        format!(
            " Confirmed by coin: with that part, {}; without it, {}.",
            effect.describe(&seen.jobs[1].readings),
            effect.describe(&seen.jobs[0].readings)
        )
    } else {
        " This is not confirmed: the runs by coin were too few to tell.".into()
    };
    Ok(true)
}

fn is_refuted(seen: &Seen, step: f64) -> bool {
    let levels = level(&seen.jobs[0].readings).zip(level(&seen.jobs[1].readings));
    seen.jobs
        .iter()
        .all(|job| job.readings.len() >= RUNS_TO_REFUTE)
        && levels.is_some_and(|(without, with)| (with - without) / step < LEAST_SHARE)
}
