//! What the runs of a reduction cost and said, apart from their outcomes.

use crate::engine::reduce::{Candidate, Minimizer, Units};
use crate::engine::search::{Observation, Outcome};

#[derive(Default)]
pub struct RunTotals {
    pub runs: u64,
    pub builds: u64,
    /// How many of those runs and builds an earlier command made.
    pub resumed_after: (u64, u64),
    pub seconds: f64,
    pub warnings: Vec<String>,
    /// The last run of the whole input.
    pub whole: Option<Observation>,
    /// Another failure of the whole input than the one that is held on to.
    pub other_failure: Option<String>,
    /// When the latest run ended, in seconds since the epoch.
    busy_until: f64,
}

impl RunTotals {
    pub fn add<U: Units>(
        &mut self,
        minimizer: &Minimizer<U>,
        candidate: &Candidate,
        seen: &Observation,
    ) {
        self.runs += u64::from(seen.probe_starts);
        self.builds += u64::from(seen.checkouts);
        let end = seen.started + seen.seconds();
        self.seconds += (end - seen.started.max(self.busy_until)).max(0.0);
        self.busy_until = self.busy_until.max(end);
        self.warn(&seen.warnings);
        if *candidate == minimizer.whole() {
            self.whole = Some(seen.clone());
            for outcome in &seen.outcomes {
                if let Outcome::Fail { signature } = outcome
                    && minimizer.other_failures().contains_key(signature)
                {
                    self.other_failure = Some(signature.clone());
                }
            }
        }
    }

    pub fn warn(&mut self, warnings: &[String]) {
        for warning in warnings {
            if !self.warnings.contains(warning) {
                self.warnings.push(warning.clone());
            }
        }
    }
}
