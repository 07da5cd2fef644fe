//! What is tried after a verdict, to say why: revert, reduce, rank lines, compare logs.

mod extra_runs;
mod hunks;
mod line_tracing;
mod lines;
mod logs;
mod revert;

use anyhow::{Result, anyhow};

use crate::bisect::finding::{Explainer, Explanation, Finding};
use crate::bisect::report::Experiment;
use crate::config::Budget;
use crate::journal::Run;
use crate::output::Context;
use crate::output::escape::one_line;
use crate::text::short_id;
use extra_runs::Lab;

pub const EXPLAINER: Explainer = Explainer {
    steps: explain,
    logs: logs::telling_logs,
};

/// What a step that ran did and saw.
struct StepResult {
    experiment: String,
    result: String,
    detail: Option<String>,
}

/// A step that cannot run says why. None changes the verdict. `runs` are those of the search.
fn explain(
    context: &mut Context,
    case: &Finding,
    runs: &[&Run<String>],
    budget: Budget,
) -> Explanation {
    let mut lab = Lab::new(context, case, budget);
    let (id, new) = (short_id(&case.culprit.id), short_id(&case.report.range.new));
    let (effect, undone) = match case.report.range.fix {
        false => ("the failure", "makes the failure go away"),
        true => ("the fix", "brings the failure back"),
    };
    // The result is printed after the steps, which can take longer than the search did.
    let found = format!("Found {id} {}", one_line(&case.culprit.subject));
    lab.context.ui.note(&found);
    let mut reverted = revert::whole(&mut lab);
    let mut minimal = None;
    let reduced = hunks::reduce(&mut lab, &mut minimal);
    // Later commits may have built on parts of the culprit that have nothing to do with this.
    if let (Err(whole), Some(minimal)) = (&reverted, &minimal) {
        let again = revert::part(&mut lab, &minimal.hunks);
        reverted =
            again.map_err(|error| anyhow!("{whole:#}\nWith only the hunks found below: {error:#}"));
    }
    let located = lines::rank(&mut lab, minimal.as_ref().map(|it| &it.lines[..]));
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
            logs::compare(case.dir, case.report, runs),
        ),
    ];
    Explanation {
        steps,
        spent: lab.spent(),
        is_cut_short: lab.is_cut_short,
    }
}

fn step(name: &str, hypothesis: &str, finding: Result<StepResult>) -> Experiment {
    let ran = finding.is_ok();
    let finding = finding.unwrap_or_else(|error| StepResult {
        experiment: String::new(),
        result: format!("{error:#}"),
        detail: None,
    });
    Experiment {
        step: name.into(),
        hypothesis: hypothesis.into(),
        experiment: finding.experiment,
        result: finding.result,
        ran,
        detail: finding.detail,
    }
}
