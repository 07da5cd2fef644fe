//! The signals that ask a command to stop, and those of a crash. On Windows, Ctrl-C and Ctrl-Break
//! stand for the first.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use signal_hook::SigId;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag::register_usize;

/// SIGHUP, SIGINT, SIGKILL and SIGTERM, which end a process from outside. POSIX fixes the numbers.
pub const FROM_OUTSIDE: [i32; 4] = [1, 2, 9, 15];

/// From now on, a signal to stop only stores its number in `signal`.
pub fn note_in(signal: &Arc<AtomicUsize>) -> io::Result<()> {
    // Under `nohup` the search is meant to outlive its terminal.
    #[cfg(unix)]
    let other = Some(libc::SIGHUP).filter(|&hangup| !is_ignored(hangup));
    #[cfg(windows)]
    let other = Some(signal_hook::consts::SIGBREAK);
    for number in [SIGINT, SIGTERM].into_iter().chain(other) {
        register_usize(number, Arc::clone(signal), number as usize)?;
    }
    // A script's background jobs ignore SIGQUIT, and probes would inherit that. They do not inherit
    // a handler, so one that does nothing takes its place.
    #[cfg(unix)]
    if is_ignored(libc::SIGQUIT) {
        register_usize(libc::SIGQUIT, Arc::default(), 0)?;
    }
    Ok(())
}

/// While it lives, SIGINT and SIGTERM also set a flag to 1.
pub struct Watch([SigId; 2]);

impl Watch {
    pub fn new(flag: &Arc<AtomicUsize>) -> io::Result<Self> {
        let register = |signal| register_usize(signal, Arc::clone(flag), 1);
        Ok(Self([register(SIGINT)?, register(SIGTERM)?]))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        for handler in self.0 {
            signal_hook::low_level::unregister(handler);
        }
    }
}

/// Such as `SIGSEGV`.
pub fn name(signal: i32) -> &'static str {
    signal_hook::low_level::signal_name(signal).unwrap_or("unknown")
}

/// Whether a shell's status may be that of a signal. No system has more than 64.
pub fn is_signal(status: i32) -> bool {
    (128..=128 + 64).contains(&status)
}

/// Whether a shell's status is that of a signal which a program gets from its own faults.
pub fn is_fault(status: i32) -> bool {
    let faults = [
        "SIGILL", "SIGTRAP", "SIGABRT", "SIGBUS", "SIGFPE", "SIGSEGV",
    ];
    faults.contains(&name(status.saturating_sub(128)))
}

#[cfg(unix)]
#[expect(unsafe_code, reason = "no safe call reads a signal's action")]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and given no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
