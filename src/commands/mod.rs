//! What each command does, apart from how it is typed and shown.

pub mod bisect;
mod case;
pub mod explain;
pub mod history_file;
pub mod init;
pub mod locate;
pub mod publish;
pub mod reduce;
pub mod report;
pub mod rig;
pub mod worker;

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::ui::Ui;

/// What every command is given.
pub struct Context<'a> {
    pub ui: &'a mut dyn Ui,
    /// Holds the number of a signal once one has asked the command to stop; else 0.
    pub signal: &'a AtomicUsize,
    /// Whether the result is wanted as JSON.
    pub json: bool,
}

impl Context<'_> {
    /// The exit status to end with, if a signal has asked the command to stop.
    pub fn interrupted(&self) -> Option<u8> {
        match self.signal.load(Ordering::Relaxed) {
            0 => None,
            signal => Some(128 + signal as u8),
        }
    }
}
