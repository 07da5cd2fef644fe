//! The charts of the page.

use super::measurements::Scale;
use super::model::{Report, Step, TestedCommit, TossedSide, Verdict};
use super::wording::tally;
use crate::engine::stats::median;
use crate::output::Block;
use crate::output::chart::{Chart, legend};
use crate::output::numbers::{duration, exact_percent, percent, quantity};
use crate::text::{count, short_id};

const OUTCOMES: [(&str, &str); 3] = [
    ("fail", "failed"),
    ("pass", "passed"),
    ("muted", "untestable"),
];
const MOST_DOTS_OF_A_COMMIT: usize = 100;

fn heading(title: &str) -> Block {
    Block::Heading(title.into())
}

fn caption(text: &str) -> Block {
    Block::Caption(text.into())
}

pub fn outcome_class(failed: Option<bool>) -> &'static str {
    match failed {
        Some(true) => "fail",
        Some(false) => "pass",
        None => "muted",
    }
}

fn step_class(step: &Step) -> &'static str {
    step.value.map_or(outcome_class(step.failed), |_| "faint")
}

/// The least round failure rate that has room for both sides' intervals, so that a rare failure
/// does not lie flat on the bottom.
fn highest_rate(report: &Report) -> f64 {
    let steps = report.culprits.iter().map(|blame| &blame.rates);
    let rates = steps.chain([&report.rates]);
    let rates = rates.flat_map(|it| [&it.old, &it.new]);
    let highest = rates.filter(|rate| rate.runs > 0).map(|rate| rate.high);
    let highest = highest.reduce(f64::max).unwrap_or(1.0);
    let mut round = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5].into_iter();
    round.find(|&rate| rate >= highest).unwrap_or(1.0)
}

/// Each side's share of failed runs, with its interval.
pub fn rates(report: &Report) -> Vec<Block> {
    let (sides, top) = (report.sides(), highest_rate(report));
    if sides.is_empty() {
        return Vec::new();
    }
    let mut blocks = vec![heading("How often it fails")];
    for (name, rate) in sides {
        let (class, runs) = (
            outcome_class(Some(rate.failures > 0)),
            tally(rate.failures, rate.runs),
        );
        let interval = format!("true rate: {}", rate.interval());
        let mut chart = Chart::new(&interval, 16);
        chart.level(0.5, "");
        let band = format!("band {class}");
        chart.bar((rate.low / top, rate.high / top), 1.0, &band, &interval);
        let seen = rate.failures as f64 / rate.runs as f64;
        chart.dot((seen / top, 0.5), 4.0, class, &runs);
        blocks.push(Block::Facts(vec![(name, runs.into())]));
        blocks.push(chart.block(&["0%".into(), interval, percent(top)]));
    }
    blocks.push(Block::Caption(format!(
        "Each dot is the share of runs that failed. Its band is the {} interval for the true rate.",
        exact_percent(report.confidence)
    )));
    blocks
}

/// What each tested commit showed, from the old end to the new.
pub fn along_the_range(report: &Report) -> Vec<Block> {
    if report.tests.is_some() || report.commits.iter().all(|commit| commit.runs == 0) {
        return Vec::new();
    }
    let mut blocks = vec![heading("Along the range")];
    if let Some(chart) = probabilities(report) {
        blocks.push(caption("Probability that the change is here"));
        blocks.push(chart.block(&[]));
    }
    let (text, mut chart) = measurements(report).unwrap_or_else(|| failure_rates(report));
    for commit in report.commits.iter().filter(|it| report.is_blamed(&it.id)) {
        chart.marker(commit.position);
    }
    let old = report.range.old.first().map_or("", |id| short_id(id));
    let ends = [
        format!("old {old}"),
        format!("new {}", short_id(&report.range.new)),
    ];
    blocks.extend([Block::Caption(text), chart.block(&ends)]);
    blocks
}

/// Only while the place of the change is open: a marker shows a culprit.
fn probabilities(report: &Report) -> Option<Chart> {
    let is_open = matches!(
        report.verdict,
        Verdict::Ambiguous | Verdict::Inconclusive | Verdict::Aborted
    );
    let highest = report.profile.iter().copied().reduce(f64::max);
    let highest = highest.filter(|&highest| is_open && highest > 0.0)?;
    let mut chart = Chart::new("Probability along the range", 56);
    chart.level(1.0, &percent(highest));
    chart.level(0.0, "0%");
    let slices = report.profile.len() as f64;
    for (place, &chance) in report.profile.iter().enumerate() {
        let edges = (
            (place as f64 + 0.05) / slices,
            (place as f64 + 0.95) / slices,
        );
        if chance / highest > 0.002 {
            chart.bar(
                edges,
                (chance / highest).max(0.015),
                "accent",
                &percent(chance),
            );
        }
    }
    Some(chart)
}

fn failure_rates(report: &Report) -> (String, Chart) {
    let top = highest_rate(report);
    let rate = |commit: &TestedCommit| commit.failures as f64 / commit.judged().max(1) as f64;
    let is_cut = report.commits.iter().any(|commit| rate(commit) > top);
    let mut chart = Chart::new("Failure rates along the range", 120);
    let at_least = if is_cut { "≥" } else { "" };
    chart.level(1.0, &format!("{at_least}{}", percent(top)));
    chart.level(0.5, &exact_percent(top / 2.0));
    chart.level(0.0, "0%");
    let most_runs = report
        .commits
        .iter()
        .map(|it| it.judged())
        .fold(16, u64::max);
    for commit in report.commits.iter().filter(|commit| commit.runs > 0) {
        let runs = commit.judged();
        chart.dot(
            (commit.position, rate(commit) / top),
            3.0 + 8.0 * (runs as f64 / most_runs as f64).sqrt(),
            outcome_class((runs > 0).then_some(commit.failures > 0)),
            &format!(
                "{} {}: {}",
                short_id(&commit.id),
                commit.subject,
                commit.tally()
            ),
        );
    }
    let text = "Share of runs that failed; a larger dot had more runs";
    (text.into(), chart)
}

/// An empty chart whose height is the scale of the searched number, and that number's unit.
fn value_chart<'a>(
    report: &'a Report,
    label: &str,
    height: u32,
) -> Option<(Chart, Scale, &'a str)> {
    let (unit, scale) = (&report.metric.as_ref()?.unit, Scale::of(&report.commits)?);
    let mut chart = Chart::new(label, height);
    for (y, label) in scale.labels(unit) {
        chart.level(y, &label);
    }
    Some((chart, scale, unit))
}

fn measurements(report: &Report) -> Option<(String, Chart)> {
    let (mut chart, scale, unit) = value_chart(report, "Measurements along the range", 180)?;
    let mut medians = Vec::new();
    for commit in &report.commits {
        for &value in commit.values.iter().take(MOST_DOTS_OF_A_COMMIT) {
            let title = format!("{}: {}", short_id(&commit.id), quantity(value, unit));
            chart.dot((commit.position, scale.place(value)), 3.0, "faint", &title);
        }
        let median = median(&commit.values).filter(|&median| scale.holds(median));
        medians.extend(median.map(|it| (commit.position, scale.place(it))));
    }
    chart.line(medians);
    let text = format!(
        "Each dot is one measurement of {}, and the line joins the medians. Outliers sit on \
         the edge.",
        report.metric.as_ref()?.subject()
    );
    Some((text, chart))
}

/// One commit's results, small enough for a table's cell.
pub fn of_commit(commit: &TestedCommit, scale: Option<&Scale>, most_runs: u64) -> String {
    let mut chart = Chart::new(&commit.tally(), 10);
    if let Some(scale) = scale {
        chart.level(0.5, "");
        for &value in commit.values.iter().take(MOST_DOTS_OF_A_COMMIT) {
            chart.dot((scale.place(value), 0.5), 3.0, "faint", "");
        }
        return chart.svg();
    }
    let runs = [commit.failures, commit.passes(), commit.skips];
    let mut left = 0.0;
    for (runs, class) in runs.into_iter().zip(["fail", "pass", "muted"]) {
        let right = left + runs as f64 / most_runs as f64;
        chart.bar((left, right), 1.0, class, &count(runs, "run"));
        left = right;
    }
    chart.svg()
}

/// Places runs from left to right by when they began, or by their number if they have no times.
struct Clock {
    first: f64,
    last: f64,
    has_times: bool,
}

impl Clock {
    fn of(steps: &[&Step]) -> Option<Self> {
        let has_times = steps.iter().any(|step| step.seconds > 0.0);
        let times = || steps.iter().map(|step| Self::time(step, has_times));
        let (first, last) = (times().reduce(f64::min)?, times().reduce(f64::max)?);
        (first < last).then_some(Self {
            first,
            last,
            has_times,
        })
    }

    fn time(step: &Step, has_times: bool) -> f64 {
        if has_times {
            step.seconds
        } else {
            step.runs as f64
        }
    }

    fn place(&self, step: &Step) -> f64 {
        (Self::time(step, self.has_times) - self.first) / (self.last - self.first)
    }

    fn axis(&self) -> [String; 2] {
        [self.first, self.last].map(|time| {
            if self.has_times {
                duration(time)
            } else {
                format!("run {time}")
            }
        })
    }

    /// A dot for each run. Failures are the rarer, so they are drawn last.
    fn draw(&self, chart: &mut Chart, steps: &[&Step], radius: f64, y: impl Fn(&Step) -> f64) {
        let mut steps = steps.to_vec();
        steps.sort_by_key(|step| step.failed);
        for step in steps {
            let title = format!("Run {}", step.runs);
            chart.dot(
                (self.place(step), y(step)),
                radius,
                step_class(step),
                &title,
            );
        }
    }
}

/// The runs whose side a coin chose, on the culprit and its parents.
pub fn confirming_runs(report: &Report) -> Option<Vec<Block>> {
    let confirmation = report
        .confirmation
        .as_ref()
        .filter(|_| !report.is_triage())?;
    let is_among = |step: &Step, is: fn(&Report, &str) -> bool| {
        let mut there = report
            .commits
            .iter()
            .filter(|it| it.position == step.position);
        there.any(|commit| is(report, &commit.id))
    };
    let steps = report.steps.iter().filter(|step| match step.toss {
        Some(TossedSide::Commit) => is_among(step, Report::is_blamed),
        Some(TossedSide::Parent) => is_among(step, Report::is_parent),
        None => false,
    });
    let steps: Vec<&Step> = steps.collect();
    let clock = Clock::of(&steps)?;
    let is_own = |step: &Step| step.toss == Some(TossedSide::Commit);
    let label = "The confirming runs over time";
    let (chart, kinds) = match value_chart(report, label, 110) {
        Some((mut chart, scale, unit)) => {
            for (step, value) in steps.iter().filter_map(|step| Some((step, step.value?))) {
                let (place, class) = (clock.place(step), outcome_class(Some(is_own(step))));
                chart.dot(
                    (place, scale.place(value)),
                    4.0,
                    class,
                    &quantity(value, unit),
                );
            }
            (chart, &[("fail", "the culprit"), ("pass", "before it")][..])
        }
        None => {
            let mut chart = Chart::new(label, 36);
            chart.level(1.0, report.noun());
            chart.level(0.0, "before");
            clock.draw(&mut chart, &steps, 4.5, |step| f64::from(is_own(step)));
            (chart, &OUTCOMES[..2])
        }
    };
    let runs = confirmation.culprit.runs + confirmation.parent.runs;
    let drawn = match steps.len() as u64 {
        drawn if drawn < runs => format!(" {drawn} of the {runs} runs are drawn."),
        _ => String::new(),
    };
    let tosses = match confirmation.tosses {
        1 => "once".to_owned(),
        tosses => format!("{tosses} times"),
    };
    let text = format!(
        "A coin chose between the {} and {} {tosses}, so a disturbance of the machine \
         could hit either alike.{drawn}",
        report.noun(),
        report.searched.parent()
    );
    let title = heading("The confirming runs");
    Some(vec![
        title,
        legend(&text, kinds),
        chart.block(&clock.axis()),
    ])
}

/// Where each run was made, and how many suspects it left.
pub fn over_time(report: &Report) -> Option<Vec<Block>> {
    let steps: Vec<&Step> = report.steps.iter().collect();
    let clock = Clock::of(&steps)?;
    let mut places = Chart::new("Where along the range each run was made", 120);
    places.level(1.0, "new");
    places.level(0.0, "old");
    clock.draw(&mut places, &steps, 2.5, |step| step.position);
    let is_drawn = |kind: &(&str, &str)| steps.iter().any(|step| step_class(step) == kind.0);
    let kinds: Vec<_> = OUTCOMES.into_iter().filter(is_drawn).collect();
    let mut blocks = vec![
        heading("The runs over time"),
        legend("Where each run was made", &kinds),
        places.block(&clock.axis()),
    ];
    if report.is_triage() || report.verdict == Verdict::NoChange {
        return Some(blocks);
    }
    let most = report.range.suspects.max(2);
    let height = |suspects: usize| (suspects.max(1) as f64).ln() / (most as f64).ln();
    let mut suspects = Chart::new("Suspects left after each run", 120);
    let powers = std::iter::successors(Some(1), |tick: &usize| tick.checked_mul(10));
    for tick in powers
        .take_while(|&it| it <= most / 3 || it == 1)
        .chain([most])
    {
        suspects.level(height(tick), &tick.to_string());
    }
    let (mut x, mut y) = (0.0, 1.0);
    suspects.line(steps.iter().flat_map(|step| {
        // With several workers, a run may end after one that began later.
        x = clock.place(step).max(x);
        let before = std::mem::replace(&mut y, height(step.suspects_left));
        [(x, before), (x, y)]
    }));
    blocks.extend([
        heading("Suspects left"),
        caption("Once there is one, further runs rule out chance"),
        suspects.block(&clock.axis()),
    ]);
    Some(blocks)
}
