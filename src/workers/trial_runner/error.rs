//! Why a trial has no result.

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TrialError {
    /// The probe aborted or cannot run, as it would on any other worker.
    Probe(String),
    /// A full disk, a failed checkout or the like.
    Machine(String),
}

impl std::fmt::Display for TrialError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Probe(reason) | Self::Machine(reason)) = self;
        formatter.write_str(reason)
    }
}
