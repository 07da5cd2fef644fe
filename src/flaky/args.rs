//! The arguments of `flaky` and `polluter`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};

use super::{measure, polluter};
use crate::config::flags;
use crate::output::Context;

flags!(FlakyFlags: "good", "confidence", "min-rate", "Probe", "Provoking", "Checkouts", "-in-place", "-no-checkout", "Judging", "Running", "Budget", "State", "-search", "report");
flags!(PolluterFlags: "confidence", "min-rate", "deterministic", "Probe", "-build", "clean", "Judging", "jobs", "Budget", "State", "-search", "report");

#[derive(Subcommand)]
pub enum Command {
    /// Measure how often the probe fails on one commit, and what makes it fail more
    #[command(
        after_help = FLAKY_HELP,
        mut_arg("good", |good| good.help("A commit from before the failure, for the search to run next")),
        mut_arg("stress", |stress| stress.help("Try only this kind of stress (repeatable) [default: all]")),
        mut_arg("seed_env", |seed| seed.help("Try seeds in this variable too (repeatable)")),
    )]
    Flaky(Box<FlakyArgs>),
    /// Find the tests that make another fail by running before it
    #[command(
        after_help = POLLUTER_HELP,
        mut_arg("test", |test| test.help("The victim: the test that fails in some orders")),
        mut_arg("clean", |clean| clean.help("Give each run a clean checkout of HEAD, for pollution that is left in files")),
        mut_arg("jobs", |jobs| jobs.help("Parallel runs, which share your tree unless --clean is given [default: 1]")),
    )]
    Polluter(Box<PolluterArgs>),
}

const FLAKY_HELP: &str = "\
With --junit and no --test, it lists the flaky tests of a suite.

Exit status: 0 flaky or always failing, 1 bad usage, 5 passes, 6 inconclusive, 7 aborted.

Example: git culprit flaky -- pytest tests/test_pool.py";

const POLLUTER_HELP: &str = "\
pytest is driven directly. Any other runner needs --order, and gets a file as {} or CULPRIT_INPUT
that lists the tests to run, in order, with the victim last.

Exit status: 0 polluted or brittle, 1 bad usage, 5 not order-dependent, 6 inconclusive, 7 aborted.

Example: git culprit polluter --test tests/test_api.py::test_login -- pytest";

#[derive(Args)]
pub struct FlakyArgs {
    /// Test a checkout of this commit [default: your tree as it is]
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    /// The probe. A single argument with spaces in it goes through the shell
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    command: Vec<String>,
    #[command(flatten)]
    flags: FlakyFlags,
}

#[derive(Args)]
pub struct PolluterArgs {
    /// The tests in the order in which the victim failed: one on each line, or JUnit XML
    /// [default: ask pytest]
    #[arg(long, value_name = "FILE")]
    order: Option<PathBuf>,
    /// Go on after the first polluter, to find every one
    #[arg(long)]
    all: bool,
    /// Do not search: run the victim once, and exit as a probe does
    #[arg(long, conflicts_with_all = ["order", "all"])]
    once: bool,
    /// With --once, run this test first, if it exists (repeatable)
    #[arg(long, value_name = "TEST", requires = "once")]
    after: Vec<String>,
    /// The command that runs tests
    #[arg(value_name = "RUNNER", trailing_var_arg = true)]
    command: Vec<String>,
    #[command(flatten)]
    flags: PolluterFlags,
}

impl Command {
    pub fn execute(self, context: &mut Context) -> Result<u8> {
        match self {
            Self::Flaky(args) => {
                let flags = args.flags.0.with_command(&args.command);
                measure::flaky(context, &flags, args.commit.as_deref())
            }
            Self::Polluter(args) => {
                let flags = args.flags.0.with_command(&args.command);
                if args.once {
                    return Ok(polluter::run_once(context, &flags, &args.after));
                }
                polluter::search(context, &flags, args.order.as_deref(), args.all)
            }
        }
    }
}
