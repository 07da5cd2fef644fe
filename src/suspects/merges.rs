//! Giving a merge what the commits that it brought in have earned.

use crate::engine::bisect::{Commits, Index};

/// For each commit, the merge that first brought it into that merge's own line of first parents.
/// The commits of the mainline have none.
pub fn merged_by(commits: &Commits) -> Vec<Option<Index>> {
    let mut merges = vec![None; commits.len()];
    let mut is_seen = vec![false; commits.len()];
    // A first parent is walked to its end before the others, so what it reaches is not theirs.
    let mut waiting = vec![(commits.tip(), None)];
    while let Some((commit, merge)) = waiting.pop() {
        if std::mem::replace(&mut is_seen[commit as usize], true) {
            continue;
        }
        merges[commit as usize] = merge;
        if let Some((&first, others)) = commits.parents(commit).split_first() {
            waiting.extend(others.iter().rev().map(|&other| (other, Some(commit))));
            waiting.push((first, merge));
        }
    }
    merges
}

/// Adds each commit's chance to those of the merges above it.
pub fn with_branches(mut chances: Vec<f64>, merges: &[Option<Index>]) -> Vec<f64> {
    // A merge comes after all that it brought in.
    for (commit, merge) in merges.iter().enumerate() {
        if let Some(merge) = merge {
            chances[*merge as usize] += chances[commit];
        }
    }
    chances
}
