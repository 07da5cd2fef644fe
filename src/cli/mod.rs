//! The program's entry: it puts the features' commands together, runs one on the terminal, and
//! turns its result or its error into an exit status. Each feature declares its own arguments.

mod diagnostics;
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
use crate::output::{Context, SCHEMA, escape, json};
use crate::sys::signals;
use crate::{bisect, explain, flaky, inside, locate, reduce};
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
    /// Find the release of a package that broke a test, when no commit did
    Deps(Box<inside::DepsArgs>),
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

const EXTENSIONS: bisect::Extensions = bisect::Extensions {
    explainer: explain::EXPLAINER,
    descend: inside::descend,
    choose_stress: flaky::choose_stress,
    over: inside::over,
    resume: inside::resume,
};

impl Command {
    /// Returns the exit status.
    fn execute(self, context: &mut Context) -> Result<u8> {
        match self {
            Self::Reduce(command) => command.execute(context),
            Self::Locate(arguments) => arguments.execute(context),
            Self::Bisect(command) => command.execute(context, &EXTENSIONS),
            Self::Deps(arguments) => inside::deps(context, &arguments),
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
    // console would let CLICOLOR_FORCE overrule NO_COLOR.
    let no_color = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    if cli.color != ColorChoice::Auto || no_color {
        console::set_colors_enabled(cli.color == ColorChoice::Always);
        console::set_colors_enabled_stderr(cli.color == ColorChoice::Always);
    }
    let mut terminal = Terminal::new();
    if let Err(error) = diagnostics::start() {
        terminal.warn(&format!("cannot write to CULPRIT_LOG: {error}"));
    }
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
    if !error.use_stderr() {
        let _ = error.print();
        return ExitCode::SUCCESS;
    }
    let (mut terminal, message) = (Terminal::new(), error.render().to_string());
    terminal.print_aside(&escape::terminal(&message));
    if std::env::args_os()
        .take_while(|word| word != "--")
        .any(|word| word == "--json")
    {
        let cause = message.split("\n\n").next().unwrap_or_default();
        print_json_error(&mut terminal, cause.trim_start_matches("error: "));
    }
    ExitCode::FAILURE
}

fn print_json_error(terminal: &mut Terminal, message: &str) {
    let error = serde_json::json!({ "schema": SCHEMA, "error": message });
    terminal.print(&json::line(&error));
}
