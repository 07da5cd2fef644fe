//! Following the widest rise between neighbouring measurements.
//!
//! Where a number moves at many commits, no model of one step fits it, and none can rule a step
//! out. Each commit is then compared only with the measured ones just before it.

use std::collections::BTreeMap;

use super::evidence::{Evidence, Sample};
use super::graph::{Kind, Node};
use crate::engine::confirm::Guess;
use crate::engine::stats::median;

/// A rise is known to within this many standard errors.
const MARGIN: f64 = 2.5;

/// The rise from one measured commit to the next.
#[derive(Clone, Debug)]
pub struct Gap {
    /// The older commit and the newer.
    pub ends: [Node; 2],
    /// The suspects between them.
    pub classes: Vec<usize>,
    /// Whether it is surely large enough. Otherwise its ends need more runs.
    pub is_evident: bool,
}

/// The measurements of each commit on each machine, on the model's scale.
pub struct Gaps {
    values: BTreeMap<Node, BTreeMap<usize, Vec<f64>>>,
    noise: f64,
    /// `None` if no gap can hold a step that is worth finding.
    pub widest: Option<Gap>,
}

impl Gaps {
    /// `None` until some commit has been measured twice. `least` is the smallest step worth finding.
    pub fn new(
        points: impl Iterator<Item = (Sample, f64)>,
        least: f64,
        evidence: &Evidence,
    ) -> Option<Self> {
        let mut values: BTreeMap<Node, BTreeMap<usize, Vec<f64>>> = BTreeMap::new();
        for (sample, y) in points {
            let machines = values.entry(sample.node).or_default();
            machines.entry(sample.machine).or_default().push(y);
        }
        let series = values.values().flat_map(BTreeMap::values);
        let pairs = series.flat_map(|series| series.windows(2));
        let differences = Vec::from_iter(pairs.map(|pair| (pair[1] - pair[0]).abs()));
        // Wider where few repeats have told the size of the noise.
        let noise = 1.05 * median(&differences)? * (1.0 + 3.0 / differences.len() as f64);
        let mut gaps = Self {
            values,
            noise,
            widest: None,
        };
        let mut widest = f64::MIN;
        for (after, mut classes) in gaps.classes_by_next_measured(evidence) {
            let rises = gaps.just_before(after, evidence).into_iter();
            let rises = rises.map(|before| (before, gaps.rise(before, after)));
            // A merge is a step only if it rises above each of its sides.
            let Some((before, (rise, error))) = rises.min_by(|a, b| a.1.0.total_cmp(&b.1.0)) else {
                continue;
            };
            let is_evident = rise - MARGIN * error > least / 2.0;
            let is_one_commit = matches!(classes[..], [only] if evidence.classes[only].size == 1);
            if (rise + MARGIN * error > least || is_evident && is_one_commit) && rise > widest {
                widest = rise;
                // A branch that has not risen clears the suspects that it contains.
                let measured = gaps.values.keys().copied();
                let low =
                    Vec::from_iter(measured.filter(|&it| gaps.rise(it, after).0 > rise / 2.0));
                let is_open = |&class: &usize| !low.iter().any(|&it| contains(evidence, it, class));
                if classes.iter().any(is_open) {
                    classes.retain(is_open);
                }
                gaps.widest = Some(Gap {
                    ends: [before, after],
                    classes,
                    is_evident,
                });
            }
        }
        Some(gaps)
    }

    /// The classes of suspects, by the oldest measured commit that contains them.
    fn classes_by_next_measured(&self, evidence: &Evidence) -> BTreeMap<Node, Vec<usize>> {
        let mut groups: BTreeMap<Node, Vec<usize>> = BTreeMap::new();
        for class in (0..evidence.classes.len()).filter(|&it| evidence.classes[it].is_possible()) {
            let mut measured = self.values.keys().copied();
            if let Some(next) = measured.find(|&node| contains(evidence, node, class)) {
                groups.entry(next).or_default().push(class);
            }
        }
        groups
    }

    /// The nearest measured ancestors; on a branch from before the range, the old ends.
    fn just_before(&self, after: Node, evidence: &Evidence) -> Vec<Node> {
        let mut nearest = Vec::new();
        for (&node, _) in self.values.range(..after).rev() {
            let is_below = |&other: &Node| contains(evidence, other, evidence.class_of(node));
            if is_below(&after) && !nearest.iter().any(is_below) {
                nearest.push(node);
            }
        }
        if nearest.is_empty() {
            let ends = evidence.graph.of_kind(Kind::Old);
            nearest.extend(ends.filter(|end| self.values.contains_key(end)));
        }
        nearest
    }

    /// With its standard error, from the machines that have measured both.
    fn rise(&self, before: Node, after: Node) -> (f64, f64) {
        let (mut sum, mut total) = (0.0, 0.0);
        for (machine, old) in &self.values[&before] {
            let new = self.values[&after].get(machine).map_or(&[][..], |it| it);
            if let Some((low, high)) = median(old).zip(median(new)) {
                let weight = (old.len() * new.len()) as f64 / (old.len() + new.len()) as f64;
                (sum, total) = (sum + weight * (high - low), total + weight);
            }
        }
        if total > 0.0 {
            (sum / total, self.noise / total.sqrt())
        } else {
            (0.0, f64::INFINITY)
        }
    }

    /// What a machine should read on each side of the widest gap.
    pub fn guess(&self, machine: usize) -> Option<Guess> {
        let [before, after] = self.widest.as_ref()?.ends;
        let level = |node| median(self.values.get(&node)?.get(&machine)?);
        let (rise, error) = self.rise(before, after);
        let control = level(before).or_else(|| Some(level(after)? - rise))?;
        Some(Guess::Values {
            control,
            subject: control + rise.max(0.0),
            spread: self.noise.hypot(error).max(rise / 8.0),
        })
    }
}

fn contains(evidence: &Evidence, measured: Node, class: usize) -> bool {
    let site = evidence.site_index(measured);
    site.is_some_and(|site| evidence.classes[class].is_within(site))
}
