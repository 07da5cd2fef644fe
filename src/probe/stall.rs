//! Telling a command that hangs from one that is only slow.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::sys::descendants::Descendants;

/// Timers and heartbeats use some processor time, but not one part in so many.
const IDLE_SHARE: u32 = 100;

/// An endless loop looks like work, so a command that computes may be silent this many times as long.
const TIMES_IF_BUSY: u32 = 5;

/// One large file can keep a compiler silent for minutes. A compiler can hang too, so its time still
/// counts as silence, at one part in so many.
const COMPILER_SHARE: u32 = 20;

/// How often a silent command is searched for a compiler.
const LOOK_EVERY: Duration = Duration::from_secs(1);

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
    last_look: Instant,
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
            last_look: Instant::now(),
            longest_silence: Duration::ZERO,
            idle_since: Instant::now(),
            used: None,
        }
    }

    pub fn restart(&mut self) {
        self.silent_since = Instant::now();
        self.last_look = self.silent_since;
        (self.idle_since, self.used) = (self.silent_since, None);
    }

    /// Call this often while the command runs.
    pub fn is_stuck(&mut self, command: &Descendants) -> bool {
        let since_look = self.last_look.elapsed();
        // A run that has no limit may be timed, and looking would disturb it.
        if since_look >= LOOK_EVERY && self.patience != Patience::default() {
            self.last_look += since_look;
            if command.is_compiling() {
                self.silent_since += since_look - since_look / COMPILER_SHARE;
            }
        }
        let silence = self.silent_since.elapsed();
        self.longest_silence = self.longest_silence.max(silence);
        let Patience { idle, busy } = self.patience;
        let busy = busy.or(idle.map(|limit| limit * TIMES_IF_BUSY));
        busy.is_some_and(|limit| silence >= limit)
            || idle.is_some_and(|limit| self.is_idle(limit, command))
    }

    /// A command is never idle where its processor time is unknown.
    fn is_idle(&mut self, limit: Duration, command: &Descendants) -> bool {
        let waited = self.idle_since.elapsed();
        match self.used {
            None if waited > limit / 10 => match command.processor_time() {
                Some(used) => self.used = Some(used),
                None => self.idle_since = Instant::now(),
            },
            Some(before) if waited > limit => {
                let spent = command.processor_time().map(|now| now.abs_diff(before));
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
