//! Reducing the culprit to the hunks that matter.

use std::path::Path;

use anyhow::{Result, bail};

use super::extra_runs::ExtraRuns;
use super::step_result::StepResult;
use crate::engine::reduce::Proof;
use crate::engine::search::{Observation, Outcome};
use crate::engine::stats::Tally;
use crate::reduce::{
    Diff, OutcomeRule, ReductionSession, ReductionVerdict, method_of, read_commit, summarize,
};
use crate::sys::files::write_atomically;
use crate::text::{count, decode, short_id};

const GO_ON: &str = "`git culprit resume --explain` goes on.";

/// How much of a patch a report shows.
const MOST_LINES: usize = 60;

/// The verdict is printed only after this step, which a rare failure can draw out for hours. So it
/// stops after twice the runs of the search, or this many if that is more.
const LEAST_ALLOWANCE: u64 = 300;

/// Sets `minimal` to the fewest changes that were seen to do what the culprit does.
pub fn reduce(extra: &mut ExtraRuns, minimal: &mut Option<Diff>) -> Result<StepResult> {
    let (finding, mut budget) = (extra.finding, extra.budget()?);
    let allowance = LEAST_ALLOWANCE.max(2 * finding.report.runs);
    budget.runs = Some(budget.runs.map_or(allowance, |left| left.min(allowance)));
    let (id, parent) = (&finding.culprit.id, short_id(finding.parent()?));
    extra
        .context
        .ui
        .note(&format!("Reducing {}.", short_id(id)));

    let fix = finding.report.range.fix;
    let sought = |side: Tally| match fix {
        true => Tally {
            failures: side.passes,
            passes: side.failures,
        },
        false => side,
    };
    let (old, new) = finding.sides();
    let (without, with) = (sought(old), sought(new));
    let mut method = method_of(finding.settings)?;
    (method.proof, method.seen) = (Proof::between(without, with, method.confidence), with);
    // If the parent fails too, the first failure may not be the commit's.
    method.same_failure &= without.failures == 0 && !fix;
    let invert = |seen: &mut Observation, _: &Path| {
        for outcome in seen.outcomes.iter_mut().filter(|it| it.failed().is_some()) {
            *outcome = Outcome::from_failed(*outcome == Outcome::Pass);
        }
    };
    let session = ReductionSession {
        method,
        settings: finding.settings,
        repo: Some(finding.repo),
        setup: finding.setup.clone(),
        rule: fix.then(|| OutcomeRule {
            name: "passes".into(),
            apply: &invert,
        }),
        budget,
        out: None,
        within: Some(finding.dir),
    };
    let (units, origin) = read_commit(finding.repo, id)?;
    let reduced = session.run(extra.context, units, &origin)?;
    reduced.mark_if_finished()?;
    let reduction = summarize(&origin, &reduced);
    let (earlier_runs, earlier_builds) = reduced.totals.resumed_after;
    extra.spend(
        reduction.runs - earlier_runs,
        reduction.builds - earlier_builds,
    );

    let best = reduced
        .minimizer
        .best()
        .filter(|best| !best.kept.is_empty());
    let is_cut_short = reduction.verdict == ReductionVerdict::Inconclusive;
    extra.is_cut_short |= is_cut_short;
    let part = match (reduction.verdict, best) {
        (ReductionVerdict::NotReproduced, _) => {
            bail!(
                "the change was not reproduced: {}",
                reduction.warnings.join("; ")
            )
        }
        (ReductionVerdict::Aborted, _) => bail!(
            "the probe aborted. {}",
            reduction.notes.join(" ").lines().next().unwrap_or_default()
        ),
        (_, Some(best)) if !is_cut_short || reduction.minimal < reduction.original => {
            reduced.minimizer.units(&best).part(&best.kept)
        }
        _ => bail!("it was cut short before any part was ruled out. {GO_ON}"),
    };
    let (patch, hunks) = part.render();
    let path = finding.dir.path().join("minimal.patch");
    write_atomically(&path, &patch)?;
    let mut detail = head(&patch, &format!("the whole patch is in {}", path.display()));
    // Lines out of their hunk can look like nonsense.
    let widened = part.widened_to_hunks();
    if widened.changes != part.changes {
        detail += "\nThe commit has this as part of:\n";
        detail += &head(&widened.render().0, "`git show` has the rest");
    }
    let mut result = format!(
        "It takes {} of {}, in {}.",
        reduction.minimal,
        count(reduction.original, "changed line"),
        count(hunks.len(), "hunk")
    );
    if is_cut_short {
        result += &format!(" It was cut short, so fewer may do. {GO_ON}");
    }
    *minimal = Some(part);
    let runs = count(reduction.runs, "run");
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
