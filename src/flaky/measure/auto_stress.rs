//! `run --stress auto`: measuring which stress gives the most failures a second.

use std::fs;

use anyhow::{Result, bail, ensure};

use super::inquiry::{ConditionInquiry, name_of};
use crate::config::{Budget, Options};
use crate::engine::flaky::conditions::{Condition, ConditionSearch};
use crate::output::Context;
use crate::repo::Repo;
use crate::sys::files::write_atomically;
use crate::text::{count, short_id};
use crate::workers::driver::Ending;
use crate::workers::probe_setup::{Ends, ProbeSetup};

/// The same command must choose the same again, or it would not go on with its search.
const CHOICE_FILE: &str = "stress";

/// The options of a search, with `auto` replaced, and with the budget that measuring has left.
pub fn choose_stress(context: &mut Context, repo: &Repo, options: Options) -> Result<Options> {
    let mut settings = options.settings()?;
    if !settings.provoking.is_auto() {
        return Ok(options);
    }
    ensure!(
        settings.probe.measuring.metric().is_none(),
        "--stress auto counts failures, and a search for a number has none. Name the stress"
    );
    let range = &settings.range;
    let failing = match range.good.first() {
        Some(old) if range.seeks_fix() => old.clone(),
        _ => range.bad.clone(),
    };
    let ends = Ends {
        old: &range.good,
        new: &range.bad,
    };
    let mut setup = ProbeSetup::new(&settings, Some(repo), Some(ends))?;
    setup.probe.conditions.stress.clear();
    let whole = settings.budget;
    settings.budget = Budget {
        runs: whole.runs.map(|runs| runs / 2),
        time: whole.time.map(|time| time / 2),
    };
    let mut inquiry = ConditionInquiry::of_stress(&settings, Some(failing.clone()));
    let mut stored = inquiry.open(context, &settings, Some(repo), &setup)?;
    let file = stored.session.dir.path().join(CHOICE_FILE);
    if let Ok(choice) = fs::read_to_string(&file) {
        let note = format!("Using --stress {choice}, as measured before; --fresh measures again.");
        context.ui.note(&note);
        return Ok(options.with("stress", [choice]));
    }

    let failing = short_id(&failing);
    context.ui.note(&format!(
        "Measuring which stress makes {failing} fail most."
    ));
    let workers = setup.start(&settings, Some(repo), &stored.session.dir.logs())?;
    match stored.drive(context, workers, &mut inquiry)? {
        Ending::Interrupted { .. } => bail!("interrupted. The same command goes on from here"),
        // The search meets the same fault, and reports it with its own verdict.
        Ending::Aborted(_) => return Ok(options.with("stress", ["none"])),
        _ => stored.search.finish(),
    }
    let choice = name_of(stored.search.fastest());
    // If no run could be judged, the next command measures again.
    match stored.search.total().runs() {
        0 => stored.folder.leave(&Ending::Finished)?,
        _ => write_atomically(&file, choice.as_bytes())?,
    }
    context.ui.note(&describe(&stored.search));
    let left = whole.less(stored.session.spent.runs, stored.session.seconds());
    let time = left
        .time
        .map(|time| format!("{}ms", time.as_millis().max(1)));
    let options = options.with("max-runs", left.runs).with("max-time", time);
    Ok(options.with("stress", [choice]))
}

fn describe(search: &ConditionSearch) -> String {
    let plain = failed(search, &Condition::None);
    match search.fastest() {
        Condition::None => format!("No stress was shown to pay. Without any, {plain} failed."),
        stress => format!(
            "Using --stress {}: {} failed under it, and {plain} without.",
            name_of(stress),
            failed(search, stress)
        ),
    }
}

fn failed(search: &ConditionSearch, condition: &Condition) -> String {
    let tally = search.results(condition).tally;
    format!("{} of {}", tally.failures, count(tally.runs(), "run"))
}
