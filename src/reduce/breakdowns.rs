//! What a hang or a crash means in a reduction, where no option says so: it is the bug if the
//! input itself ends that way. Otherwise the candidate is invalid.

use crate::config::Options;
use crate::engine::search::{Observation, Outcome};
use crate::probe::Job;
use crate::sys::signals::is_fault;
use crate::workers::session::count_hang;

#[derive(Clone, Copy, PartialEq)]
enum Breakdown {
    Hang,
    Crash,
}

/// The default leaves both to the options.
#[derive(Clone, Copy, Default)]
pub struct Breakdowns {
    judges_hangs: bool,
    judges_crashes: bool,
    of_input: Option<Breakdown>,
}

impl Breakdowns {
    /// An `inverted` probe decides by itself what the bug is.
    pub fn new(options: &Options, inverted: bool) -> Self {
        Self {
            judges_hangs: !inverted && !options.has("on-timeout") && !options.has("match"),
            judges_crashes: !inverted && !options.has("on-crash"),
            of_input: None,
        }
    }

    /// Workers must report a crash that is to be judged here, and not stop at it.
    pub fn for_workers(self, job: Job) -> Job {
        Job {
            may_crash: self.judges_crashes,
            ..job
        }
    }

    fn of_run(self, seen: &Observation) -> Option<Breakdown> {
        match seen.status {
            None if self.judges_hangs && seen.timed_out() => Some(Breakdown::Hang),
            Some(status) if self.judges_crashes && is_fault(status) => Some(Breakdown::Crash),
            _ => None,
        }
    }

    /// Takes in a run of the whole input.
    pub fn learn(&mut self, seen: &Observation) {
        self.of_input = self.of_input.or(self.of_run(seen));
    }

    pub fn judge(&mut self, seen: &mut Observation, is_of_input: bool) {
        let Some(breakdown) = self.of_run(seen) else {
            return;
        };
        if is_of_input {
            self.learn(seen);
        }
        if self.of_input == Some(breakdown) {
            count_hang(seen);
        } else if breakdown == Breakdown::Crash {
            let reason = "the probe crashed, which it does not on the input".into();
            seen.outcomes = vec![Outcome::Untestable { reason }];
        }
    }

    pub fn sentence(self) -> Option<String> {
        let (does, flag) = match self.of_input? {
            Breakdown::Hang => ("times out", "--on-timeout"),
            Breakdown::Crash => ("crashes", "--on-crash"),
        };
        Some(format!(
            "The probe {does} on the input, so that counts as a failure, as with {flag} fail."
        ))
    }
}
