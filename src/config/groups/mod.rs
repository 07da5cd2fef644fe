//! The options, in the groups that modules are handed. Each field is a flag and a key.

mod budget;
mod certainty;
mod checkout;
mod conditions;
mod knowledge;
mod output;
mod probe;
mod range;
mod state;
mod workers;

use anyhow::Result;
use clap::Args;

pub use budget::Budget;
pub use certainty::Certainty;
pub use checkout::Checkouts;
pub use conditions::*;
pub use knowledge::Knowledge;
pub use output::Output;
pub use probe::*;
pub use range::{Find, Range};
pub use state::State;
pub use workers::Running;

/// Flags over `bisect.toml` over the defaults, checked.
#[derive(Args, Clone, Debug)]
pub struct Settings {
    #[command(flatten)]
    pub range: Range,
    #[command(flatten)]
    pub certainty: Certainty,
    #[command(flatten)]
    pub knowledge: Knowledge,
    #[command(flatten)]
    pub probe: Probe,
    #[command(flatten)]
    pub judging: Judging,
    #[command(flatten)]
    pub provoking: Provoking,
    #[command(flatten)]
    pub checkouts: Checkouts,
    #[command(flatten)]
    pub running: Running,
    #[command(flatten)]
    pub budget: Budget,
    #[command(flatten)]
    pub state: State,
    #[command(flatten)]
    pub output: Output,
}

impl Settings {
    pub(super) fn check(&self) -> Result<()> {
        self.certainty.check()?;
        self.probe.check()?;
        self.running.check()
    }
}
