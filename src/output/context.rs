//! What every command is given.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::ui::Ui;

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
