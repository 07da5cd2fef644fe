//! The arguments of the commands that search for a commit.

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::{Args, Subcommand};

use super::finding::{Descend, Explainer};
use super::project::{Place, Project};
use super::simulate::SimulateArgs;
use super::stored::Word;
use super::{
    by_hand, demo, git_log, hints, list, question, report_command, reset, simulate, start, status,
};
use crate::config::{Options, flags};
use crate::engine::search::Measurement;
use crate::formats::quantity;
use crate::journal::SearchDir;
use crate::output::{Context, Format};

flags!(RunFlags: "Range", "Certainty", "Knowledge", "Probe", "each-test", "Measuring", "Provoking", "Checkouts", "Judging", "Running", "Budget", "State", "-search", "Output");
flags!(ResumeFlags: "descend", "deepen", "all-steps", "each-test", "Certainty", "Judging", "Running", "Budget", "State", "-seed", "-fresh", "Output");
flags!(StartFlags: "Range", "-deepen", "-over", "Certainty", "Knowledge", "-hint", "-hint-file", "-no-hints", "Probe", "Measuring", "no-checkout", "State", "-search");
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

/// The features that are built on the search, and that its commands lead to.
pub struct Extensions {
    pub explainer: Explainer,
    pub descend: Descend,
    pub choose_stress: start::ChooseStress,
    /// `run --over`, given the flags that were typed.
    pub over: fn(&mut Context, &Place, &Options) -> Result<u8>,
    /// `resume`, for a search of lines or packages.
    pub resume: fn(&mut Context, &Place, SearchDir, &Options) -> Result<u8>,
}

impl Command {
    pub fn execute(self, context: &mut Context, extensions: &Extensions) -> Result<u8> {
        let explainer = extensions.explainer;
        match self {
            Self::Run(args) => {
                let flags = args.flags.0.with_command(&args.command);
                let place = Place::find(context, &flags)?;
                if place.settings.range.over.is_some() {
                    return (extensions.over)(context, &place, &flags);
                }
                let project = Project::at(place, Some(extensions.descend))?;
                start::run(context, &project, explainer, extensions.choose_stress)
            }
            Self::Resume(args) => {
                let flags = args.flags.0.with_command(&args.command);
                let place = Place::find(context, &flags)?;
                match place.chosen_question()? {
                    Some(dir) => (extensions.resume)(context, &place, dir, &flags),
                    None => {
                        let project = Project::at(place, Some(extensions.descend))?;
                        start::resume(context, project, &flags, explainer)
                    }
                }
            }
            Self::Status(flags) => match Place::find(context, &flags.0)?.chosen_question()? {
                Some(dir) => question::status(context, dir),
                None => status::status(context, &flags.0),
            },
            Self::Demo(args) => {
                demo::demo(context, args.flags.0, args.keep, args.slowdown, explainer)
            }
            Self::Start(args) => by_hand::start(context, &args.options()?),
            Self::Pass(args) => args.say(context, Word::Pass, None),
            Self::Fail(args) => args.say(context, Word::Fail, None),
            Self::Value(args) => args.said.say(context, Word::Pass, Some(args.value)),
            Self::Good(args) => args.say(context, Word::Good, None),
            Self::Bad(args) => args.say(context, Word::Bad, None),
            Self::Skip(args) => args.say(context, Word::Skip, None),
            Self::Undo(flags) => by_hand::undo(context, &flags.0),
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

impl SayArgs {
    fn say(self, context: &mut Context, word: Word, value: Option<Measurement>) -> Result<u8> {
        by_hand::say(context, &self.flags.0, word, value, &self.revisions)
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
