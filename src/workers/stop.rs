//! The flag that tells probes to end.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use signal_hook::SigId;
use signal_hook::consts::{SIGINT, SIGTERM};

/// SIGINT and SIGTERM raise it too. A signal to a whole job reaches its probes, and what they do
/// then is no evidence, so workers must know of it at once.
pub struct Stop {
    pub flag: Arc<AtomicUsize>,
    handlers: Vec<SigId>,
}

impl Stop {
    pub fn new() -> Result<Self> {
        let flag = Arc::default();
        let register = |signal| signal_hook::flag::register_usize(signal, Arc::clone(&flag), 1);
        let handlers = vec![register(SIGINT)?, register(SIGTERM)?];
        Ok(Self { flag, handlers })
    }

    pub fn raise(&self) {
        self.flag.store(1, Ordering::Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.flag.load(Ordering::Relaxed) != 0
    }
}

impl Drop for Stop {
    fn drop(&mut self) {
        for handler in self.handlers.drain(..) {
            signal_hook::low_level::unregister(handler);
        }
    }
}
