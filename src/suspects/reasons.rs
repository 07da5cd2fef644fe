//! Why a commit is suspected, in words that a person can check with `git show`.
//!
//! A reason quotes the commit's spelling and never the hint's, so no secret of a hint is shown.

use super::clues::Comparison;
use super::files::Kind;
use super::reading::Place;
use super::words::{ByWord, each_word};
use crate::text::count;

const PHRASES: [(Place, &str); 7] = [
    (Place::Function, "its hunks are headed with"),
    (Place::Code, "changes lines with"),
    (Place::Subject, "its subject has"),
    (Place::Path, "changes files named with"),
    (Place::Test, "adds tests with"),
    (Place::Body, "its message has"),
    (Place::Prose, "documents"),
];

/// In a small project these can be rare, but they tell a reader nothing.
const EMPTY_WORDS: &str = "an and are as assert at be by class const def fn for from func function \
    if import in is it let not of on or pub return self static that the this to var void was when with";

const MOST_REASONS: usize = 3;
const MOST_WORDS: usize = 3;

/// Further from a frame than this, a change is seldom in the same function.
const NEAR: usize = 30;

/// A word that tells less than this share of those before it would only clutter a reason.
const LEAST_SHARE: f64 = 0.25;

pub struct Reasons<'a> {
    comparison: &'a Comparison<'a>,
    /// For each of [`PHRASES`].
    worth: Vec<ByWord<f64>>,
}

impl<'a> Reasons<'a> {
    pub fn new(comparison: &'a Comparison<'a>) -> Self {
        let worth = PHRASES
            .iter()
            .map(|&(place, _)| comparison.worth_of_words(&[place]));
        Self {
            comparison,
            worth: worth.collect(),
        }
    }

    /// The strongest comes first, and there is at least one.
    pub fn of(&self, commit: usize) -> Vec<String> {
        let mut reasons = Vec::from_iter(self.frame(commit).or_else(|| self.file(commit)));
        let mut shared = Vec::new();
        for (&(place, phrase), worth) in PHRASES.iter().zip(&self.worth) {
            let (words, worth) = self.rarest(commit, place, worth);
            if !words.is_empty() {
                shared.push((worth, format!("{phrase} `{}`", words.join("`, `"))));
            }
        }
        shared.sort_by(|a, b| b.0.total_cmp(&a.0));
        reasons.extend(shared.into_iter().map(|(_, reason)| reason));
        reasons.truncate(MOST_REASONS);
        if reasons.is_empty() {
            let lines = self.comparison.reading.commits[commit].lines;
            reasons.push(match lines {
                0 => "shares no telling word with the hints".into(),
                _ => format!("changes {} of source", count(lines, "line")),
            });
        }
        reasons
    }

    fn frame(&self, commit: usize) -> Option<String> {
        let near = self.comparison.nearness.get(&commit)?;
        let frame = &self.comparison.hint.frames[near.frame];
        let place = format!("{}:{}, which the failure names", frame.path, frame.line);
        match near.lines {
            0 => Some(format!("last changed {place}")),
            1..=NEAR => Some(format!(
                "wrote code {} from {place}",
                count(near.lines, "line")
            )),
            _ => None,
        }
    }

    fn file(&self, commit: usize) -> Option<String> {
        let files = self.comparison.reading.commits[commit].files.iter();
        let named = files.filter(|(path, _)| self.comparison.hint.files.contains(path));
        let (path, _) = named.min_by_key(|(_, kind)| *kind != Kind::Source)?;
        Some(format!("changes {path}, which the hints name"))
    }

    /// The shared words that tell most, none of them a part of another, and their worth together.
    fn rarest(&self, commit: usize, place: Place, worth: &ByWord<f64>) -> (Vec<&str>, f64) {
        let reading = self.comparison.reading;
        let shared = reading.commits[commit].text(place).shared.iter();
        let shared = shared.map(|&number| &reading.spellings[number as usize]);
        let mut shared = Vec::from_iter(shared.filter_map(|(word, spelling)| {
            // A name means more to a reader than two words that happen to stand together.
            let is_name = !spelling.contains(|c: char| !c.is_alphanumeric() && !"_-.".contains(c));
            let worth = worth.get(word)? * if is_name { 1.0 } else { 0.5 };
            Some((worth, spelling.as_str()))
        }));
        let is_empty = |word: &str| {
            EMPTY_WORDS
                .split(' ')
                .any(|it| word.eq_ignore_ascii_case(it))
        };
        shared.retain(|(_, spelling)| !spelling.split(' ').all(is_empty));
        shared.sort_by(|a, b| b.0.total_cmp(&a.0).then(b.1.len().cmp(&a.1.len())));
        let (mut words, mut covered, mut total) = (Vec::new(), Vec::new(), 0.0);
        for (worth, spelling) in shared {
            let mut is_new = true;
            each_word(spelling, |part, _| is_new &= !covered.contains(&part));
            if is_new && words.len() < MOST_WORDS && worth > total * LEAST_SHARE {
                each_word(spelling, |part, _| covered.push(part));
                words.push(spelling);
                total += worth;
            }
        }
        (words, total)
    }
}
