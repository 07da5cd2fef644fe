//! The likelihood of measured numbers: one step, on top of noise whose size and kind are learned.
//!
//! The level, the step and the size of the noise are integrated out in closed form. The kinds of
//! noise are a short list, each of which a Kalman filter turns into independent errors.

use std::collections::BTreeSet;

use super::evidence::{Class, Evidence, Sample};
use super::gaps::Gaps;
use super::rates::{Chances, Fit};
use crate::engine::bisect::plan::{Measure, MinChange};
use crate::engine::confirm::Guess;
use crate::engine::stats::{ln_sum, median, normal_below, spread};

/// How the level moves apart from the step, as a variance over that of one run.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Wander {
    /// From one run to the next: the machine drifts.
    InTime(f64),
    /// From one end of the range to the other: every commit moves the number a little.
    AlongHistory(f64),
}

/// Each with its share of the prior.
const WANDERS: [(Wander, f64); 9] = [
    (Wander::InTime(0.0), 0.7),
    (Wander::InTime(0.015), 0.1),
    (Wander::InTime(0.15), 0.06),
    (Wander::InTime(2.0), 0.02),
    (Wander::AlongHistory(10.0), 0.04),
    (Wander::AlongHistory(300.0), 0.03),
    (Wander::AlongHistory(3e4), 0.02),
    (Wander::AlongHistory(1e7), 0.015),
    (Wander::AlongHistory(1e11), 0.015),
];

/// The prior on the step is a mixture of normal laws with these deviations, in units of the noise.
const STEPS: [(f64, f64); 5] = [
    (1.5, 0.4),
    (6.0, 0.3),
    (50.0, 0.15),
    (3e3, 0.08),
    (1e6, 0.07),
];

const CHANCE_OF_NO_CHANGE: f64 = 0.1;

/// No measurement is taken to be finer than this share of its size.
const RESOLUTION: f64 = 1e-8;

/// A kind of noise that fits this many nats worse than the best is left out.
const NEGLIGIBLE: f64 = 25.0;

/// A number moves at many commits if that fits this many nats better than any one step.
const MANY_MOVES: f64 = 3.0;

/// No number of runs on a few commits tells a step from a creep. So once each has had this many,
/// neighbours are compared.
const AMPLE_RUNS: usize = 20;

/// One run shows a step of this many deviations, so a larger one tells no more.
const PLAIN_STEP: f64 = 6.0;

/// A measurement on the model's scale.
#[derive(Clone, Copy)]
struct Point {
    sample: Sample,
    y: f64,
}

/// The points in the order in which one kind of noise links them, with that filter's gains.
struct Filter {
    wander: Wander,
    /// The point, the share of its error that moves the level, and one over that error's deviation.
    /// The first point of a machine sets its level, and has no error.
    steps: Vec<(Point, f64, f64)>,
    errors: Vec<f64>,
    squares: f64,
    freedom: f64,
    ln_scale: f64,
}

/// The sums from which the fit of one class's step follows.
#[derive(Clone, Copy)]
struct Sums {
    xx: f64,
    xy: f64,
}

impl Filter {
    fn new(wander: Wander, weight: f64, points: &[Point], length: f64, floor: f64) -> Self {
        let mut points = points.to_vec();
        match wander {
            Wander::InTime(_) => points.sort_by_key(|point| point.sample.machine),
            Wander::AlongHistory(_) => {
                points.sort_by_key(|point| (point.sample.machine, point.sample.node))
            }
        }
        let mut filter = Self {
            wander,
            steps: Vec::new(),
            errors: Vec::new(),
            squares: 0.0,
            freedom: 0.0,
            ln_scale: weight.ln(),
        };
        let (mut level, mut doubt, mut last) = (0.0, 1.0, None::<Sample>);
        for point in points {
            let (gain, scale) = match last
                .replace(point.sample)
                .filter(|last| last.machine == point.sample.machine)
            {
                None => (1.0, 0.0),
                Some(last) => {
                    let before = doubt
                        + match wander {
                            Wander::InTime(variance) => variance,
                            Wander::AlongHistory(variance) => {
                                variance * (point.sample.node - last.node) as f64 / length
                            }
                        };
                    filter.freedom += 1.0;
                    filter.ln_scale -= before.ln_1p() / 2.0;
                    (before / (before + 1.0), (before + 1.0).sqrt().recip())
                }
            };
            filter.errors.push((point.y - level) * scale);
            filter.steps.push((point, gain, scale));
            level += gain * (point.y - level);
            doubt = gain;
        }
        let squares: f64 = filter.errors.iter().map(|error| error * error).sum();
        // The second term keeps rounding errors from counting as a fit.
        filter.squares = squares * (1.0 + 1e-13) + floor * floor * filter.freedom.max(1.0);
        filter
    }

    fn is_in_time(&self) -> bool {
        matches!(self.wander, Wander::InTime(_))
    }

    fn sums(&self, class: &Class) -> Sums {
        let (mut sums, mut level) = (Sums { xx: 0.0, xy: 0.0 }, 0.0);
        for (&(point, gain, scale), y) in self.steps.iter().zip(&self.errors) {
            let x = f64::from(point.sample.is_after(class)) - level;
            level += gain * x;
            sums.xx += (x * scale).powi(2);
            sums.xy += x * scale * y;
        }
        sums
    }

    fn ln_likelihood(&self, squares: f64) -> f64 {
        self.ln_scale - self.freedom / 2.0 * squares.max(self.squares * 1e-14).ln()
    }

    /// The log likelihood at the best step that is at least `least`.
    fn ln_at_least(&self, Sums { xx, xy }: Sums, least: f64) -> f64 {
        let step = if xx > 0.0 { (xy / xx).max(least) } else { 0.0 };
        self.ln_likelihood(self.squares - 2.0 * step * xy + step * step * xx)
    }

    /// The fit under one of the laws in [`STEPS`].
    fn step(&self, Sums { xx, xy }: Sums, (deviation, weight): (f64, f64)) -> StepFit {
        let precision = xx + deviation.powi(-2);
        let squares = (self.squares - xy * xy / precision).max(self.squares * 1e-14);
        let noise = (squares / self.freedom.max(1.0)).sqrt();
        StepFit {
            ln_weight: weight.ln() - (deviation * deviation * xx).ln_1p() / 2.0
                + self.ln_likelihood(squares),
            step: xy / precision,
            // Wider where few runs have told the size of the noise.
            error: noise / precision.sqrt() * (1.0 + 2.0 / self.freedom.max(1.0)),
            noise,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct StepFit {
    ln_weight: f64,
    step: f64,
    error: f64,
    noise: f64,
}

/// What the measurements say about one class.
pub struct ClassFit {
    pub fit: Fit,
    /// The log likelihood of the best step that is worth finding.
    pub ln_marked: f64,
}

pub struct Values {
    /// Whether the model works on logarithms, as it does while every value is above zero.
    logarithmic: bool,
    /// Makes the change that is sought a rise.
    sign: f64,
    /// The smallest step worth finding, on the model's scale.
    least: f64,
    filters: Vec<Filter>,
    /// Whether no single step fits as well as moves at many commits do.
    may_wander: bool,
    /// Set where the number clearly moves at many commits. They then take the place of the filters.
    pub gaps: Option<Gaps>,
}

impl Values {
    pub fn new(measure: Measure, fix: bool, evidence: &Evidence) -> Self {
        let samples: Vec<Sample> = evidence.samples().collect();
        let raw: Vec<f64> = samples.iter().map(|sample| sample.value).collect();
        let logarithmic = raw.iter().all(|&value| value > 0.0);
        let sizes: Vec<f64> = raw.iter().map(|value| value.abs()).collect();
        let largest = sizes.iter().copied().fold(1e-150, f64::max);
        let typical = median(&sizes).filter(|&size| size > 0.0).unwrap_or(largest);
        let mut values = Self {
            logarithmic,
            sign: if fix == measure.higher_is_better {
                1.0
            } else {
                -1.0
            },
            least: match (measure.min_change, logarithmic) {
                (MinChange::Share(share), true) => share.ln_1p(),
                (MinChange::Share(share), false) => share * typical,
                (MinChange::Amount(amount), true) => (amount / typical).ln_1p(),
                (MinChange::Amount(amount), false) => amount,
            },
            filters: Vec::new(),
            may_wander: false,
            gaps: None,
        };
        let point = |&sample: &Sample| {
            Some(Point {
                sample,
                y: values.on_scale(sample.value)?,
            })
        };
        let all: Vec<Point> = samples.iter().filter_map(point).collect();
        let points = without_outliers(all.clone(), evidence);
        let floor = RESOLUTION * if logarithmic { 1.0 } else { largest };
        let length = evidence.graph.len() as f64;
        let filter =
            |&(wander, weight): &(Wander, f64)| Filter::new(wander, weight, &points, length, floor);
        // Between two commits, a creep is a step.
        let commits = BTreeSet::from_iter(samples.iter().map(|sample| sample.node)).len();
        let wanders = WANDERS
            .iter()
            .filter(|(wander, _)| commits > 2 || matches!(wander, Wander::InTime(_)));
        values.filters = wanders.map(filter).collect();
        let fits = values.best_fits(evidence);
        let best = |in_time: bool| {
            let kinds = values.filters.iter().zip(&fits);
            let own = kinds.filter(|(it, _)| it.is_in_time() == in_time);
            own.map(|(_, &fit)| fit).fold(f64::MIN, f64::max)
        };
        let (one_step, many_moves) = (best(true), best(false));
        values.may_wander = many_moves > one_step;
        let is_repeated = samples.len() >= AMPLE_RUNS * commits;
        if many_moves > one_step + MANY_MOVES || is_repeated && values.creeps() {
            let all = all.into_iter().map(|point| (point.sample, point.y));
            values.gaps = Gaps::new(all, values.least, evidence);
        }
        let (mut fits, floor) = (fits.into_iter(), one_step.max(many_moves) - NEGLIGIBLE);
        values
            .filters
            .retain(|_| fits.next().is_some_and(|fit| fit >= floor));
        values
    }

    /// For each filter, the log likelihood of its best step.
    fn best_fits(&self, evidence: &Evidence) -> Vec<f64> {
        let best_fit = |filter: &Filter| {
            let classes = evidence.classes.iter().filter(|class| class.is_possible());
            // A step the other way needs its filter too, or it would pass for a creep.
            let fits = classes.map(|class| filter.ln_at_least(filter.sums(class), f64::MIN));
            fits.fold(f64::MIN, f64::max)
        };
        self.filters.iter().map(best_fit).collect()
    }

    pub fn on_scale(&self, value: f64) -> Option<f64> {
        let y = self.sign * if self.logarithmic { value.ln() } else { value };
        y.is_finite().then_some(y)
    }

    pub fn fit_change(&self, class: &Class) -> ClassFit {
        let sums: Vec<Sums> = self
            .filters
            .iter()
            .map(|filter| filter.sums(class))
            .collect();
        let each = || self.filters.iter().zip(&sums);
        let fits: Vec<StepFit> = each()
            .flat_map(|(filter, &sums)| STEPS.map(|law| filter.step(sums, law)))
            .collect();
        let ln_total = ln_sum(fits.iter().map(|fit| fit.ln_weight));
        let (mut too_small, mut distance) = (0.0, 0.0);
        for fit in fits.iter().filter(|fit| fit.ln_weight > ln_total - 12.0) {
            let weight = (fit.ln_weight - ln_total).exp();
            // A step of half the least is let pass, so that one of just the least is never missed.
            too_small += weight * normal_below((self.least * 0.5 - fit.step) / fit.error);
            distance +=
                weight * (fit.step.max(self.least).hypot(fit.error) / fit.noise).min(PLAIN_STEP);
        }
        // Any fall could be a rise and a larger creep down. That counts once something speaks for it.
        let marked = each().filter(|(filter, _)| self.may_wander || filter.is_in_time());
        ClassFit {
            fit: Fit {
                // The laws of the step are symmetric, and half of each goes to `reversed`.
                ln_weight: ln_total + (2.0 * (1.0 - CHANCE_OF_NO_CHANGE)).ln(),
                reversed: too_small.min(1.0),
                rates: as_rates(distance),
            },
            ln_marked: ln_sum(marked.map(|(filter, &sums)| filter.ln_at_least(sums, self.least))),
        }
    }

    pub fn fit_no_change(&self) -> Fit {
        let fits = self
            .filters
            .iter()
            .map(|filter| filter.ln_likelihood(filter.squares));
        Fit {
            ln_weight: ln_sum(fits) + CHANCE_OF_NO_CHANGE.ln(),
            reversed: 0.0,
            rates: as_rates(0.0),
        }
    }

    /// Whether, with no step, the number seems to move from commit to commit.
    pub fn creeps(&self) -> bool {
        let fit = |filter: &&Filter| filter.ln_likelihood(filter.squares);
        let best = self.filters.iter().max_by(|a, b| fit(a).total_cmp(&fit(b)));
        best.is_some_and(|filter| !filter.is_in_time())
    }

    /// What a machine should now read just before the class's step, and just after it.
    pub fn guess(&self, class: &Class, node: usize, machine: usize) -> Option<Guess> {
        if let Some(gaps) = &self.gaps {
            return gaps.guess(machine);
        }
        let fits = self.filters.iter().flat_map(|filter| {
            let sums = filter.sums(class);
            STEPS.map(|law| (filter, filter.step(sums, law)))
        });
        let (filter, fit) = fits.max_by(|a, b| a.1.ln_weight.total_cmp(&b.1.ln_weight))?;
        let (mut level, mut doubt) = (None, 1.0);
        for &(point, gain, _) in filter
            .steps
            .iter()
            .filter(|step| step.0.sample.machine == machine)
        {
            if !filter.is_in_time() && point.sample.node > node {
                break;
            }
            let before = point.y - fit.step * f64::from(point.sample.is_after(class));
            level = Some(level.map_or(before, |level| level + gain * (before - level)));
            doubt = gain;
        }
        let drift = match filter.wander {
            Wander::InTime(variance) => variance,
            Wander::AlongHistory(_) => 0.0,
        };
        let noise = fit.noise * (1.0 + doubt + drift).sqrt();
        Some(Guess::Values {
            control: level?,
            subject: level? + fit.step.max(0.0),
            spread: noise.hypot(fit.error.min(noise) / 2.0),
        })
    }
}

/// A pair of failure rates at which a run tells as much as a number with this step, in deviations.
/// The choice of runs works with those.
pub fn as_rates(distance: f64) -> Chances {
    let low = normal_below(-0.6 * distance.min(PLAIN_STEP));
    Chances::exactly(low, 1.0 - low)
}

/// Leaves out the few points that lie far from both sides of the likeliest step, and that their
/// own commit does not repeat. The step is found by ranks, which outliers hardly move.
fn without_outliers(points: Vec<Point>, evidence: &Evidence) -> Vec<Point> {
    let count = points.len();
    let Some(class) = split_by_ranks(&points, evidence).filter(|_| count >= 6) else {
        return points;
    };
    let machines = points
        .iter()
        .map(|point| point.sample.machine + 1)
        .max()
        .unwrap_or(0);
    let mut sides = vec![[Vec::new(), Vec::new()]; machines];
    let side_of = |point: &Point| usize::from(point.sample.is_after(class));
    points
        .iter()
        .for_each(|point| sides[point.sample.machine][side_of(point)].push(point.y));
    let levels: Vec<[Option<f64>; 2]> = sides
        .iter()
        .map(|[old, new]| [median(old), median(new)])
        .collect();
    let off = |point: &Point, side: usize| {
        levels[point.sample.machine][side].map(|level| point.y - level)
    };
    let errors: Vec<f64> = points
        .iter()
        .filter_map(|point| off(point, side_of(point)))
        .collect();
    let limit = spread(&errors) * (3.5 + 15.0 / count as f64);
    let is_outlier = |point: &Point| {
        let repeats = |other: &&Point| {
            other.sample.node == point.sample.node && (other.y - point.y).abs() <= limit
        };
        let at_commit = |other: &&Point| other.sample.node == point.sample.node;
        [0, 1]
            .into_iter()
            .filter_map(|side| off(point, side))
            .all(|error| error.abs() > limit)
            && 2 * (points.iter().filter(repeats).count() - 1)
                < points.iter().filter(at_commit).count()
    };
    let kept: Vec<Point> = points
        .iter()
        .copied()
        .filter(|point| !is_outlier(point))
        .collect();
    if 4 * (count - kept.len()) <= count {
        kept
    } else {
        points
    }
}

fn split_by_ranks<'a>(points: &[Point], evidence: &'a Evidence) -> Option<&'a Class> {
    let mut rising: Vec<&Point> = points.iter().collect();
    rising.sort_by(|a, b| a.y.total_cmp(&b.y));
    let (count, middle) = (points.len() as f64, (points.len() as f64 - 1.0) / 2.0);
    let score = |class: &'a Class| {
        let after = rising
            .iter()
            .enumerate()
            .filter(|(_, point)| point.sample.is_after(class));
        let (size, excess) = after.fold((0.0, 0.0), |(size, excess), (rank, _)| {
            (size + 1.0, excess + rank as f64 - middle)
        });
        (excess / f64::sqrt(size * (count - size) + 1.0), class)
    };
    let scores = evidence
        .classes
        .iter()
        .filter(|class| class.is_possible())
        .map(score);
    scores
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, class)| class)
}
