//! The geometry of the page's charts, in percent of their width and height, so that they fit any
//! screen while their text keeps its size.

use serde_json::{Value, json};

use super::{Report, Verdict};
use crate::output::numbers::percent;
use crate::text::{count, short_id};

/// A share from 0 to 1 as a coordinate.
pub fn along(share: f64) -> String {
    format!(
        "{:.2}",
        if share > 0.0 {
            share.min(1.0) * 100.0
        } else {
            0.0
        }
    )
}

/// The probability along the range, and the failure rate of each tested commit under it.
pub fn range(report: &Report) -> Value {
    // Where nothing changed, or nothing could be run, there is no change to place.
    let placed = !matches!(report.verdict, Verdict::NoChange | Verdict::Untestable);
    let highest = report
        .profile
        .iter()
        .copied()
        .fold(f64::MIN_POSITIVE, f64::max);
    let slices = report.profile.len() as f64;
    let visible = report
        .profile
        .iter()
        .enumerate()
        .filter(|(_, mass)| placed && **mass / highest > 0.002);
    let bars = visible.map(|(place, &mass)| {
        let height = (mass / highest).max(0.015);
        json!({
            "x": along((place as f64 + 0.05) / slices),
            "width": along(0.9 / slices),
            "y": along(1.0 - height),
            "height": along(height),
            "title": percent(mass),
        })
    });
    let most_runs = report
        .commits
        .iter()
        .map(|commit| commit.judged())
        .fold(16, u64::max);
    let run = report.commits.iter().filter(|commit| commit.runs > 0);
    let dots = run.map(|commit| {
        let runs = commit.judged();
        json!({
            "x": along(commit.position),
            "y": along(1.0 - commit.failures as f64 / runs.max(1) as f64),
            "radius": format!("{:.1}", 3.0 + 8.0 * (runs as f64 / most_runs as f64).sqrt()),
            "class": outcome_class((runs > 0).then_some(commit.failures > 0)),
            "title": format!("{} {}: {}", short_id(&commit.id), commit.subject, commit.tally()),
        })
    });
    let is_culprit = |id: &str| {
        report
            .culprit
            .as_ref()
            .is_some_and(|culprit| culprit.id == id)
    };
    let culprit = report.commits.iter().find(|commit| is_culprit(&commit.id));
    json!({
        "highest": percent(highest),
        "bars": bars.collect::<Vec<_>>(),
        "dots": dots.collect::<Vec<_>>(),
        "culprit": culprit.map(|commit| along(commit.position)),
    })
}

/// Run by run: how many suspects were left, on a logarithmic scale, and where the run was made.
pub fn closing(report: &Report) -> Option<Value> {
    let last_run = report.steps.last()?.runs.max(1);
    let counts = report.steps.iter().map(|step| step.suspects_left);
    let most = counts.fold(report.range.suspects.max(2), usize::max);
    let x = |runs: u64| along(runs as f64 / last_run as f64);
    let y = |suspects: usize| along(1.0 - (suspects.max(1) as f64).ln() / (most as f64).ln());
    let mut path = format!("M0 {}", y(report.range.suspects));
    path.extend(
        report
            .steps
            .iter()
            .map(|step| format!("H{}V{}", x(step.runs), y(step.suspects_left))),
    );
    let powers = std::iter::successors(Some(1), |tick: &usize| tick.checked_mul(10));
    let ticks = powers
        .take_while(|&tick| tick <= most / 3 || tick == 1)
        .chain([most]);
    let dots = report.steps.iter().map(|step| {
        json!({
            "x": x(step.runs),
            "y": along(1.0 - step.position),
            "class": outcome_class(step.failed),
            "title": format!("Run {}: {} left", step.runs, count(step.suspects_left, "suspect")),
        })
    });
    Some(json!({
        "path": path,
        "ticks": ticks.map(|tick| json!({ "y": y(tick), "label": tick })).collect::<Vec<_>>(),
        "dots": dots.collect::<Vec<_>>(),
        "last_run": last_run,
    }))
}

pub fn outcome_class(failed: Option<bool>) -> &'static str {
    match failed {
        Some(true) => "fail",
        Some(false) => "pass",
        None => "muted",
    }
}
