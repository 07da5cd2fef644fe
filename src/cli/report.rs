//! The arguments of `report`.

use anyhow::Result;
use clap::builder::PossibleValue;
use clap::{Args, ValueEnum};

use crate::bisect::report_command;
use crate::config::flags::{ReportFlags, StateFlags, options};
use crate::output::{Context, Format};

#[derive(Args)]
pub struct ReportArgs {
    /// The format on standard output [default: text]
    #[arg(long, ignore_case = true, help_heading = "Output")]
    format: Option<Format>,
    #[command(flatten)]
    files: ReportFlags,
    #[command(flatten)]
    state: StateFlags,
}

impl ReportArgs {
    pub fn execute(self, context: &mut Context) -> Result<u8> {
        let mut typed = self.state.typed()?;
        typed.flags = options(&self.files)?.or(typed.flags);
        report_command::report(context, &typed, self.format)
    }
}

impl ValueEnum for Format {
    fn value_variants<'a>() -> &'a [Self] {
        &[
            Self::Text,
            Self::Json,
            Self::Markdown,
            Self::Html,
            Self::Junit,
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Text => PossibleValue::new("text"),
            Self::Json => PossibleValue::new("json"),
            Self::Markdown => PossibleValue::new("markdown").alias("md"),
            Self::Html => PossibleValue::new("html"),
            Self::Junit => PossibleValue::new("junit").alias("xml"),
        })
    }
}
