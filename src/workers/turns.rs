//! Taking turns on a machine, so that a timed run has it alone.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::sys::locks::{lock_file, wait_for};
use crate::sys::machine::{cache_dir, host_name};
use crate::sys::paths::to_bytes;
use crate::sys::permissions::create_private_folder;

/// One worker's part. The locks are files, since launched workers on one machine share nothing else.
pub struct Turns {
    /// Held while waiting for `machine`, so that a stream of builds cannot keep a timed run out.
    queue: File,
    machine: File,
    stop: Arc<AtomicUsize>,
}

/// Lasts until it is dropped.
pub struct Turn(File);

impl Turns {
    /// Among the workers on this machine that serve the tree at `user_top`.
    pub fn new(user_top: &Path, stop: Arc<AtomicUsize>) -> Result<Self> {
        let folder = cache_dir().join("turns");
        create_private_folder(&folder)
            .with_context(|| format!("cannot make {}", folder.display()))?;
        // Machines may share a home folder.
        let name = Sha256::digest([host_name().as_bytes(), &to_bytes(user_top)].concat());
        let path = folder.join(hex::encode(&name[..8]));
        Ok(Self {
            queue: lock_file(&path.with_extension("queue"))?,
            machine: lock_file(&path.with_extension("machine"))?,
            stop,
        })
    }

    /// For checkouts and builds, of which any number may go on at once.
    pub fn shared(&self) -> Result<Turn> {
        self.take(File::try_lock_shared)
    }

    pub fn alone(&self) -> Result<Turn> {
        self.take(File::try_lock)
    }

    fn take(&self, lock: fn(&File) -> Result<(), TryLockError>) -> Result<Turn> {
        let (_place, turn) = (
            Turn(self.queue.try_clone()?),
            Turn(self.machine.try_clone()?),
        );
        wait_for(&self.stop, || self.queue.try_lock())?;
        wait_for(&self.stop, || lock(&self.machine))?;
        Ok(turn)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // At worst the lock goes with the worker.
        let _ = self.0.unlock();
    }
}
