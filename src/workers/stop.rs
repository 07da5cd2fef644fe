//! The flag that tells probes to end.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;

use crate::sys::signals::Watch;

/// SIGINT and SIGTERM raise it too. A signal to a whole job reaches its probes, and what they do
/// then is no evidence, so workers must know of it at once.
pub struct Stop {
    pub flag: Arc<AtomicUsize>,
    _watch: Watch,
}

impl Stop {
    pub fn new() -> Result<Self> {
        let flag = Arc::default();
        let _watch = Watch::new(&flag)?;
        Ok(Self { flag, _watch })
    }

    pub fn raise(&self) {
        self.flag.store(1, Ordering::Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.flag.load(Ordering::Relaxed) != 0
    }
}
