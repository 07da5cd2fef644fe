//! Running a program outside a search.

use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use anyhow::Result;

use super::command::CommandLine;
use super::log::Log;
use super::process::Launch;
use super::ran::Ran;
use super::stall::Patience;
use crate::sys::descendants::Descendants;

pub struct Tool<'a> {
    /// The program and its arguments. A single word with spaces in it goes through `sh -c`.
    pub argv: &'a [String],
    pub dir: &'a Path,
    pub env: &'a [(String, String)],
    pub log: &'a Path,
    pub timeout: Option<Duration>,
    /// Ends the program once it is not 0.
    pub signal: &'a AtomicUsize,
}

/// Runs a program as a probe is run: input closed, output logged, no process left behind.
pub fn run_tool(tool: &Tool) -> Result<Ran> {
    let set = |(name, value): &(String, String)| (name.clone(), Some(value.into()));
    let command = CommandLine::new(tool.argv);
    let launch = Launch {
        words: command.words(),
        dir: &std::path::absolute(tool.dir)?,
        env: &tool.env.iter().map(set).collect(),
        timeout: tool.timeout,
        patience: Patience::default(),
        stop: tool.signal,
        keep_children: false,
    };
    launch.run(&mut Descendants::new()?, Log::create(tool.log, None)?)
}
