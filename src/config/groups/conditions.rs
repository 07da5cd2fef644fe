//! Making a rare failure common.

use clap::{Args, ValueEnum};

use crate::probe::{Conditions, Stress};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum StressChoice {
    Load,
    OneCore,
    Auto,
    None,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Conditions")]
pub struct Provoking {
    /// Run the probe with every core busy, or on one core (repeatable); auto measures which gives
    /// the most failures a second
    #[arg(long, value_name = "KIND")]
    stress: Vec<StressChoice>,
    /// Set this variable to each run's seed (repeatable)
    #[arg(long, value_name = "NAME", value_parser = variable_name)]
    pub seed_env: Vec<String>,
}

impl Provoking {
    /// Whether the stress is still to be chosen by measuring.
    pub fn is_auto(&self) -> bool {
        self.stress.contains(&StressChoice::Auto)
    }

    /// Whether `--stress` leaves this kind to be tried.
    pub fn allows(&self, stress: Stress) -> bool {
        self.stress.is_empty() || self.is_auto() || self.conditions().stress.contains(&stress)
    }

    /// Sorted, so that the order of the flags does not make another search.
    pub fn conditions(&self) -> Conditions {
        let kinds = [
            (StressChoice::Load, Stress::Load),
            (StressChoice::OneCore, Stress::OneCore),
        ];
        let chosen = kinds.iter().filter(|(word, _)| self.stress.contains(word));
        let mut seed_env = self.seed_env.clone();
        seed_env.sort();
        seed_env.dedup();
        Conditions {
            stress: chosen.map(|&(_, stress)| stress).collect(),
            seed_env,
        }
    }
}

/// Only names that a shell can assign, since they go into printed commands.
fn variable_name(text: &str) -> Result<String, &'static str> {
    let is_name = text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then(|| text.into()).ok_or(
        "give only the variable's name, of letters, digits and _. --env NAME=VALUE sets a fixed value",
    )
}
