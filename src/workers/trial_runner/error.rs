//! Why a trial has no result.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum TrialError {
    /// The probe aborted or cannot run, as it would on any other worker.
    #[error("{0}")]
    Probe(String),
    /// A full disk, a failed checkout or the like.
    #[error("{0}")]
    Machine(String),
}

impl TrialError {
    /// Says which worker it comes from.
    pub fn add_source(&mut self, worker: &str) {
        let (Self::Probe(reason) | Self::Machine(reason)) = self;
        *reason = format!("{worker}: {reason}");
    }
}
