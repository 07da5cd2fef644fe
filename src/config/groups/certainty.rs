//! How sure a verdict must be.

use anyhow::{Result, ensure};
use clap::Args;

use crate::config::values::chance;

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
}

impl Certainty {
    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            (0.5..1.0).contains(&self.confidence),
            "--confidence must be at least 0.5 and below 1; --deterministic trusts single runs"
        );
        Ok(())
    }
}
