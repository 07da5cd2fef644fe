//! Making a rare failure common.

use clap::Args;

use crate::probe::Conditions;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Conditions")]
pub struct Provoking {
    /// Set this variable to each run's seed (repeatable)
    #[arg(long, value_name = "NAME")]
    pub seed_env: Vec<String>,
}

impl Provoking {
    pub fn conditions(&self) -> Conditions {
        Conditions {
            seed_env: self.seed_env.clone(),
        }
    }
}
