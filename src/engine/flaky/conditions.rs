//! Measures a probe's failure rate, and which conditions raise it.
//!
//! The state follows from the observations alone, so a journal replays.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::draws::{Draw, Draws, random};
use super::rate::{interval, runs_to_see};
use crate::engine::confirm::{Guess, Reading};
use crate::engine::search::{Observation, Outcome, Request, Search};
use crate::engine::stats::Tally;

/// A probe that has never passed always fails, once its rate is known to be above this.
const ALWAYS: f64 = 0.9;

/// Above this rate a search is so short that no condition could pay for its proof.
const COMMON: f64 = 0.75;

/// So many failures give the rate to within a factor of about three.
const ENOUGH_FAILURES: u64 = 10;

/// An experiment whose bets have gained this much goes on, even if its rise looks small.
const PROMISING_GAIN: f64 = 4.0;

/// If so many seeds that failed do not fail again, the seed is not the cause.
const MOST_SEEDS: usize = 3;

/// GoogleTest takes no larger seed, and Python takes 0 to mean no randomness.
const SEEDS: std::ops::Range<u32> = 1..100_000;

/// What a run is made under. Journals store it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    None,
    Load,
    OneCore,
    /// Every seed variable is set, to another value in each run.
    Seeds,
    /// One seed variable, or else all of them, is set to a value that has failed.
    FixedSeed {
        variable: Option<String>,
        value: u32,
    },
}

/// What one run tests. Journals store it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Circumstances {
    pub condition: Condition,
    /// The value of the variables under [`Condition::Seeds`].
    pub seed: u32,
    round: Option<Round>,
}

impl Circumstances {
    fn draw(&self) -> Option<Draw<Condition>> {
        let round = self.round.clone()?;
        Some(Draw {
            number: round.number,
            among: round.among,
            drawn: Some(self.condition.clone()).filter(|it| *it != Condition::None),
            length: round.length as u32,
            warm_up: false,
        })
    }
}

/// The runs that one draw decides: one on each worker, at the same time. Rounds never overlap,
/// since the load of one worker is felt by all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Round {
    number: u64,
    length: usize,
    /// The conditions that could have been drawn, beside none.
    among: Vec<Condition>,
}

/// Which failures are told apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kinds {
    /// None: the user has named the failure.
    One,
    BySignature,
    /// Those of each test in a report. A test that has never passed is not flaky, and is left out.
    ByTest,
}

#[derive(Clone, Debug)]
pub struct Question {
    /// Those to try; a fixed seed follows from [`Condition::Seeds`].
    pub conditions: Vec<Condition>,
    /// The likeliest to matter first.
    pub seed_variables: Vec<String>,
    pub kinds: Kinds,
    pub confidence: f64,
    pub min_rate: f64,
    /// Whether the rate itself is wanted, and not only the best condition.
    pub measures_rate: bool,
    pub seed: u64,
}

/// The runs under one condition.
#[derive(Clone, Debug, Default)]
pub struct Results {
    /// A failure of another kind counts as a pass here.
    pub tally: Tally,
    pub other_failures: u64,
    pub untestable: u64,
    seconds: f64,
    /// Proved by coin, against the runs under no condition.
    pub raises: bool,
}

impl Results {
    pub fn runs(&self) -> u64 {
        self.tally.runs() + self.untestable
    }

    pub fn seconds_per_run(&self) -> f64 {
        self.seconds / self.runs().max(1) as f64
    }

    /// With untestable runs as passes: they cost as much, and show no failure.
    fn all_runs(&self) -> Tally {
        Tally {
            passes: self.tally.passes + self.untestable,
            ..self.tally
        }
    }

    /// Failures of another kind count against it, because they mislead a search.
    fn failures_per_second(&self) -> f64 {
        self.tally.failures.saturating_sub(self.other_failures) as f64 / self.seconds.max(1e-9)
    }
}

/// One finished run.
struct Sample {
    circumstances: Circumstances,
    /// The kinds of its failures; `None` if it was untestable.
    failures: Option<Vec<String>>,
    seconds: f64,
}

/// All that depends on which kinds of failure count.
struct Counts {
    results: BTreeMap<Condition, Results>,
    failed_seeds: Vec<u32>,
    draws: Draws<Condition>,
    /// The fixed seeds that have been in a draw, in order.
    drawn_seeds: Vec<Condition>,
}

impl Counts {
    fn new(draws: Draws<Condition>) -> Self {
        Self {
            results: BTreeMap::new(),
            failed_seeds: Vec::new(),
            draws,
            drawn_seeds: Vec::new(),
        }
    }
}

enum Next {
    Run(Condition),
    /// A draw among these conditions and none.
    Draw(Vec<Condition>),
}

pub struct ConditionSearch {
    question: Question,
    samples: Vec<Sample>,
    /// The kinds of failure that were seen under no condition.
    plain_kinds: BTreeSet<String>,
    passed_tests: BTreeSet<String>,
    counts: Counts,
    /// What a condition that has had no run has.
    no_results: Results,
}

impl ConditionSearch {
    pub fn new(question: Question) -> Self {
        Self {
            counts: Counts::new(Draws::new(question.seed, 0)),
            question,
            samples: Vec::new(),
            plain_kinds: BTreeSet::new(),
            passed_tests: BTreeSet::new(),
            no_results: Results::default(),
        }
    }

    pub fn question(&self) -> &Question {
        &self.question
    }

    pub fn results(&self, condition: &Condition) -> &Results {
        self.counts
            .results
            .get(condition)
            .unwrap_or(&self.no_results)
    }

    pub fn plain(&self) -> &Results {
        self.results(&Condition::None)
    }

    /// The runs under all conditions together.
    pub fn total(&self) -> Tally {
        self.counts.results.values().map(|under| under.tally).sum()
    }

    /// The runs under all fixed seeds together.
    pub fn fixed_seeds(&self) -> Results {
        let mut sum = Results::default();
        for (condition, results) in &self.counts.results {
            if let Condition::FixedSeed { .. } = condition {
                sum.tally += results.tally;
                sum.other_failures += results.other_failures;
                sum.untestable += results.untestable;
                sum.seconds += results.seconds;
            }
        }
        sum
    }

    /// Whether this kind of failure is the one to provoke: one that also happens under no
    /// condition, or any kind while none has.
    fn is_the_bug(&self, kind: &str) -> bool {
        let mut plain = self.plain_kinds.iter().filter(|kind| self.varies(kind));
        self.varies(kind)
            && (self.question.kinds == Kinds::One
                || self.plain_kinds.contains(kind)
                || plain.next().is_none())
    }

    /// Whether this kind of failure was seen under no condition.
    pub fn has_failed_plainly(&self, kind: &str) -> bool {
        self.plain_kinds.contains(kind)
    }

    fn varies(&self, kind: &str) -> bool {
        self.question.kinds != Kinds::ByTest || self.passed_tests.contains(kind)
    }

    /// The fixed seed under which every run has failed, once that is proved to be its doing.
    pub fn repeating_seed(&self) -> Option<Condition> {
        self.seed_to_try().filter(|seed| self.results(seed).raises)
    }

    /// Whether a seed that may repeat the failure still needs runs.
    pub fn is_seed_open(&self) -> bool {
        self.seed_to_try().is_some_and(|seed| self.is_open(&seed))
    }

    /// Of no condition and those that raise the rate, that with the most failures a second.
    pub fn fastest(&self) -> &Condition {
        let conditions = self.question.conditions.iter();
        let raising = conditions.filter(|condition| self.results(condition).raises);
        let speed = |condition| self.results(condition).failures_per_second();
        let all = raising.chain([&Condition::None]);
        let fastest = all.max_by(|a, b| speed(a).total_cmp(&speed(b)));
        fastest.unwrap_or(&Condition::None)
    }

    /// Whether the runs show that the probe always fails.
    pub fn always_fails(&self) -> bool {
        interval(self.plain().tally, self.question.confidence).0 >= ALWAYS
            && self.plain().tally.passes == 0
    }

    /// Whether the runs show that the probe fails less often than is worth looking for.
    pub fn is_below_min_rate(&self) -> bool {
        interval(self.plain().tally, self.question.confidence).1 <= self.question.min_rate
    }

    /// Whether more runs could still show that the condition raises the rate by much.
    pub fn is_open(&self, condition: &Condition) -> bool {
        let results = self.results(condition);
        let (tally, worthwhile) = (results.all_runs(), self.worthwhile_rate());
        let shortfall = tally.ln_best_likelihood() - tally.ln_likelihood(worthwhile);
        let falls_short =
            tally.rate() < worthwhile && shortfall >= -(1.0 - self.question.confidence).ln();
        let plain = self.plain().all_runs();
        let is_common = plain.runs() >= 10 && plain.rate() > COMMON;
        if is_common && !matches!(condition, Condition::FixedSeed { .. }) {
            return false;
        }
        let experiment = self.counts.draws.experiment(condition);
        let is_promising = experiment.is_some_and(|it| it.gain() >= PROMISING_GAIN);
        !results.raises && (is_promising || !falls_short) && tally.runs() < 4 * self.patience()
    }

    fn patience(&self) -> u64 {
        runs_to_see(self.question.min_rate, self.question.confidence)
    }

    /// A smaller rise would take more runs to prove than it could save in a search.
    fn worthwhile_rate(&self) -> f64 {
        let plain = self.plain().all_runs().rate();
        let raised = (2.5 * plain).min(plain + 0.3);
        raised.max(self.question.min_rate).min(0.99)
    }

    /// A seed can only be repeated once it has failed.
    fn lacks_failed_seed(&self) -> bool {
        self.plain().tally.failures > 0
            && self.counts.failed_seeds.len() < MOST_SEEDS
            && self.seed_to_try().is_none()
            && self.results(&Condition::Seeds).runs() < 2 * self.patience()
    }

    /// A seed that has failed is first given to all variables again, then to each alone. A run
    /// that does not fail moves on to the next.
    fn seed_to_try(&self) -> Option<Condition> {
        let variables = &self.question.seed_variables;
        let has_missed = |seed: &Condition| self.results(seed).all_runs().passes > 0;
        self.counts.failed_seeds.iter().find_map(|&value| {
            let fixed = |variable| Condition::FixedSeed { variable, value };
            let for_all = Some(fixed(None)).filter(|seed| !has_missed(seed))?;
            let mut alone = variables.iter().map(|name| fixed(Some(name.clone())));
            let has_begun = alone.clone().any(|seed| self.results(&seed).runs() > 0);
            if has_begun || !self.needs_screening(&for_all) {
                alone.find(|seed| !has_missed(seed))
            } else {
                Some(for_all)
            }
        })
    }

    /// Most seeds do nothing, and a few runs in a row show that sooner than draws do.
    fn needs_screening(&self, seed: &Condition) -> bool {
        let wanted = match seed {
            Condition::FixedSeed { variable: None, .. } => {
                let pass_rate = (1.0 - self.plain().tally.rate()).max(0.2);
                runs_to_see(pass_rate, 0.97).max(2)
            }
            _ => 2,
        };
        self.results(seed).runs() < wanted
    }

    fn needs_plain_runs(&self) -> bool {
        let (plain, patience) = (self.plain(), self.patience());
        let (tally, question) = (plain.tally, &self.question);
        let is_raised = *self.fastest() != Condition::None;
        if plain.untestable >= 10 + 10 * tally.runs() {
            return false;
        }
        if !question.measures_rate {
            // A failure that shows only under stress may be another one than the bug.
            let wanted = if is_raised && tally.failures == 0 {
                patience
            } else {
                5
            };
            return tally.runs() < wanted;
        }
        if question.kinds == Kinds::ByTest && tally.runs() < patience {
            return true;
        }
        match (tally.passes, tally.failures) {
            (0, _) => !self.always_fails(),
            (_, 0) => !self.is_below_min_rate(),
            (_, failures) => {
                let is_precise = failures >= ENOUGH_FAILURES || tally.runs() >= 3 * patience;
                tally.runs() < 30 || !(is_precise || is_raised)
            }
        }
    }

    fn next(&self) -> Option<Next> {
        let plain = self
            .needs_plain_runs()
            .then_some(Next::Run(Condition::None));
        if self.plain().tally.passes == 0 {
            return plain;
        }
        let seed = self.seed_to_try();
        if let Some(seed) = seed.clone().filter(|seed| self.needs_screening(seed)) {
            return Some(Next::Run(seed));
        }
        let conditions = self.question.conditions.iter().filter(|condition| {
            self.is_open(condition) || **condition == Condition::Seeds && self.lacks_failed_seed()
        });
        let seed = seed.filter(|seed| self.is_open(seed));
        let among: Vec<Condition> = conditions.cloned().chain(seed).collect();
        if among.is_empty() {
            plain
        } else {
            Some(Next::Draw(among))
        }
    }

    fn has_bug(&self, sample: &Sample) -> bool {
        let mut failures = sample.failures.iter().flatten();
        failures.any(|kind| self.is_the_bug(kind))
    }

    /// The results take a run in only after the bets, which must not have seen it.
    fn count(&mut self, index: usize) {
        let sample = &self.samples[index];
        let (draw, reading) = (
            sample.circumstances.draw(),
            Reading::Failed(self.has_bug(sample)),
        );
        if self
            .counts
            .draws
            .unfinished()
            .iter()
            .any(|it| Some(it) != draw.as_ref())
        {
            // An interrupt or a lost worker has left the last round short.
            self.finish();
        }
        if let Some(draw) = draw {
            let guesses: BTreeMap<_, _> =
                draw.among.iter().map(|it| (it, self.guess(it))).collect();
            self.counts
                .draws
                .observe(&draw, Some(reading), |condition| guesses[condition]);
            self.note_proofs(&draw.among);
        }
        self.add_to_results(index);
    }

    fn note_proofs(&mut self, conditions: &[Condition]) {
        for condition in conditions {
            let stake = self.stake(condition);
            let results = self.counts.results.entry(condition.clone()).or_default();
            results.raises |= self.counts.draws.proves(condition, stake);
        }
    }

    fn guess(&self, condition: &Condition) -> Guess {
        let (plain, own) = (self.plain().all_runs(), self.results(condition).all_runs());
        let control = (plain.failures as f64 + 0.1) / (plain.runs() as f64 + 1.0);
        let subject = match condition {
            Condition::FixedSeed { .. } => 0.99,
            _ => (own.failures as f64 + 3.0 * self.worthwhile_rate()) / (own.runs() as f64 + 3.0),
        };
        Guess::Rates {
            control,
            subject: subject.max(control),
        }
    }

    /// The conditions share the allowed error evenly. Fixed seeds have one share together, of
    /// which they get 1/2, 1/6, 1/12 and so on.
    fn stake(&mut self, condition: &Condition) -> f64 {
        let conditions = &self.question.conditions;
        let shares = conditions.len() + usize::from(conditions.contains(&Condition::Seeds));
        let share = (1.0 - self.question.confidence) / shares as f64;
        if !matches!(condition, Condition::FixedSeed { .. }) {
            return share;
        }
        let seeds = &mut self.counts.drawn_seeds;
        if !seeds.contains(condition) {
            seeds.push(condition.clone());
        }
        let earlier = seeds.iter().take_while(|seed| *seed != condition).count() as f64;
        share / ((earlier + 1.0) * (earlier + 2.0))
    }

    fn add_to_results(&mut self, index: usize) {
        let sample = &self.samples[index];
        let has_bug = self.has_bug(sample);
        let has_failure = sample
            .failures
            .iter()
            .flatten()
            .any(|kind| self.varies(kind));
        let Circumstances {
            condition, seed, ..
        } = &sample.circumstances;
        let results = self.counts.results.entry(condition.clone()).or_default();
        results.seconds += sample.seconds;
        results.other_failures += u64::from(has_failure && !has_bug);
        match sample.failures {
            Some(_) => results.tally += Tally::of(has_bug),
            None => results.untestable += 1,
        }
        let seeds = &mut self.counts.failed_seeds;
        if has_bug && *condition == Condition::Seeds && seeds.len() < MOST_SEEDS {
            seeds.push(*seed);
        }
    }

    /// Settles the bets on a round that a budget or a signal has cut short.
    pub fn finish(&mut self) {
        let short = self.counts.draws.unfinished().to_vec();
        self.counts.draws.cut_short();
        short.iter().for_each(|draw| self.note_proofs(&draw.among));
    }

    /// The kinds of a run's failures; `None` if it was untestable.
    fn failures_of(&self, observation: &Observation) -> Option<Vec<String>> {
        let signature = |outcome: &Outcome| match outcome {
            Outcome::Fail { signature } => Some(signature.clone()),
            _ => None,
        };
        if self.question.kinds == Kinds::ByTest {
            let tests = observation.tests.iter();
            let failed =
                tests.filter(|test| test.outcomes.iter().any(|it| signature(it).is_some()));
            let names = failed.map(|test| test.name.clone()).collect();
            return (!observation.tests.is_empty()).then_some(names);
        }
        let outcomes = &observation.outcomes;
        let is_testable = outcomes.iter().any(|outcome| outcome.failed().is_some());
        is_testable.then(|| outcomes.iter().filter_map(signature).collect())
    }
}

impl Search for ConditionSearch {
    type Subject = Circumstances;

    fn propose(&mut self, request: &Request<'_, Circumstances>) -> Option<Circumstances> {
        let started = self.samples.len() + request.pending.len();
        let seed = random(!self.question.seed, started as u64).u32(SEEDS);
        let running = request.pending.first();
        if let Some((running, round)) = running.and_then(|it| Some((it, it.round.as_ref()?))) {
            let samples = self.samples.iter().rev();
            let finished = samples
                .take_while(|it| it.circumstances.round == running.round)
                .count();
            return (finished + request.pending.len() < round.length).then(|| Circumstances {
                seed,
                ..running.clone()
            });
        }
        let (condition, round) = match self.next()? {
            Next::Run(condition) => (condition, None),
            Next::Draw(_) if running.is_some() => return None,
            Next::Draw(among) => {
                let draw = self.counts.draws.draw(among, request.workers as u32, false);
                let round = Round {
                    number: draw.number,
                    length: request.workers,
                    among: draw.among,
                };
                (draw.drawn.unwrap_or(Condition::None), Some(round))
            }
        };
        Some(Circumstances {
            condition,
            seed,
            round,
        })
    }

    fn observe(&mut self, circumstances: &Circumstances, observation: &Observation) {
        let failures = self.failures_of(observation);
        let known = (self.plain_kinds.len(), self.passed_tests.len());
        if circumstances.condition == Condition::None {
            self.plain_kinds.extend(failures.iter().flatten().cloned());
        }
        for test in &observation.tests {
            if test.outcomes.contains(&Outcome::Pass) && !self.passed_tests.contains(&test.name) {
                self.passed_tests.insert(test.name.clone());
            }
        }
        self.samples.push(Sample {
            circumstances: circumstances.clone(),
            failures,
            seconds: observation.probe_seconds,
        });
        let mut first = self.samples.len() - 1;
        if known != (self.plain_kinds.len(), self.passed_tests.len()) {
            // Other kinds of failure count now, in the earlier runs too.
            (self.counts, first) = (Counts::new(self.counts.draws.successor()), 0);
        }
        (first..self.samples.len()).for_each(|index| self.count(index));
    }
}
