//! Undoing the culprit on the new end, and seeing by coin whether its effect goes away.

use anyhow::{Result, bail, ensure};

use super::effect::{Effect, drift, level};
use super::extra_runs::ExtraRuns;
use super::step_result::StepResult;
use super::trials::{Next, Seen};
use crate::probe::Job;
use crate::text::short_id;

/// The jobs. Each but the last is the control of an experiment against the next.
const PARENT: usize = 0;
const REVERTED: usize = 1;
const UNCHANGED: usize = 2;

/// A difference below this share of the commit's own step is not worth runs to prove.
const NOTABLE: f64 = 0.25;

/// The reduction that follows needs at least as many runs.
const SHARE_OF_BUDGET: f64 = 0.5;

pub fn whole(extra: &mut ExtraRuns) -> Result<StepResult> {
    let id = &extra.finding.culprit.id;
    check(extra, id, short_id(id))
}

/// Reverts only `patch`, a part of the culprit.
pub fn part(extra: &mut ExtraRuns, patch: &[u8]) -> Result<StepResult> {
    let finding = extra.finding;
    let tree = finding.repo.patched_tree(finding.parent()?, patch)?;
    let mut found = check(extra, &tree, "only the hunks found below")?;
    found.experiment += " The whole commit cannot be reverted and tested there.";
    Ok(found)
}

/// Undoes the change from the culprit's parent to `changed`.
fn check(extra: &mut ExtraRuns, changed: &str, name: &str) -> Result<StepResult> {
    let (finding, effect) = (extra.finding, extra.effect);
    if let Some(later) = finding.report.taken_back_by() {
        bail!(
            "{} has taken back some or all of its step.",
            short_id(&later.id)
        );
    }
    let patch = finding.repo.diff(Some(changed), finding.parent()?, 3)?;
    ensure!(!patch.is_empty(), "the commit changes no file.");
    let unchanged = Job::at_commit(finding.report.range.new.clone());
    let reverted = Job {
        patch: Some(patch),
        ..unchanged.clone()
    };
    let jobs = [
        Job::at_commit(finding.parent()?.into()),
        reverted,
        unchanged,
    ];
    let judge = RevertJudge {
        effect,
        stake: (!finding.report.deterministic).then_some(1.0 - finding.report.confidence),
    };
    let end = short_id(&finding.report.range.new);
    let doing = format!("Reverting {name} on {end}");
    let seen = extra.trials(&doing, SHARE_OF_BUDGET, &jobs, |seen| judge.next(seen))?;
    if let Some(reason) = seen.jobs[REVERTED].untestable() {
        bail!("the revert cannot be tested on {end}: {reason}");
    }
    let mut result = judge.verdict(&seen);
    for (job, label) in [
        (REVERTED, ". Reverted"),
        (UNCHANGED, "; with the commit"),
        (PARENT, "; before it"),
    ] {
        if !seen.jobs[job].readings.is_empty() {
            result += &format!("{label}, {}", effect.describe(&seen.jobs[job].readings));
        }
    }
    let order = if judge.stake.is_some() {
        " and not reverted, as a coin decided"
    } else {
        ""
    };
    Ok(StepResult {
        experiment: format!("Ran the probe on {end} with {name} reverted{order}."),
        result: result + ".",
        detail: None,
    })
}

/// Asks two things: does the revert undo anything, and does anything remain after it?
struct RevertJudge<'a> {
    effect: &'a Effect,
    /// `None` trusts single runs.
    stake: Option<f64>,
}

impl RevertJudge<'_> {
    /// The search's runs help to choose the experiment, and prove nothing.
    fn level(&self, seen: &Seen, job: usize) -> Option<f64> {
        let searched: [&[_]; 3] = [&self.effect.before, &[], &self.effect.at_end];
        if self.effect.unit.is_none() {
            return level(&[searched[job], &seen.jobs[job].readings].concat());
        }
        // A job that was measured again shows how the machine's speed has changed since the search.
        let again = |job: usize| level(searched[job]).zip(level(&seen.jobs[job].readings));
        let again = again(UNCHANGED).or(again(PARENT));
        let scale = again.map_or(1.0, |(then, now)| drift(then, now));
        level(&seen.jobs[job].readings).or(level(searched[job]).map(|then| then * scale))
    }

    /// The difference from `control` to the next job, as a share of the commit's own step.
    fn size(&self, seen: &Seen, control: usize) -> Option<f64> {
        let (low, high) = (self.level(seen, control)?, self.level(seen, control + 1)?);
        let size = (high - low) / self.effect.step();
        // What never happened before the commit has not gone away while it happens at all.
        let is_new =
            self.effect.unit.is_none() && control == PARENT && low.fract() == 0.0 && size > 0.0;
        Some(if is_new { size.max(NOTABLE) } else { size })
    }

    fn is_proven(&self, seen: &Seen, control: usize) -> bool {
        match self.stake {
            Some(stake) => seen.draws.proves(&(control + 1), stake),
            None => self.size(seen, control).is_some_and(|size| size >= NOTABLE),
        }
    }

    fn next(&self, seen: &Seen) -> Option<Next> {
        // A revert that does not apply or build should cost no other build.
        if seen.jobs[REVERTED].readings.is_empty() {
            return Some(Next::Run(REVERTED));
        }
        let Some(stake) = self.stake else {
            let unknown = self.level(seen, UNCHANGED).is_none();
            return unknown.then_some(Next::Run(UNCHANGED));
        };
        let size = |control| self.size(seen, control).unwrap_or(1.0);
        let mut open = vec![PARENT, REVERTED];
        open.retain(|&control| !self.is_proven(seen, control));
        let control = *open.iter().max_by(|a, b| size(**a).total_cmp(&size(**b)))?;
        (open.len() == 2 || size(control) >= NOTABLE).then_some(Next::Toss {
            subject: control + 1,
            stake,
        })
    }

    fn verdict(&self, seen: &Seen) -> String {
        let effect = self.effect.name();
        let (undone, stays) = match (&self.effect.unit, self.effect.fix) {
            (None, false) => ("the failure goes away".into(), "it still fails".into()),
            (None, true) => ("the failure comes back".into(), "it still passes".into()),
            (Some(_), _) => (format!("{effect} goes away"), format!("{effect} stays")),
        };
        let is_all_undone = self.size(seen, PARENT).is_some_and(|size| size < NOTABLE);
        match (self.is_proven(seen, REVERTED), self.is_proven(seen, PARENT)) {
            (true, false) if is_all_undone => format!("Confirmed: {undone}"),
            (true, false) => "Partly confirmed: it goes back, but perhaps not all the way".into(),
            (true, true) => "Partly confirmed: it does not go all the way back".into(),
            (false, true) => format!("Refuted: {stays}, so a later commit has a part in it too"),
            (false, false) if self.stake.is_none() => {
                format!("Undecided: the new end did not show {effect} even unreverted")
            }
            (false, false) => "Undecided: these runs are too few to tell".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::confirm::Reading;
    use crate::engine::search::{Measurement, Observation, Outcome, Request, Search};
    use crate::explain::trials::{Blocks, Trials};

    /// How many of 200 checks end with this word. `run` is given the job and the run's number.
    fn ending_in(
        word: &str,
        effect: &Effect,
        run: impl Fn(usize, u64, f64) -> Observation,
    ) -> usize {
        let judge = RevertJudge {
            effect,
            stake: Some(0.05),
        };
        let request = Request {
            worker: 0,
            machine: None,
            current: None,
            pending: &[],
            workers: 1,
        };
        let ends_so = |&seed: &u64| {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut trials = Trials {
                effect,
                blocks: Blocks {
                    switch_cost: 3.0,
                    ..Blocks::default()
                },
                seen: Seen::new(3, seed, 0),
                choose: &|seen| judge.next(seen),
            };
            for number in 0..200 {
                let Some(turn) = trials.propose(&request) else {
                    break;
                };
                trials.observe(&turn, &run(turn.job, number, random.f64()));
            }
            judge.verdict(&trials.seen).starts_with(word)
        };
        (0..200).filter(ends_so).count()
    }

    fn rates(old: f64, new: f64) -> Effect {
        let side =
            |rate: f64| (0..40).map(move |run| Reading::Failed(f64::from(run) < 40.0 * rate));
        Effect {
            fix: new < old,
            before: side(old).collect(),
            after: side(new).collect(),
            at_end: side(new).collect(),
            ..Effect::default()
        }
    }

    fn failing_at(rate: f64, luck: f64) -> Observation {
        Observation::of(Outcome::from_failed(luck < rate))
    }

    #[test]
    fn a_flaky_probe_rarely_misleads_the_check() {
        for (old, new) in [(0.0, 0.25), (0.05, 0.5), (0.5, 0.0), (0.0, 1.0)] {
            for (reverted, word) in [(old, "Confirmed"), (new, "Refuted")] {
                let run = |job: usize, _, luck| failing_at([old, reverted, new][job], luck);
                let right = ending_in(word, &rates(old, new), run);
                assert!(right >= 180, "{old} {new} {word}: {right}");
            }
        }
        let half_way = |job: usize, _, luck| failing_at([0.0, 0.5, 1.0][job], luck);
        let right = ending_in("Partly", &rates(0.0, 1.0), half_way);
        assert!(right >= 140, "{right}");
    }

    #[test]
    fn a_failure_that_stops_by_itself_confirms_nothing() {
        let in_bursts =
            |_, number: u64, luck| failing_at([0.02, 0.9][(number / 15 % 2) as usize], luck);
        assert!(ending_in("Confirmed", &rates(0.0, 0.5), in_bursts) <= 10);
        let never = |_, _, luck| failing_at(0.0, luck);
        assert!(ending_in("Undecided", &rates(0.0, 1.0), never) >= 190);
    }

    #[test]
    fn a_slowdown_is_judged_rightly_on_a_machine_that_has_changed_its_speed() {
        let effect = Effect {
            unit: Some("s".into()),
            before: vec![Reading::Value(1.0)],
            after: vec![Reading::Value(1.3)],
            at_end: vec![Reading::Value(1.3)],
            noise: 0.05,
            ..Effect::default()
        };
        for speed in [0.7, 1.0, 1.4] {
            for (reverted, word) in [(1.0, "Confirmed"), (1.3, "Refuted")] {
                let run = |job: usize, _, luck: f64| Observation {
                    measurement: Some(Measurement {
                        value: [1.0, reverted, 1.3][job] * speed * (0.92 + 0.16 * luck),
                        unit: "s".into(),
                    }),
                    ..Observation::of(Outcome::Pass)
                };
                let right = ending_in(word, &effect, run);
                assert!(right >= 180, "{speed} {word}: {right}");
            }
        }
    }
}
