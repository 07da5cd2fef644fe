//! What the driver asks of its workers, and what it hears from them.

use std::time::Duration;

use super::trial_runner::TrialError;
use crate::engine::search::Observation;
use crate::probe::Trial;

pub enum WorkerEvent {
    /// The worker can take a trial. Sent once at its start, and again after each restart.
    Ready {
        worker: usize,
        machine: Option<String>,
    },
    /// The trial has a result, and the worker can take another.
    Finished {
        worker: usize,
        observation: Observation,
    },
    /// The probe aborted or cannot run, so the search must stop. The error names the way out.
    Aborted { worker: usize, error: TrialError },
    /// The worker is gone, and its trial with it. That is no evidence.
    Lost {
        worker: usize,
        reason: String,
        restarting: bool,
    },
}

pub trait Workers {
    /// How many workers there are, ready or not. They are numbered from 0.
    fn count(&self) -> usize;

    /// Hands a trial to a worker that is ready and free.
    fn start(&mut self, worker: usize, trial: Trial);

    /// The next event, or `None` if there was none within `timeout`.
    fn wait(&mut self, timeout: Duration) -> Option<WorkerEvent>;

    /// Ends every probe and worker. Returns the events that had not been taken yet.
    fn shut_down(&mut self) -> Vec<WorkerEvent>;

    /// Seconds since the workers were started.
    fn elapsed(&self) -> f64;
}
