//! The commands under `reduce`.

use anyhow::Result;
use clap::Subcommand;

use super::commit::CommitArgs;
use super::config::ConfigArgs;
use super::file::FileArgs;
use super::trace::TraceArgs;
use crate::output::Context;

#[derive(Subcommand)]
pub enum Command {
    /// Find the smallest part of a file or folder that still fails
    #[command(
        after_help = "Example:\n  git culprit reduce file books.csv --by csv --out small.csv -- ./import {}"
    )]
    File(FileArgs),
    /// Find the fewest changes of a commit that make its parent fail
    #[command(
        after_help = "Example:\n  git culprit reduce commit HEAD --build make --out bug.patch -- ./check"
    )]
    Commit(CommitArgs),
    /// Find the fewest keys of a bad configuration that make a good one fail
    #[command(
        after_help = "Example:\n  git culprit reduce config good.env bad.env --env --out small.env -- ./check"
    )]
    Config(ConfigArgs),
    /// Find the fewest events of a trace that still fail, with all that they depend on
    #[command(
        after_help = "Example:\n  git culprit reduce trace run.json --output-contains '30 days' --out small.json"
    )]
    Trace(TraceArgs),
}

impl Command {
    pub fn execute(self, context: &mut Context) -> Result<u8> {
        match self {
            Self::File(args) => args.execute(context),
            Self::Commit(args) => args.execute(context),
            Self::Config(args) => args.execute(context),
            Self::Trace(args) => args.execute(context),
        }
    }
}
