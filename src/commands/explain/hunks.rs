//! Reducing the culprit to the hunks that matter.

use anyhow::{Result, bail};

use super::Finding;
use super::lab::Lab;
use crate::commands::reduce::narrow_commit;
use crate::journal::write_atomically;
use crate::report::reduction::Verdict;
use crate::text::{count, decode, short_id};

/// How much of the patch a report shows.
const MOST_LINES: usize = 120;

/// Sets `minimal` to the smallest patch on the parent that was seen to do what the culprit does.
pub fn reduce(lab: &mut Lab, minimal: &mut Option<Vec<u8>>) -> Result<Finding> {
    let (case, budget) = (lab.case, lab.budget()?);
    let (id, parent, rates) = (
        &case.culprit.id,
        short_id(case.parent()?),
        &case.report.rates,
    );
    lab.context.ui.note(&format!("Reducing {}.", short_id(id)));
    let narrowed = narrow_commit(
        lab.context,
        case.repo,
        case.options,
        case.rig,
        id,
        rates,
        budget,
    )?;
    let reduction = &narrowed.reduction;
    let (earlier_runs, earlier_builds) = narrowed.resumed_after;
    lab.spend(
        reduction.runs - earlier_runs,
        reduction.builds - earlier_builds,
    );
    let caveat = match reduction.verdict {
        Verdict::Minimal => "",
        Verdict::NotReproduced => bail!(
            "the change was not reproduced: {}",
            reduction.warnings.join("; ")
        ),
        Verdict::Aborted => bail!(
            "the probe aborted: {}",
            reduction.notes.join(" ").lines().next().unwrap_or_default()
        ),
        Verdict::Inconclusive => {
            lab.is_cut_short = true;
            if narrowed.patch.is_empty() || reduction.minimal == reduction.original {
                bail!(
                    "it was cut short before any part was ruled out. `git culprit resume --explain` goes on."
                );
            }
            " It was cut short, so fewer may do: `git culprit resume --explain` goes on."
        }
    };
    let path = case.dir.path().join("minimal.patch");
    write_atomically(&path, &narrowed.patch)?;
    let patch = decode(&narrowed.patch);
    let mut detail: String = patch.split_inclusive('\n').take(MOST_LINES).collect();
    if detail.len() < patch.len() {
        detail += &format!("[the whole patch is in {}]\n", path.display());
    }
    let finding = Finding {
        experiment: format!(
            "Applied parts of the commit to its parent {parent}, in {}.",
            count(reduction.runs, "run")
        ),
        result: format!(
            "It takes {} of {}, in {}.{caveat}",
            reduction.minimal,
            count(reduction.original, "changed line"),
            count(narrowed.hunks.len(), "hunk")
        ),
        detail: Some(detail),
    };
    *minimal = Some(narrowed.patch);
    Ok(finding)
}
