//! Guessing which commits of a range caused a failure, from what is known of it. Nothing is run.
//!
//! A [`Hint`] is made from texts. Commits are compared with it by the rare words that they share,
//! by the files that it names, and by who wrote the lines of its traceback.

mod clues;
mod files;
mod hint;
pub mod merges;
mod reading;
mod reasons;
mod test_source;
mod words;

use std::cell::OnceCell;
use std::collections::HashMap;

use clues::{Comparison, Nearness};
pub use files::{Files, Kind};
pub use hint::Hint;
use reading::{CommitReader, Depth};
use reasons::Reasons;

use crate::engine::bisect::{Commits, Role};
use crate::repo::Repo;

/// The most commits whose changes are read. It keeps the largest ranges within seconds.
pub const MOST_DIFFS: usize = 3000;

/// A traceback seldom has more files of the project.
const MOST_BLAMED_FILES: usize = 6;

/// Each file costs a walk of the range, so a large range has fewer blamed. This takes about a second.
const MOST_COMMITS_WALKED: usize = 50_000;

/// A range, read as far as some hints call for.
pub struct Ranking<'a> {
    reading: CommitReader<'a>,
    hints: &'a [Hint],
    suspects: Vec<usize>,
    /// For each hint, by commit.
    nearness: Vec<HashMap<usize, Nearness>>,
}

impl<'a> Ranking<'a> {
    /// Reads all messages, and the changes of the `most_diffs` commits that look likeliest by
    /// those. `blames` says whether the hints' line numbers are those of the new end.
    pub fn new(
        repo: &'a Repo,
        commits: &'a Commits,
        hints: &'a [Hint],
        most_diffs: usize,
        blames: bool,
    ) -> Self {
        // git reads history fastest from new to old.
        let suspects = commits.indices().rev();
        let suspects = suspects.filter(|&commit| commits.role(commit).in_range());
        let mut ranking = Self {
            reading: CommitReader::new(repo, commits, hints),
            hints,
            suspects: suspects.map(|commit| commit as usize).collect(),
            nearness: vec![HashMap::new(); hints.len()],
        };
        ranking.reading.read_messages(&ranking.suspects);
        if blames {
            ranking.blame_frames(repo, commits);
        }
        // Where a shallow clone ends, a commit seems to add every file.
        let mut chosen = ranking.likeliest(most_diffs);
        chosen.retain(|&commit| commits.role(commit as u32) != Role::Shallow);
        ranking.reading.read_changes(&chosen);
        ranking
    }

    /// The chance of each commit under one of the hints. Those outside the range have none.
    pub fn chances(&self, hint: usize) -> Vec<f64> {
        self.by_commit(clues::chances(&self.comparison(hint).clues()))
    }

    /// The value of each clue for each commit, which the weights are fitted to.
    pub fn clues(&self, hint: usize) -> Vec<Vec<f64>> {
        let clues = self.comparison(hint).clues().into_iter();
        clues.map(|values| self.by_commit(values)).collect()
    }

    /// The reasons to suspect each of `commits`.
    pub fn reasons(&self, hint: usize, commits: &[usize]) -> Vec<Vec<String>> {
        let comparison = self.comparison(hint);
        let reasons = Reasons::new(&comparison);
        commits.iter().map(|&commit| reasons.of(commit)).collect()
    }

    /// Whether any commit shares a word with any hint.
    pub fn has_match(&self) -> bool {
        !self.reading.spellings.is_empty()
    }

    /// How many suspects were compared without their changed lines.
    pub fn unread(&self) -> usize {
        let commits = self
            .suspects
            .iter()
            .map(|&commit| &self.reading.commits[commit]);
        commits.filter(|commit| commit.depth < Depth::Lines).count()
    }

    fn comparison(&self, hint: usize) -> Comparison<'_> {
        Comparison {
            reading: &self.reading,
            hint: &self.hints[hint],
            suspects: &self.suspects,
            nearness: &self.nearness[hint],
            anywhere: OnceCell::new(),
        }
    }

    fn by_commit(&self, values: Vec<f64>) -> Vec<f64> {
        let mut by_commit = vec![0.0; self.reading.commits.len()];
        for (&commit, value) in self.suspects.iter().zip(values) {
            by_commit[commit] = value;
        }
        by_commit
    }

    /// At most `count` suspects, newest first.
    fn likeliest(&self, count: usize) -> Vec<usize> {
        let mut chosen = self.suspects.clone();
        if chosen.len() > count {
            let mut best = vec![0.0; self.reading.commits.len()];
            for hint in 0..self.hints.len() {
                for (best, chance) in best.iter_mut().zip(self.chances(hint)) {
                    *best = chance.max(*best);
                }
            }
            chosen.sort_by(|&a, &b| best[b].total_cmp(&best[a]));
            chosen.truncate(count);
            chosen.sort_by(|a, b| b.cmp(a));
        }
        chosen
    }

    fn blame_frames(&mut self, repo: &Repo, commits: &Commits) {
        let old = commits
            .indices()
            .filter(|&commit| commits.role(commit) == Role::Old);
        let old = Vec::from_iter(old.map(|commit| commits.id(commit)));
        let new = commits.id(commits.tip());
        let most_files = (MOST_COMMITS_WALKED / commits.len()).clamp(1, MOST_BLAMED_FILES);
        let mut blames = HashMap::new();
        for (hint, nearness) in self.hints.iter().zip(&mut self.nearness) {
            for (number, frame) in hint.frames.iter().enumerate() {
                if !blames.contains_key(&frame.path) && blames.len() < most_files {
                    let blame = repo.blame(&old, &new, &frame.path).unwrap_or_default();
                    blames.insert(&frame.path, blame);
                }
                for written in blames.get(&frame.path).into_iter().flatten() {
                    let Some(commit) = self.reading.find(&written.commit) else {
                        continue;
                    };
                    let nearest = frame.line.clamp(written.lines.start, written.lines.end - 1);
                    let lines = nearest.abs_diff(frame.line);
                    if nearness
                        .get(&commit)
                        .is_none_or(|known| lines < known.lines)
                    {
                        nearness.insert(
                            commit,
                            Nearness {
                                frame: number,
                                lines,
                            },
                        );
                    }
                }
            }
        }
    }
}
