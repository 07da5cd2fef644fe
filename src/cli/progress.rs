//! How a search in progress reads: as a panel in a terminal, and as sparse lines in a log.

use std::time::{Duration, Instant};

use console::{StyledObject, style};

use crate::output::escape;
use crate::output::numbers::{duration, percent};
use crate::output::ui::Progress;
use crate::text::{count, short_id};

const WIDEST_PICTURE: usize = 48;

/// The least time between two lines of a log, and the most that it stays silent.
const LOG_INTERVAL: Duration = Duration::from_secs(15);
const LOG_HEARTBEAT: Duration = Duration::from_secs(300);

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
    let mut lines = vec![
        format!("{}{left}", painted(suspects(progress)).bold()),
        format!(
            "{} {} {}",
            painted("old").dim(),
            painted(picture(&progress.profile, picture_width, glyphs)).magenta(),
            painted("new").dim()
        ),
    ];
    let mut row = |label: &str, value: String| {
        let label = if width < 50 {
            label.into()
        } else {
            format!("{label:<9}")
        };
        lines.push(format!("{} {value}", painted(label).dim()));
    };
    if progress.runs > 0 {
        row("fails", rates(progress));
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

fn testing(progress: &Progress) -> String {
    let mut testing = match &progress.testing[..] {
        [] => "nothing".into(),
        [only] => short_id(only).into(),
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
        "{} in {}: {}; fails {}",
        count(progress.runs, "run"),
        duration(progress.seconds),
        suspects(progress),
        rates(progress)
    );
    if let Some((commit, probability)) = &progress.leader {
        line += &format!(
            "; likeliest {} ({})",
            short_id(&commit.id),
            percent(*probability)
        );
    }
    if let Some(seconds) = progress.seconds_left {
        line += &format!("; about {} to go", rough_duration(seconds));
    }
    line
}

fn suspects(progress: &Progress) -> String {
    if let Some(distance) = progress.stepped_back {
        return format!("looking for a good commit, {distance} back so far");
    }
    match progress.suspects_left {
        1 => "1 suspect left, being confirmed".into(),
        suspects => format!("{suspects} suspects left"),
    }
}

fn rates(progress: &Progress) -> String {
    format!(
        "{} before, {} after",
        percent(progress.old_rate),
        percent(progress.new_rate)
    )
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
    runs: u64,
    activity: String,
}

impl Pacer {
    /// A fast search gets a line each time that its runs double, and a slow one for every run.
    pub fn wants_progress(&mut self, progress: &Progress) -> bool {
        let news = progress.runs != self.runs;
        let wanted = (news && progress.runs >= 2 * self.runs) || self.is_due(news);
        if wanted {
            (self.written, self.runs) = (Some(Instant::now()), progress.runs);
        }
        wanted
    }

    pub fn wants_activity(&mut self, line: &str) -> bool {
        let wanted = self.written.is_none() || self.is_due(line != self.activity);
        if wanted {
            (self.written, self.activity) = (Some(Instant::now()), line.into());
        }
        wanted
    }

    fn is_due(&self, news: bool) -> bool {
        let silence = if news { LOG_INTERVAL } else { LOG_HEARTBEAT };
        self.written
            .is_some_and(|written| written.elapsed() >= silence)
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

    #[test]
    fn a_fast_search_writes_few_lines_to_a_log() {
        let mut pacer = Pacer::default();
        let wanted = |&runs: &u64| {
            pacer.wants_progress(&Progress {
                runs,
                ..Progress::default()
            })
        };
        let written: Vec<u64> = (0..100)
            .flat_map(|runs| [runs, runs])
            .filter(wanted)
            .collect();
        assert_eq!(written, [1, 2, 4, 8, 16, 32, 64]);
    }
}
