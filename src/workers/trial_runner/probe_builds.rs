//! Noticing that a probe does its own build, as `make check` does.
//!
//! Its repeat is then much quicker than its first run in a checkout, and comes out the same.

use crate::engine::search::Outcome;
use crate::probe::Probed;

/// After a quicker build, files that git does not ignore are not worth the risk of keeping them.
pub const DEAR_BUILD_SECONDS: f64 = 0.5;

#[derive(Default)]
pub struct ProbeBuilds {
    /// The time and the outcomes of the first run in this checkout, once there has been one.
    first_run: Option<(f64, Vec<Outcome>)>,
    is_proved: bool,
}

impl ProbeBuilds {
    pub fn note_checkout(&mut self) {
        self.first_run = None;
    }

    /// Takes in a run. Returns whether it may have left products that are not yet being kept.
    pub fn has_new_products(&mut self, probed: &Probed) -> bool {
        let (seconds, Ok(outcomes)) = (probed.ran.seconds, &probed.outcomes) else {
            return false;
        };
        let Some((first_seconds, first_outcomes)) = &self.first_run else {
            self.first_run = Some((seconds, outcomes.clone()));
            return self.is_proved;
        };
        let saved = first_seconds - seconds;
        let is_proof = saved >= DEAR_BUILD_SECONDS.max(seconds) && outcomes == first_outcomes;
        is_proof && !std::mem::replace(&mut self.is_proved, true)
    }
}
