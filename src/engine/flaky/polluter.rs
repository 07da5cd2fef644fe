//! Finds the tests that change a victim's outcome by running before it.
//!
//! The victim runs alone first. Then orders are tried until one *flips* it: makes it fail, or pass
//! if it fails alone. A bisection that trusts single runs looks in that order for one or two tests,
//! and draws confirm them. Where that fails, or an order has given both outcomes, the minimizer
//! takes over with its own guarantee. The state follows from the observations alone.

use std::collections::{HashMap, HashSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::bisection::{needed_tests, only_test};
use super::draws::{Draw, Draws, random};
use super::order::{AS_LISTED, Order, REVERSED};
use super::rate::{any_failed, runs_to_see};
use crate::engine::confirm::{Guess, Reading};
use crate::engine::reduce::{Conclusion, Method, Minimizer, Selection, Units, identity_of};
use crate::engine::search::{Observation, Outcome, Request, Search};
use crate::engine::stats::Tally;

/// So many shuffles find most polluters, and cost less than trying each test alone.
const FIRST_SHUFFLES: u64 = 5;

/// From this length of a run on, the tests that run count for more than the number of runs.
const SLOW_SECONDS: f64 = 10.0;

/// A victim that passed alone, and then fails alone so often in a row, has been broken for good.
const LASTING_FAILURES: u64 = 8;

/// In a draw, a run "fails" if it does not flip the victim.
const ONLY_THE_SET_FLIPS: Guess = Guess::Rates {
    control: 0.0,
    subject: 1.0,
};

/// What one run tests. Journals store it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OrderToRun {
    pub order: Order,
    /// The number of the draw that chose it, if one did.
    pub draw: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Suite {
    /// How many tests there are beside the victim.
    pub count: usize,
    /// How many of them are listed before it.
    pub before: usize,
    /// Whether the user says that the victim fails in the listed order.
    pub order_is_given: bool,
    /// Whether the victim has been seen to pass alone, in runs that this search does not have.
    pub passes_alone: bool,
    /// Whether to go on after the first set.
    pub all: bool,
    pub confidence: f64,
    pub min_rate: f64,
    pub deterministic: bool,
    pub seed: u64,
}

/// Why no more runs are wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// Every order that was planned has been tried, or the one set that was asked for is found.
    Complete,
    /// The victim cannot be tested alone.
    Untestable,
    /// It fails now and then alone, and about as often after the other tests.
    FlakyAlone,
    /// It passed alone at first, and no longer does: something outlasts the runs.
    BrokenForGood,
    /// An order flipped it, but not often enough to be shrunk.
    NotRepeated,
}

/// The kinds of order that are tried for one that flips the victim, in turn.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    /// Where every polluter is wanted, each test alone before the victim is the quickest way.
    EarlySingles,
    Listed,
    FirstShuffles,
    Singles,
    MoreShuffles,
}

const STEPS: [Step; 5] = [
    Step::EarlySingles,
    Step::Listed,
    Step::FirstShuffles,
    Step::Singles,
    Step::MoreShuffles,
];

struct TestCount(usize);

impl Units for TestCount {
    fn count(&self) -> usize {
        self.0
    }

    fn identity(&self, kept: &Selection) -> u64 {
        identity_of(kept)
    }
}

struct Bisection {
    from: Order,
    /// How many of its first tests have run without flipping the victim.
    cleared: usize,
    drops_halves: bool,
}

enum Phase {
    Alone,
    Trying {
        next_step: usize,
        /// Orders, and how many runs each should have had.
        orders: Vec<(Order, u64)>,
    },
    Bisecting(Bisection),
    Shrinking {
        from: Order,
        minimizer: Box<Minimizer<TestCount>>,
    },
    Confirming {
        set: Order,
        /// The set less one test, for each test that is not yet proved to be needed.
        rivals: Vec<Order>,
    },
    Done(Stop),
}

#[derive(Clone, Copy, Default)]
struct Runs {
    tally: Tally,
    untestable: u64,
}

impl Runs {
    fn all(self) -> u64 {
        self.tally.runs() + self.untestable
    }
}

pub struct PolluterSearch {
    suite: Suite,
    phase: Phase,
    runs: HashMap<Order, Runs>,
    /// The order to go back to, if the part of it that flipped the victim did so by chance.
    flipping: Order,
    found: Vec<Order>,
    /// Each entry leaves out one test of every set that is found, so that another set can show.
    /// The first is in force.
    left_out: VecDeque<Selection>,
    ever_left_out: HashSet<Selection>,
    is_flaky: bool,
    has_recovered_alone: bool,
    /// Whether every test that is not left out has run alone before the victim.
    tried_singles: bool,
    /// Of the set that is being confirmed, which is their control.
    draws: Draws<Order>,
    alone_seconds: f64,
    longest_seconds: f64,
}

impl PolluterSearch {
    pub fn new(suite: Suite) -> Self {
        Self {
            draws: Draws::new(suite.seed, 0),
            suite,
            phase: Phase::Alone,
            runs: HashMap::new(),
            flipping: Order::default(),
            found: Vec::new(),
            left_out: VecDeque::from([Selection::default()]),
            ever_left_out: HashSet::new(),
            is_flaky: false,
            has_recovered_alone: false,
            tried_singles: false,
            alone_seconds: 0.0,
            longest_seconds: 0.0,
        }
    }

    pub fn suite(&self) -> &Suite {
        &self.suite
    }

    pub fn stop(&self) -> Option<Stop> {
        match self.phase {
            Phase::Done(stop) => Some(stop),
            _ => None,
        }
    }

    /// Each of these flips the victim, and has no test to spare.
    pub fn found(&self) -> &[Order] {
        &self.found
    }

    /// Of the results, the order that shows the failure with the fewest tests.
    pub fn shortest_failing_order(&self) -> Option<Order> {
        let shortest = self.found.iter().min_by_key(|set| set.kept.len())?;
        Some(if self.is_brittle() {
            Order::default()
        } else {
            shortest.clone()
        })
    }

    /// The shortest order that has flipped the victim, while it is not known to be a result.
    pub fn suspects(&self) -> Option<Order> {
        match &self.phase {
            Phase::Shrinking {
                from, minimizer, ..
            } => Some(
                minimizer
                    .best()
                    .map_or(from.clone(), |best| from.part(&best)),
            ),
            Phase::Bisecting(Bisection { from, .. }) => {
                let parts = self
                    .runs
                    .keys()
                    .filter(|it| !it.is_alone() && from.candidate_for(it).is_some());
                let flipping = parts.filter(|part| self.flips(part).failures > 0);
                flipping
                    .min_by_key(|part| (part.kept.len(), part.kept.end()))
                    .cloned()
            }
            Phase::Confirming { set, .. } => Some(set.clone()),
            _ => None,
        }
    }

    pub fn tally(&self, order: &Order) -> Tally {
        self.runs_of(order).tally
    }

    pub fn alone(&self) -> Tally {
        self.tally(&Order::default())
    }

    /// How long its last run alone took.
    pub fn alone_seconds(&self) -> f64 {
        self.alone_seconds
    }

    /// Whether the victim has always failed alone.
    pub fn is_brittle(&self) -> bool {
        !self.suite.passes_alone && self.alone().passes == 0 && self.alone().failures > 0
    }

    pub fn has_tried_singles(&self) -> bool {
        self.tried_singles
    }

    fn runs_of(&self, order: &Order) -> Runs {
        self.runs.get(order).copied().unwrap_or_default()
    }

    /// The order's runs, with those that flipped the victim as the failures.
    fn flips(&self, order: &Order) -> Tally {
        let Tally { passes, failures } = self.tally(order);
        if self.is_brittle() {
            Tally {
                passes: failures,
                failures: passes,
            }
        } else {
            Tally { passes, failures }
        }
    }

    /// Whether the victim has failed alone in every run since it last passed alone.
    fn may_be_broken(&self) -> bool {
        !self.is_brittle() && self.alone().failures > 0 && !self.has_recovered_alone
    }

    fn patience(&self) -> u64 {
        runs_to_see(self.suite.min_rate, self.suite.confidence)
    }

    fn orders_of(&mut self, step: Step) -> Vec<(Order, u64)> {
        let Suite { count, before, .. } = self.suite;
        let left_out = self.left_out.front().cloned().unwrap_or_default();
        let tests = Selection::all(count).without(&left_out);
        let once = |arrangement| (Order::of(arrangement, &tests, count), 1);
        let shuffle = |number| once(random(!self.suite.seed, number).u32(REVERSED + 1..));
        let listed = Order::new(AS_LISTED, Selection::all(before).without(&left_out));
        let (patience, is_first) = (self.patience(), self.found.is_empty());
        let should_flip = self.suite.order_is_given && is_first && !self.is_brittle();
        // The pollution that the user has seen may be flaky.
        let repeats_listed = should_flip && !self.suite.deterministic;
        // Only this finds a polluter whose effect most other tests undo.
        let singles_are_cheap = tests.len() as u64 <= 2 * patience
            || tests.len() as f64 * self.alone_seconds
                < patience as f64 * self.longest_seconds / 2.0;
        let mut orders = match step {
            Step::Listed if should_flip => {
                // These are the bisection's first questions, and a flip spares the longest run.
                let starts = [before / 2, usize::midpoint(before / 2, before), before];
                let starts =
                    starts.map(|length| (Order::new(AS_LISTED, Selection::all(length)), 1));
                let repeats = repeats_listed.then_some((listed, FIRST_SHUFFLES + 1));
                starts
                    .into_iter()
                    .chain(repeats)
                    .chain([once(AS_LISTED)])
                    .collect()
            }
            Step::Listed => vec![(listed, 1), once(AS_LISTED)],
            Step::MoreShuffles if repeats_listed && before > 0 => vec![(listed, patience)],
            Step::EarlySingles if is_first => Vec::new(),
            Step::EarlySingles | Step::Singles if singles_are_cheap => {
                self.tried_singles = true;
                let single = |test| (Order::new(AS_LISTED, Selection::one(test)), 1);
                tests.iter().map(single).collect()
            }
            Step::FirstShuffles => {
                let shuffles = (0..FIRST_SHUFFLES).map(shuffle);
                [once(REVERSED)].into_iter().chain(shuffles).collect()
            }
            Step::MoreShuffles if is_first || self.is_flaky || !self.tried_singles => {
                (FIRST_SHUFFLES..patience).map(shuffle).collect()
            }
            _ => Vec::new(),
        };
        orders.retain(|(order, _)| !order.is_alone());
        if step == Step::FirstShuffles && self.is_brittle() && !self.suite.deterministic {
            // Its one failure alone may have been chance.
            orders.insert(0, (Order::default(), 3));
        }
        orders
    }

    /// Goes on to look for a set that has none of the tests that are left out.
    fn look_for_set(&mut self) -> Phase {
        while let Some(left_out) = self.left_out.front().cloned() {
            let mut sets = self.found.iter().map(|set| set.tests(self.suite.count));
            let Some(whole) = sets.find(|set| !set.iter().any(|&test| left_out.contains(test)))
            else {
                self.tried_singles = false;
                return Phase::Trying {
                    next_step: 0,
                    orders: Vec::new(),
                };
            };
            self.left_out.pop_front();
            for test in whole {
                let more = left_out.with(&Selection::one(test));
                if self.ever_left_out.insert(more.clone()) {
                    self.left_out.push_back(more);
                }
            }
        }
        Phase::Done(Stop::Complete)
    }

    fn shrink(&self, from: Order) -> Phase {
        let method = Method {
            confidence: self.suite.confidence,
            min_rate: self.suite.min_rate,
            deterministic: self.suite.deterministic && !self.is_flaky,
            same_failure: false,
            switch_cost: Some(0.0),
            ..Method::default()
        };
        let mut minimizer = Minimizer::new(TestCount(from.kept.len()), method);
        for order in [&Order::default(), &from] {
            let flips = self.flips(order);
            // Many flips alone would end the minimizer's comparison of rates before it began.
            let share = flips.failures.div_ceil(3).max(1);
            let flipped = (0..flips.runs() / share).map(|run| run >= flips.passes / share);
            for (candidate, flipped) in from.candidate_for(order).iter().cycle().zip(flipped) {
                minimizer.observe(candidate, &Observation::of(Outcome::from_failed(flipped)));
            }
        }
        Phase::Shrinking {
            from,
            minimizer: Box::new(minimizer),
        }
    }

    /// Keeps what trusted runs have removed, unless the victim's own failures may have removed it.
    fn shrink_suspects(&self) -> Phase {
        match self.suspects() {
            Some(suspects) if self.flips(&Order::default()).failures == 0 => self.shrink(suspects),
            _ => self.shrink(self.flipping.clone()),
        }
    }

    /// The tests that the bisection has found, or as an error the order that it waits for.
    fn bisect(&self, bisection: &Bisection) -> Result<Option<Order>, Order> {
        let Bisection {
            from,
            cleared,
            drops_halves,
        } = bisection;
        let order = |tests| Order::new(from.arrangement, tests);
        let flips = |tests: &Selection| {
            let part = order(tests.clone());
            match self.runs_of(&part).all() {
                0 => Err(part.kept),
                _ => Ok(self.flips(&part).failures > 0),
            }
        };
        if *drops_halves
            && let Some(test) = only_test(&from.kept, *cleared, &flips).map_err(order)?
        {
            return Ok(Some(order(test)));
        }
        Ok(needed_tests(&from.kept, *cleared, &flips)
            .map_err(order)?
            .map(order))
    }

    fn accept(&mut self, set: Order) -> Phase {
        self.found.push(set);
        if self.suite.all {
            self.look_for_set()
        } else {
            Phase::Done(Stop::Complete)
        }
    }

    /// The phase that follows without a further run, if any does.
    fn next_phase(&mut self) -> Option<Phase> {
        match &self.phase {
            Phase::Done(_) => None,
            _ if self.may_be_broken() => (self.alone().failures >= LASTING_FAILURES)
                .then_some(Phase::Done(Stop::BrokenForGood)),
            Phase::Alone if self.alone().runs() > 0 => Some(self.look_for_set()),
            Phase::Alone => (self.runs_of(&Order::default()).untestable >= 3)
                .then_some(Phase::Done(Stop::Untestable)),
            Phase::Trying { .. } => self.after_trying(),
            Phase::Bisecting(_) | Phase::Confirming { .. } if self.is_flaky => {
                Some(self.shrink_suspects())
            }
            Phase::Bisecting(bisection) => {
                let Some(set) = self.bisect(bisection).ok()? else {
                    return Some(self.shrink_suspects());
                };
                // Pollution that outlasts a run makes the first test look guilty.
                if self.suite.deterministic && set.kept != bisection.from.kept.first(1) {
                    return Some(self.accept(set));
                }
                let rivals = set.kept.iter().map(|it| set.without(it)).collect();
                self.draws = self.draws.successor();
                Some(Phase::Confirming { set, rivals })
            }
            Phase::Shrinking { from, .. }
                if *from != self.flipping && self.flips(&Order::default()).failures > 0 =>
            {
                Some(self.shrink_suspects())
            }
            Phase::Shrinking { from, minimizer } => {
                let set = self.suspects().filter(|set| !set.is_alone());
                Some(match (minimizer.conclusion()?, set) {
                    (Conclusion::Minimal | Conclusion::Rarer, Some(set)) => self.accept(set),
                    _ if *from != self.flipping => self.shrink(self.flipping.clone()),
                    (Conclusion::EmptyFails, _) => Phase::Done(Stop::FlakyAlone),
                    _ => Phase::Done(Stop::NotRepeated),
                })
            }
            Phase::Confirming { set, rivals } if rivals.is_empty() => {
                Some(self.accept(set.clone()))
            }
            Phase::Confirming { .. } => None,
        }
    }

    fn after_trying(&mut self) -> Option<Phase> {
        let Phase::Trying { next_step, orders } = &self.phase else {
            return None;
        };
        let has_flipped = |order: &Order| !order.is_alone() && self.flips(order).failures > 0;
        if let Some((order, _)) = orders.iter().find(|(order, _)| has_flipped(order)) {
            let listed = Order::new(AS_LISTED, Selection::all(self.suite.before));
            let is_early = self.found.is_empty() && order.is_start_of(&listed);
            let passed = orders
                .iter()
                .map(|(order, _)| order)
                .filter(|it| self.tally(it).runs() > 0);
            let cleared = passed
                .filter(|it| it.is_start_of(order))
                .map(|it| it.kept.len());
            let bisection = Bisection {
                from: order.clone(),
                cleared: cleared.max().unwrap_or(0),
                drops_halves: self.longest_seconds > SLOW_SECONDS.max(10.0 * self.alone_seconds),
            };
            self.flipping = if is_early { listed } else { order.clone() };
            return Some(Phase::Bisecting(bisection));
        }
        let is_owed = |(order, wanted): &(Order, u64)| self.runs_of(order).all() < *wanted;
        if orders.iter().any(is_owed) {
            return None;
        }
        let next_step = *next_step;
        let Some(&step) = STEPS.get(next_step) else {
            self.left_out.pop_front();
            return Some(self.look_for_set());
        };
        Some(Phase::Trying {
            next_step: next_step + 1,
            orders: self.orders_of(step),
        })
    }
}

impl Search for PolluterSearch {
    type Subject = OrderToRun;

    fn propose(&mut self, request: &Request<'_, OrderToRun>) -> Option<OrderToRun> {
        let pending = request.pending;
        let running = |order: &Order| pending.iter().filter(|it| it.order == *order).count() as u64;
        let alone = Some(Order::default()).filter(|order| running(order) == 0);
        let (may_be_broken, runs) = (self.may_be_broken(), &self.runs);
        let awaited = match &self.phase {
            Phase::Bisecting(bisection) => self.bisect(bisection).err(),
            _ => None,
        };
        let order = match &mut self.phase {
            Phase::Done(_) => None,
            Phase::Alone => alone,
            _ if may_be_broken => alone,
            Phase::Trying { orders, .. } => {
                let done = |order| runs.get(order).map_or(0, |runs| runs.all());
                let mut orders = orders.iter();
                let owed = orders.find(|(order, wanted)| done(order) + running(order) < *wanted);
                owed.map(|(order, _)| order.clone())
            }
            Phase::Bisecting(_) => awaited.filter(|order| running(order) == 0),
            Phase::Shrinking { from, minimizer } => {
                let candidates = pending
                    .iter()
                    .filter_map(|it| from.candidate_for(&it.order));
                let candidate = minimizer.propose(&Request {
                    worker: request.worker,
                    machine: request.machine,
                    current: None,
                    pending: &Vec::from_iter(candidates),
                    workers: request.workers,
                });
                candidate.map(|candidate| from.part(&candidate))
            }
            Phase::Confirming { set, rivals } => {
                let draw = self.draws.draw(rivals.clone(), 1, false);
                return Some(OrderToRun {
                    order: draw.drawn.unwrap_or_else(|| set.clone()),
                    draw: Some(draw.number),
                });
            }
        };
        order.map(|order| OrderToRun { order, draw: None })
    }

    fn observe(&mut self, subject: &OrderToRun, observation: &Observation) {
        let order = &subject.order;
        if order.kept.end() > self.suite.count {
            return;
        }
        let failed = any_failed(&observation.outcomes);
        let was_brittle = self.is_brittle();
        let runs = self.runs.entry(order.clone()).or_default();
        match failed {
            Some(failed) => runs.tally += Tally::of(failed),
            None => runs.untestable += 1,
        }
        self.is_flaky |= runs.tally.passes > 0 && runs.tally.failures > 0;
        self.longest_seconds = self.longest_seconds.max(observation.seconds());
        if order.is_alone() {
            self.alone_seconds = observation.seconds();
            self.has_recovered_alone |= failed == Some(false) && runs.tally.failures > 0;
        }
        let flipped = failed.map(|failed| failed != self.is_brittle());
        if was_brittle && !self.is_brittle() {
            // It can pass alone after all, so the orders to look for are those in which it fails.
            self.found.clear();
            self.ever_left_out.clear();
            self.left_out = VecDeque::from([Selection::default()]);
            self.phase = Phase::Alone;
        }
        match &mut self.phase {
            Phase::Shrinking { from, minimizer } => {
                let untestable = Outcome::Untestable {
                    reason: String::new(),
                };
                let outcome = flipped.map_or(untestable, Outcome::from_failed);
                if let Some(candidate) = from.candidate_for(order) {
                    minimizer.observe(&candidate, &Observation::of(outcome));
                }
            }
            // A draw for an earlier set may end late.
            Phase::Confirming { set, rivals } if order == set || rivals.contains(order) => {
                if let Some(number) = subject.draw {
                    let flipped = flipped == Some(true);
                    let draw = Draw {
                        number,
                        among: rivals.clone(),
                        drawn: (order != set).then(|| order.clone()),
                        length: 1,
                        warm_up: false,
                    };
                    self.draws
                        .observe(&draw, Some(Reading::Failed(!flipped)), |_| {
                            ONLY_THE_SET_FLIPS
                        });
                    self.is_flaky |= flipped != (order == set);
                    rivals.retain(|rival| !self.draws.proves(rival, 1.0 - self.suite.confidence));
                }
            }
            _ => {}
        }
        while let Some(phase) = self.next_phase() {
            self.phase = phase;
        }
    }
}
