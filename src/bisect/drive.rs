//! Running the probe until a search ends, and what follows from how it ended.

use std::time::Instant;

use anyhow::Result;

use super::explaining::explained;
use super::finding::Explainer;
use super::git_log::record_in_bisect;
use super::plan::Loaded;
use super::progress_log::{Audience, Watcher};
use super::project::Project;
use super::report::{Report, Verdict, otlp};
use super::result::{assemble, verdict_of};
use super::session::Session;
use super::start::Finished;
use super::stored::{Entry, Stop, Stored};
use crate::config::Budget;
use crate::engine::bisect::Conclusion;
use crate::output::Context;
use crate::sys::files::write_atomically;
use crate::text::{count, short_id};
use crate::workers::driver::{Driver, Ending};
use crate::workers::probe_setup::ProbeSetup;
use crate::workers::trace_ids::new_trace_id;

const GO_ON: &str = "Every finished run is saved: `git culprit resume` goes on from here.";

/// `loaded` spares reading the range again, and `warning` is one to give at the start.
pub fn carry_on(
    context: &mut Context,
    project: &Project,
    stored: &mut Stored,
    mut setup: ProbeSetup,
    loaded: Option<Loaded>,
    warning: Option<String>,
    explainer: Explainer,
) -> Result<Finished> {
    let settings = stored.settings.clone();
    setup.trace_id = settings.output.otlp_file.as_ref().map(|_| new_trace_id());
    let mut session = match loaded {
        Some(loaded) => Session::replay_on(loaded, stored)?,
        None => project.deepening(context, &settings, || {
            Session::replay(&project.repo, stored, false)
        })?,
    };
    let mut audience = Audience::new(&settings, &session, stored)?;
    let warnings: Vec<String> = setup
        .warnings()
        .iter()
        .cloned()
        .chain(warning)
        .chain(stored.warning.clone())
        .collect();
    warnings
        .iter()
        .chain(&session.log.warnings)
        .for_each(|warning| audience.warn(context, warning));

    let (start, runs_before) = (Instant::now(), session.log.runs);
    let budget_left = |session: &Session| {
        settings.budget.less(
            session.log.runs - runs_before,
            start.elapsed().as_secs_f64(),
        )
    };
    let ending = loop {
        let budget = budget_left(&session);
        setup.passing = setup.passing.or_else(|| session.ends.old.first().cloned());
        let ending = drive(
            context,
            project,
            stored,
            &mut session,
            &setup,
            &mut audience,
            budget,
        )?;
        if ending != Ending::Finished {
            break ending;
        }
        let is_cut_short = matches!(session.search.conclusion(), Some(Conclusion::CutShort(_)));
        if let Some(ends) = session.found_ends() {
            context.ui.note(&format!(
                "{} is from before the change.",
                short_id(&ends.old[0])
            ));
            stored.append(Entry::Ends(ends))?;
        } else if !(is_cut_short && project.deepen(context, &settings)?) {
            break ending;
        }
        session = Session::replay(&project.repo, stored, false)?;
    };

    // Giving the user's tree back may have failed, or set edits aside.
    let left_in_tree = project.repo.recover_in_place();
    let left_in_tree = left_in_tree.unwrap_or_else(|error| Some(format!("{error:#}")));
    // Under --json the result goes to a program, and whoever watches must learn the way out too.
    if let (Ending::Aborted { reason }, true) = (&ending, context.json) {
        context.ui.warn(reason);
    }
    let mut stop = stop_for(&ending, &mut session);
    stop.warnings = warnings
        .into_iter()
        .chain(audience.worker_warnings())
        .chain(left_in_tree)
        .collect();
    stop.aborted_runs = audience.aborted_runs;
    stored.append(Entry::Stop(stop))?;
    let mut report = assemble(&project.repo, stored, &mut session)?;
    if stored.begin.adopted && matches!(report.verdict, Verdict::Found | Verdict::Ambiguous) {
        record_in_bisect(&project.repo, &report)?;
    }
    // The verdict is stored by now, so nothing that happens while it is explained can lose it.
    let budget = budget_left(&session);
    if let Some(stop) = explained(context, project, explainer, stored, &setup, &report, budget) {
        stored.append(Entry::Stop(stop))?;
        report = assemble(&project.repo, stored, &mut session)?;
    }
    write_trace(context, stored, &setup, &report);
    audience.finish(context, &report);
    let status = context
        .interrupted()
        .unwrap_or(report.verdict.exit_status());
    Ok(Finished { report, status })
}

fn drive(
    context: &mut Context,
    project: &Project,
    stored: &mut Stored,
    session: &mut Session,
    setup: &ProbeSetup,
    audience: &mut Audience,
    budget: Budget,
) -> Result<Ending> {
    if session.search.conclusion().is_some() {
        return Ok(Ending::Finished);
    }
    let new = short_id(&session.ends.new);
    context.ui.note(&match session.is_looking_back() {
        true => {
            format!("No good commit was named, so the search steps back from {new} to find one.")
        }
        false => format!(
            "Searching {} up to {new}.",
            count(session.search.suspects(), "commit")
        ),
    });
    let driver = Driver {
        budget,
        seed: stored.settings.state.seed.unwrap_or(0),
        first_run: stored.dir.next_run(stored.runs().map(|run| run.run)),
        signal: context.signal,
    };
    let mut workers = setup.start(&stored.settings, Some(&project.repo), &stored.dir.logs())?;
    let mut watcher = Watcher::new(
        context,
        &project.repo,
        stored,
        &mut session.log,
        audience,
        session.search.commits().clone(),
        workers.count(),
    );
    driver.drive(&mut session.search, workers.as_mut(), &mut watcher)
}

fn stop_for(ending: &Ending, session: &mut Session) -> Stop {
    let (verdict, notes) = match ending {
        Ending::Finished => match session.search.conclusion() {
            Some(conclusion) => (verdict_of(&conclusion, session), Vec::new()),
            None => {
                let note = "No commit that can still be run would tell anything more.";
                (Verdict::Inconclusive, vec![note.to_owned()])
            }
        },
        Ending::OutOfRuns => (
            Verdict::Inconclusive,
            vec![format!("--max-runs is used up. {GO_ON}")],
        ),
        Ending::OutOfTime => (
            Verdict::Inconclusive,
            vec![format!("--max-time is used up. {GO_ON}")],
        ),
        Ending::Interrupted { .. } => {
            (Verdict::Inconclusive, vec![format!("Interrupted. {GO_ON}")])
        }
        Ending::Aborted { reason } => (
            Verdict::Aborted,
            vec![format!("Cause: {reason}"), GO_ON.to_owned()],
        ),
    };
    Stop {
        verdict,
        notes,
        ..Stop::default()
    }
}

fn write_trace(context: &mut Context, stored: &Stored, setup: &ProbeSetup, report: &Report) {
    let Some((path, trace_id)) = stored
        .settings
        .output
        .otlp_file
        .as_ref()
        .zip(setup.trace_id.as_ref())
    else {
        return;
    };
    let runs: Vec<_> = stored.runs().cloned().collect();
    if let Err(error) = write_atomically(path, otlp::render(trace_id, report, &runs).as_bytes()) {
        context.ui.warn(&format!("{error:#}"));
    }
}
