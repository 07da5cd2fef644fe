//! The arguments of `reduce`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};

use super::units::config::Syntax;
use super::units::file::By;
use super::units::trace::Sought;
use super::{ConfigRequest, FileRequest, Request, TraceRequest};
use crate::config::{chance, flags, one_of};
use crate::engine::reduce::Algorithm;
use crate::output::{Context, Format};
use crate::reduce;

flags!(CommonFlags: "confidence", "min-rate", "deterministic", "Probe", "-env", "Judging", "Running", "Budget", "State", "report");
flags!(CheckoutFlags: "Checkouts", "-in-place", "-no-checkout");

#[derive(Subcommand)]
pub enum Command {
    /// Find the smallest part of a file or folder that still fails
    #[command(
        after_help = "Example:\n  git culprit reduce file books.csv --by csv --out small.csv -- ./import {}"
    )]
    File {
        /// A file, or a folder
        path: PathBuf,
        /// What to remove; a list goes from coarse to fine, as line,char
        #[arg(
            long,
            value_name = "UNIT",
            value_delimiter = ',',
            default_value = "line"
        )]
        #[arg(value_parser = one_of::<By>(&["line", "char", "byte", "token", "csv", "json", "file"]))]
        by: Vec<By>,
        /// Never remove what matches, nor a file of a folder whose path does (repeatable)
        #[arg(long, value_name = "REGEX")]
        keep: Vec<String>,
        /// Where to write the result, and the best one so far
        #[arg(long, short)]
        out: PathBuf,
        #[command(flatten)]
        common: Common,
    },
    /// Find the fewest changes of a commit that make its parent fail
    #[command(
        after_help = "Example:\n  git culprit reduce commit HEAD --build make --out bug.patch -- ./check"
    )]
    Commit {
        /// A merge is compared with its first parent
        rev: String,
        /// Where to write the patch, and the best one so far
        #[arg(long, short, value_name = "PATCH")]
        out: PathBuf,
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        checkouts: CheckoutFlags,
    },
    /// Find the fewest keys of a bad configuration that make a good one fail
    #[command(
        after_help = "Example:\n  git culprit reduce config good.env bad.env --env --out small.env -- ./check"
    )]
    Config {
        /// Settings that work: .env, JSON, TOML, YAML or INI
        good: PathBuf,
        /// Settings that fail
        bad: PathBuf,
        /// The files' format [default: by their names, else by their content]
        #[arg(long, value_parser = one_of::<Syntax>(&["env", "json", "toml", "yaml", "ini"]))]
        format: Option<Syntax>,
        /// Also export each candidate's settings to the probe
        #[arg(long)]
        env: bool,
        /// Show values in the result and in reports, although they may be secrets
        #[arg(long)]
        show_values: bool,
        /// Where to write GOOD with the fewest keys of BAD
        #[arg(long, short)]
        out: PathBuf,
        #[command(flatten)]
        common: Common,
    },
    /// Find the fewest events of a trace that still fail, with all that they depend on
    #[command(
        after_help = "Example:\n  git culprit reduce trace run.json --output-contains '30 days' --out small.json"
    )]
    Trace(TraceArguments),
}

#[derive(Args)]
pub struct TraceArguments {
    /// A list of events, an object with `events`, JSON Lines or OTLP/JSON
    path: PathBuf,
    /// `hierarchical` removes whole groups of events first
    #[arg(long, default_value = "delta", value_parser = ["delta", "hierarchical"])]
    strategy: String,
    /// The key of an event's metadata, or the attribute of a span, that names its group
    #[arg(long, value_name = "K", default_value = "group")]
    group_key: String,
    /// It is a failure if CMD prints this; without CMD, if the last recorded output holds it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with_all = ["exception_contains", "pattern", "invert"])]
    output_contains: Option<String>,
    /// It is a failure if CMD fails and prints this; without CMD, if the last recorded exception holds it
    #[arg(
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        conflicts_with = "pattern"
    )]
    exception_contains: Option<String>,
    /// Judge each candidate by up to N replays, in place of a learned failure rate
    #[arg(long, value_name = "N")]
    runs: Option<u64>,
    /// The share of --runs that must fail [default: 1]
    #[arg(long, value_name = "P", value_parser = chance)]
    threshold: Option<f64>,
    /// Write the JSON report
    #[arg(long, value_name = "FILE")]
    report_json: Option<PathBuf>,
    /// Write the HTML report
    #[arg(long, value_name = "FILE")]
    report_html: Option<PathBuf>,
    /// Where to write the result, in the form of the input
    #[arg(long, short, default_value = "minimal-trace.json")]
    out: PathBuf,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct Common {
    /// The probe. It fails while the bug is there, and exits with 125 for an invalid candidate.
    /// {} and $CULPRIT_INPUT give the path of a candidate file
    #[arg(last = true, value_name = "CMD")]
    command: Vec<String>,
    /// Also write the result less one unit, which passes
    #[arg(long, value_name = "PATH")]
    passing_out: Option<PathBuf>,
    /// Status 0 means that the bug is there, as in C-Reduce's scripts
    #[arg(long)]
    invert: bool,
    /// Take any failure for the bug, not only those like the first
    #[arg(long, conflicts_with = "pattern")]
    any_failure: bool,
    /// `ddmin` is the classic algorithm, which takes more runs
    #[arg(long, default_value = "adaptive", value_parser = ["adaptive", "ddmin"])]
    algorithm: String,
    /// Run a candidate again even if its outcome is known
    #[arg(long, conflicts_with = "passing_out")]
    no_cache: bool,
    #[command(flatten)]
    flags: CommonFlags,
}

impl Common {
    fn request(self, out: PathBuf) -> Result<Request> {
        Ok(Request {
            flags: self.flags.0.with_command(&self.command),
            out,
            passing_out: self.passing_out,
            reports: Vec::new(),
            algorithm: if self.algorithm == "ddmin" {
                Algorithm::Ddmin
            } else {
                Algorithm::Adaptive
            },
            invert: self.invert,
            any_failure: self.any_failure,
            cache: !self.no_cache,
        })
    }
}

impl Command {
    pub fn execute(self, context: &mut Context) -> Result<u8> {
        match self {
            Self::File {
                path,
                by,
                keep,
                out,
                common,
            } => reduce::file(
                context,
                &common.request(out)?,
                &FileRequest { path, by, keep },
            ),
            Self::Commit {
                rev,
                out,
                common,
                checkouts,
            } => {
                let mut request = common.request(out)?;
                request.flags = request.flags.or(checkouts.0);
                reduce::commit(context, &request, &rev)
            }
            Self::Config {
                good,
                bad,
                format,
                env,
                show_values,
                out,
                common,
            } => {
                let input = ConfigRequest {
                    good,
                    bad,
                    syntax: format,
                    export: env,
                    show_values,
                };
                reduce::config(context, &common.request(out)?, &input)
            }
            Self::Trace(arguments) => arguments.execute(context),
        }
    }
}

impl TraceArguments {
    fn execute(self, context: &mut Context) -> Result<u8> {
        let mut request = self.common.request(self.out)?;
        let reports = [
            (self.report_json, Format::Json),
            (self.report_html, Format::Html),
        ];
        request.reports.extend(
            reports
                .into_iter()
                .filter_map(|(path, format)| Some((path?, format))),
        );
        let voting = self.runs.is_some() || self.threshold.is_some();
        let input = TraceRequest {
            path: self.path,
            group_key: (self.strategy == "hierarchical").then_some(self.group_key),
            sought: self
                .output_contains
                .map(Sought::Output)
                .or(self.exception_contains.map(Sought::Exception)),
            vote: voting.then(|| (self.runs.unwrap_or(1), self.threshold.unwrap_or(1.0))),
        };
        reduce::trace(context, &request, &input)
    }
}
