//! What it costs to turn to another candidate, when each must be checked out and built.

use crate::engine::search::Observation;

#[derive(Default)]
pub struct SwitchCosts {
    switches: u32,
    switch_seconds: f64,
    runs: u32,
    run_seconds: f64,
}

impl SwitchCosts {
    pub fn add(&mut self, seen: &Observation) {
        self.switches += seen.checkouts;
        self.switch_seconds += seen.checkout_seconds + seen.build_seconds;
        self.runs += seen.probe_starts;
        self.run_seconds += seen.probe_seconds;
    }

    /// In runs of the probe.
    pub fn of_switch(&self) -> f64 {
        if self.switches == 0 || self.run_seconds <= 0.0 {
            return 0.0;
        }
        (self.switch_seconds / f64::from(self.switches)) / (self.run_seconds / f64::from(self.runs))
    }
}

/// Whether to run a built candidate again. That pays while the next run is likelier to show the
/// bug than the average run so far was, with the switch counted as runs.
pub fn worth_staying(misses: u64, rate: f64, switch_cost: f64) -> bool {
    let hidden = (1.0 - rate).powf(misses as f64);
    rate * hidden * (switch_cost + misses as f64) > 1.0 - hidden
}
