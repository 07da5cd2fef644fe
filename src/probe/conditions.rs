//! Conditions under which a probe may fail more often.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Environment;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    /// Variables that are set to each run's seed.
    pub seed_env: Vec<String>,
}

/// Conditions that hold until this is dropped.
pub struct Imposed {
    /// Their names, for the journal.
    pub names: Vec<String>,
}

impl Conditions {
    /// Imposes these, and those of one run, on the next command that this thread starts.
    pub fn impose(&self, of_run: &Self, seed: u32, env: &mut Environment) -> Result<Imposed> {
        let variables = self.seed_env.iter().chain(&of_run.seed_env);
        env.extend(variables.map(|name| (name.clone(), Some(seed.to_string().into()))));
        Ok(Imposed { names: Vec::new() })
    }
}
