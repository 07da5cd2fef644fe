//! `simulate`: what a search would cost, and how often it would be right.

mod searches;
#[cfg(test)]
mod tests;
mod world;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::plan;
use super::project::Project;
use super::stored::Ends;
use crate::config::{Options, chance, cost, flags};
use crate::engine::bisect::Commits;
use crate::output::{Context, SCHEMA};
use crate::workers::simulated::Machines;
use searches::Simulation;
use world::{Change, World};

const MOST_COMMITS: u32 = 10_000_000;

/// A search that needs more runs than this counts as undecided, unless --max-runs allows them.
const MOST_RUNS: u64 = 1_000_000;

flags!(SimulateFlags: "good", "bad", "first-parent", "descend", "all-steps", "Certainty", "-keep-going", "min-change", "jobs");

#[derive(Args)]
pub struct SimulateArgs {
    /// Simulate a line of this many suspects, in place of this repository's commits after --good
    #[arg(long, value_name = "N", required_unless_present = "good", conflicts_with_all = ["good", "bad"])]
    commits: Option<u32>,
    /// The true failure rate before the change, hidden from the search
    #[arg(long, value_name = "P", value_parser = chance, required_unless_present = "step")]
    old_rate: Option<f64>,
    /// The true failure rate after it; a lower one makes it a search for a fix
    #[arg(long, value_name = "Q", value_parser = chance, required_unless_present = "step")]
    new_rate: Option<f64>,
    /// Search a number that rises from 10 by this much, in place of a failure rate
    #[arg(long, value_name = "X", value_parser = cost, conflicts_with_all = ["old_rate", "new_rate"])]
    step: Option<f64>,
    /// The standard deviation of that number from run to run
    #[arg(long, value_name = "X", default_value_t = 1.0, value_parser = cost, requires = "step")]
    noise: f64,
    /// The standard deviation of the machine's slow drift
    #[arg(long, value_name = "X", default_value_t = 0.0, value_parser = cost, requires = "step")]
    drift: f64,
    /// The share of runs that read 10 too high
    #[arg(long, value_name = "P", default_value_t = 0.0, value_parser = chance, requires = "step")]
    outliers: f64,
    /// What else happens to the runs
    #[arg(long, default_value = "independent")]
    world: WorldName,
    /// What a change of checkout costs, in probe runs
    #[arg(long, value_name = "C", default_value_t = 0.0, value_parser = cost)]
    build_cost: f64,
    /// How many searches to simulate
    #[arg(long, value_name = "T", default_value_t = 200)]
    trials: u64,
    /// Seed for the culprits and the runs
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Count a search as undecided after this many runs [default: 1000000]
    #[arg(long, value_name = "N")]
    max_runs: Option<u64>,
    #[command(flatten)]
    flags: SimulateFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum WorldName {
    /// Nothing: runs are independent
    Independent,
    /// 80% fail during a storm, which starts with 2% and ends with 7% at each run
    Storms,
    /// 90% fail until an outage ends, after 6 to 25 runs
    OutageEnds,
    /// 60% fail once an outage starts, after 10 to 60 runs
    OutageStarts,
    /// 30% of builds fail 90% of their runs
    UnluckyBuilds,
    /// Only half of the builds after the culprit show the change
    LuckyBuilds,
    /// The first run of each build fails 50%
    ColdStart,
    /// An earlier commit makes a fifth of the change
    TwoSteps,
    /// The change had landed before, and was reverted
    Relanded,
}

impl From<WorldName> for World {
    fn from(name: WorldName) -> Self {
        match name {
            WorldName::Independent => Self::Independent,
            WorldName::Storms => Self::Storms {
                rate: 0.8,
                starts: 0.02,
                ends: 0.07,
            },
            WorldName::OutageEnds => Self::OutageEnds {
                rate: 0.9,
                after: 6..=25,
            },
            WorldName::OutageStarts => Self::OutageStarts {
                rate: 0.6,
                after: 10..=60,
            },
            WorldName::UnluckyBuilds => Self::UnluckyBuilds {
                rate: 0.9,
                share: 0.3,
            },
            WorldName::LuckyBuilds => Self::LuckyBuilds { share: 0.5 },
            WorldName::ColdStart => Self::ColdStart { rate: 0.5 },
            WorldName::TwoSteps => Self::TwoSteps { share: 0.2 },
            WorldName::Relanded => Self::Relanded,
        }
    }
}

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

/// The change, the world and the build cost are the truth, and are kept from the engine.
pub fn simulate(context: &mut Context, args: SimulateArgs) -> Result<u8> {
    let SimulateArgs {
        commits,
        trials,
        noise,
        drift,
        outliers,
        ..
    } = args;
    ensure!(trials > 0, "--trials must be at least 1");
    let change = match args.old_rate.zip(args.new_rate) {
        Some((old, new)) => Change::Rate { old, new },
        None => Change::Number {
            step: args.step.unwrap_or_default(),
            noise,
            drift,
            outliers,
        },
    };
    let flags = args
        .flags
        .0
        .with("find", (args.new_rate < args.old_rate).then_some("fix"))
        .with("metric-regex", args.step.map(|_| "(.*)"))
        .with("reads-history", [true])
        .with("seed", [args.seed])
        .with("max-runs", args.max_runs);
    let options = flags.settings()?;
    let (commits, plan) = match commits {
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
    let machines = Machines {
        count: options.running.jobs(),
        build_time: args.build_cost,
        failure_time: 1.0,
        launched: false,
    };
    let mut budget = options.budget;
    budget.runs.get_or_insert(MOST_RUNS);
    let simulation = Simulation {
        commits: commits.into(),
        plan,
        change,
        world: args.world.into(),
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
