//! A searched number in words, and its measurements along the history as text.

use super::model::{Metric, Report, TestedCommit};
use crate::engine::stats::median;
use crate::output::numbers::{percent, quantities, quantity};
use crate::text::{count, short_id};

/// With its labels, the plot fits a terminal of 80 by 24.
const PLOT_WIDTH: usize = 36;
const PLOT_ROWS: usize = 20;

/// The median of fewer measurements than this may be an outlier.
const FEWEST_FOR_A_MEDIAN: usize = 3;

impl Metric {
    /// What is measured, as a sentence names it.
    pub fn subject(&self) -> &str {
        match &*self.name {
            "number" => "the number",
            name => name,
        }
    }

    /// "410 ms, then 530 ms". `None` until both sides are measured.
    fn medians(&self) -> Option<String> {
        let medians = [self.parent.median?, self.culprit.median?];
        let [before, after] = quantities(medians, &self.unit);
        Some(if medians[0] == medians[1] {
            format!("{before}, then the same")
        } else {
            format!("{before}, then {after}")
        })
    }

    /// "1.29×" and "slower (1.22 to 1.37)".
    pub fn factor(&self) -> Option<(String, String)> {
        let ratio = self.ratio.filter(|&ratio| ratio != 1.0)?;
        let rose = ratio > 1.0;
        let word = match (&*self.unit, &*self.name, rose) {
            ("s", _, true) if !self.higher_is_better => "slower",
            ("s", _, false) if !self.higher_is_better => "faster",
            ("B", "memory", true) => "more memory",
            ("B", "memory", false) => "less memory",
            ("B", _, true) => "larger",
            ("B", _, false) => "smaller",
            (.., true) => "higher",
            (.., false) => "lower",
        };
        let factor = |ratio: f64| if rose { ratio } else { ratio.recip() };
        // Two digits of the difference show, however small it is.
        let decimals = (1.0 - (factor(ratio) - 1.0).log10().floor()).clamp(2.0, 9.0) as usize;
        let shown = |ratio: f64| format!("{:.decimals$}", factor(ratio));
        let interval = match self.low.zip(self.high) {
            Some((low, high)) if low < high => {
                let [least, most] = if rose { [low, high] } else { [high, low] };
                format!(" ({} to {})", shown(least), shown(most))
            }
            _ => String::new(),
        };
        Some((shown(ratio) + "×", format!("{word}{interval}")))
    }

    /// "1.29× slower (1.22 to 1.37): 410 ms, then 530 ms".
    pub fn change(&self) -> Option<String> {
        let factor = self
            .factor()
            .map(|(times, words)| format!("{times} {words}: "));
        Some(factor.unwrap_or_default() + &self.medians()?)
    }

    /// [`Self::change`] where no experiment has shown that there is one.
    pub fn difference(&self) -> Option<String> {
        match self.low.zip(self.high) {
            Some((..1.0, 1.0..)) => Some(self.medians()? + ", which is within the noise"),
            _ => self.change(),
        }
    }

    /// The step, and how much of the difference between the ends it is.
    pub fn sentences(&self) -> Vec<String> {
        let share = self.share.map(|share| match share {
            ..0.95 => format!(
                "That is {} of the whole difference between the ends.",
                percent(share)
            ),
            ..1.1 => "That is about the whole difference between the ends.".to_owned(),
            _ => "That is more than the whole difference between the ends.".to_owned(),
        });
        let change = self.change().map(|change| change + ".");
        change.into_iter().chain(share).collect()
    }
}

/// The stretch of values that a plot shows. It leaves outliers out.
pub struct Scale {
    low: f64,
    high: f64,
}

impl Scale {
    pub fn of(commits: &[TestedCommit]) -> Option<Self> {
        let mut values: Vec<f64> = commits.iter().flat_map(|it| &it.values).copied().collect();
        values.sort_by(f64::total_cmp);
        let last = values.len().checked_sub(1)?;
        let measured = commits.iter().map(|commit| &commit.values);
        let measured = measured.filter(|values| values.len() >= FEWEST_FOR_A_MEDIAN);
        let medians = measured.filter_map(|values| median(values));
        let bulk = (values[last / 10], values[last - last / 10]);
        let (low, high) = medians.fold(bulk, |(low, high), it| (low.min(it), high.max(it)));
        let near = low - (high - low) / 2.0..=high + (high - low) / 2.0;
        let near = values.into_iter().filter(|value| near.contains(value));
        let (low, high) = near.fold((low, high), |(low, high), it| (low.min(it), high.max(it)));
        Some(Self { low, high })
    }

    /// From 0 to 1, and beyond for an outlier.
    pub fn place(&self, value: f64) -> f64 {
        match (value - self.low) / (self.high - self.low) {
            place if place.is_nan() => 0.5,
            place => place,
        }
    }

    pub fn holds(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }

    /// The places and names of its ends; of its one value, if it has only that.
    pub fn labels(&self, unit: &str) -> Vec<(f64, String)> {
        let [low, high] = quantities([self.low, self.high], unit);
        if low == high {
            vec![(0.5, low)]
        } else {
            vec![(0.0, low), (1.0, high)]
        }
    }
}

/// A row for each measured commit, oldest first, with a dot for each of its measurements.
pub fn plot(report: &Report) -> Option<String> {
    let (unit, scale) = (&report.metric.as_ref()?.unit, Scale::of(&report.commits)?);
    let drawn = report.drawn_commits(PLOT_ROWS).into_iter();
    let drawn = Vec::from_iter(drawn.map(|at| &report.commits[at]));
    let name_width = drawn
        .iter()
        .map(|it| short_id(&it.id).chars().count())
        .max()?;
    let mut rows = Vec::new();
    for commit in drawn {
        let Some(median) = median(&commit.values) else {
            continue;
        };
        let label = format!(
            "{:name_width$} {:>9} {:>10}",
            short_id(&commit.id),
            count(commit.values.len(), "run"),
            quantity(median, unit)
        );
        let arrow = if report.is_blamed(&commit.id) {
            " ← step"
        } else {
            ""
        };
        rows.push((
            label,
            format!("│{}│{arrow}", dots(&scale, &commit.values, median)),
        ));
    }
    let measured = report.commits.iter().filter(|it| !it.values.is_empty());
    let left_out = match measured.count() - rows.len() {
        0 => String::new(),
        more => format!("and {more} more between these"),
    };
    if let [(_, low), (_, high)] = &scale.labels(unit)[..] {
        let rest = (PLOT_WIDTH + 3).saturating_sub(low.chars().count());
        rows.push((left_out, format!("{low} {high:>rest$}")));
    } else if !left_out.is_empty() {
        rows.push((left_out, String::new()));
    }
    let width = rows.iter().map(|(label, _)| label.chars().count()).max()?;
    let lines = rows
        .iter()
        .map(|(label, dots)| format!("{label:width$}  {dots}\n"));
    Some(lines.collect())
}

fn dots(scale: &Scale, values: &[f64], median: f64) -> String {
    let mut dots = [' '; PLOT_WIDTH + 2];
    let values = values.iter().map(|&value| (value, '·'));
    for (value, dot) in values.chain([(median, '●')]) {
        match scale.place(value) {
            ..0.0 => dots[0] = '‹',
            place @ ..=1.0 => dots[1 + (place * (PLOT_WIDTH - 1) as f64).round() as usize] = dot,
            _ => dots[PLOT_WIDTH + 1] = '›',
        }
    }
    String::from_iter(dots)
}
