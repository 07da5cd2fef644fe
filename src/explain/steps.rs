//! The steps of `--explain`, in their order.

use anyhow::anyhow;

use super::extra_runs::ExtraRuns;
use super::step_result::step;
use super::{hunks, lines, logs, revert};
use crate::bisect::finding::{Explainer, Explanation, Finding};
use crate::config::Budget;
use crate::journal::Run;
use crate::output::Context;
use crate::output::escape::one_line;
use crate::text::short_id;

pub const EXPLAINER: Explainer = Explainer {
    steps: explain,
    logs: logs::telling_logs,
};

/// A step that cannot run says why. None changes the verdict. `runs` are those of the search.
fn explain(
    context: &mut Context,
    finding: &Finding,
    runs: &[&Run<String>],
    budget: Budget,
) -> Explanation {
    let mut extra = ExtraRuns::new(context, finding, budget);
    let (id, new) = (
        short_id(&finding.culprit.id),
        short_id(&finding.report.range.new),
    );
    let (effect, undone) = match finding.report.range.fix {
        false => ("the failure", "makes the failure go away"),
        true => ("the fix", "brings the failure back"),
    };
    // The result is printed after the steps, which can take longer than the search did.
    let found = format!("Found {id} {}", one_line(&finding.culprit.subject));
    extra.context.ui.note(&found);
    let mut reverted = revert::whole(&mut extra);
    let mut minimal = None;
    let reduced = hunks::reduce(&mut extra, &mut minimal);
    // Later commits may have built on parts of the culprit that have nothing to do with this.
    if let (Err(whole), Some(minimal)) = (&reverted, &minimal) {
        let again = revert::part(&mut extra, &minimal.widened_to_hunks().render().0);
        reverted =
            again.map_err(|error| anyhow!("{whole:#}\nWith only the hunks found below: {error:#}"));
    }
    let located = lines::rank(&mut extra, minimal.as_ref());
    let steps = vec![
        step(
            "revert",
            &format!("Reverting {id} on {new} {undone}."),
            reverted,
        ),
        step(
            "reduce",
            &format!("A part of {id} is enough for {effect}."),
            reduced,
        ),
        step(
            "locate",
            "Failing runs execute particular lines of the change.",
            located,
        ),
        step(
            "logs",
            logs::HYPOTHESIS,
            logs::compare(finding.dir, finding.report, runs),
        ),
    ];
    Explanation {
        steps,
        spent: extra.spent(),
        is_cut_short: extra.is_cut_short,
    }
}
