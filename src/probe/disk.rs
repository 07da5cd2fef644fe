//! Telling a full disk from a failure of the code under test.

use std::path::Path;

use anyhow::{Result, bail};

use super::{End, Ran};
use crate::sys::machine::{FreeSpace, free_space};

/// With less room than this, any failure is put down to the disk.
const FULL: u64 = 64 << 10;

/// A tool that runs out of room often removes what it wrote, which frees some again. So with less
/// than this, a failure that complains of the disk is believed.
const NEARLY_FULL: u64 = 1 << 30;

/// Fails if a run in `dir` went wrong while the disk was full.
pub fn check_disk(ran: &Ran, dir: &Path) -> Result<()> {
    if matches!(ran.end, End::Exited(0) | End::Stopped) {
        return Ok(());
    }
    // The complaint may be the very failure that --match asks for.
    let complains = |complaint| !ran.matched && ran.printed(complaint);
    for folder in [dir, &std::env::temp_dir()] {
        let is_full = free_space(folder).is_some_and(|FreeSpace { bytes, files }| {
            bytes < FULL
                || (bytes < NEARLY_FULL || files == 0) && complains("No space left on device")
        });
        if is_full || complains("Disk quota exceeded") {
            bail!(
                "the disk that holds {} is full, so this run does not count. Free some space, then resume",
                folder.display()
            );
        }
    }
    Ok(())
}
