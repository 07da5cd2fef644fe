//! Telling a command that hangs from one that is only slow.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

/// Timers and heartbeats use some processor time, but not one part in so many.
const IDLE_SHARE: u32 = 100;

/// An endless loop looks like work, so a command that computes may be silent this many times as long.
const TIMES_IF_BUSY: u32 = 5;

/// For how long a command that has no timeout may print nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Patience {
    /// If it does not compute either. If it does, [`TIMES_IF_BUSY`] applies.
    pub idle: Option<Duration>,
    /// Whatever it does.
    pub busy: Option<Duration>,
}

/// Watches the stretches in which a command prints nothing.
pub struct StallWatch {
    patience: Patience,
    silent_since: Instant,
    pub longest_silence: Duration,
    idle_since: Instant,
    /// The processor time early in the stretch. It is read late, so quick runs never pay for it.
    used: Option<Duration>,
}

impl StallWatch {
    pub fn new(patience: Patience) -> Self {
        Self {
            patience,
            silent_since: Instant::now(),
            longest_silence: Duration::ZERO,
            idle_since: Instant::now(),
            used: None,
        }
    }

    pub fn restart(&mut self) {
        self.silent_since = Instant::now();
        (self.idle_since, self.used) = (self.silent_since, None);
    }

    /// Call this often while the command runs.
    pub fn is_stuck(&mut self, processor_time: impl FnOnce() -> Option<Duration>) -> bool {
        let silence = self.silent_since.elapsed();
        self.longest_silence = self.longest_silence.max(silence);
        let Patience { idle, busy } = self.patience;
        let busy = busy.or(idle.map(|limit| limit * TIMES_IF_BUSY));
        busy.is_some_and(|limit| silence >= limit)
            || idle.is_some_and(|limit| self.is_idle(limit, processor_time))
    }

    /// A command is never idle where its processor time is unknown.
    fn is_idle(
        &mut self,
        limit: Duration,
        processor_time: impl FnOnce() -> Option<Duration>,
    ) -> bool {
        let waited = self.idle_since.elapsed();
        match self.used {
            None if waited > limit / 10 => match processor_time() {
                Some(used) => self.used = Some(used),
                None => self.idle_since = Instant::now(),
            },
            Some(before) if waited > limit => {
                let spent = processor_time().map(|now| now.abs_diff(before));
                if spent.is_some_and(|spent| spent <= limit / IDLE_SHARE) {
                    return true;
                }
                (self.idle_since, self.used) = (Instant::now(), None);
            }
            _ => {}
        }
        false
    }
}
