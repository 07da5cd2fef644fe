//! From hints to the prior of a search, in the form in which it is stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::given::{Hints, failing_files};
use crate::config::Settings;
use crate::engine::bisect::{Commits, Index, Lookup, Plan};
use crate::repo::Repo;
use crate::suspects::{Hint, MOST_DIFFS, Ranking, merges};
use crate::text::short_id;

/// The share of the prior that hints leave even. Wrong hints then cost at most log2(5) steps.
const EVEN_SHARE: f64 = 0.2;

/// Hints under which no commit is so many times likelier than the average tell nothing.
const STANDS_OUT: f64 = 2.0;

/// The most commits that a prior favours. It keeps the journal's line short.
const MOST_FAVOURED: usize = 1000;

/// The most tests that get a prior of their own. The others share that of the whole output.
const MOST_TESTS: usize = 20;

/// About how many steps good hints save, and so how many steps' time they may take.
const STEPS_SAVED: f64 = 4.0;

/// The seconds that it takes to read a message and a diff, as measured on git's own history.
const MESSAGE_SECONDS: f64 = 4e-5;
const DIFF_SECONDS: f64 = 1e-3;

/// However quick a step is, this much may be spent. Nobody notices it.
const LEAST_SECONDS: f64 = 0.8;

/// What the first run at the failing end showed.
#[derive(Clone, Debug, Default)]
pub struct Failure {
    /// Empty if the run did not fail.
    pub output: String,
    /// How long the checkout, the build and the run took together.
    pub seconds: f64,
    /// The name and the message of each test that failed.
    pub tests: Vec<(String, String)>,
}

/// Commit ids, likeliest first, each with how many times likelier it is than one that is not listed.
type Factors = Vec<(String, f64)>;

/// What hints made of a range. It holds none of their words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prior {
    commits: Factors,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    tests: BTreeMap<String, Factors>,
}

impl Hints {
    /// The prior is empty if no commit matches, or if the runs are too quick to repay the reading.
    pub fn weigh(
        &self,
        repo: &Repo,
        settings: &Settings,
        commits: &Commits,
        failure: Option<&Failure>,
    ) -> Prior {
        let seconds = failure.map_or(f64::INFINITY, |failure| failure.seconds);
        let affordable = LEAST_SECONDS.max(seconds * STEPS_SAVED);
        let is_too_dear = commits.len() as f64 * MESSAGE_SECONDS > affordable;
        if settings.knowledge.no_hints || is_too_dear && self.is_empty() {
            return Prior::default();
        }
        let (tests, hints) = self.gather(repo, settings, commits, failure);
        if hints.iter().all(Hint::is_empty) {
            return Prior::default();
        }
        let diffs = MOST_DIFFS.min((affordable / DIFF_SECONDS) as usize);
        let ranking = Ranking::new(repo, commits, &hints, diffs, !settings.range.seeks_fix());
        if !ranking.has_match() {
            return Prior::default();
        }
        let each = (0..hints.len()).map(|hint| factors(ranking.chances(hint), settings, commits));
        let mut each = Vec::from_iter(each);
        Prior {
            commits: each.remove(0),
            tests: tests.into_iter().zip(each).collect(),
        }
    }

    /// The tests that have a search each, and the hint for the whole probe followed by theirs.
    fn gather(
        &self,
        repo: &Repo,
        settings: &Settings,
        commits: &Commits,
        failure: Option<&Failure>,
    ) -> (Vec<String>, Vec<Hint>) {
        let (files, probe) = (failing_files(repo, settings, commits), &settings.probe);
        let mut whole = self.with_command(settings, &files);
        whole.add_names(&probe.test, &files);
        whole.add_text(probe.pattern.as_deref().unwrap_or_default(), &files);
        whole.add_text(failure.map_or("", |failure| &failure.output), &files);
        whole.add_uncommitted_tests(&files);
        let (mut tests, mut hints) = (Vec::new(), vec![whole]);
        if let Some(failure) = failure
            && (probe.each_test || probe.test.len() > 1)
        {
            for (name, message) in failure.tests.iter().take(MOST_TESTS) {
                let mut hint = Hint::default();
                hint.add_names(std::slice::from_ref(name), &files);
                hint.add_text(message, &files);
                tests.push(name.clone());
                hints.push(hint);
            }
        }
        (tests, hints)
    }
}

fn factors(mut chances: Vec<f64>, settings: &Settings, commits: &Commits) -> Factors {
    let mut suspects = commits.len();
    if settings.range.first_parent || settings.range.descend {
        chances = merges::with_branches(chances, &merges::merged_by(commits));
        suspects = commits.first_parents(commits.tip()).count();
    }
    if chances
        .iter()
        .all(|chance| chance * (suspects as f64) < STANDS_OUT)
    {
        return Factors::new();
    }
    let even = EVEN_SHARE / suspects as f64;
    let factors = chances
        .iter()
        .map(|chance| 1.0 + (1.0 - EVEN_SHARE) * chance / even);
    // One decimal is more than a guess deserves.
    let factors = factors.map(|factor| (factor * 10.0).round() / 10.0);
    let mut factors: Vec<(Index, f64)> = commits.indices().zip(factors).collect();
    factors.retain(|&(_, factor)| factor > 1.0);
    factors.sort_by(|a, b| b.1.total_cmp(&a.1));
    factors.truncate(MOST_FAVOURED);
    factors
        .into_iter()
        .map(|(commit, factor)| (commits.id(commit), factor))
        .collect()
}

impl Prior {
    pub fn apply(&self, commits: &Commits, plan: &mut Plan) {
        if self.commits.is_empty() && self.tests.is_empty() {
            return;
        }
        let lookup = Lookup::new(commits);
        plan.weights.hints = by_commit(&self.commits, commits, &lookup);
        for (test, factors) in &self.tests {
            let factors = by_commit(factors, commits, &lookup);
            plan.weights.hints_by_test.insert(test.clone(), factors);
        }
    }

    /// A line for whoever watches the search.
    pub fn note(&self) -> Option<String> {
        let (id, _) = self.commits.first()?;
        Some(format!(
            "Starting with the commits that look related, such as {}. Only runs decide.",
            short_id(id)
        ))
    }
}

fn by_commit(factors: &Factors, commits: &Commits, lookup: &Lookup) -> Vec<f64> {
    let mut by_commit = vec![1.0; commits.len()];
    for (id, factor) in factors {
        if let Some(commit) = lookup.find(commits, id) {
            by_commit[commit as usize] = factor.max(1.0);
        }
    }
    by_commit
}
