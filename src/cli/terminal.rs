//! The [`Ui`] of a terminal, or of a log when there is none.

use std::io::Write;

use crate::ui::{Progress, Ui};

pub struct Terminal;

impl Terminal {
    pub fn new() -> Self {
        Self
    }

    pub fn error(&mut self, message: &str) {
        self.note(&format!("error: {message}"));
    }
}

impl Ui for Terminal {
    fn print(&mut self, text: &str) {
        let _ = std::io::stdout().write_all(text.as_bytes());
    }

    fn note(&mut self, message: &str) {
        let _ = writeln!(std::io::stderr(), "{message}");
    }

    fn warn(&mut self, message: &str) {
        self.note(&format!("warning: {message}"));
    }

    fn activity(&mut self, line: &str) {
        self.note(line);
    }

    fn progress(&mut self, progress: &Progress) {
        self.note(&format!(
            "{} runs, {} suspects",
            progress.runs, progress.suspects_left
        ));
    }
}
