//! `polluter --once`: one run of one order, as a probe.

use std::process::Command;

use anyhow::{Context as _, Result, bail};

use super::runner::{INPUT_VARIABLE, TestRunner};
use crate::config::Options;
use crate::engine::search::Outcome;
use crate::output::Context;
use crate::probe::CommandLine;
use crate::sys::process::{ending_signal, spawn};
use crate::sys::scratch::Scratch;

const UNTESTABLE: u8 = 125;

/// Returns the exit status. An error must not pass for the victim's failure.
pub fn run_once(context: &mut Context, flags: &Options, before: &[String]) -> u8 {
    run(flags, before).unwrap_or_else(|error| {
        context.ui.warn(&format!("untestable: {error:#}"));
        UNTESTABLE
    })
}

fn run(flags: &Options, before: &[String]) -> Result<u8> {
    // `bisect.toml` is not read, since each commit would bring its own.
    let settings = flags.settings()?;
    let [victim] = &settings.probe.test[..] else {
        bail!("name one victim with --test");
    };
    let runner = TestRunner::of(&settings)?;
    let tests = Vec::from_iter(before.iter().chain([victim]).map(String::as_str));
    let folder = Scratch::new()?;
    let input = runner.input(&tests, None).write_in(folder.path())?;
    let line = CommandLine::new(&settings.probe.run);
    let line = line.with_input(&input.to_string_lossy(), INPUT_VARIABLE);
    let (program, arguments) = line.words().split_first().context("there is no runner")?;
    let run = std::env::var("CULPRIT_RUN").unwrap_or_else(|_| "0".into());

    let mut command = Command::new(program);
    command
        .args(arguments)
        .envs(settings.probe.env)
        .envs(runner.env());
    command.env(INPUT_VARIABLE, &input).env("CULPRIT_RUN", &run);
    let child = spawn(&mut command).with_context(|| format!("cannot start {program}"));
    let end = child?.wait()?;
    let status = end.code().or(ending_signal(end).map(|signal| 128 + signal));
    Ok(match runner.outcome(&run, status) {
        Some(Outcome::Pass) => 0,
        Some(Outcome::Fail { .. }) => 1,
        Some(Outcome::Untestable { reason }) => bail!(reason),
        None => status
            .and_then(|status| status.try_into().ok())
            .unwrap_or(1),
    })
}
