//! `simulate`: what a search would cost, and how often it would be right.

use anyhow::{Context as _, Result, ensure};
use serde::Serialize;

use super::plan;
use super::project::Project;
use super::simulation::Simulation;
use super::stored::Ends;
use crate::config::Options;
use crate::engine::bisect::Commits;
use crate::output::{Context, SCHEMA};
use crate::workers::simulated::Machines;

const MOST_COMMITS: u32 = 10_000_000;

/// A search that needs more runs than this counts as undecided, unless --max-runs allows them.
const MOST_RUNS: u64 = 1_000_000;

#[derive(Serialize)]
struct Summary {
    schema: u32,
    trials: u64,
    right: u64,
    wrong: u64,
    undecided: u64,
    mean_runs: f64,
    mean_builds: f64,
    mean_time: f64,
}

/// With `commits`, on a line of that many suspects; otherwise on the repository's graph. The
/// rates and the build cost among the flags are the truth, and are kept from the engine.
pub fn simulate(
    context: &mut Context,
    flags: Options,
    commits: Option<u32>,
    trials: u64,
) -> Result<u8> {
    let truth = flags.settings()?.knowledge;
    let rates = truth.old_rate.zip(truth.new_rate);
    let (old_rate, new_rate) = rates.context("give --old-rate and --new-rate")?;
    ensure!(trials > 0, "--trials must be at least 1");
    let flags = flags
        .without(&["old-rate", "new-rate"])
        .with("find", (new_rate < old_rate).then_some("fix"))
        .with("reads-history", [true]);
    let options = flags.settings()?;
    let (commits, mut plan) = match commits {
        Some(count) => {
            ensure!(
                (1..=MOST_COMMITS).contains(&count),
                "--commits must be from 1 to {MOST_COMMITS}"
            );
            (Commits::line(count), plan::plan(&options)?)
        }
        None => {
            let project = Project::find(context, &Options::default())?;
            let options = project.begin(context, flags)?.options.settings()?;
            let loaded = plan::load(&project.repo, &options, &Ends::of(&options.range))?;
            (loaded.commits, loaded.plan)
        }
    };
    let build_time = plan.switch_cost.take().unwrap_or(0.0);
    let machines = Machines {
        count: options.running.jobs(),
        build_time,
        failure_time: 1.0,
        launched: false,
    };
    let mut budget = options.budget;
    budget.runs.get_or_insert(MOST_RUNS);
    let simulation = Simulation {
        commits: commits.into(),
        plan,
        old_rate,
        new_rate,
        machines,
        budget,
    };
    let totals = simulation.run(trials, context.signal)?;
    let mean = |sum: f64| sum / totals.trials.max(1) as f64;
    let summary = Summary {
        schema: SCHEMA,
        trials: totals.trials,
        right: totals.right,
        wrong: totals.wrong,
        undecided: totals.trials - totals.right - totals.wrong,
        mean_runs: mean(totals.runs as f64),
        mean_builds: mean(totals.builds as f64),
        // Rounded, because the order in which threads add times up varies.
        mean_time: (mean(totals.time) * 1e6).round() / 1e6,
    };
    let text = if context.json {
        serde_json::to_string_pretty(&summary)? + "\n"
    } else {
        summary.text()
    };
    context.ui.print(&text);
    Ok(context.interrupted().unwrap_or(0))
}

impl Summary {
    fn text(&self) -> String {
        let Self {
            trials,
            right,
            wrong,
            undecided,
            mean_runs,
            mean_builds,
            mean_time,
            ..
        } = self;
        format!(
            "trials       {trials}\n\
             right        {right}\n\
             wrong        {wrong}  (an innocent commit was blamed)\n\
             undecided    {undecided}\n\
             mean runs    {mean_runs:.1}\n\
             mean builds  {mean_builds:.1}\n\
             mean time    {mean_time:.1}  (elapsed, in units of one probe run)\n"
        )
    }
}
