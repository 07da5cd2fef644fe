//! The arguments of the commands that search for a commit.

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::{Args, Subcommand};

use super::finding::Explainer;
use super::simulate::SimulateArgs;
use super::stored::Word;
use super::{by_hand, demo, git_log, hints, list, report_command, reset, simulate, start, status};
use crate::config::{Options, flags};
use crate::engine::search::Measurement;
use crate::formats::quantity;
use crate::output::{Context, Format};

flags!(RunFlags: "Range", "Certainty", "Knowledge", "Probe", "each-test", "Measuring", "Provoking", "Checkouts", "Judging", "Running", "Budget", "State", "-search", "Output");
flags!(ResumeFlags: "deepen", "all-steps", "each-test", "Certainty", "Judging", "Running", "Budget", "State", "-seed", "-fresh", "Output");
flags!(StartFlags: "Range", "-deepen", "Certainty", "Knowledge", "-hint", "-hint-file", "-no-hints", "Probe", "Measuring", "no-checkout", "State", "-search");
flags!(DemoFlags: "seed", "jobs", "Output");
flags!(StateFlags: "State", "-seed", "-fresh");
flags!(ListFlags: "State", "-seed", "-fresh", "-search");
flags!(ReplayFlags: "no-checkout", "State", "-seed", "-fresh", "-search");
flags!(ReportFlags: "report", "State", "-seed", "-fresh");

#[derive(Subcommand)]
pub enum Command {
    /// Find the commit that made a test fail, or a number worse
    #[command(after_help = RUN_HELP, mut_args = usual_first)]
    Run(Box<RunArgs>),
    /// Go on with the last search
    Resume(Box<ResumeArgs>),
    /// Rank the commits that may have caused a failure, without running anything
    Suspects(Box<hints::SuspectsArgs>),
    /// Make a small flaky repository in a temporary folder, and search it
    Demo(Box<DemoArgs>),
    /// Start a search by hand, and check out the first commit to test
    Start(Box<StartArgs>),
    /// Record one run that passed
    Pass(SayArgs),
    /// Record one run that failed
    Fail(SayArgs),
    /// Record one measurement, in a search for a number
    Value(ValueArgs),
    /// Mark a commit as certainly from before the change
    #[command(visible_alias = "old")]
    Good(SayArgs),
    /// Mark a commit as certainly from after the change
    #[command(visible_alias = "new")]
    Bad(SayArgs),
    /// Mark commits, or ranges such as A..B, as untestable
    Skip(SayArgs),
    /// Take back the last pass, fail, value, good, bad or skip
    Undo(StateFlags),
    /// Show where the last search stands
    Status(StateFlags),
    /// List the stored searches
    List(ListFlags),
    /// Print the last search as a log that `git bisect replay` accepts
    Log(StateFlags),
    /// Start a search by hand from a log of git bisect
    Replay(ReplayArgs),
    /// Drop the last search and free its worktrees
    Reset(ResetArgs),
    /// Show what a search would cost, and how often it would be right
    Simulate(Box<SimulateArgs>),
    /// Render the last search again, in any format
    Report(ReportArgs),
}

const RUN_HELP: &str = "\
The probe's status: 0 passes, 125 is untestable, 1 to 127 fails, 128 and above aborts.

Exit status: 0 found, 1 bad usage, 2 ambiguous, 3 merge base is bad, 4 nothing testable,
5 no change, 6 inconclusive, 7 aborted, 130 or 143 interrupted.

Example: git culprit run --good v1.4 --build make -- ./run-tests";

/// Options without a heading come first in the help.
fn usual_first(option: clap::Arg) -> clap::Arg {
    match option.get_long() {
        Some("good" | "build" | "match" | "jobs" | "report") => option.help_heading(None),
        _ => option,
    }
}

#[derive(Args)]
pub struct RunArgs {
    /// The probe. A single argument with spaces in it goes through the shell
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    command: Vec<String>,
    #[command(flatten)]
    flags: RunFlags,
}

#[derive(Args)]
pub struct ResumeArgs {
    /// A probe, for a search that was started by hand without one
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    command: Vec<String>,
    #[command(flatten)]
    flags: ResumeFlags,
}

#[derive(Args)]
pub struct DemoArgs {
    /// Leave the repository in place afterwards
    #[arg(long)]
    keep: bool,
    /// Plant a slowdown in place of a flaky failure
    #[arg(long)]
    slowdown: bool,
    #[command(flatten)]
    flags: DemoFlags,
}

#[derive(Args)]
pub struct StartArgs {
    /// The ends as git bisect takes them: the bad commit, then good ones
    #[arg(value_name = "REV")]
    ends: Vec<String>,
    /// A probe for `resume` to run later
    #[arg(value_name = "CMD", last = true)]
    command: Vec<String>,
    #[command(flatten)]
    flags: StartFlags,
}

#[derive(Args)]
pub struct SayArgs {
    /// [default: HEAD; after `start --no-checkout`, the commit that was named]
    #[arg(value_name = "REV")]
    revisions: Vec<String>,
    #[command(flatten)]
    flags: StateFlags,
}

#[derive(Args)]
pub struct ValueArgs {
    /// A number, with or without a unit: 512, 1.2ms, "3 MB"
    #[arg(value_name = "NUMBER", allow_hyphen_values = true, value_parser = measurement)]
    value: Measurement,
    #[command(flatten)]
    said: SayArgs,
}

fn measurement(text: &str) -> Result<Measurement> {
    quantity::parse(text).context("expected a finite number, as 512 or 1.2ms")
}

#[derive(Args)]
pub struct ReplayArgs {
    /// What `git bisect log` or `git culprit log` printed
    file: PathBuf,
    #[command(flatten)]
    flags: ReplayFlags,
}

#[derive(Args)]
pub struct ResetArgs {
    /// Drop the earlier searches too
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    flags: StateFlags,
}

#[derive(Args)]
pub struct ReportArgs {
    /// The format on standard output [default: text]
    #[arg(long, ignore_case = true, help_heading = "Output")]
    format: Option<Format>,
    #[command(flatten)]
    flags: ReportFlags,
}

impl Command {
    pub fn execute(
        self,
        context: &mut Context,
        explainer: Explainer,
        choose_stress: start::ChooseStress,
    ) -> Result<u8> {
        let mut say =
            |word, args: SayArgs| by_hand::say(context, &args.flags.0, word, None, &args.revisions);
        match self {
            Self::Pass(args) => say(Word::Pass, args),
            Self::Fail(args) => say(Word::Fail, args),
            Self::Good(args) => say(Word::Good, args),
            Self::Bad(args) => say(Word::Bad, args),
            Self::Skip(args) => say(Word::Skip, args),
            Self::Value(ValueArgs { value, said }) => by_hand::say(
                context,
                &said.flags.0,
                Word::Pass,
                Some(value),
                &said.revisions,
            ),
            Self::Run(args) => start::run(
                context,
                &args.flags.0.with_command(&args.command),
                explainer,
                choose_stress,
            ),
            Self::Resume(args) => start::resume(
                context,
                &args.flags.0.with_command(&args.command),
                explainer,
            ),
            Self::Demo(args) => {
                demo::demo(context, args.flags.0, args.keep, args.slowdown, explainer)
            }
            Self::Start(args) => by_hand::start(context, &args.options()?),
            Self::Undo(flags) => by_hand::undo(context, &flags.0),
            Self::Status(flags) => status::status(context, &flags.0),
            Self::List(flags) => list::list(context, &flags.0),
            Self::Log(flags) => git_log::log(context, &flags.0),
            Self::Replay(args) => git_log::replay(context, &args.flags.0, &args.file),
            Self::Reset(args) => reset::reset(context, &args.flags.0, args.all),
            Self::Report(args) => report_command::report(context, &args.flags.0, args.format),
            Self::Suspects(args) => hints::suspects(context, *args),
            Self::Simulate(args) => simulate::simulate(context, *args),
        }
    }
}

impl StartArgs {
    fn options(self) -> Result<Options> {
        let options = self.flags.0.with_command(&self.command);
        let Some((bad, good)) = self.ends.split_first() else {
            return Ok(options);
        };
        ensure!(
            !options.has("bad"),
            "the bad commit is named twice. A probe goes after --"
        );
        let options = options.with("bad", [bad]);
        let named = options.settings()?.range.good;
        Ok(match good {
            [] => options,
            _ => options.with("good", named.iter().chain(good)),
        })
    }
}
