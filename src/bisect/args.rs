//! The arguments of the commands that search for a commit.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use serde::Serialize;

use super::{Typed, Word};
use crate::bisect;
use crate::config::flags::{
    CertaintyFlags, CheckoutFlags, KnowledgeFlags, ProbeFlags, RangeFlags, ReportFlags,
    RunningFlags, StartFlags, StateFlags, options,
};
use crate::config::{Chance, Options};
use crate::output::Context;

#[derive(Subcommand)]
pub enum Command {
    /// Find the commit that changed the probe's failure rate
    #[command(after_help = RUN_HELP)]
    Run(Box<RunArgs>),
    /// Go on with the last search
    Resume(Box<ResumeArgs>),
    /// Make a small flaky repository in a temporary folder, and search it
    Demo(Box<DemoArgs>),
    /// Start a search by hand, and check out the first commit to test
    Start(Box<StartArgs>),
    /// Record one run that passed
    Pass(SayArgs),
    /// Record one run that failed
    Fail(SayArgs),
    /// Mark a commit as certainly from before the change
    #[command(visible_alias = "old")]
    Good(SayArgs),
    /// Mark a commit as certainly from after the change
    #[command(visible_alias = "new")]
    Bad(SayArgs),
    /// Mark commits, or ranges such as A..B, as untestable
    Skip(SayArgs),
    /// Take back the last pass, fail, good, bad or skip
    Undo(StateFlags),
    /// Show where the last search stands
    Status(StateFlags),
    /// Print the last search as a log that `git bisect replay` accepts
    Log(StateFlags),
    /// Start a search by hand from a log of git bisect
    Replay(ReplayArgs),
    /// Drop the last search and free its worktrees
    Reset(ResetArgs),
    /// Show what a search would cost, and how often it would be right
    Simulate(Box<SimulateArgs>),
}

const RUN_HELP: &str = "\
The probe's status: 0 passes, 125 is untestable, 1 to 127 fails, 128 and above aborts.

Exit status: 0 found, 1 bad usage, 2 ambiguous, 3 merge base is bad, 4 nothing testable,
5 no change, 6 inconclusive, 7 aborted, 130 or 143 interrupted.

Example: git culprit run --good v1.4 --build make -- ./run-tests";

#[derive(Args, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct RunArgs {
    /// The probe. A single argument with spaces in it goes through the shell
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    run: Vec<String>,
    #[command(flatten)]
    #[serde(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    #[serde(flatten)]
    checkout: CheckoutFlags,
    /// Check commits out in your own tree, not in a worktree
    #[arg(long, help_heading = "Checkouts")]
    in_place: bool,
    /// Check nothing out; the probe reads CULPRIT_COMMIT
    #[arg(long, help_heading = "Checkouts")]
    no_checkout: bool,
    #[command(flatten)]
    #[serde(flatten)]
    start: StartFlags,
    #[command(flatten)]
    #[serde(flatten)]
    ongoing: OngoingFlags,
}

/// What `run` and `start` share.
#[derive(Args, Serialize)]
pub struct SearchFlags {
    #[command(flatten)]
    #[serde(flatten)]
    range: RangeFlags,
    #[command(flatten)]
    #[serde(flatten)]
    certainty: CertaintyFlags,
    #[command(flatten)]
    #[serde(flatten)]
    knowledge: KnowledgeFlags,
    #[command(flatten)]
    #[serde(flatten)]
    probe: ProbeFlags,
}

/// What `run` and `resume` share.
#[derive(Args, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct OngoingFlags {
    /// Fetch the rest of a shallow clone's history if the search needs it
    #[arg(long, help_heading = "Range")]
    deepen: bool,
    #[command(flatten)]
    #[serde(flatten)]
    running: RunningFlags,
    #[command(flatten)]
    #[serde(flatten)]
    state: StateFlags,
    #[command(flatten)]
    #[serde(flatten)]
    output: OutputFlags,
}

#[derive(Args, Serialize)]
#[command(next_help_heading = "Output")]
#[serde(rename_all = "kebab-case")]
pub struct OutputFlags {
    /// After the verdict: revert the commit, reduce it to its hunks, rank their lines, compare logs
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    #[serde(flatten)]
    report: ReportFlags,
    /// Stream events to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
    /// Write the search to this file as an OTLP/JSON trace
    #[arg(long, value_name = "FILE")]
    otlp_file: Option<PathBuf>,
}

#[derive(Args, Serialize)]
pub struct ResumeArgs {
    /// A probe, for a search that was started by hand without one
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    run: Vec<String>,
    #[command(flatten)]
    #[serde(flatten)]
    certainty: CertaintyFlags,
    #[command(flatten)]
    #[serde(flatten)]
    ongoing: OngoingFlags,
}

#[derive(Args, Serialize)]
pub struct DemoArgs {
    /// Leave the repository in place afterwards
    #[arg(long)]
    #[serde(skip)]
    keep: bool,
    /// Seed for where the bug is and for each run [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Parallel workers [default: 1]
    #[arg(short, long, value_name = "N")]
    jobs: Option<usize>,
    #[command(flatten)]
    #[serde(flatten)]
    output: OutputFlags,
}

#[derive(Args, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct StartArgs {
    /// The ends as git bisect takes them: the bad commit, then good ones
    #[arg(value_name = "REV")]
    #[serde(skip)]
    ends: Vec<String>,
    /// A probe for `resume` to run later
    #[arg(value_name = "CMD", last = true)]
    run: Vec<String>,
    #[command(flatten)]
    #[serde(flatten)]
    search: SearchFlags,
    /// Name each commit to test, but leave your tree alone
    #[arg(long, help_heading = "Checkouts")]
    no_checkout: bool,
    #[command(flatten)]
    #[serde(flatten)]
    start: StartFlags,
    #[command(flatten)]
    #[serde(flatten)]
    state: StateFlags,
}

#[derive(Args)]
pub struct SayArgs {
    /// [default: HEAD; after `start --no-checkout`, the commit that was named]
    #[arg(value_name = "REV")]
    revisions: Vec<String>,
    #[command(flatten)]
    state: StateFlags,
}

#[derive(Args, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct ReplayArgs {
    /// What `git bisect log` or `git culprit log` printed
    #[serde(skip)]
    file: PathBuf,
    /// Name each commit to test, but leave your tree alone
    #[arg(long)]
    no_checkout: bool,
    #[command(flatten)]
    #[serde(flatten)]
    state: StateFlags,
}

#[derive(Args)]
pub struct ResetArgs {
    /// Drop the earlier searches too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    state: StateFlags,
}

#[derive(Args, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct SimulateArgs {
    /// Simulate a line of this many suspects
    #[arg(long, value_name = "N", required_unless_present = "good", conflicts_with_all = ["good", "bad"])]
    #[serde(skip)]
    commits: Option<u32>,
    /// Simulate on this repository's commits after REV (repeatable)
    #[arg(long, visible_alias = "old", value_name = "REV")]
    good: Vec<String>,
    /// The new end of those commits [default: HEAD]
    #[arg(long, visible_alias = "new", value_name = "REV")]
    bad: Option<String>,
    /// Blame a mainline commit
    #[arg(long)]
    first_parent: bool,
    /// Blame a mainline commit, then go on inside the merge
    #[arg(long)]
    descend: bool,
    /// The true failure rate before the change, hidden from the search
    #[arg(long, value_name = "P")]
    old_rate: Chance,
    /// The true failure rate after it; a lower one makes it a search for a fix
    #[arg(long, value_name = "Q")]
    new_rate: Chance,
    /// What a change of checkout costs, in probe runs [default: 0]
    #[arg(long, value_name = "C")]
    build_cost: Option<f64>,
    /// Parallel workers [default: 1]
    #[arg(short, long, value_name = "J")]
    jobs: Option<usize>,
    /// How many searches to simulate
    #[arg(long, value_name = "T", default_value_t = 200)]
    #[serde(skip)]
    trials: u64,
    /// Seed for the culprits and the runs [default: 0]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// Count a search as undecided after this many runs [default: 1000000]
    #[arg(long, value_name = "N")]
    max_runs: Option<u64>,
    #[command(flatten)]
    #[serde(flatten)]
    certainty: CertaintyFlags,
}

impl Command {
    pub fn execute(self, context: &mut Context) -> Result<u8> {
        let mut say =
            |word, args: SayArgs| bisect::say(context, &args.state.typed()?, word, &args.revisions);
        match self {
            Self::Pass(args) => say(Word::Pass, args),
            Self::Fail(args) => say(Word::Fail, args),
            Self::Good(args) => say(Word::Good, args),
            Self::Bad(args) => say(Word::Bad, args),
            Self::Skip(args) => say(Word::Skip, args),
            Self::Run(args) => bisect::run(context, &args.ongoing.state.with(&args)?),
            Self::Resume(args) => bisect::resume(context, &args.ongoing.state.with(&args)?),
            Self::Demo(args) => bisect::demo(context, options(&args)?, args.keep),
            Self::Start(args) => bisect::start(context, &args.typed()?),
            Self::Undo(state) => bisect::undo(context, &state.typed()?),
            Self::Status(state) => bisect::status(context, &state.typed()?),
            Self::Log(state) => bisect::log(context, &state.typed()?),
            Self::Replay(args) => bisect::replay(context, &args.state.with(&args)?, &args.file),
            Self::Reset(args) => bisect::reset(context, &args.state.typed()?, args.all),
            Self::Simulate(args) => {
                bisect::simulate(context, options(&args)?, args.commits, args.trials)
            }
        }
    }
}

impl StateFlags {
    pub fn typed(&self) -> Result<Typed> {
        self.with(self)
    }

    /// `flags` holds these state flags among others.
    fn with(&self, flags: &impl Serialize) -> Result<Typed> {
        Ok(Typed {
            flags: options(flags)?,
            config: self.config.clone(),
        })
    }
}

impl StartArgs {
    fn typed(&self) -> Result<Typed> {
        let mut typed = self.state.with(self)?;
        if let Some((bad, good)) = self.ends.split_first() {
            let Options {
                good: named_good,
                bad: named_bad,
                ..
            } = &mut typed.flags;
            ensure!(
                named_bad.is_none(),
                "the bad commit is named twice. A probe goes after --"
            );
            *named_bad = Some(bad.clone());
            good.iter()
                .for_each(|revision| named_good.get_or_insert_default().push(revision.clone()));
        }
        Ok(typed)
    }
}
