//! Workers whose outcomes are decided again before anyone sees them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::engine::search::Outcome;
use crate::probe::Trial;
use crate::workers::{Event, Workers};

#[derive(Clone, Debug)]
pub enum Rule {
    /// A run fails if it prints this, whatever its status.
    Prints(String),
    /// A pass is what is sought: the part of a commit that makes a fix.
    Passes,
}

pub struct Rejudged {
    pub workers: Box<dyn Workers>,
    pub rule: Rule,
    pub logs: PathBuf,
}

impl Rule {
    fn apply(&self, event: &mut Event, logs: &Path) {
        let Event::Finished { observation, .. } = event else {
            return;
        };
        let judged = observation.outcomes.iter_mut();
        for outcome in judged.filter(|outcome| !matches!(outcome, Outcome::Untestable { .. })) {
            *outcome = match self {
                Self::Passes => Outcome::from_failed(*outcome == Outcome::Pass),
                Self::Prints(text) => {
                    match std::fs::read(logs.join(observation.log.as_deref().unwrap_or_default())) {
                        Ok(output) => {
                            Outcome::from_failed(String::from_utf8_lossy(&output).contains(text))
                        }
                        Err(error) => Outcome::Untestable {
                            reason: format!("cannot read the probe's output: {error}"),
                        },
                    }
                }
            };
        }
    }
}

impl Workers for Rejudged {
    fn count(&self) -> usize {
        self.workers.count()
    }

    fn start(&mut self, worker: usize, trial: Trial) {
        self.workers.start(worker, trial);
    }

    fn wait(&mut self, timeout: Duration) -> Option<Event> {
        let mut event = self.workers.wait(timeout)?;
        self.rule.apply(&mut event, &self.logs);
        Some(event)
    }

    fn shut_down(&mut self) -> Vec<Event> {
        let mut events = self.workers.shut_down();
        events
            .iter_mut()
            .for_each(|event| self.rule.apply(event, &self.logs));
        events
    }

    fn elapsed(&self) -> f64 {
        self.workers.elapsed()
    }
}
