//! What the evidence says: the probability of each class, and whether the stopping rule is met.

use std::sync::Arc;

use super::evidence::{Class, Evidence};
use super::gaps::Gap;
use super::graph::Node;
use super::hypotheses::Model;
use super::machine::{Cause, Filter, Horizon};
use super::rates::{Chances, Fit};
use super::values::{Values, as_rates};
use super::worst_case::{self, Rival, angle};
use crate::engine::stats::ln_sum;

/// A class this many nats below the best, at its own best rates, is not worth averaging over rates.
const NEGLIGIBLE: f64 = 40.0;

/// An end must fail this often, and never pass, before its way of failing is taken for a rule.
pub const RUNS_AT_A_FAILING_END: u64 = 3;

/// Angles that differ by less than this are the same.
const ROUNDING: f64 = 1e-6;

/// A change that so surely goes the wrong way still counts as none, but foretells runs by its own
/// rates. One rate for all commits would have runs chosen for a doubt that they cannot settle.
const PLAINLY_REVERSED: f64 = 0.9;

/// A hypothesis: how probable it is, and the failure rates to expect if it is true.
#[derive(Clone, Copy, Debug, Default)]
pub struct Belief {
    pub probability: f64,
    /// The commits' own rates, on a machine that is not disturbed just then.
    pub rates: Chances,
    /// The part of the probability in which the machine is of a disturbed kind.
    pub disturbed: f64,
    /// The rates in the other part.
    pub calm_rates: Chances,
}

/// A hypothesis as the choice of a run sees it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prospect {
    pub weight: f64,
    /// How often the next runs should fail on the worker's build, and on a new one.
    pub rates: [Chances; 2],
}

impl Prospect {
    pub fn at(weight: f64, rates: Chances) -> Self {
        Self {
            weight,
            rates: [rates; 2],
        }
    }

    /// Makes this the two hypotheses together.
    pub fn join(&mut self, other: Self) {
        self.weight += other.weight;
        if other.weight > 0.0 {
            for (own, others) in self.rates.iter_mut().zip(other.rates) {
                *own = own.towards(others, other.weight / self.weight);
            }
        }
    }
}

/// How well one hypothesis explains the runs on a calm machine, and on disturbed ones.
#[derive(Clone, Copy)]
struct Fits {
    calm: Fit,
    disturbed: Fit,
}

impl Fits {
    const NONE: Self = Self::calm(Fit::NONE);

    const fn calm(calm: Fit) -> Self {
        Self {
            calm,
            disturbed: Fit::NONE,
        }
    }

    fn ln_weight(&self) -> f64 {
        ln_sum([self.calm.ln_weight, self.disturbed.ln_weight].into_iter())
    }

    /// The belief, and the probability that the rates differ the wrong way round. `ln_scale`
    /// turns a weight into a probability.
    fn belief(&self, ln_scale: f64) -> (Belief, f64) {
        let calm = (ln_scale + self.calm.ln_weight).exp();
        let disturbed = (ln_scale + self.disturbed.ln_weight).exp();
        let probability = calm * (1.0 - self.calm.reversed) + disturbed;
        let disturbed_share = disturbed / probability.max(f64::MIN_POSITIVE);
        let belief = Belief {
            probability,
            rates: self
                .calm
                .rates
                .towards(self.disturbed.rates, disturbed_share),
            calm_rates: self.calm.rates,
            disturbed,
        };
        (belief, calm * self.calm.reversed)
    }
}

/// How well each hypothesis explains the runs.
struct AllFits {
    classes: Vec<Fits>,
    /// For each class, its log likelihood at the rates or the step that suit it best.
    ln_best: Vec<f64>,
    no_change: Fits,
}

impl AllFits {
    fn of_rates(model: &Model, evidence: &Evidence, ln_shares: &[f64]) -> Self {
        let sides = |class: &Class| model.sides(class.after, evidence.total);
        let classes = evidence.classes.iter();
        let ln_best = Vec::from_iter(classes.map(|class| sides(class).ln_best_likelihood()));
        let bounds = ln_shares.iter().zip(&ln_best);
        let mut floor = bounds.map(|(a, b)| a + b).fold(f64::MIN, f64::max) - NEGLIGIBLE;
        if model.steady {
            floor = f64::MIN;
        }
        let mut classes = vec![Fits::NONE; ln_shares.len()];
        for (index, class) in evidence.classes.iter().enumerate() {
            // Leaving a fit out makes the average smaller, and so the stopping rule stricter.
            if ln_shares[index] + ln_best[index] > floor {
                classes[index].calm = model.rates.fit_change(sides(class)).times(model.ln_calm);
            }
            let disturbed = evidence.filter(class).fit();
            let past = model.sides(class.past_after, evidence.past);
            if ln_shares[index] + disturbed.ln_weight + past.ln_best_likelihood() > floor {
                classes[index].disturbed = disturbed.times(evidence.ln_past(model, Some(class)));
            }
        }
        let calm = model.rates.fit_no_change(evidence.total);
        let disturbed = evidence.unchanged.fit();
        Self {
            classes,
            ln_best,
            no_change: Fits {
                calm: calm.times(model.ln_calm),
                disturbed: disturbed.times(evidence.ln_past(model, None)),
            },
        }
    }

    fn of_values(values: &Values, evidence: &Evidence) -> Self {
        let mut fits = Self::only(values.fit_no_change(), evidence);
        for (index, class) in evidence.classes.iter().enumerate() {
            if class.is_possible() {
                let fitted = values.fit_change(class);
                fits.classes[index].calm = fitted.fit;
                fits.ln_best[index] = fitted.ln_marked;
            }
        }
        fits
    }

    /// All that is not "no change" goes to the suspects in the widest gap.
    fn of_gap(gap: Option<&Gap>, model: &Model, evidence: &Evidence, ln_shares: &[f64]) -> Self {
        /// The odds of a rise that is still in doubt: too low to lead, and high enough to measure.
        const DOUBTFUL: f64 = 0.25;
        let mut fits = Self::only(Fit::at(0.0, as_rates(0.0)), evidence);
        let Some(gap) = gap else { return fits };
        let odds = if gap.is_evident {
            10.0 / model.risk
        } else {
            DOUBTFUL
        };
        let ln_share = ln_sum(gap.classes.iter().map(|&class| ln_shares[class]));
        for &class in &gap.classes {
            fits.classes[class].calm = Fit::at(odds.ln() - ln_share, as_rates(f64::INFINITY));
            fits.ln_best[class] = odds.max(1.0).ln() - ln_share;
        }
        fits
    }

    /// With no class that fits.
    fn only(no_change: Fit, evidence: &Evidence) -> Self {
        Self {
            classes: vec![Fits::NONE; evidence.classes.len()],
            ln_best: vec![f64::NEG_INFINITY; evidence.classes.len()],
            no_change: Fits::calm(no_change),
        }
    }
}

#[derive(Clone)]
pub struct Posterior {
    /// For each class, that the culprit is in it.
    pub classes: Vec<Belief>,
    /// That nothing changed, or only the other way round.
    pub no_change: Belief,
    /// The class of the likeliest commit.
    pub leader: usize,
    /// The class that most likely holds a change the other way round. `no_change` has its rates.
    pub reversed: usize,
    /// Set where a number is searched.
    pub values: Option<Arc<Values>>,
    /// The log likelihood averaged over the whole prior.
    ln_evidence: f64,
    /// See [`Model::faint`].
    faint: f64,
    /// For each class, the log of its share of the prior, and its best log likelihood.
    ln_shares: Vec<f64>,
    ln_best: Vec<f64>,
}

impl Posterior {
    pub fn new(model: &Model, evidence: &Evidence) -> Self {
        let ln_shares = evidence.ln_shares();
        let values = model.measure.map(|it| Values::new(it, model.fix, evidence));
        let fits = match &values {
            Some(values) => match &values.gaps {
                Some(gaps) => AllFits::of_gap(gaps.widest.as_ref(), model, evidence, &ln_shares),
                None => AllFits::of_values(values, evidence),
            },
            None => AllFits::of_rates(model, evidence, &ln_shares),
        };
        let weighed = fits.classes.iter().zip(&ln_shares);
        let mut ln_weights = Vec::from_iter(weighed.map(|(fit, share)| share + fit.ln_weight()));
        ln_weights.push(fits.no_change.ln_weight());
        let ln_evidence = ln_sum(ln_weights.into_iter());

        let (mut no_change, _) = fits.no_change.belief(-ln_evidence);
        let mut classes = Vec::with_capacity(ln_shares.len());
        let mut likeliest_reversed = (0.0, 0);
        for (index, (fit, ln_share)) in fits.classes.iter().zip(&ln_shares).enumerate() {
            let (belief, reversed) = fit.belief(ln_share - ln_evidence);
            no_change.probability += reversed;
            classes.push(belief);
            if values.is_none() && fit.calm.reversed > PLAINLY_REVERSED && reversed > 0.0 {
                let share = reversed / (no_change.probability - no_change.disturbed).max(reversed);
                no_change.calm_rates = no_change.calm_rates.towards(fit.calm.rates, share);
                if reversed > likeliest_reversed.0 {
                    likeliest_reversed = (reversed, index);
                }
            }
        }
        let mut posterior = Self {
            classes,
            no_change,
            leader: 0,
            reversed: likeliest_reversed.1,
            values: values.map(Arc::new),
            ln_evidence,
            faint: model.faint(),
            ln_shares,
            ln_best: fits.ln_best,
        };
        let mut highest = f64::MIN;
        for (index, class) in evidence.classes.iter().enumerate() {
            if class.is_possible() && posterior.of_node(class.likeliest, evidence) >= highest {
                (posterior.leader, highest) = (index, posterior.of_node(class.likeliest, evidence));
            }
        }
        posterior
    }

    /// A measured number on the scale of the guesses.
    pub fn on_scale(&self, value: f64) -> Option<f64> {
        self.values.as_ref()?.on_scale(value)
    }

    /// The probability that the culprit is in one of the chosen classes.
    pub fn of(&self, chosen: &[bool]) -> f64 {
        self.sum_where(chosen, true)
    }

    /// This is summed, and not taken from 1, because it is compared with very small risks.
    fn outside(&self, chosen: &[bool]) -> f64 {
        self.sum_where(chosen, false)
    }

    fn sum_where(&self, chosen: &[bool], wanted: bool) -> f64 {
        let beliefs = self.classes.iter().zip(chosen);
        let beliefs = beliefs.filter(|(_, chosen)| **chosen == wanted);
        beliefs.map(|(belief, _)| belief.probability).sum()
    }

    /// The probability that this commit is the culprit.
    pub fn of_node(&self, node: Node, evidence: &Evidence) -> f64 {
        let class = evidence.class_of(node);
        let share = evidence.graph.prior(node) / evidence.classes[class].mass;
        self.classes[class].probability * share
    }

    /// The probability that the machine is of any disturbed kind.
    pub fn of_disturbance(&self) -> f64 {
        let beliefs = self.classes.iter().chain([&self.no_change]);
        beliefs.map(|belief| belief.disturbed).sum()
    }

    /// Each class with its filter, and then no change.
    fn beliefs<'a>(&'a self, evidence: &'a Evidence) -> impl Iterator<Item = (Belief, &'a Filter)> {
        let filters = evidence.classes.iter().map(|class| evidence.filter(class));
        let classes = self.classes.iter().copied().zip(filters);
        classes.chain([(self.no_change, &evidence.unchanged)])
    }

    /// The probability that this cause disturbs the runs; with a worker, that worker's runs.
    pub fn of_cause(&self, cause: Cause, worker: Option<usize>, evidence: &Evidence) -> f64 {
        let beliefs = self
            .beliefs(evidence)
            .filter(|it| it.0.disturbed > self.faint);
        beliefs
            .map(|(belief, filter)| belief.disturbed * filter.chance_of(cause, worker))
            .sum()
    }

    /// What each class, and then no change, expects of the runs in two horizons.
    pub fn prospects(&self, evidence: &Evidence, horizons: [Horizon; 2]) -> Vec<Prospect> {
        let mut prospects = Vec::with_capacity(self.classes.len() + 1);
        for (belief, filter) in self.beliefs(evidence) {
            // A faint part is left out. At the commits' own rates it would promise what no run shows.
            let calm = (belief.probability - belief.disturbed).max(0.0);
            let mut prospect = Prospect::at(calm, belief.calm_rates);
            if belief.disturbed > 100.0 * self.faint {
                prospect.join(Prospect {
                    weight: belief.disturbed,
                    rates: horizons.map(|horizon| filter.expected(horizon, None)),
                });
            }
            prospects.push(prospect);
        }
        prospects
    }

    /// The stopping rule: the culprit is in one of the chosen classes, whatever the rates are.
    pub fn proves_culprit_among(
        &self,
        chosen: &[bool],
        model: &Model,
        evidence: &Evidence,
    ) -> bool {
        let doubt = self.outside(chosen) + self.no_change.probability;
        if self.values.is_some() {
            // The likelihood of a number has no worst case, so it is given a wide margin.
            return doubt <= model.risk / 5.0;
        }
        if model.steady || doubt > model.risk {
            return doubt <= model.risk;
        }
        let rivals = self.calm_rivals(chosen, 0.0, model, evidence);
        self.same_rate_ratio(evidence) <= model.risk
            && worst_case::stay_within(&rivals, 0.0, model.risk)
    }

    /// The stopping rule: no class but the chosen ones holds a change worth looking for.
    pub fn proves_no_change_outside(
        &self,
        chosen: &[bool],
        model: &Model,
        evidence: &Evidence,
    ) -> bool {
        // To rule out that a test which always fails once passed now and then would take long, and
        // would not tell where it broke.
        let never_passed = evidence.total.passes == 0 && !model.fix && chosen.contains(&true);
        if model.steady || model.stops_early && never_passed {
            let mut others = evidence.classes.iter().zip(chosen).filter(|it| !it.1);
            let has_failed_before = |class: &Class| {
                let before = evidence.total - class.after;
                !class.is_possible() || before.failures >= RUNS_AT_A_FAILING_END
            };
            return self.outside(chosen) <= model.risk
                || never_passed && others.all(|(class, _)| has_failed_before(class));
        }
        if !model.ignores_small_changes && self.outside(chosen) >= 0.5 {
            return false;
        }
        let rivals = self.calm_rivals(chosen, model.gap, model, evidence);
        if !worst_case::stay_within(&rivals, model.gap, model.risk) {
            return false;
        }
        let (_, ratios) = self.disturbed_rivals(chosen, model, evidence);
        ratios.iter().sum::<f64>() <= model.risk
    }

    /// The stopping rule's ratio where both sides have the same rate, and every blame is wrong.
    pub fn same_rate_ratio(&self, evidence: &Evidence) -> f64 {
        if self.values.is_some() {
            return self.no_change.probability;
        }
        (evidence.total.ln_best_likelihood() - self.ln_evidence).exp()
    }

    /// What keeps the stopping rule from naming the chosen classes: each other class, and then no
    /// change, weighed by its term of the rule.
    pub fn rivals_of_culprit(
        &self,
        chosen: &[bool],
        model: &Model,
        evidence: &Evidence,
    ) -> Vec<Prospect> {
        let mut rivals = self.as_prospects(&self.calm_rivals(chosen, 0.0, model, evidence));
        let rate = model.measure.map_or(evidence.total.rate(), |_| 0.5);
        // Runs against the other rivals wear this one down too, so it counts for half.
        let weight = self.same_rate_ratio(evidence) / 2.0;
        rivals.push(Prospect::at(weight, Chances::exactly(rate, rate)));
        rivals
    }

    /// What keeps the stopping rule from saying that nothing changed outside the chosen classes.
    pub fn rivals_of_no_change(
        &self,
        chosen: &[bool],
        model: &Model,
        evidence: &Evidence,
        horizons: [Horizon; 2],
    ) -> Vec<Prospect> {
        let mut rivals = self.as_prospects(&self.calm_rivals(chosen, model.gap, model, evidence));
        let (pair, ratios) = self.disturbed_rivals(chosen, model, evidence);
        for ((rival, class), weight) in rivals.iter_mut().zip(&evidence.classes).zip(ratios) {
            if weight > self.faint {
                let rates = horizons.map(|it| evidence.filter(class).expected(it, Some(pair)));
                rival.join(Prospect { weight, rates });
            }
        }
        rivals
    }

    fn as_prospects(&self, rivals: &[Rival]) -> Vec<Prospect> {
        let mut prospects = vec![Prospect::default(); self.classes.len()];
        for rival in rivals {
            prospects[rival.class] = Prospect::at(rival.ratio, rival.rates);
        }
        prospects
    }

    /// The classes that were not chosen, on a calm machine. Each has the rates that suit it best,
    /// among those that differ by `gap` or more.
    fn calm_rivals(
        &self,
        chosen: &[bool],
        gap: f64,
        model: &Model,
        evidence: &Evidence,
    ) -> Vec<Rival> {
        let floor = (model.risk * self.faint / chosen.len() as f64).ln();
        let mut rivals = Vec::new();
        for (index, belief) in self.classes.iter().enumerate() {
            let ln_scale = self.ln_shares[index] - self.ln_evidence;
            let ln_ratio = ln_scale + self.ln_best[index];
            if chosen[index] || ln_ratio <= floor {
                continue;
            }
            rivals.push(if self.values.is_none() {
                let sides = model.sides(evidence.classes[index].after, evidence.total);
                Rival::new(index, ln_scale, sides, gap)
            } else if gap > 0.0 {
                Rival::fixed(index, ln_ratio.min(NEGLIGIBLE).exp(), belief.rates)
            } else {
                Rival::fixed(index, belief.probability, belief.rates)
            });
        }
        rivals
    }

    /// The change worth finding that disturbed machines could best have concealed, as a pair of
    /// rates on the grid, and each class's term of the stopping rule under it.
    fn disturbed_rivals(
        &self,
        chosen: &[bool],
        model: &Model,
        evidence: &Evidence,
    ) -> (usize, Vec<f64>) {
        let pairs = &model.changed.pairs;
        let mut sums = vec![0.0; pairs.len()];
        let mut terms = vec![Vec::new(); chosen.len()];
        for (index, (belief, filter)) in self.beliefs(evidence).take(chosen.len()).enumerate() {
            if !chosen[index] && belief.disturbed > self.faint.powi(2) {
                terms[index] = filter.ratios_by_pair();
                for (term, sum) in terms[index].iter_mut().zip(&mut sums) {
                    *term *= belief.disturbed;
                    *sum += *term;
                }
            }
        }
        for (sum, (_, pair)) in sums.iter_mut().zip(pairs) {
            if angle(pair.high) - angle(pair.low) < model.gap - ROUNDING {
                *sum = 0.0;
            }
        }
        let worst = (0..sums.len()).max_by(|&a, &b| sums[a].total_cmp(&sums[b]));
        match worst {
            Some(worst) if sums[worst] > 0.0 => {
                let terms = terms.iter().map(|it| it.get(worst).copied().unwrap_or(0.0));
                (worst, terms.collect())
            }
            _ => (0, Vec::new()),
        }
    }
}
