//! Machines that disturb runs: bursts, outages, builds that differ by luck, cold starts and bad
//! workers.
//!
//! Each kind of machine has a hidden state, calm or disturbed, which may change before any run. A
//! [`Filter`] follows that state for every kind and every pair of rates, and so gives the likelihood
//! of the runs with no need to decide which of them were disturbed.

use std::sync::Arc;

use super::rates::{Chance, Chances, Fit, Rates};

/// A likelihood this far below the others is set to zero, because smaller floats are slow.
const NEGLIGIBLE: f64 = 1e-200;

/// A share of the weight that is too small to change what is expected.
const UNNOTICED: f64 = 1e-4;

/// A rarer failure than this is not taken to be hidden. That would only make it rarer still, and
/// ruling it out would take long stays on many builds.
const RAREST_HIDDEN: f64 = 0.2;

/// A first guess at how often disturbed runs fail counts as so many runs.
const WEIGHT_OF_FIRST_GUESS: f64 = 6.0;

/// What a disturbance goes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It comes and goes, for all workers at once.
    Time,
    Build,
    /// The first run of a build.
    ColdStart,
    Worker,
}

/// What a disturbance does to a run.
#[derive(Clone, Copy)]
enum Effect {
    /// The run often fails, whatever its commit. How often is learned, from this first guess.
    Fails(f64),
    /// The bug does not show.
    Hides,
    /// Nothing fails.
    Passes,
}

/// The chance that a run is disturbed if the one before it was calm, and if it was disturbed.
#[derive(Clone, Copy)]
struct Transition {
    begins: f64,
    lasts: f64,
}

impl Transition {
    const NONE: Self = Self::new(0.0, 1.0);

    const fn new(begins: f64, lasts: f64) -> Self {
        Self { begins, lasts }
    }

    const fn afresh(chance: f64) -> Self {
        Self::new(chance, chance)
    }

    fn apply(self, disturbed: f64) -> f64 {
        self.begins + (self.lasts - self.begins) * disturbed
    }
}

impl Effect {
    /// The failure rate of a disturbed run on a commit whose own rate is `own`.
    fn rate(self, own: f64, pair: Rates) -> f64 {
        match self {
            Self::Fails(chance) => own.max(chance),
            Self::Hides if pair.high < RAREST_HIDDEN => own,
            Self::Hides => pair.low,
            Self::Passes => 0.0,
        }
    }
}

/// One way in which a machine may misbehave.
#[derive(Clone, Copy)]
pub struct MachineKind {
    cause: Cause,
    effect: Effect,
    /// Its share of the prior.
    pub share: f64,
    /// The chance that it is disturbed when the search begins.
    at_first: f64,
    on_repeat: Transition,
    on_new_build: Transition,
}

impl MachineKind {
    /// The kinds that any search allows for. Real machines fall between them, and the nearest one
    /// serves. Their shares are small, so that a calm machine costs few more runs.
    pub fn usual() -> Vec<Self> {
        vec![
            // Bursts of some ten runs, long spells of trouble, and a single outage.
            Self::in_time(0.02, 0.8, Transition::new(0.03, 0.89)),
            Self::in_time(0.01, 0.7, Transition::new(0.008, 0.98)),
            Self::in_time(0.015, 0.85, Transition::new(0.0005, 0.95)),
            // Trouble that sets in and stays is the usual state, and the quiet before it the exception.
            Self {
                effect: Effect::Passes,
                at_first: 1.0,
                ..Self::in_time(0.005, 0.0, Transition::new(0.0, 0.96))
            },
            Self::of_builds(0.015, Effect::Fails(0.8), 0.25),
            Self::of_builds(0.045, Effect::Hides, 0.5),
            Self {
                cause: Cause::ColdStart,
                on_repeat: Transition::afresh(0.0),
                ..Self::of_builds(0.01, Effect::Fails(0.5), 1.0)
            },
        ]
    }

    /// The kinds in which one worker in twenty is bad: its runs fail with this chance, or never
    /// show the bug.
    pub fn bad_workers(share: f64, failure_chance: f64) -> [Self; 2] {
        [Effect::Fails(failure_chance), Effect::Hides].map(|effect| Self {
            cause: Cause::Worker,
            effect,
            share: share / 2.0,
            at_first: 0.05,
            on_repeat: Transition::NONE,
            on_new_build: Transition::NONE,
        })
    }

    fn in_time(share: f64, failure_chance: f64, transition: Transition) -> Self {
        Self {
            cause: Cause::Time,
            effect: Effect::Fails(failure_chance),
            share,
            // People often start a search because something is failing just then.
            at_first: 0.4,
            on_repeat: transition,
            on_new_build: transition,
        }
    }

    fn of_builds(share: f64, effect: Effect, share_of_builds: f64) -> Self {
        Self {
            cause: Cause::Build,
            effect,
            share,
            at_first: share_of_builds,
            on_repeat: Transition::NONE,
            on_new_build: Transition::afresh(share_of_builds),
        }
    }

    fn transition(&self, is_new_build: bool) -> Transition {
        if is_new_build {
            self.on_new_build
        } else {
            self.on_repeat
        }
    }

    /// Which worker's state a run follows. What goes with time is kept with the first worker.
    fn state_of(&self, worker: usize) -> usize {
        if self.cause == Cause::Time { 0 } else { worker }
    }
}

/// One run, as the machine knows it.
#[derive(Clone, Copy, Debug)]
pub struct MachineRun {
    pub worker: usize,
    pub is_new_build: bool,
    pub failed: bool,
}

/// The next few runs of one worker.
#[derive(Clone, Copy, Debug)]
pub struct Horizon {
    pub worker: usize,
    pub is_new_build: bool,
    pub runs: u32,
}

impl Horizon {
    /// The share of these runs that are disturbed, by the state before the first.
    fn disturbed_share(self, kind: &MachineKind) -> Transition {
        let mut next = kind.transition(self.is_new_build);
        let mut mean = Transition::afresh(0.0);
        for _ in 0..self.runs {
            mean.begins += next.begins / f64::from(self.runs);
            mean.lasts += next.lasts / f64::from(self.runs);
            let repeat = kind.on_repeat;
            next = Transition::new(repeat.apply(next.begins), repeat.apply(next.lasts));
        }
        mean
    }
}

/// The kinds of machine and the pairs of rates that a filter follows.
pub struct Grid {
    pub kinds: Vec<MachineKind>,
    /// Each with its share of the prior.
    pub pairs: Vec<(f64, Rates)>,
}

/// How one kind of machine explains the runs, under each pair of rates.
#[derive(Clone)]
struct Track {
    /// Times the kind's share of the prior.
    likelihoods: Vec<f64>,
    /// For each worker, the chance that its last run was disturbed. Empty before its first run.
    disturbed: Vec<Vec<f32>>,
    /// The kind's effect as the runs so far have shown it, and how many of them that rests on.
    effect: Effect,
    disturbed_runs: f64,
}

impl Track {
    /// Counts a run for as much as it was likely to be disturbed.
    fn learn(&mut self, failed: bool, disturbed: f64) {
        self.disturbed_runs += disturbed;
        if let Effect::Fails(chance) = &mut self.effect {
            *chance += (f64::from(failed) - *chance) * disturbed / self.disturbed_runs;
        }
    }

    fn last_state(&self, kind: &MachineKind, worker: usize, pair: usize) -> f64 {
        let states = self.disturbed.get(kind.state_of(worker));
        let state = states.and_then(|states| states.get(pair));
        state.map_or(kind.at_first, |&chance| chance.into())
    }

    /// The chance that some run could still show the commits' own rates. None can in a quiet that
    /// may never end, or if every worker is bad.
    fn refutable_share(&self, kind: &MachineKind, pair: usize) -> f64 {
        match (kind.cause, self.effect) {
            (_, Effect::Passes) => 0.0,
            (Cause::Worker, _) => {
                let workers = 0..self.disturbed.len().max(2);
                let bad = workers.map(|worker| self.last_state(kind, worker, pair));
                1.0 - bad.product::<f64>()
            }
            _ => 1.0,
        }
    }
}

/// How disturbed machines explain the runs, if the change lies at one given place.
#[derive(Clone)]
pub struct Filter {
    grid: Arc<Grid>,
    /// One for each kind.
    tracks: Vec<Track>,
    /// The log of the factor that has been taken out of all likelihoods.
    ln_scale: f64,
    /// The sum of the likelihoods, weighed by the prior on the rates.
    total: f64,
    /// The mean of the pairs of rates, weighed likewise.
    rates: Rates,
}

impl Filter {
    pub fn new(grid: Arc<Grid>) -> Self {
        let tracks = grid.kinds.iter().map(|kind| Track {
            likelihoods: vec![kind.share; grid.pairs.len()],
            disturbed: Vec::new(),
            effect: kind.effect,
            disturbed_runs: WEIGHT_OF_FIRST_GUESS,
        });
        let mut filter = Self {
            tracks: tracks.collect(),
            grid,
            ln_scale: 0.0,
            total: 0.0,
            rates: Rates::default(),
        };
        filter.sum_up();
        filter
    }

    /// The forward step of a hidden Markov model. `is_high` says that the run's commit is on the
    /// side that fails more.
    pub fn add(&mut self, run: MachineRun, is_high: bool) {
        if self.total == 0.0 {
            return;
        }
        let pairs = &self.grid.pairs;
        let rescale = self.total.recip();
        self.ln_scale += self.total.ln();
        for (track, kind) in self.tracks.iter_mut().zip(&self.grid.kinds) {
            let worker = kind.state_of(run.worker);
            if track.disturbed.len() <= worker {
                track.disturbed.resize(worker + 1, Vec::new());
            }
            let states = &mut track.disturbed[worker];
            states.resize(pairs.len(), kind.at_first as f32);
            let transition = kind.transition(run.is_new_build);
            let cells = track.likelihoods.iter_mut().zip(states).zip(pairs);
            let (mut weight, mut disturbed_weight) = (NEGLIGIBLE, 0.0);
            for ((likelihood, state), &(prior, pair)) in cells {
                let disturbed = transition.apply((*state).into());
                let own = pair.on_side(is_high);
                let if_calm = (1.0 - disturbed) * run.chance_at(own);
                let if_disturbed = disturbed * run.chance_at(track.effect.rate(own, pair));
                let chance = if_calm + if_disturbed;
                *state = (if_disturbed / (chance + NEGLIGIBLE)) as f32;
                let next = *likelihood * chance * rescale;
                *likelihood = if next < NEGLIGIBLE { 0.0 } else { next };
                weight += prior * next;
                disturbed_weight += prior * next * f64::from(*state);
            }
            track.learn(run.failed, disturbed_weight / weight);
        }
        self.sum_up();
    }

    fn sum_up(&mut self) {
        let (mut total, mut low, mut high) = (0.0, 0.0, 0.0);
        for track in &self.tracks {
            for (likelihood, (prior, pair)) in track.likelihoods.iter().zip(&self.grid.pairs) {
                let weight = prior * likelihood;
                total += weight;
                low += weight * pair.low;
                high += weight * pair.high;
            }
        }
        self.total = total;
        if total > 0.0 {
            (self.rates.low, self.rates.high) = (low / total, high / total);
        }
    }

    /// The likelihood of the runs, and the commits' own rates.
    pub fn fit(&self) -> Fit {
        Fit::at(self.ln_scale + self.total.ln(), self.rates.into())
    }

    /// For each pair of rates, the likelihood under it over that under the whole prior. Machines
    /// that no number of runs could rule out are left out.
    pub fn ratios_by_pair(&self) -> Vec<f64> {
        let mut ratios = vec![0.0; self.grid.pairs.len()];
        for (track, kind) in self.tracks.iter().zip(&self.grid.kinds) {
            for (pair, ratio) in ratios.iter_mut().enumerate() {
                let likelihood = track.likelihoods[pair] * track.refutable_share(kind, pair);
                *ratio += likelihood / self.total.max(NEGLIGIBLE);
            }
        }
        ratios
    }

    /// How often the next runs should fail on each side, disturbances included. `only` names the
    /// one pair of rates to go by.
    pub fn expected(&self, horizon: Horizon, only: Option<usize>) -> Chances {
        let pairs = only.map_or(0..self.grid.pairs.len(), |pair| pair..pair + 1);
        let (mut total, mut sums) = (0.0, [Chance::default(); 2]);
        for (track, kind) in self.tracks.iter().zip(&self.grid.kinds) {
            let ahead = horizon.disturbed_share(kind);
            for index in pairs.clone() {
                let (prior, pair) = self.grid.pairs[index];
                let weight = prior * track.likelihoods[index];
                if only.is_none() && weight < UNNOTICED * self.total {
                    continue;
                }
                let disturbed = ahead.apply(track.last_state(kind, horizon.worker, index));
                for (sum, own) in sums.iter_mut().zip([pair.low, pair.high]) {
                    let other = Chance::exactly(track.effect.rate(own, pair));
                    let chance = Chance::exactly(own).towards(other, disturbed);
                    sum.mean += weight * chance.mean;
                    sum.square += weight * chance.square;
                }
                total += weight;
            }
        }
        let total = total.max(f64::MIN_POSITIVE);
        let [low, high] = sums.map(|sum| Chance {
            mean: sum.mean / total,
            square: sum.square / total,
        });
        Chances { low, high }
    }

    /// The chance that the machine is of a kind with this cause. With a worker, it is the chance
    /// that this worker is disturbed so.
    pub fn chance_of(&self, cause: Cause, worker: Option<usize>) -> f64 {
        let mut sum = 0.0;
        for (track, kind) in self.tracks.iter().zip(&self.grid.kinds) {
            if kind.cause != cause {
                continue;
            }
            for (index, (prior, _)) in self.grid.pairs.iter().enumerate() {
                let state = worker.map_or(1.0, |worker| track.last_state(kind, worker, index));
                sum += prior * track.likelihoods[index] * state;
            }
        }
        sum / self.total.max(NEGLIGIBLE)
    }
}

impl MachineRun {
    /// The chance of its outcome at a failure rate.
    fn chance_at(self, rate: f64) -> f64 {
        if self.failed { rate } else { 1.0 - rate }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A filter for commits that never fail of themselves, after runs of one worker: `F` fails, `.`
    /// passes, and `|` begins a build.
    fn after(runs: &str) -> Filter {
        let mut filter = Filter::new(Arc::new(Grid {
            kinds: MachineKind::usual(),
            pairs: vec![(1.0, Rates::default())],
        }));
        for build in runs.split('|') {
            for (place, outcome) in build.chars().enumerate() {
                let run = MachineRun {
                    worker: 0,
                    is_new_build: place == 0,
                    failed: outcome == 'F',
                };
                filter.add(run, false);
            }
        }
        filter
    }

    #[test]
    fn each_pattern_of_failures_is_put_down_to_its_cause() {
        for (runs, cause) in [
            ("......|...FFF|FF.FFF|F.....|......", Cause::Time),
            (
                "......|FFFFFF|......|FF.FFF|......|FFFFF.|....",
                Cause::Build,
            ),
            ("F.....|......|F.....|F.....|F.....", Cause::ColdStart),
        ] {
            assert!(after(runs).chance_of(cause, None) > 0.9, "{runs}");
        }
    }

    #[test]
    fn the_chances_of_all_outcomes_add_up_to_the_prior() {
        let all = [
            "..|.", "..|F", ".F|.", ".F|F", "F.|.", "F.|F", "FF|.", "FF|F",
        ];
        let sum: f64 = all.iter().map(|it| after(it).fit().ln_weight.exp()).sum();
        let prior: f64 = MachineKind::usual().iter().map(|kind| kind.share).sum();
        assert!((sum / prior - 1.0).abs() < 1e-6, "{sum} {prior}");
    }

    #[test]
    fn a_new_build_is_expected_to_end_the_failures_of_an_unlucky_one() {
        let filter = after("......|FFFFFF|......|FFFFFF|......|FFFFFF");
        let [repeat, rebuilt] = [false, true].map(|is_new_build| {
            let horizon = Horizon {
                worker: 0,
                is_new_build,
                runs: 1,
            };
            filter.expected(horizon, None).low.mean
        });
        assert!(repeat > 0.75 && rebuilt < 0.25, "{repeat} {rebuilt}");
    }
}
