//! What a command needs from whoever is watching it. `cli` implements this for terminals.

use serde::{Deserialize, Serialize};

pub trait Ui {
    /// Writes a result to standard output, unchanged: other people's text must have been through
    /// `output::escape`. A closed pipe is not an error.
    fn print(&mut self, text: &str);

    /// [`Ui::print`], in colour where colour is wanted.
    fn print_lines(&mut self, lines: &[Line]) {
        self.print(&Line::plain(lines));
    }

    /// Writes to standard error, unchanged, what a program rather than a person reads.
    fn print_aside(&mut self, text: &str) {
        self.note(text);
    }

    /// Tells the user what is going on, on standard error.
    fn note(&mut self, message: &str);

    fn warn(&mut self, message: &str);

    /// Shows a one-line state, which the next one replaces.
    fn activity(&mut self, line: &str);

    /// Shows the state of a search for a commit, which the next one replaces.
    fn progress(&mut self, progress: &Progress);
}

/// A line of a result, without its line break.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub tone: Tone,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    /// Plain, and may be wrapped to fit a terminal.
    Prose,
    /// Indented prose. Where it is wrapped, the rest is indented further.
    Item,
    Strong,
    Faint,
    Warning,
    Commit,
    Diffstat,
    Added,
    Removed,
}

impl Tone {
    pub fn of_patch_line(line: &str) -> Self {
        match line.chars().next() {
            Some('+') => Self::Added,
            Some('-') => Self::Removed,
            _ => Self::Plain,
        }
    }
}

impl Line {
    /// The lines as text without colour.
    pub fn plain(lines: &[Self]) -> String {
        lines.iter().flat_map(|line| [&line.text, "\n"]).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommitSummary {
    pub id: String,
    pub subject: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    pub runs: u64,
    pub builds: u64,
    pub seconds: f64,
    /// The fewest commits of the range that together hold the confidence asked for.
    pub suspects_left: usize,
    /// While no old end is known, how many commits back the search has got.
    pub stepped_back: Option<u32>,
    /// The probability in equal slices of the range, oldest first.
    pub profile: Vec<f64>,
    /// The likeliest commit and its probability.
    pub leader: Option<(CommitSummary, f64)>,
    /// What runs have shown before and after the change; `None` for a side that has had none.
    pub before: Option<Measured>,
    pub after: Option<Measured>,
    /// While the likeliest commit is being confirmed, how many tosses it has had.
    pub confirming: Option<u64>,
    /// Where several tests are judged: how many have a verdict, and how many there are.
    pub tests: Option<(usize, usize)>,
    pub seconds_left: Option<f64>,
    /// The ids of the commits that are being tested.
    pub testing: Vec<String>,
    /// The run that finished last: the commit's id, and "pass", "fail" or "skip".
    pub last: Option<(String, &'static str)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Measured {
    Runs { failures: u64, runs: u64 },
    Median { value: f64, unit: String },
}
