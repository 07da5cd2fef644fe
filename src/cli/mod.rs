//! Arguments, progress and exit status: the only user of clap and console.

mod live;
mod manual;
mod progress;
mod setup;
mod terminal;
mod worker;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use anyhow::{Context as _, Result};
use clap::{ColorChoice, CommandFactory, Parser, Subcommand};

use crate::output::ui::Ui;
use crate::output::{Context, SCHEMA};
use crate::sys::signals;
use crate::{bisect, explain, flaky, locate, reduce};
use terminal::Terminal;

/// Find the commit that broke a test, even when the test is flaky
#[derive(Parser)]
#[command(
    name = "git-culprit",
    bin_name = "git-culprit",
    version,
    max_term_width = 100,
    after_help = "To begin:
  git culprit demo
  git culprit run --good v1.4 --build make -- ./run-tests"
)]
struct Cli {
    /// Run as if started in DIR
    #[arg(
        short = 'C',
        value_name = "DIR",
        global = true,
        help_heading = "Everywhere"
    )]
    directory: Vec<PathBuf>,
    /// Print the result alone, as JSON
    #[arg(long, global = true, help_heading = "Everywhere")]
    json: bool,
    /// When to use colour
    #[arg(
        long,
        value_name = "WHEN",
        default_value = "auto",
        global = true,
        help_heading = "Everywhere"
    )]
    color: ColorChoice,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Bisect(bisect::Command),
    #[command(flatten)]
    Flaky(flaky::Command),
    /// Shrink a file, commit, configuration or trace to what the failure needs
    #[command(subcommand)]
    Reduce(Box<reduce::Command>),
    /// Rank the lines, log events and spans that set failing runs apart
    Locate(locate::LocateArgs),

    #[command(flatten)]
    Setup(setup::Command),
    /// Run trials for a search that was given --launcher
    #[command(hide = true)]
    Worker,
}

impl Command {
    /// Returns the exit status.
    fn execute(self, context: &mut Context) -> Result<u8> {
        match self {
            Self::Reduce(command) => command.execute(context),
            Self::Locate(arguments) => arguments.execute(context),
            Self::Bisect(command) => {
                command.execute(context, explain::EXPLAINER, flaky::choose_stress)
            }
            Self::Flaky(command) => command.execute(context),
            Self::Setup(command) => command.execute(context, Cli::command()),
            Self::Worker => worker::serve(context),
        }
    }
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return refuse_arguments(&error),
    };
    start_diagnostic_log();
    // console would let CLICOLOR_FORCE overrule NO_COLOR.
    let no_color = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    if cli.color != ColorChoice::Auto || no_color {
        console::set_colors_enabled(cli.color == ColorChoice::Always);
        console::set_colors_enabled_stderr(cli.color == ColorChoice::Always);
    }
    let mut terminal = Terminal::new();
    let signal = Arc::new(AtomicUsize::new(0));
    let mut context = Context {
        ui: &mut terminal,
        signal: &signal,
        json: cli.json,
    };
    let result = prepare(&cli.directory, &signal).and_then(|()| cli.command.execute(&mut context));
    let (json, interrupted) = (context.json, context.interrupted());
    let result = match terminal.output_error() {
        Some(error) => Err(error).context("cannot write to standard output"),
        None => result,
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        let message = format!("{error:#}");
        terminal.error(&message);
        if json {
            print_json_error(&mut terminal, &message);
        }
        // Ctrl-C reaches git too, whose death then comes back as an error.
        interrupted.unwrap_or(1)
    }))
}

/// `CULPRIT_LOG=1` writes each git command and each decision to standard error; any other value
/// names a file to add them to.
fn start_diagnostic_log() {
    let Some(target) = std::env::var_os("CULPRIT_LOG").filter(|value| !value.is_empty()) else {
        return;
    };
    let log = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG);
    if target == "1" {
        return log.with_writer(std::io::stderr).init();
    }
    match std::fs::File::options()
        .create(true)
        .append(true)
        .open(&target)
    {
        Ok(file) => log.with_writer(file).init(),
        Err(error) => Terminal::new().warn(&format!("cannot write to CULPRIT_LOG: {error}")),
    }
}

fn prepare(directories: &[PathBuf], signal: &Arc<AtomicUsize>) -> Result<()> {
    for directory in directories
        .iter()
        .filter(|directory| !directory.as_os_str().is_empty())
    {
        std::env::set_current_dir(directory)
            .with_context(|| format!("cannot change to {}", directory.display()))?;
    }
    Ok(signals::note_in(signal)?)
}

/// Status 2 means `ambiguous` here, so argument errors exit with 1.
fn refuse_arguments(error: &clap::Error) -> ExitCode {
    let _ = error.print();
    if !error.use_stderr() {
        return ExitCode::SUCCESS;
    }
    if std::env::args_os()
        .take_while(|word| word != "--")
        .any(|word| word == "--json")
    {
        let message = error.render().to_string();
        let cause = message.split("\n\n").next().unwrap_or_default();
        print_json_error(&mut Terminal::new(), cause.trim_start_matches("error: "));
    }
    ExitCode::FAILURE
}

fn print_json_error(terminal: &mut Terminal, message: &str) {
    terminal.print(&format!(
        "{}\n",
        serde_json::json!({ "schema": SCHEMA, "error": message })
    ));
}
