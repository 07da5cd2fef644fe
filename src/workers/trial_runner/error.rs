//! Why a trial has no result.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TrialError {
    /// The probe aborted or cannot run, as it would on any other worker.
    Probe(String),
    /// The probe died of a fault of its own, such as a segmentation fault, at this commit.
    Crash { reason: String, commit: String },
    /// A full disk, a failed checkout or the like.
    Machine(String),
}

impl TrialError {
    /// Says which worker it comes from.
    pub fn add_source(&mut self, worker: &str) {
        let (Self::Probe(reason) | Self::Crash { reason, .. } | Self::Machine(reason)) = self;
        *reason = format!("{worker}: {reason}");
    }
}

impl std::fmt::Display for TrialError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Probe(reason) | Self::Crash { reason, .. } | Self::Machine(reason)) = self;
        formatter.write_str(reason)
    }
}
