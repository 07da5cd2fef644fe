//! The [`Ui`] of a terminal, or of a log when there is none.

use std::io::{self, ErrorKind, Write};
use std::time::Instant;

use console::{Style, Term, measure_text_width, style};

use super::live::LiveArea;
use super::progress::{self, Pacer};
use crate::output::escape;
use crate::output::ui::{Line, Progress, Tone, Ui};

/// Prose is hard to read in lines longer than this, however wide the terminal.
const WIDEST_PROSE: usize = 100;

pub struct Terminal {
    /// `None` unless standard error is a terminal that can redraw.
    live: Option<LiveArea>,
    pacer: Pacer,
    output_error: Option<io::Error>,
}

impl Terminal {
    pub fn new() -> Self {
        Self {
            live: LiveArea::on_stderr(),
            pacer: Pacer::default(),
            output_error: None,
        }
    }

    pub fn error(&mut self, message: &str) {
        self.tell("error:", Style::new().red(), message);
    }

    /// Why a result did not reach standard output, unless its reader had merely left.
    pub fn output_error(&mut self) -> Option<io::Error> {
        self.output_error.take()
    }

    fn tell(&mut self, label: &str, look: Style, message: &str) {
        let gap = if label.is_empty() { "" } else { " " };
        let message = escape::printable(&format!("{label}{gap}{message}"));
        let message = escape::terminal(&wrap(&message, prose_width(&Term::stderr())));
        let painted = look.bold().for_stderr().apply_to(label).to_string();
        let message = match message.strip_prefix(label) {
            Some(rest) if !label.is_empty() => painted + rest,
            _ => message,
        };
        self.print_aside(&format!("{}\n", message.trim_end()));
    }

    fn clear(&mut self) {
        if let Some(live) = &mut self.live {
            live.clear();
        }
    }
}

impl Ui for Terminal {
    fn print(&mut self, text: &str) {
        self.clear();
        let mut stdout = io::stdout().lock();
        if let Err(error) = stdout
            .write_all(text.as_bytes())
            .and_then(|()| stdout.flush())
            && error.kind() != ErrorKind::BrokenPipe
        {
            self.output_error.get_or_insert(error);
        }
    }

    fn print_lines(&mut self, lines: &[Line]) {
        let width = prose_width(&Term::stdout());
        let painted = lines.iter().map(|line| paint(line, width) + "\n");
        self.print(&painted.collect::<String>());
    }

    fn print_aside(&mut self, text: &str) {
        self.clear();
        let _ = io::stderr().write_all(text.as_bytes());
    }

    fn note(&mut self, message: &str) {
        self.tell("", Style::new(), message);
    }

    fn warn(&mut self, message: &str) {
        self.tell("warning:", Style::new().yellow(), message);
    }

    fn activity(&mut self, line: &str) {
        match &mut self.live {
            Some(live) => live.activity(line),
            None if self.pacer.wants_activity(line, Instant::now()) => self.note(line),
            None => {}
        }
    }

    fn progress(&mut self, progress: &Progress) {
        match &mut self.live {
            Some(live) => live.progress(progress),
            None if self.pacer.wants_progress(progress, Instant::now()) => {
                self.note(&progress::line(progress))
            }
            None => {}
        }
    }
}

/// `None` for a file or a pipe, where each message stays on one line for `grep`.
fn prose_width(stream: &Term) -> Option<usize> {
    stream
        .size_checked()
        .map(|(_, columns)| usize::from(columns).min(WIDEST_PROSE))
}

/// Breaks lines between words. Indented lines and `code spans` stay whole, to be copied.
fn wrap(text: &str, width: Option<usize>) -> String {
    let Some(width) = width else {
        return text.into();
    };
    Vec::from_iter(text.split('\n').map(|line| wrap_line(line, width))).join("\n")
}

fn wrap_line(line: &str, width: usize) -> String {
    if line.starts_with([' ', '\t']) {
        return line.to_owned();
    }
    let mut in_code = false;
    let words = line.split(|character| {
        in_code ^= character == '`';
        character == ' ' && !in_code
    });
    let mut rows: Vec<String> = Vec::new();
    for word in words {
        match rows.last_mut() {
            Some(row) if measure_text_width(row) + measure_text_width(word) < width => {
                row.extend([" ", word]);
            }
            _ => rows.push(word.into()),
        }
    }
    rows.join("\n")
}

fn paint(Line { tone, text }: &Line, width: Option<usize>) -> String {
    let wrapped = || escape::terminal(&wrap(text, width));
    match tone {
        Tone::Plain => text.clone(),
        Tone::Prose => wrapped(),
        Tone::Item => {
            let rows = wrap(
                text.trim_start(),
                width.map(|width| width.saturating_sub(4)),
            );
            escape::terminal(&format!("  {}", rows.replace('\n', "\n    ")))
        }
        Tone::Strong => style(text).bold().to_string(),
        Tone::Faint => style(text).dim().to_string(),
        Tone::Warning => style(wrapped()).yellow().to_string(),
        Tone::Commit => style(text).yellow().to_string(),
        Tone::Added => style(text).green().to_string(),
        Tone::Removed => style(text).red().to_string(),
        Tone::Diffstat => {
            let kept = text.trim_end_matches('-');
            let label = kept.trim_end_matches('+');
            let (added, removed) = (&kept[label.len()..], &text[kept.len()..]);
            format!("{label}{}{}", style(added).green(), style(removed).red())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_leaves_commands_whole() {
        let text = "Go on with `git culprit resume` or stop.\n  git fetch --deepen 100";
        let wrapped = "Go on with\n`git culprit resume`\nor stop.\n  git fetch --deepen 100";
        assert_eq!(wrap(text, Some(12)), wrapped);
        assert_eq!(wrap(text, None), text);
    }
}
