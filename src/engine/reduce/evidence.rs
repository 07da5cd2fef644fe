//! What the runs so far have shown: the cache, and the failure rate that it implies.

use std::collections::HashMap;

use crate::engine::stats::Tally;

/// How much of the rate's estimate each new failure keeps, since rates drift as inputs shrink.
const MEMORY: f64 = 0.95;

/// What a candidate did: in one run, or in as many as its [`Proof`] takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Fail,
    Pass,
    Invalid,
}

/// What it takes to believe that a candidate has the bug.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Proof {
    #[default]
    OneFailure,
    /// `needed` failures in `runs` runs.
    Vote { runs: u64, needed: u64 },
    /// The probe fails at `without` even with no bug: a sequential test must favour `with`.
    Rates { without: f64, with: f64, odds: f64 },
}

impl Proof {
    /// For a probe that was seen to fail so often without the bug, and so often with it.
    pub fn between(without: Tally, with: Tally, confidence: f64) -> Self {
        /// A wrong proof ruins the result, and about this many innocent candidates get a chance.
        const CHANCES: f64 = 200.0;
        if without.failures == 0 || with.rate() <= without.rate() {
            return Self::OneFailure;
        }
        // Both estimates are moved towards each other, so that an error in them only costs runs.
        let third = (with.rate() - without.rate()) / 3.0;
        Self::Rates {
            without: without.interval(0.7).1.min(without.rate() + third),
            with: with.interval(0.7).0.max(with.rate() - third).min(0.98),
            odds: CHANCES / (1.0 - confidence),
        }
    }

    fn read(self, round: Tally) -> Option<Answer> {
        let (proved, refuted) = match self {
            Self::OneFailure => (round.failures > 0, true),
            Self::Vote { runs, needed } => (round.failures >= needed, round.passes > runs - needed),
            Self::Rates {
                without,
                with,
                odds,
            } => {
                let support = round.ln_likelihood(with) - round.ln_likelihood(without);
                (support >= odds.ln(), support <= 0.0)
            }
        };
        proved
            .then_some(Answer::Fail)
            .or(refuted.then_some(Answer::Pass))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Answers {
    pub failures: u64,
    pub passes: u64,
    pub invalid: u64,
}

impl Answers {
    pub fn add(&mut self, answer: Answer) {
        match answer {
            Answer::Fail => self.failures += 1,
            Answer::Pass => self.passes += 1,
            Answer::Invalid => self.invalid += 1,
        }
    }

    pub fn misses(self) -> u64 {
        self.passes + self.invalid
    }

    pub fn total(self) -> u64 {
        self.failures + self.misses()
    }

    pub fn only_invalid(self) -> bool {
        self.invalid > 0 && self.invalid == self.total()
    }
}

#[derive(Clone, Copy, Default)]
struct CandidateRecord {
    answers: Answers,
    /// Every run; an untestable one counts as not failing.
    runs: Tally,
    /// The runs that have not made an answer yet.
    round: Tally,
}

#[derive(Default)]
pub struct RunEvidence {
    pub proof: Proof,
    records: HashMap<u64, CandidateRecord>,
    /// Some candidate has both failed and not failed.
    flaky: bool,
    /// Some candidate has both failed and been untestable, so "untestable" is no firm answer.
    skips_at_random: bool,
    /// Answers of candidates that are known to have the bug.
    failures: f64,
    misses: f64,
    all: Answers,
    /// Untestable candidates of which a part went on to fail.
    misleading: u64,
    pub cache_hits: u64,
}

impl RunEvidence {
    pub fn new(proof: Proof) -> Self {
        Self {
            proof,
            ..Self::default()
        }
    }

    /// Starts from a rate that was measured elsewhere.
    pub fn expect(&mut self, seen: Tally) {
        let weight = seen.runs().min(20) as f64;
        self.flaky = seen.passes > 0;
        self.failures = weight * seen.rate();
        self.misses = weight - self.failures;
    }

    /// Drops every answer, because `proof` replaces the rule by which they were made.
    pub fn start_over(&mut self, proof: Proof) {
        let mut records = std::mem::take(&mut self.records);
        for record in records.values_mut() {
            (record.answers, record.round) = Default::default();
        }
        *self = Self {
            records,
            cache_hits: self.cache_hits,
            ..Self::new(proof)
        };
    }

    /// Takes in one run. Returns the answer that it completes, if it completes one.
    pub fn add(&mut self, identity: u64, run: Answer) -> Option<Answer> {
        let record = self.records.entry(identity).or_default();
        record.runs += Tally::of(run == Answer::Fail);
        let answer = if run == Answer::Invalid && record.round.failures == 0 {
            run
        } else {
            record.round += Tally::of(run == Answer::Fail);
            self.proof.read(record.round)?
        };
        record.round = Tally::default();
        let before = record.answers;
        record.answers.add(answer);
        self.all.add(answer);
        if record.answers.failures > 0 {
            self.flaky |= record.answers.misses() > 0;
            self.skips_at_random |= record.answers.invalid > 0;
            if before.failures == 0 {
                self.misses += before.misses() as f64;
            }
            if answer == Answer::Fail {
                self.failures = self.failures * MEMORY + 1.0;
                self.misses *= MEMORY;
            } else {
                self.misses += 1.0;
            }
        }
        Some(answer)
    }

    /// Learns from a candidate that never failed, although a part of it now has.
    pub fn overrule(&mut self, answers: Answers) {
        if self.is_invalid(answers) {
            self.misleading += 1;
        } else if self.flaky {
            self.misses += answers.misses() as f64;
        }
    }

    /// Drops the answers of every candidate, so that none is answered from the cache.
    pub fn forget(&mut self) {
        for record in self.records.values_mut() {
            record.answers = Answers::default();
        }
    }

    pub fn answers(&self, identity: u64) -> Answers {
        self.record(identity).answers
    }

    pub fn runs(&self, identity: u64) -> Tally {
        self.record(identity).runs
    }

    fn record(&self, identity: u64) -> CandidateRecord {
        self.records.get(&identity).copied().unwrap_or_default()
    }

    pub fn is_flaky(&self) -> bool {
        self.flaky
    }

    /// Whether running this candidate again would only show again that it is invalid.
    pub fn is_invalid(&self, answers: Answers) -> bool {
        answers.only_invalid() && !self.skips_at_random
    }

    /// The chance that a candidate with the bug fails; 1 until the probe has contradicted itself.
    pub fn rate(&self) -> f64 {
        if !self.flaky {
            return 1.0;
        }
        ((self.failures + 0.5) / (self.failures + self.misses + 1.0)).clamp(0.01, 0.95)
    }

    /// How likely these answers, none a failure, are with the bug compared to without it.
    pub fn likelihood(&self, answers: Answers) -> f64 {
        if !self.is_invalid(answers) {
            return (1.0 - self.rate()).powf(answers.misses() as f64);
        }
        let share = |part: f64, rest: u64| part / (part + rest as f64 + 1.0);
        let with_bug = share(self.misleading as f64 + 1.5, self.all.failures);
        let innocent = self.all.invalid.saturating_sub(self.misleading);
        let without_bug = share(innocent as f64 + 1.0, self.all.passes);
        (with_bug / without_bug).min(0.8)
    }

    /// How many more answers it takes to make the bug unlikely enough to move on.
    pub fn wanted(&self, answers: Answers) -> u64 {
        /// A bug that is missed here is met again in the final check, so this need not be small.
        const DOUBT: f64 = 0.15;
        if self.is_invalid(answers) {
            return 0;
        }
        let enough = (DOUBT.ln() / (1.0 - self.rate()).ln()).ceil().max(1.0);
        (enough as u64).saturating_sub(answers.total())
    }
}
