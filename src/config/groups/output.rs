//! What is written beside the result.

use std::path::PathBuf;

use clap::Args;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// After the verdict: revert the commit, reduce it to its hunks, rank their lines, compare logs
    #[arg(long)]
    pub explain: bool,
    /// Write a report, by extension: .json, .md, .html or .xml for JUnit (repeatable)
    #[arg(long, value_name = "FILE")]
    pub report: Vec<PathBuf>,
    /// Stream events to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
    /// Write the search to this file as an OTLP/JSON trace
    #[arg(long, value_name = "FILE")]
    pub otlp_file: Option<PathBuf>,
}
