//! The steps of `--explain`, in their order.

use anyhow::anyhow;

use super::effect::Effect;
use super::extra_runs::ExtraRuns;
use super::hunks::Way;
use super::step_result::step;
use super::{hunks, lines, logs, measured_hunks, revert};
use crate::bisect::finding::{Explainer, Explanation, Finding};
use crate::config::Budget;
use crate::journal::Run;
use crate::output::Context;
use crate::output::escape::one_line;
use crate::reduce::Reduced;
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
    let effect = Effect::of(finding);
    let mut extra = ExtraRuns::new(context, finding, &effect, runs, budget);
    let (id, new) = (
        short_id(&finding.culprit.id),
        short_id(&finding.report.range.new),
    );
    // The result is printed after the steps, which can take longer than the search did.
    let found = format!("Found {id} {}", one_line(&finding.culprit.subject));
    extra.context.ui.note(&found);
    extra.announce();

    let mut reverted = revert::whole(&mut extra);
    let part = match effect.unit {
        Some(_) => measured_hunks::of_number(&mut extra),
        None => hunks::of_failure(&mut extra, runs),
    };
    let (minimal, reduced) = match part {
        Ok(part) => {
            let reduced = hunks::report(&extra, &part);
            (Some(part), reduced)
        }
        Err(error) => (None, Err(error)),
    };
    // Later commits may have built on parts of the culprit that have nothing to do with this.
    if let (Err(whole), Some(part)) = (&reverted, &minimal)
        && part.way == Way::Applied
    {
        let again = revert::part(&mut extra, &part.diff.widened_to_hunks().render().0);
        reverted =
            again.map_err(|error| anyhow!("{whole:#}\nWith only the hunks found below: {error:#}"));
    }
    let name = effect.name();
    let undone = match (&effect.unit, effect.fix) {
        (None, true) => "brings the failure back".into(),
        _ => format!("makes {name} go away"),
    };
    let mut steps = vec![
        step(
            "revert",
            &format!("Reverting {id} on {new} {undone}."),
            reverted,
        ),
        step(
            "reduce",
            &format!("A part of {id} is enough for {name}."),
            reduced,
        ),
    ];
    // These two compare failing runs with passing ones, which a number does not have.
    if effect.unit.is_none() {
        let located = lines::rank(&mut extra, minimal.as_ref());
        steps.push(step("locate", lines::HYPOTHESIS, located));
        let compared = logs::compare(finding.dir, finding.report, runs);
        steps.push(step("logs", logs::HYPOTHESIS, compared));
    }
    if !extra.is_cut_short
        && let Err(error) = extra.reductions.iter().try_for_each(Reduced::leave)
    {
        extra.context.ui.warn(&format!("{error:#}"));
    }
    Explanation {
        steps,
        spent: extra.spent(),
        is_cut_short: extra.is_cut_short,
    }
}
