//! Telling a command that is stuck from one that is only slow.

use std::time::{Duration, Instant};

/// Timers and heartbeats use some processor time, but not one part in so many.
const IDLE_SHARE: u32 = 100;

/// Watches for a stretch in which a command neither prints nor computes.
pub struct StallWatch {
    patience: Duration,
    since: Instant,
    /// The processor time early in the stretch. It is read late, so quick runs never pay for it.
    used: Option<Duration>,
}

impl StallWatch {
    pub fn new(patience: Duration) -> Self {
        Self {
            patience,
            since: Instant::now(),
            used: None,
        }
    }

    pub fn restart(&mut self) {
        *self = Self::new(self.patience);
    }

    /// Call this while the command is silent. It is never stuck where its processor time is unknown.
    pub fn is_stuck(&mut self, processor_time: impl FnOnce() -> Option<Duration>) -> bool {
        let waited = self.since.elapsed();
        match self.used {
            None if waited > self.patience / 10 => match processor_time() {
                Some(used) => self.used = Some(used),
                None => self.restart(),
            },
            Some(before) if waited > self.patience => {
                let spent = processor_time().map(|now| now.abs_diff(before));
                if spent.is_some_and(|spent| spent <= self.patience / IDLE_SHARE) {
                    return true;
                }
                self.restart();
            }
            _ => {}
        }
        false
    }
}
