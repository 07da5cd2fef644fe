//! How sure a verdict must be.

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};

use crate::config::values::chance;
use crate::engine::bisect::Confirm;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Confirming {
    Builds,
    Runs,
    Off,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Certainty")]
pub struct Certainty {
    /// Chance that the verdict is right, as 0.95 or 95%
    #[arg(long, value_name = "C", default_value = "0.95", value_parser = chance)]
    pub confidence: f64,
    /// The rarest failure worth looking for
    #[arg(long, value_name = "P", default_value = "0.05", value_parser = chance)]
    pub min_rate: f64,
    /// Trust single runs
    #[arg(long)]
    pub deterministic: bool,
    /// How a commit must beat its parent: in runs whose order a coin decides, with a build for each
    /// toss, with fewer builds, or not at all [default: builds; off with --deterministic]
    #[arg(long)]
    confirm: Option<Confirming>,
    /// Do not stop early when an end is plainly wrong
    #[arg(long)]
    pub keep_going: bool,
}

impl Certainty {
    pub fn confirm(&self) -> Confirm {
        match self.confirm {
            Some(Confirming::Runs) => Confirm::Runs,
            Some(Confirming::Off) => Confirm::Off,
            None if self.deterministic => Confirm::Off,
            Some(Confirming::Builds) | None => Confirm::Builds,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            (0.5..1.0).contains(&self.confidence),
            "--confidence must be at least 0.5 and below 1; --deterministic trusts single runs"
        );
        Ok(())
    }
}
