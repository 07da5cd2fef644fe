//! The numbers by which commits are compared, and the weights that turn them into chances.
//!
//! A commit's chance is proportional to the exponential of its weighted clues. `benches/suspects/fit.py`
//! fits the weights, by maximum likelihood, to regressions that their projects' maintainers named.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::files::Kind;
use super::hint::Hint;
use super::reading::{Commit, CommitReader, Depth, Place};
use super::words::{ByWord, Word};

const MESSAGE: &[Place] = &[Place::Subject, Place::Body, Place::Path];
const CODE: &[Place] = &[Place::Function, Place::Code];
const ANYWHERE: &[Place] = &[
    Place::Subject,
    Place::Body,
    Place::Path,
    Place::Function,
    Place::Code,
    Place::Test,
    Place::Prose,
];

/// One thing that is measured of each commit.
#[derive(Clone, Copy, Debug)]
enum Clue {
    /// The rare words shared in these places, for their length, against the best commit's.
    Likeness(&'static [Place]),
    /// The rare words shared in these places, however other commits do.
    SharedWords(&'static [Place]),
    Size(&'static [Place]),
    SourceLines,
    /// It changes a test file that the hint names, and few other commits do.
    NamedTest,
    /// It wrote a line near one of a traceback.
    NearFrame,
}

/// Fitted to 315 tests and 70 tracebacks of the nine projects in `benches/suspects/fitted.csv`. A
/// negative weight takes back what another clue has counted too much, as a commit with many paths
/// shares words by chance.
const WEIGHTS: [(Clue, f64); 13] = [
    (Clue::Likeness(MESSAGE), 0.52),
    (Clue::Likeness(CODE), 0.67),
    (Clue::Likeness(&[Place::Path]), 0.28),
    (Clue::Likeness(&[Place::Test]), 0.72),
    (Clue::SharedWords(&[Place::Subject]), 1.29),
    (Clue::SharedWords(&[Place::Test]), -0.67),
    (Clue::SharedWords(ANYWHERE), 1.75),
    (Clue::Size(&[Place::Path]), -0.42),
    (Clue::Size(&[Place::Function]), 0.26),
    (Clue::Size(&[Place::Test]), -0.26),
    (Clue::SourceLines, 0.27),
    (Clue::NamedTest, 0.99),
    (Clue::NearFrame, 2.25),
];

/// The chance that a hint says nothing of its cause. Without it, the surest guesses are too sure.
const DOUBT: f64 = 0.05;

/// A larger change is no likelier to hold the bug: it is mostly made by a tool.
const MOST_LINES: usize = 1000;

/// What a commit with no shared word has of the best one's likeness. It keeps the logarithm finite.
const LEAST_LIKENESS: f64 = 0.03;

/// Added to each text's number of words, so that one word in a short text does not count for all.
const SHORT_TEXT: f64 = 20.0;

/// What a word gains with the logarithm of how often the hint has it.
const REPEATED: f64 = 0.7;

/// A change this many lines from a frame counts half as much as one of its very line.
const HALF_AS_NEAR: f64 = 10.0;

/// The nearest that a commit's lines come to a frame of the hint.
#[derive(Clone, Copy)]
pub struct Nearness {
    pub frame: usize,
    pub lines: usize,
}

/// One hint against the commits of a range.
pub struct Comparison<'a> {
    pub reading: &'a CommitReader<'a>,
    pub hint: &'a Hint,
    /// The commits of the range, without those that only border on it.
    pub suspects: &'a [usize],
    pub nearness: &'a HashMap<usize, Nearness>,
    /// How many commits have each of the hint's words. It starts empty.
    pub anywhere: OnceCell<ByWord<f64>>,
}

impl Comparison<'_> {
    /// The value of each clue of [`WEIGHTS`] for each suspect.
    pub fn clues(&self) -> Vec<Vec<f64>> {
        WEIGHTS.iter().map(|&(clue, _)| self.values(clue)).collect()
    }

    fn commits(&self) -> impl Iterator<Item = &Commit> {
        self.suspects
            .iter()
            .map(|&commit| &self.reading.commits[commit])
    }

    fn values(&self, clue: Clue) -> Vec<f64> {
        let (values, needed) = match clue {
            Clue::Likeness(places) => (self.likeness(places), depth_for(places)),
            Clue::SharedWords(places) => {
                let shared = self.shared_words(places).into_iter();
                (shared.map(f64::ln_1p).collect(), depth_for(places))
            }
            Clue::Size(places) => {
                let sizes = self.commits().map(|commit| size(commit, places).ln_1p());
                (sizes.collect(), depth_for(places))
            }
            Clue::SourceLines => {
                let lines = self
                    .commits()
                    .map(|commit| (commit.lines.min(MOST_LINES) as f64).ln_1p());
                (lines.collect(), Depth::Lines)
            }
            Clue::NamedTest => (self.named_tests(), Depth::Paths),
            Clue::NearFrame => {
                let found = self.suspects.iter().map(|commit| self.nearness.get(commit));
                let near = found.map(|near| {
                    near.map_or(0.0, |near| 1.0 / (1.0 + near.lines as f64 / HALF_AS_NEAR))
                });
                (near.collect(), Depth::Message)
            }
        };
        self.with_unread_as_usual(values, needed)
    }

    /// A commit that was not read far enough gets the mean of those that were.
    fn with_unread_as_usual(&self, mut values: Vec<f64>, needed: Depth) -> Vec<f64> {
        let known = values.iter().zip(self.commits());
        let known = known.filter(|(_, commit)| commit.depth >= needed);
        let (sum, count) = known.fold((0.0, 0.0), |(sum, count), (value, _)| {
            (sum + value, count + 1.0)
        });
        for (value, commit) in values.iter_mut().zip(self.commits()) {
            if commit.depth < needed {
                *value = sum / f64::max(count, 1.0);
            }
        }
        values
    }

    fn likeness(&self, places: &[Place]) -> Vec<f64> {
        let shared = self.shared_words(places).into_iter().zip(self.commits());
        let scores =
            shared.map(|(shared, commit)| shared / (SHORT_TEXT + size(commit, places)).sqrt());
        let scores: Vec<f64> = scores.collect();
        let best = scores.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        scores
            .iter()
            .map(|score| (LEAST_LIKENESS + score / best).ln())
            .collect()
    }

    fn shared_words(&self, places: &[Place]) -> Vec<f64> {
        let worth = self.worth_of_words(places);
        let words = self.commits().map(|commit| self.words_in(commit, places));
        words
            .map(|words| words.iter().map(|word| worth[word]).sum())
            .collect()
    }

    /// What each of the hint's words tells, where it stands in these places. A word that is rare
    /// in messages tells less if every test has it.
    pub fn worth_of_words(&self, places: &[Place]) -> ByWord<f64> {
        let anywhere = self
            .anywhere
            .get_or_init(|| self.commits_with_words(ANYWHERE));
        let mut worth = self.commits_with_words(places);
        for (word, value) in &mut worth {
            let rarity = self.rarity((*value * anywhere[word]).sqrt());
            let repeats = f64::from(self.hint.words[word]).ln();
            *value = rarity.powi(3) * (1.0 + REPEATED * repeats);
        }
        worth
    }

    fn commits_with_words(&self, places: &[Place]) -> ByWord<f64> {
        let mut counts = ByWord::default();
        for word in self
            .commits()
            .flat_map(|commit| self.words_in(commit, places))
        {
            *counts.entry(word).or_default() += 1.0;
        }
        counts
    }

    fn words_in(&self, commit: &Commit, places: &[Place]) -> Vec<Word> {
        let shared = places.iter().flat_map(|&place| &commit.text(place).shared);
        let words = shared.map(|&number| self.reading.spellings[number as usize].0);
        let mut words = Vec::from_iter(words.filter(|word| self.hint.words.contains_key(word)));
        words.sort_unstable();
        words.dedup();
        words
    }

    /// From 1 for what one commit has, down to nearly 0 for what all have.
    fn rarity(&self, commits: f64) -> f64 {
        let all = self.suspects.len() as f64 + 1.0;
        (all / commits).ln() / all.ln()
    }

    fn named_tests(&self) -> Vec<f64> {
        let changes_one = Vec::from_iter(self.commits().map(|commit| {
            let mut tests = commit.files.iter().filter(|(_, kind)| *kind == Kind::Test);
            f64::from(tests.any(|(path, _)| self.hint.files.contains(path)))
        }));
        let rarity = self.rarity(changes_one.iter().sum::<f64>().max(1.0));
        changes_one.iter().map(|value| value * rarity).collect()
    }
}

fn size(commit: &Commit, places: &[Place]) -> f64 {
    places
        .iter()
        .map(|&place| commit.text(place).size as f64)
        .sum()
}

/// How far a commit must be read before these places say anything.
fn depth_for(places: &[Place]) -> Depth {
    match places[0] {
        Place::Subject | Place::Body => Depth::Message,
        Place::Path => Depth::Paths,
        _ => Depth::Lines,
    }
}

/// The chance of each suspect, from the values of [`Comparison::clues`].
pub fn chances(clues: &[Vec<f64>]) -> Vec<f64> {
    let mut scores = vec![0.0; clues[0].len()];
    for (values, (_, weight)) in clues.iter().zip(WEIGHTS) {
        for (score, value) in scores.iter_mut().zip(values) {
            *score += weight * value;
        }
    }
    let total: f64 = scores.iter().map(|score| score.exp()).sum();
    let doubt = DOUBT / scores.len() as f64;
    scores
        .iter()
        .map(|score| doubt + (1.0 - DOUBT) * score.exp() / total)
        .collect()
}
