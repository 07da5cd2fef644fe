//! Conditions under which a probe may fail more often.
//!
//! The load is threads of this process, and the choice of core belongs to the thread that starts
//! the probe. So neither can outlive this process, even if it is killed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak, mpsc};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::process::Environment;
use crate::sys::machine::OneCore;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stress {
    /// Every core is kept busy.
    Load,
    /// The probe and all that it starts share one core.
    OneCore,
}

impl Stress {
    pub fn name(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::OneCore => "one-core",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conditions {
    pub stress: Vec<Stress>,
    /// Variables that are set to each run's seed.
    pub seed_env: Vec<String>,
}

/// Conditions that hold until this is dropped.
pub struct Imposed {
    /// Their names, for the journal.
    pub names: Vec<String>,
    _load: Option<Arc<BusyThreads>>,
    _core: Option<OneCore>,
}

impl Conditions {
    /// Imposes these, and those of one run, on the next command that this thread starts.
    pub fn impose(&self, of_run: &Self, seed: u32, env: &mut Environment) -> Result<Imposed> {
        let variables = self.seed_env.iter().chain(&of_run.seed_env);
        env.extend(variables.map(|name| (name.clone(), Some(seed.to_string().into()))));
        let has = |stress: &Stress| self.stress.contains(stress) || of_run.stress.contains(stress);
        // The load starts first, or its threads would be kept on the one core too.
        let load = has(&Stress::Load).then(BusyThreads::shared).transpose();
        let core = has(&Stress::OneCore).then(OneCore::pin).transpose();
        let names = [Stress::Load, Stress::OneCore].into_iter().filter(has);
        Ok(Imposed {
            names: names.map(|stress| stress.name().into()).collect(),
            _load: load.context("cannot start the threads of --stress load")?,
            _core: core.context("cannot use --stress one-core")?,
        })
    }

    /// `line` as a shell command that runs it under this stress, with only common tools.
    pub fn stressed_in_shell(&self, line: &str) -> String {
        let mut line = line.to_owned();
        if self.stress.contains(&Stress::OneCore) {
            let first_core = "$(taskset -cp $$ | sed 's/.*: //; s/[,-].*//')";
            line = format!(
                "taskset -c {first_core} sh -c {}",
                shell_words::quote(&line)
            );
        }
        if self.stress.contains(&Stress::Load) {
            // Each loop ends when the shell that started it does.
            let load = "for _ in $(seq $(getconf _NPROCESSORS_ONLN)); \
                        do while kill -0 $$; do :; done >/dev/null 2>&1 & done";
            let script = format!("{load}; {line}");
            line = format!("sh -c {}", shell_words::quote(&script));
        }
        line
    }
}

/// How many cores this process may use.
pub fn core_count() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// One spinning thread for each core.
#[derive(Default)]
struct BusyThreads {
    stop: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl BusyThreads {
    /// Workers share the threads, so that the load does not grow with `--jobs`.
    fn shared() -> std::io::Result<Arc<Self>> {
        static RUNNING: Mutex<Weak<BusyThreads>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(busy) = running.upgrade() {
            return Ok(busy);
        }
        let mut busy = Self::default();
        let (starting, started) = mpsc::channel::<()>();
        for _ in 0..core_count() {
            let (stop, starting) = (Arc::clone(&busy.stop), starting.clone());
            let spin = move || {
                drop(starting);
                // No `spin_loop` hint: it would hand the core's time to other threads.
                while !stop.load(Ordering::Relaxed) {}
            };
            let named = thread::Builder::new().name("culprit-load".into());
            busy.threads.push(named.spawn(spin)?);
        }
        // A short probe could be over before the threads have begun.
        drop(starting);
        let _ = started.recv();
        let busy = Arc::new(busy);
        *running = Arc::downgrade(&busy);
        Ok(busy)
    }
}

impl Drop for BusyThreads {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}
