//! What runs have cost.

use crate::engine::search::Observation;

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// Starts of the probe.
    pub runs: u64,
    pub builds: u64,
    /// Runs that overlap count once.
    pub seconds: f64,
    /// When the latest run ended, in seconds since the epoch.
    busy_until: f64,
}

impl Totals {
    pub fn add(&mut self, seen: &Observation) {
        self.runs += u64::from(seen.probe_starts);
        self.builds += u64::from(seen.checkouts);
        let end = seen.started + seen.seconds();
        self.seconds += (end - seen.started.max(self.busy_until)).max(0.0);
        self.busy_until = self.busy_until.max(end);
    }
}
