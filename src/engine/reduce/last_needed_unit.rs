//! Noisy binary search for the last unit that the failure needs, then for the one before it.
//!
//! The candidate at position `x` is the units found so far and the first `x` of the pool. The
//! *edge* is the lowest position that has the bug. A failure bounds it for certain; a pass only
//! makes it likelier to lie higher.

use std::collections::BTreeMap;

use super::evidence::RunEvidence;
use super::selection::Selection;
use super::stage::{UnitStage, Units};

/// A unit is kept once it is this likely to be needed. A mistake costs runs, not the guarantee.
const SURE: f64 = 0.975;

/// Where the next edge is expected, learned from those found so far.
#[derive(Default)]
struct EdgePrior {
    /// The size of the pool when the search for this edge began.
    size: usize,
    /// Units found that did not adjoin the one before, and the units passed over to reach them.
    jumps: usize,
    passed: usize,
    adjoined: bool,
    /// How often a unit did not and did adjoin, after one that did not and after one that did.
    history: [[usize; 2]; 2],
}

impl EdgePrior {
    /// The chance that the last unit of the pool is needed.
    fn neighbour(&self) -> f64 {
        let [apart, adjoining] = self.history[usize::from(self.adjoined)];
        // Needed units come in runs, or else lie far apart.
        let guess = if self.adjoined { 0.7 } else { 0.06 };
        ((adjoining as f64 + guess) / ((apart + adjoining) as f64 + 1.5)).min(0.8)
    }

    /// The chance that the edge is at or below `position`.
    fn below(&self, position: usize) -> f64 {
        if position >= self.size {
            return 1.0;
        }
        let (size, gap) = (self.size as f64, (self.size - position - 1) as f64);
        // Needed units lie anywhere, and their number is geometric with a mean that grows as more
        // are found.
        let found = self.jumps as f64;
        let reach = (size + self.passed as f64) * (found + 2.5) / (found + 1.0);
        let scattered = ((reach - size) / (reach - position as f64)).powf(found + 1.0);
        let nearby = 1.0 - gap.ln_1p() / size.ln_1p();
        let header = if position > 0 { 0.02 } else { 0.0 };
        // The rest of the chance: no unit is needed, only the first, any of them, or a near one.
        (1.0 - self.neighbour()) * (0.04 + header + 0.88 * scattered + 0.06 * nearby)
    }

    fn learn(&mut self, edge: usize) {
        let gap = self.size - edge;
        self.history[usize::from(self.adjoined)][usize::from(gap == 0)] += 1;
        self.adjoined = gap == 0;
        self.jumps += usize::from(gap > 0);
        self.passed += gap;
    }
}

/// The prior, weighted between each tested position and the next.
struct EdgePosterior<'a> {
    prior: &'a EdgePrior,
    /// The highest position of each stretch, and the stretch's likelihood.
    stretches: Vec<(usize, f64)>,
    total: f64,
}

impl EdgePosterior<'_> {
    fn below(&self, position: usize) -> f64 {
        let (mut sum, mut before) = (0.0, 0.0);
        for &(last, likelihood) in &self.stretches {
            let through = self.prior.below(last.min(position));
            sum += likelihood * (through - before);
            before = through;
            if last >= position {
                break;
            }
        }
        sum / self.total
    }
}

pub struct LastNeededUnit {
    found: Selection,
    /// The units not decided yet. With `found`, they have failed.
    pool: Selection,
    /// The identity of the candidate at each position that has been tried.
    tested: BTreeMap<usize, u64>,
    prior: EdgePrior,
    /// An untestable candidate stood in the way, so what was found may hold needless units.
    pub obstructed: bool,
}

impl LastNeededUnit {
    pub fn new(pool: Selection) -> Self {
        Self {
            prior: EdgePrior {
                size: pool.len(),
                ..EdgePrior::default()
            },
            found: Selection::default(),
            pool,
            tested: BTreeMap::new(),
            obstructed: false,
        }
    }

    /// The smallest selection that has failed.
    pub fn best(&self) -> Selection {
        self.found.with(&self.pool)
    }

    fn at(&self, position: usize) -> Selection {
        self.found.with(&self.pool.first(position))
    }

    fn position_of(&self, kept: &Selection) -> Option<usize> {
        let position = kept.len().checked_sub(self.found.len())?;
        (position < self.pool.len() && self.at(position) == *kept).then_some(position)
    }

    /// Whether a failure of this candidate would narrow the search.
    pub fn is_open(&self, kept: &Selection) -> bool {
        self.position_of(kept).is_some()
    }

    pub fn observe(&mut self, kept: &Selection, identity: u64) {
        if let Some(position) = self.position_of(kept) {
            self.tested.insert(position, identity);
        }
    }

    /// Draws every conclusion that needs no further run. Returns whether the pool is used up.
    pub fn settle<U: Units>(
        &mut self,
        stage: &UnitStage<U>,
        evidence: &mut RunEvidence,
        cache: bool,
    ) -> bool {
        loop {
            self.narrow(evidence);
            if self.pool.is_empty() {
                return true;
            }
            let next = if self.sure(evidence) {
                None
            } else {
                self.choose(evidence, &[])
            };
            let Some(position) = next else {
                self.keep_last(stage, evidence);
                continue;
            };
            if !cache || self.tested.contains_key(&position) {
                return false;
            }
            let identity = stage.units.identity(&self.at(position));
            if evidence.answers(identity).total() == 0 {
                return false;
            }
            evidence.cache_hits += 1;
            self.tested.insert(position, identity);
        }
    }

    fn narrow(&mut self, evidence: &mut RunEvidence) {
        let mut tested = self.tested.iter();
        let Some((&edge, _)) = tested.find(|(_, id)| evidence.answers(**id).failures > 0) else {
            return;
        };
        for identity in self.tested.split_off(&edge).into_values() {
            let answers = evidence.answers(identity);
            if answers.failures == 0 {
                self.obstructed |= answers.only_invalid();
                evidence.overrule(answers);
            }
        }
        self.pool = self.pool.first(edge);
    }

    /// Whether no run that is left could well show that the last unit can go.
    fn sure(&self, evidence: &RunEvidence) -> bool {
        let open = (0..self.pool.len()).rfind(|&at| !self.is_answered(evidence, at));
        self.tested.contains_key(&(self.pool.len() - 1))
            && open.is_none_or(|at| self.posterior(evidence, &[]).below(at) <= 1.0 - SURE)
    }

    /// Whether another run at this position would tell nothing new.
    fn is_answered(&self, evidence: &RunEvidence, position: usize) -> bool {
        let answers = self.tested.get(&position).map(|&id| evidence.answers(id));
        answers.is_some_and(|seen| !evidence.is_flaky() || evidence.is_invalid(seen))
    }

    fn keep_last<U: Units>(&mut self, stage: &UnitStage<U>, evidence: &RunEvidence) {
        let mut tested = self.tested.range(1..);
        self.obstructed |= tested.any(|(_, &id)| evidence.answers(id).only_invalid());
        // A neighbour that is kept only for validity says nothing of where needed units lie.
        let last = self.tested.get(&(self.pool.len() - 1));
        if !last.is_some_and(|&id| evidence.answers(id).only_invalid())
            || self.pool.len() < self.prior.size
        {
            self.prior.learn(self.pool.len());
        }
        let needed = stage.closure(&Selection::one(self.pool.end() - 1));
        self.found = self.found.with(&needed);
        self.pool = self.pool.without(&needed);
        self.prior.size = self.pool.len();
        self.tested.clear();
    }

    /// Pending runs are expected to pass, which is the likelier outcome of a flaky probe.
    fn posterior(&self, evidence: &RunEvidence, pending: &[usize]) -> EdgePosterior<'_> {
        let tested = self.tested.iter();
        let mut stretches: Vec<(usize, f64)> = tested
            .map(|(&position, &id)| (position, evidence.likelihood(evidence.answers(id))))
            .chain(pending.iter().map(|&at| (at, 1.0 - evidence.rate())))
            .chain([(self.pool.len(), 1.0)])
            .collect();
        stretches.sort_by_key(|&(position, _)| position);
        let mut product = 1.0;
        for (_, likelihood) in stretches.iter_mut().rev() {
            product *= *likelihood;
            *likelihood = product;
        }
        let mut posterior = EdgePosterior {
            prior: &self.prior,
            stretches,
            total: 1.0,
        };
        posterior.total = posterior.below(self.pool.len()).max(f64::MIN_POSITIVE);
        posterior
    }

    /// The position whose run would tell the most, given those that are running.
    fn choose(&self, evidence: &RunEvidence, pending: &[usize]) -> Option<usize> {
        let is_answered = |position| self.is_answered(evidence, position);
        if evidence.is_flaky() {
            // The share that carries the most information runs from 1/e for a rare failure to 1/2.
            let share = 0.36 + 0.1 * evidence.rate();
            return self.nearest(&self.posterior(evidence, pending), share, is_answered);
        }
        let posterior = self.posterior(evidence, &[]);
        let mut bounds: Vec<f64> = pending.iter().map(|&at| posterior.below(at)).collect();
        bounds.extend([0.0, 1.0]);
        bounds.sort_by(f64::total_cmp);
        let gaps = bounds.windows(2);
        let widest = gaps.max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])))?;
        let middle = f64::midpoint(widest[0], widest[1]);
        self.nearest(&posterior, middle, |at| {
            is_answered(at) || pending.contains(&at)
        })
    }

    /// The position that could be the edge, is not `is_answered`, and has nearest to `share` below it.
    fn nearest(
        &self,
        posterior: &EdgePosterior,
        share: f64,
        is_answered: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let (mut low, mut high) = (0, self.pool.len());
        while low < high {
            let middle = usize::midpoint(low, high);
            if posterior.below(middle) < share {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        let lower = (0..low).rev().find(|&at| !is_answered(at));
        let upper = (low..self.pool.len()).find(|&at| !is_answered(at));
        // A run tells nothing when all the chance lies on one side of it.
        let worth = |at: &usize| {
            let below = posterior.below(*at);
            (below / share).min((1.0 - below) / (1.0 - share))
        };
        let possible = lower.into_iter().chain(upper);
        possible
            .filter(|&at| posterior.below(at) > 0.0)
            .max_by(|a, b| worth(a).total_cmp(&worth(b)))
    }

    pub fn propose<U: Units>(
        &self,
        stage: &UnitStage<U>,
        evidence: &RunEvidence,
        pending: &[&Selection],
    ) -> Option<Selection> {
        let positions = pending.iter().filter_map(|kept| self.position_of(kept));
        let positions: Vec<usize> = positions.collect();
        let last = self.pool.len().checked_sub(1)?;
        if !evidence.is_flaky() && self.prior.neighbour() > 0.7 && positions.contains(&last) {
            // Inside a run of needed units, the next questions are known before the answers.
            let best = self.best();
            let ahead = self.pool.iter().rev().take(pending.len() + 1);
            let mut ahead = ahead.map(|unit| stage.remove(&best, &Selection::one(unit)));
            let new = |kept: &Selection| evidence.answers(stage.units.identity(kept)).total() == 0;
            if let Some(kept) = ahead.find(|kept| !pending.contains(&kept) && new(kept)) {
                return Some(kept);
            }
        }
        Some(self.at(self.choose(evidence, &positions)?))
    }
}
