//! Reducing the culprit to the hunks that matter.

use anyhow::{Result, bail};

use super::StepResult;
use super::extra_runs::Lab;
use crate::locate::changes::{self, FileChange};
use crate::reduce::narrow_commit;
use crate::reduce::report::Verdict;
use crate::sys::files::write_atomically;
use crate::text::{count, decode, short_id};

/// How much of a patch a report shows.
const MOST_LINES: usize = 60;

/// The verdict is printed only after this step, which a rare failure can draw out for hours. So it
/// stops after twice the runs of the search, or this many if that is more.
const LEAST_ALLOWANCE: u64 = 300;

/// What matters of the culprit, as patches on its parent.
pub struct Minimal {
    /// The fewest lines that were seen to do what the culprit does.
    pub lines: Vec<u8>,
    /// The hunks that they are from, as the culprit has them.
    pub hunks: Vec<u8>,
}

/// Sets `minimal` if it gets that far.
pub fn reduce(lab: &mut Lab, minimal: &mut Option<Minimal>) -> Result<StepResult> {
    let (case, mut budget) = (lab.case, lab.budget()?);
    let allowance = LEAST_ALLOWANCE.max(2 * case.report.runs);
    budget.runs = Some(budget.runs.map_or(allowance, |left| left.min(allowance)));
    let (id, parent) = (&case.culprit.id, short_id(case.parent()?));
    lab.context.ui.note(&format!("Reducing {}.", short_id(id)));
    let narrowed = narrow_commit(lab.context, case, budget)?;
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
            "the probe aborted. {}",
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
    let part = changes::parse(&narrowed.patch);
    let whole = case.repo.diff(Some(case.parent()?), id, 3)?;
    let hunks = changes::hunks_around(&whole, &part);
    let mut detail = head(
        &narrowed.patch,
        &format!("the whole patch is in {}", path.display()),
    );
    // Lines out of their hunk can look like nonsense.
    if size(&changes::parse(&hunks)) > size(&part) {
        detail += "\nThe commit has this as part of:\n";
        detail += &head(&hunks, "`git show` has the rest");
    }
    let finding = StepResult {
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
    // A binary file or a change of mode has no hunk.
    let has_hunks = changes::parse(&hunks).len() == part.len();
    *minimal = Some(Minimal {
        hunks: if has_hunks {
            hunks
        } else {
            narrowed.patch.clone()
        },
        lines: narrowed.patch,
    });
    Ok(finding)
}

fn size(files: &[FileChange]) -> usize {
    files
        .iter()
        .map(|file| file.added.len() + file.removed.len())
        .sum()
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
