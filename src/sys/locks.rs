//! Lock files, which the system releases when their holder ends.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// Short enough that a freed lock is taken without a delay that anyone would notice.
const PAUSE: Duration = Duration::from_millis(10);

pub fn lock_file(path: &Path) -> Result<File> {
    let mut options = File::options();
    let file = options.create(true).write(true).truncate(false).open(path);
    file.with_context(|| format!("cannot write {}", path.display()))
}

/// Waits for a lock, but not past the stop signal.
pub fn wait_for(stop: &AtomicUsize, lock: impl Fn() -> Result<(), TryLockError>) -> Result<()> {
    loop {
        match lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(PAUSE),
            result => return result.context("cannot lock a file in the cache"),
        }
        ensure!(stop.load(Ordering::Relaxed) == 0, "stopped");
    }
}
