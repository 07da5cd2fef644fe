//! Reducing the culprit to the hunks that matter.

use std::path::Path;

use anyhow::{Result, bail};

use super::extra_runs::ExtraRuns;
use super::step_result::StepResult;
use crate::engine::confirm::{Reading, tally};
use crate::engine::reduce::{Method, Proof};
use crate::engine::search::{Observation, Outcome};
use crate::engine::stats::Tally;
use crate::reduce::{
    Breakdowns, Diff, OutcomeRule, PatchUnit, Purpose, Reducer, ReductionVerdict, method_of,
    read_commit, summarize,
};
use crate::sys::files::write_atomically;
use crate::text::{count, decode, short_id};

const GO_ON: &str = "`git culprit resume --explain` goes on.";

/// How much of a patch a report shows.
const MOST_LINES: usize = 60;

const SHARE_OF_BUDGET: f64 = 0.8;

/// The fewest changes that were seen to do what the culprit does.
pub struct Part {
    pub diff: Diff,
    /// How many changes the whole commit has.
    pub of: usize,
    pub is_cut_short: bool,
    /// Those of earlier commands too.
    pub runs: u64,
    /// What else there is to say, as sentences.
    pub remark: String,
}

/// The part that makes the parent fail; for a fix, pass.
pub fn of_failure(extra: &mut ExtraRuns) -> Result<Part> {
    let effect = extra.effect;
    let sought = |side: &[Reading]| -> Tally {
        let Tally { passes, failures } = tally(side);
        let (passes, failures) = if effect.fix {
            (failures, passes)
        } else {
            (passes, failures)
        };
        Tally { passes, failures }
    };
    let (without, with) = (sought(&effect.before), sought(&effect.after));
    let mut method = method_of(extra.finding.settings);
    (method.proof, method.seen) = (Proof::between(without, with, method.confidence), with);
    // Only the claim that no less will do rests on this, and it is the dearest part to prove.
    method.confidence = method.confidence.min(Method::default().confidence);
    // If the parent fails too, the first failure may not be the commit's.
    method.same_failure &= without.failures == 0 && !effect.fix;
    let apply = |seen: &mut Observation, _: &Path| {
        effect.keep_to_test(seen);
        let judged = seen.outcomes.iter_mut().filter(|it| it.failed().is_some());
        for outcome in judged.filter(|_| effect.fix) {
            *outcome = Outcome::from_failed(*outcome == Outcome::Pass);
        }
    };
    let test = effect.test.as_deref().unwrap_or_default();
    let rule = OutcomeRule {
        name: [test, if effect.fix { "passes" } else { "" }].concat(),
        apply: &apply,
    };
    match reduce(extra, method, rule, PatchUnit::Line)? {
        Ok(part) => Ok(part),
        Err(reason) => bail!("the change was not reproduced: {reason}"),
    }
}

/// The inner error says how the whole commit did not fail under `rule`, or its parent did.
pub fn reduce(
    extra: &mut ExtraRuns,
    method: Method,
    rule: OutcomeRule,
    finest: PatchUnit,
) -> Result<Result<Part, String>> {
    let (finding, id) = (extra.finding, &extra.finding.culprit.id);
    let reducer = Reducer {
        method,
        settings: finding.settings,
        repo: Some(finding.repo),
        setup: finding.setup.clone(),
        rule: Some(rule),
        purpose: Purpose::Step {
            dir: finding.dir,
            budget: extra.budget(SHARE_OF_BUDGET)?,
        },
        breakdowns: Breakdowns::default(),
    };
    let (units, origin) = read_commit(finding.repo, id, finest)?;
    (extra.context.ui).note(&format!("Reducing {}.", short_id(id)));
    let reduced = reducer.run(extra.context, units, &origin)?;
    reduced.leave()?;
    let reduction = summarize(&origin, &reduced);
    if let Some(probe) = &reduced.probe {
        extra.spend(probe.spent.runs, probe.spent.builds);
    }

    // Of one line there is nothing more to take away.
    let is_least = reduction.minimal == 1 && reduction.original > 1;
    let is_cut_short = reduction.verdict == ReductionVerdict::Inconclusive && !is_least;
    extra.is_cut_short |= is_cut_short;
    let best = reduced.minimizer.best().filter(|it| !it.kept.is_empty());
    match (reduction.verdict, best) {
        (ReductionVerdict::NotReproduced, _) => Ok(Err(reduction.warnings.join("; "))),
        (ReductionVerdict::Aborted, _) => bail!(
            "the probe aborted. {}",
            reduction.notes.join(" ").lines().next().unwrap_or_default()
        ),
        (_, Some(best)) if !is_cut_short || reduction.minimal < reduction.original => {
            Ok(Ok(Part {
                diff: reduced.minimizer.units(&best).part(&best.kept),
                of: reduction.original,
                is_cut_short,
                runs: reduction.runs,
                remark: String::new(),
            }))
        }
        _ => bail!("it was cut short before any part was ruled out. {GO_ON}"),
    }
}

/// Describes the part, and keeps it as a patch.
pub fn report(extra: &ExtraRuns, part: &Part) -> Result<StepResult> {
    let (patch, hunks) = part.diff.render();
    let path = extra.finding.dir.path().join("minimal.patch");
    write_atomically(&path, &patch)?;
    let mut detail = head(&patch, &format!("the whole patch is in {}", path.display()));
    // Lines out of their hunk can look like nonsense.
    let widened = part.diff.widened_to_hunks();
    if widened.changes != part.diff.changes {
        detail += "\nThe commit has this as part of:\n";
        detail += &head(&widened.render().0, "`git show` has the rest");
    }
    let mut result = format!(
        "It takes {} of {}, in {}.{}",
        part.diff.changes.len(),
        count(part.of, "changed line"),
        count(hunks.len(), "hunk"),
        part.remark
    );
    if part.is_cut_short {
        result += &format!(" It was cut short, so fewer may do. {GO_ON}");
    }
    let (parent, runs) = (short_id(extra.finding.parent()?), count(part.runs, "run"));
    Ok(StepResult {
        experiment: format!("Applied parts of the commit to its parent {parent}, in {runs}."),
        result,
        detail: Some(detail),
    })
}

fn head(patch: &[u8], rest: &str) -> String {
    let patch = decode(patch);
    let head: String = patch.split_inclusive('\n').take(MOST_LINES).collect();
    if head.len() < patch.len() {
        format!("{head}[{rest}]\n")
    } else {
        head
    }
}
