//! Workers on this machine: a thread and a checkout each.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::plan::WorkerPlan;
use super::pool::{WorkerEvent, Workers};
use super::stop::Stop;
use super::trial_runner::{TrialError, TrialRunner};
use crate::probe::Trial;
use crate::repo::{Checkout, Overlay};

pub struct Local {
    count: usize,
    trials: Vec<Sender<Trial>>,
    events: Receiver<WorkerEvent>,
    threads: Vec<JoinHandle<()>>,
    stop: Stop,
    started: Instant,
}

impl Local {
    /// Starts a worker for each of `checkouts`; one that has none runs where the user stood.
    pub fn start(
        plan: &WorkerPlan,
        overlay: Overlay,
        checkouts: Vec<Option<Checkout>>,
        logs: &Path,
    ) -> Result<Self> {
        let overlay = Arc::new(overlay);
        let (report, events) = channel();
        let mut workers = Self {
            count: checkouts.len(),
            trials: Vec::new(),
            events,
            threads: Vec::new(),
            stop: Stop::new()?,
            started: Instant::now(),
        };
        for (worker, checkout) in checkouts.into_iter().enumerate() {
            let stop = Arc::clone(&workers.stop.flag);
            let trial_runner = TrialRunner::new(
                plan.clone(),
                Arc::clone(&overlay),
                worker,
                checkout,
                logs,
                stop,
            )?;
            let (sender, trials) = channel();
            let report = report.clone();
            report.send(WorkerEvent::Ready {
                worker,
                machine: None,
            })?;
            let work = move || serve(worker, trial_runner, &trials, &report);
            workers
                .threads
                .push(std::thread::Builder::new().spawn(work)?);
            workers.trials.push(sender);
        }
        Ok(workers)
    }
}

fn serve(
    worker: usize,
    mut trial_runner: TrialRunner,
    trials: &Receiver<Trial>,
    report: &Sender<WorkerEvent>,
) {
    for trial in trials {
        let result =
            catch_unwind(AssertUnwindSafe(|| trial_runner.run(&trial))).unwrap_or_else(|_| {
                Some(Err(TrialError::Machine(
                    "a worker broke down, which is a fault in git-culprit".into(),
                )))
            });
        let _ = report.send(match result {
            Some(Ok(observation)) => WorkerEvent::Finished {
                worker,
                observation,
            },
            Some(Err(error)) => WorkerEvent::Aborted { worker, error },
            None => continue,
        });
    }
}

impl Workers for Local {
    fn count(&self) -> usize {
        self.count
    }

    fn start(&mut self, worker: usize, trial: Trial) {
        // A worker's thread takes trials until it is shut down.
        let _ = self.trials[worker].send(trial);
    }

    fn wait(&mut self, timeout: Duration) -> Option<WorkerEvent> {
        self.events.recv_timeout(timeout).ok()
    }

    fn shut_down(&mut self) -> Vec<WorkerEvent> {
        self.stop.raise();
        self.trials.clear();
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
        self.events.try_iter().collect()
    }

    fn elapsed(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        self.shut_down();
    }
}
