//! How a search in progress reads: as a panel in a terminal, and as sparse lines in a log.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use console::{StyledObject, style};

use crate::output::escape;
use crate::output::numbers::{duration, percent, quantity};
use crate::output::ui::{Measured, Progress};
use crate::text::{self, count};

/// A wider picture of the range shows nothing more.
const WIDEST_PICTURE: usize = 48;

/// The least time between two lines of a log, and the most that it stays silent.
const LOG_INTERVAL: Duration = Duration::from_secs(15);
const LOG_HEARTBEAT: Duration = Duration::from_secs(60);

pub struct Glyphs {
    /// From no probability to the most.
    levels: &'static [char],
    pub ellipsis: &'static str,
}

const UNICODE: Glyphs = Glyphs {
    levels: &['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'],
    ellipsis: "…",
};
const ASCII: Glyphs = Glyphs {
    levels: &['.', '_', '-', '=', '*', '#'],
    ellipsis: "~",
};

impl Glyphs {
    pub fn of_locale() -> &'static Self {
        let set = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(set);
        match locale {
            Some(locale) if locale.to_lowercase().contains("utf") => &UNICODE,
            _ => &ASCII,
        }
    }
}

/// The lines of the live panel. Each starts with what matters most, as its end may be cut off.
pub fn panel(progress: &Progress, width: usize, glyphs: &Glyphs) -> Vec<String> {
    let left = match progress.seconds_left {
        Some(seconds) => format!(", about {} to go", rough_duration(seconds)),
        None => String::new(),
    };
    let picture_width = width.saturating_sub("old  new".len()).min(WIDEST_PICTURE);
    let mut lines = vec![format!("{}{left}", painted(state(progress)).bold())];
    if !progress.profile.is_empty() {
        lines.push(format!(
            "{} {} {}",
            painted("old").dim(),
            painted(picture(&progress.profile, picture_width, glyphs)).magenta(),
            painted("new").dim()
        ));
    }
    let mut row = |label: &str, value: String| {
        let label = if width < 50 {
            label.into()
        } else {
            format!("{label:<9}")
        };
        lines.push(format!("{} {value}", painted(label).dim()));
    };
    if let Some((label, sides)) = measured(progress) {
        row(label, sides);
    }
    if let Some((commit, probability)) = &progress.leader {
        let subject = escape::terminal(&escape::one_line(&commit.subject));
        let id = painted(short_id(&commit.id)).yellow();
        row(
            "likeliest",
            format!("{id} {} {subject}", percent(*probability)),
        );
    }
    let (runs, builds) = (
        count(progress.runs, "run"),
        count(progress.builds, "checkout"),
    );
    row(
        "spent",
        format!("{}, {runs}, {builds}", duration(progress.seconds)),
    );
    row("testing", testing(progress));
    lines
}

/// Under `--over`, an id is a line of the user's and may hold anything.
fn short_id(id: &str) -> String {
    escape::terminal(&escape::one_line(text::short_id(id)))
}

fn testing(progress: &Progress) -> String {
    let mut testing = match &progress.testing[..] {
        [] => "nothing".into(),
        [only] => short_id(only),
        [first, others @ ..] => format!("{} and {} more", short_id(first), others.len()),
    };
    if let Some((id, outcome)) = &progress.last {
        let outcome = match *outcome {
            "pass" => painted(outcome).green(),
            "fail" => painted(outcome).red(),
            _ => painted(outcome).yellow(),
        };
        testing += &format!(" (last: {outcome} at {})", short_id(id));
    }
    testing
}

/// The state as one line of a log.
pub fn line(progress: &Progress) -> String {
    let mut line = format!(
        "{} in {}: {}",
        count(progress.runs, "run"),
        duration(progress.seconds),
        state(progress)
    );
    if let Some((label, sides)) = measured(progress) {
        line += &format!("; {label} {sides}");
    }
    if let Some((commit, probability)) = &progress.leader {
        line += &format!(
            "; likeliest {} ({})",
            short_id(&commit.id),
            percent(*probability)
        );
    }
    if let Some(id) = progress.testing.first() {
        line += &format!("; testing {}", short_id(id));
    }
    if let Some(seconds) = progress.seconds_left {
        line += &format!("; about {} to go", rough_duration(seconds));
    }
    line
}

fn state(progress: &Progress) -> String {
    if let Some(distance) = progress.stepped_back {
        return format!("looking for a good commit, {distance} back so far");
    }
    if progress.runs == 0 {
        return match progress.last {
            Some(_) => "no commit could be tested yet".into(),
            None => "waiting for the first result".into(),
        };
    }
    let tests = progress.tests;
    let tests = tests.map(|(settled, all)| format!("{settled} of {} settled", count(all, "test")));
    let suspects = match (progress.confirming, progress.suspects_left) {
        (Some(tosses), _) => Some(format!("confirming the likeliest, round {}", tosses.max(1))),
        (None, 0) => None,
        (None, left) => Some(format!("{} left", count(left, "suspect"))),
    };
    let parts: Vec<String> = tests.into_iter().chain(suspects).collect();
    if parts.is_empty() {
        "searching".into()
    } else {
        parts.join(", ")
    }
}

/// A label, and what runs have shown on each side of the likeliest change that has had any.
fn measured(progress: &Progress) -> Option<(&'static str, String)> {
    let sides = [(&progress.before, "before"), (&progress.after, "after")];
    let sides = sides.into_iter().filter_map(|(side, when)| {
        Some(match side.as_ref()? {
            Measured::Runs { failures, runs } => ("fails", format!("{failures} of {runs} {when}")),
            Measured::Median { value, unit } => {
                let value = escape::one_line(&quantity(*value, unit));
                ("median", escape::terminal(&format!("{value} {when}")))
            }
        })
    });
    let (labels, sides): (Vec<&str>, Vec<String>) = sides.unzip();
    Some((labels.first()?, sides.join(", ")))
}

/// What tells one activity from another: the first word of its line, less any number.
pub fn activity_kind(line: &str) -> String {
    let word = line.split([' ', ':']).next().unwrap_or_default();
    word.replace(char::is_numeric, "")
}

/// An estimate, without digits that it cannot back.
fn rough_duration(seconds: f64) -> String {
    match seconds {
        ..20.0 => format!("{:.0}s", seconds.max(1.0)),
        ..90.0 => format!("{:.0}s", (seconds / 5.0).round() * 5.0),
        ..5400.0 => format!("{:.0}m", seconds / 60.0),
        _ => format!("{:.0}h", seconds / 3600.0),
    }
}

/// A bar for each slice of the range, merged until they fit `width`.
fn picture(profile: &[f64], width: usize, glyphs: &Glyphs) -> String {
    let width = width.min(profile.len());
    let slice =
        |place: usize| &profile[place * profile.len() / width..(place + 1) * profile.len() / width];
    // Means, as sums would make an even spread look ragged where slices merge unevenly.
    let mean = |slice: &[f64]| slice.iter().sum::<f64>() / slice.len() as f64;
    let heights: Vec<f64> = (0..width).map(slice).map(mean).collect();
    let highest = heights.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let top = glyphs.levels.len() - 1;
    let bar = |height: &f64| match height / highest {
        share @ 0.01.. => glyphs.levels[((share * top as f64).ceil() as usize).min(top)],
        _ => glyphs.levels[0],
    };
    heights.iter().map(bar).collect()
}

fn painted<Text>(text: Text) -> StyledObject<Text> {
    style(text).for_stderr()
}

/// Decides which states are worth a line in a log.
#[derive(Default)]
pub struct Pacer {
    written: Option<Instant>,
    /// How many lines in a row have had nothing new.
    repeats: u32,
    runs: Option<u64>,
    activity: String,
    kinds: HashSet<String>,
}

impl Pacer {
    /// A fast search gets a line each time that its runs double, and a slow one for every run.
    pub fn wants_progress(&mut self, progress: &Progress, now: Instant) -> bool {
        let runs = progress.runs;
        let is_news = self.runs != Some(runs);
        let has_doubled = is_news && runs >= 2 * self.runs.unwrap_or(0);
        let has_begun = runs > 0 || !progress.testing.is_empty();
        let wanted = self.takes_line(has_doubled && has_begun, is_news, now);
        if wanted {
            self.runs = Some(runs);
        }
        wanted
    }

    /// A new kind of activity gets a line at once, as it may be the last news for a long while.
    pub fn wants_activity(&mut self, line: &str, now: Instant) -> bool {
        let is_new_kind = self.kinds.insert(activity_kind(line));
        let wanted = self.takes_line(is_new_kind, line != self.activity, now);
        if wanted {
            self.activity = line.into();
        }
        wanted
    }

    /// While nothing is new, as in a long build, the silences grow up to the heartbeat.
    fn takes_line(&mut self, is_urgent: bool, is_news: bool, now: Instant) -> bool {
        let repeats = if is_news { 0 } else { self.repeats + 1 };
        let silence = (LOG_INTERVAL * repeats.max(1)).min(LOG_HEARTBEAT);
        let is_due = is_urgent || now >= *self.written.get_or_insert(now) + silence;
        if is_due {
            (self.written, self.repeats) = (Some(now), repeats);
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_picture_shows_where_the_probability_lies() {
        assert_eq!(picture(&[0.0, 0.1, 0.8, 0.1], 40, &UNICODE), "·▁█▁");
        assert_eq!(picture(&[0.0, 0.0, 0.0, 0.0, 1.0, 0.0], 3, &ASCII), "..#");
        assert_eq!(picture(&[0.1; 10], 7, &ASCII), "#######");
        assert_eq!(picture(&[f64::NAN, 0.0], 2, &ASCII), "..");
        assert_eq!(picture(&[1.0], 0, &ASCII), "");
    }

    fn after(runs: u64) -> Progress {
        Progress {
            runs,
            suspects_left: 40,
            testing: vec!["abc".into()],
            ..Progress::default()
        }
    }

    #[test]
    fn a_fast_search_writes_few_lines_to_a_log() {
        let (mut pacer, now) = (Pacer::default(), Instant::now());
        let states = (0..100).flat_map(|runs| [runs, runs]);
        let written: Vec<u64> = states
            .filter(|&runs| pacer.wants_progress(&after(runs), now))
            .collect();
        assert_eq!(written, [0, 1, 2, 4, 8, 16, 32, 64]);
    }

    #[test]
    fn a_log_is_not_silent_through_a_long_first_build() {
        let (mut pacer, start) = (Pacer::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        let written: Vec<u64> = (0..300)
            .filter(|&it| pacer.wants_progress(&after(0), at(it)))
            .collect();
        assert_eq!(written, [0, 15, 45, 90, 150, 210, 270]);
    }

    #[test]
    fn a_line_shows_only_what_runs_have_measured() {
        let first = "0 runs in 0.0s: waiting for the first result; testing abc";
        assert_eq!(line(&after(0)), first);
        let mut progress = after(3);
        assert_eq!(
            line(&progress),
            "3 runs in 0.0s: 40 suspects left; testing abc"
        );
        progress.testing.clear();
        progress.after = Some(Measured::Runs {
            failures: 1,
            runs: 3,
        });
        assert!(line(&progress).ends_with("left; fails 1 of 3 after"));
        let median = |value| {
            let unit = "s".into();
            Some(Measured::Median { value, unit })
        };
        (progress.before, progress.after) = (median(0.41), median(0.53));
        (progress.tests, progress.confirming) = (Some((2, 5)), Some(3));
        let end = "2 of 5 tests settled, confirming the likeliest, round 3; median 410 ms before, 530 ms after";
        assert!(line(&progress).ends_with(end), "{}", line(&progress));
    }
}
