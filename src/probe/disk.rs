//! Telling a full disk from a failure of the code under test.

use std::path::Path;

use anyhow::{Result, bail};
use rustix::fs::{StatVfsMountFlags, statvfs};

use super::{End, Ran};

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
    for place in [dir, &std::env::temp_dir()] {
        let is_full = room(place).is_some_and(|(bytes, files)| {
            bytes < FULL
                || (bytes < NEARLY_FULL || files == 0) && complains("No space left on device")
        });
        if is_full || complains("Disk quota exceeded") {
            bail!(
                "the disk that holds {} is full, so this run does not count. Free some space, then resume",
                place.display()
            );
        }
    }
    Ok(())
}

/// How many more bytes and files fit; `None` where that has no meaning.
fn room(place: &Path) -> Option<(u64, u64)> {
    let disk = statvfs(place).ok()?;
    if disk.f_blocks == 0 || disk.f_flag.contains(StatVfsMountFlags::RDONLY) {
        return None;
    }
    let blocks = if rustix::process::geteuid().is_root() {
        disk.f_bfree
    } else {
        disk.f_bavail
    };
    let files = if disk.f_files == 0 {
        u64::MAX
    } else {
        disk.f_favail
    };
    Some((blocks.saturating_mul(disk.f_frsize), files))
}
