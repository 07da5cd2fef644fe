//! How a reduction searches, and what it trusts.

use super::evidence::Proof;
use crate::engine::stats::Tally;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Algorithm {
    #[default]
    Adaptive,
    Ddmin,
}

#[derive(Clone, Debug)]
pub struct Method {
    pub algorithm: Algorithm,
    pub confidence: f64,
    /// The rarest failure worth looking for.
    pub min_rate: f64,
    /// Trust single answers.
    pub deterministic: bool,
    pub proof: Proof,
    /// Runs of the whole input that were made elsewhere.
    pub seen: Tally,
    /// Count only failures with the signature of the first.
    pub same_failure: bool,
    /// Whether another failure is a pass, and not an invalid candidate.
    pub others_pass: bool,
    /// Whether some units are known to go only together, so that pairs and groups are worth trying.
    pub has_groups: bool,
    pub cache: bool,
    /// What a change of candidate costs, in runs; `None` measures it.
    pub switch_cost: Option<f64>,
}

impl Default for Method {
    fn default() -> Self {
        Self {
            algorithm: Algorithm::default(),
            confidence: 0.95,
            min_rate: 0.05,
            deterministic: false,
            proof: Proof::OneFailure,
            seen: Tally::default(),
            same_failure: true,
            others_pass: false,
            has_groups: false,
            cache: true,
            switch_cost: None,
        }
    }
}

impl Method {
    /// How many passes it takes until a failure at `min_rate` is missed with a chance of `risk`.
    pub fn patience(&self, risk: f64) -> u64 {
        (risk.ln() / (1.0 - self.min_rate).ln()).ceil().max(1.0) as u64
    }
}
