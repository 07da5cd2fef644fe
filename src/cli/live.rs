//! The last few lines of a terminal, redrawn in place.
//!
//! The cursor rests on an empty line below them. indicatif keeps it at the end of a full line, where
//! the `^C` that a terminal echoes wraps, and a line of the panel is then left behind.

use std::io::Write;
use std::time::{Duration, Instant};

use console::{Term, truncate_str};

use super::progress::{self, Glyphs};
use crate::output::escape;
use crate::output::ui::Progress;

/// The least time between two redraws. The eye follows no more, and a fast probe would be slowed.
const FRAME: Duration = Duration::from_millis(80);

pub struct LiveArea {
    glyphs: &'static Glyphs,
    height: usize,
    /// When the lines on the screen were drawn; `None` if there are none.
    drawn: Option<Instant>,
    /// The first word of the activity on the screen.
    activity: Option<String>,
}

impl LiveArea {
    pub fn on_stderr() -> Option<Self> {
        let can_redraw = Term::stderr().is_term() && !console::is_dumb();
        can_redraw.then(|| Self {
            glyphs: Glyphs::of_locale(),
            height: 0,
            drawn: None,
            activity: None,
        })
    }

    pub fn activity(&mut self, line: &str) {
        // A new kind of activity shows at once, as it may be the last news for a long while.
        let kind = progress::activity_kind(line);
        if self.activity.as_ref() != Some(&kind) || self.is_due() {
            self.draw(|_| vec![escape::terminal(&escape::one_line(line))]);
            self.activity = Some(kind);
        }
    }

    pub fn progress(&mut self, progress: &Progress) {
        if self.activity.take().is_some() || self.is_due() {
            let glyphs = self.glyphs;
            self.draw(|width| progress::panel(progress, width, glyphs));
        }
    }

    pub fn clear(&mut self) {
        if self.drawn.take().is_some() {
            self.replace(&[]);
        }
    }

    fn is_due(&self) -> bool {
        self.drawn.is_none_or(|drawn| drawn.elapsed() >= FRAME)
    }

    fn draw(&mut self, lines: impl FnOnce(usize) -> Vec<String>) {
        // A line that wrapped or scrolled away could not be erased.
        let (rows, columns) = Term::stderr().size();
        let width = usize::from(columns).saturating_sub(1).max(1);
        let fit = |line: &String| truncate_str(line, width, self.glyphs.ellipsis).into_owned();
        let height = usize::from(rows).saturating_sub(1);
        let lines: Vec<String> = lines(width).iter().take(height).map(fit).collect();
        self.replace(&lines);
        self.drawn = Some(Instant::now());
    }

    /// One write that overprints the old lines, so that nothing flickers.
    fn replace(&mut self, lines: &[String]) {
        let mut frame = format!("\r{}", "\x1b[A".repeat(self.height));
        frame.extend(lines.iter().flat_map(|line| [line, "\x1b[K\n"]));
        frame += "\x1b[J";
        let _ = std::io::stderr().write_all(frame.as_bytes());
        self.height = lines.len();
    }
}

impl Drop for LiveArea {
    fn drop(&mut self) {
        self.clear();
    }
}
