//! The launched workers of one search, each with a supervising thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::supervisor::{LaunchSpec, Supervisor, SupervisorInput};
use crate::probe::Trial;
use crate::sys::machine::allow_open_files;
use crate::workers::pool::{WorkerEvent, Workers};

pub struct Launched {
    inputs: Vec<Sender<SupervisorInput>>,
    /// How often each worker has been reported lost.
    losses: Vec<u32>,
    events: Receiver<WorkerEvent>,
    threads: Vec<JoinHandle<()>>,
    closing: Arc<AtomicBool>,
    started: Instant,
}

impl Launched {
    /// Deals `count` workers among the launchers.
    pub fn start(spec: LaunchSpec, count: usize) -> Result<Self> {
        // Each worker takes several pipes, and the usual limit of 1,024 files is soon reached.
        allow_open_files(128 + 12 * count as u64);
        let spec = Arc::new(spec);
        let (report, events) = channel();
        let mut workers = Self {
            inputs: Vec::new(),
            losses: vec![0; count],
            events,
            threads: Vec::new(),
            closing: Arc::default(),
            started: Instant::now(),
        };
        for worker in 0..count {
            let closing = Arc::clone(&workers.closing);
            let (supervisor, input) =
                Supervisor::new(worker, Arc::clone(&spec), report.clone(), closing);
            workers
                .threads
                .push(std::thread::Builder::new().spawn(|| supervisor.run())?);
            workers.inputs.push(input);
        }
        Ok(workers)
    }
}

impl Workers for Launched {
    fn count(&self) -> usize {
        self.inputs.len()
    }

    fn start(&mut self, worker: usize, trial: Trial) {
        // If the worker has been lost meanwhile, the event that says so is on its way.
        let _ = self.inputs[worker].send(SupervisorInput::Trial {
            trial,
            losses: self.losses[worker],
        });
    }

    fn wait(&mut self, timeout: Duration) -> Option<WorkerEvent> {
        let event = self.events.recv_timeout(timeout).ok()?;
        if let WorkerEvent::Lost { worker, .. } = event {
            self.losses[worker] += 1;
        }
        Some(event)
    }

    fn shut_down(&mut self) -> Vec<WorkerEvent> {
        self.closing.store(true, Ordering::Relaxed);
        for input in &self.inputs {
            let _ = input.send(SupervisorInput::Wake);
        }
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
        self.events.try_iter().collect()
    }

    fn elapsed(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }
}

impl Drop for Launched {
    fn drop(&mut self) {
        self.shut_down();
    }
}
