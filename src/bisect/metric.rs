//! The size of a step in a number, and what there is to say when none is found.

use std::collections::BTreeMap;

use super::live_search::LiveSearch;
use super::report::{Level, Metric, Report};
use super::stored::Stored;
use crate::engine::bisect::{Findings, Index, MinChange, Steps};
use crate::engine::stats::{median, ratio_interval};
use crate::output::numbers::{exact_percent, quantity};

/// A step that makes less than this share of the difference between the ends leaves room for another.
const MOST_OF_THE_CHANGE: f64 = 0.7;

/// A noisy number with fewer values than this is pooled with those of the commits next to it.
const ENOUGH_VALUES: usize = 5;

/// The number on both sides of `step`; without one, at the oldest and the newest measured commit.
pub fn metric(
    stored: &Stored,
    live: &LiveSearch,
    findings: &Findings,
    step: Option<Index>,
) -> Option<Metric> {
    let measure = live.search.plan().question.measure?;
    let records = findings.records.iter();
    let measured: BTreeMap<Index, Vec<f64>> = records
        .map(|(&commit, it)| (commit, it.values.clone()))
        .filter(|it| !it.1.is_empty())
        .collect();
    // Each list starts at the commit that it stands for, and does not reach past another step.
    let steps: Vec<Index> = findings.culprits.iter().map(|it| it.commit).collect();
    let commits = live.search.commits();
    let contains: Vec<Vec<bool>> = steps
        .iter()
        .map(|&step| commits.descendants(step))
        .collect();
    let is_noisy = measured
        .values()
        .any(|values| values.iter().any(|value| *value != values[0]));
    let near = |order: &mut dyn Iterator<Item = (&Index, &Vec<f64>)>, enough: usize| {
        let Some((&first, own)) = order.next() else {
            return Vec::new();
        };
        let mut values = own.clone();
        for (_, more) in order.filter(|(other, _)| {
            contains
                .iter()
                .all(|has| has[**other as usize] == has[first as usize])
        }) {
            if is_noisy && !steps.is_empty() && values.len() < enough {
                values.extend(more);
            }
        }
        values
    };
    let ends = [
        near(&mut measured.iter(), 2),
        near(&mut measured.iter().rev(), 2),
    ];
    let [before, after] = step.map_or(ends.clone(), |commit| {
        let is_before = commits.ancestors(commit);
        let mut older = measured
            .range(..commit)
            .rev()
            .filter(|(other, _)| is_before[**other as usize]);
        side_by_side(stored, &live.id(commit)).unwrap_or_else(|| {
            [
                near(&mut older, ENOUGH_VALUES),
                near(&mut measured.range(commit..), ENOUGH_VALUES),
            ]
        })
    });
    let level = |values: &[f64]| Level {
        runs: values.len() as u64,
        median: median(values),
    };
    let difference = |before: &[f64], after: &[f64]| Some(median(after)? - median(before)?);
    let share = step
        .and(difference(&before, &after))
        .zip(difference(&ends[0], &ends[1]));
    let interval = ratio_interval(&before, &after, stored.settings.certainty.confidence);
    let ratio = median(&after)
        .zip(median(&before))
        .filter(|(after, before)| after.min(*before) > 0.0);
    Some(Metric {
        name: stored
            .settings
            .probe
            .measuring
            .metric()
            .map_or("number".into(), |it| it.name()),
        unit: stored.unit().unwrap_or_default().to_owned(),
        higher_is_better: measure.higher_is_better,
        parent: level(&before),
        culprit: level(&after),
        ratio: ratio.map(|(after, before)| after / before),
        low: interval.map(|it| it.0),
        high: interval.map(|it| it.1),
        share: share
            .map(|(step, whole)| step / whole)
            .filter(|share| share.is_finite() && *share > 0.0),
    })
}

/// The confirming runs of the parent and of the commit on the machine that made the most of them.
/// They took turns, so drift falls on both alike.
fn side_by_side(stored: &Stored, commit: &str) -> Option<[Vec<f64>; 2]> {
    let mut machines: BTreeMap<&Option<String>, [Vec<f64>; 2]> = BTreeMap::new();
    for trial in stored
        .trials()
        .filter(|it| it.toss.as_ref().is_some_and(|toss| toss.commit == commit))
    {
        let seen = &trial.run.observation;
        let side = &mut machines.entry(&seen.machine).or_default()
            [usize::from(trial.run.subject == commit)];
        side.extend(seen.measurement.as_ref().map(|measured| measured.value));
    }
    let fewest = |sides: &[Vec<f64>; 2]| sides[0].len().min(sides[1].len());
    machines
        .into_values()
        .max_by_key(fewest)
        .filter(|sides| fewest(sides) >= ENOUGH_VALUES)
}

pub fn about_no_change(
    stored: &Stored,
    live: &LiveSearch,
    findings: &Findings,
    report: &Report,
) -> Vec<String> {
    let (Some(metric), Some(measure)) = (&report.metric, live.search.plan().question.measure)
    else {
        return Vec::new();
    };
    let (old, new) = (
        metric.parent.median.unwrap_or(0.0),
        metric.culprit.median.unwrap_or(0.0),
    );
    let (floor, least) = match measure.min_change {
        MinChange::Share(share) => (exact_percent(share), share * old.abs()),
        MinChange::Amount(amount) => (quantity(amount, &metric.unit), amount),
    };
    let as_sought = (new > old) == (measure.higher_is_better == report.range.fix);
    let moves = (new - old).abs() >= least;
    let cause = if moves && as_sought && findings.creeps {
        Some(
            "The number creeps: many commits move it a little, and no single one is to blame."
                .to_owned(),
        )
    } else if moves
        && !as_sought
        && metric
            .low
            .zip(metric.high)
            .is_some_and(|(low, high)| low > 1.0 || high < 1.0)
    {
        let other = if stored.settings.range.seeks_fix() {
            "regression"
        } else {
            "fix"
        };
        Some(format!(
            "The number moves the other way. To find where, use --find {other}; if more is better, say --higher-is-better."
        ))
    } else {
        None
    };
    let floor =
        format!("A step smaller than {floor} could be missed; --min-change sets that floor.");
    cause.into_iter().chain([floor]).collect()
}

pub fn about_other_steps(live: &LiveSearch, report: &Report) -> Option<String> {
    let metric = report
        .metric
        .as_ref()
        .filter(|_| live.search.plan().steps == Steps::One)?;
    // Noise alone must not be able to explain the rest.
    let widest = [metric.low?, metric.high?]
        .map(|end| (end - 1.0).abs())
        .into_iter()
        .fold(0.0, f64::max);
    let share_at_most = metric.share? * widest / (metric.ratio? - 1.0).abs();
    (share_at_most < MOST_OF_THE_CHANGE).then(|| {
        "Other commits seem to move the number too. `git culprit resume --all-steps` finds every step, and reuses these runs.".into()
    })
}
