//! The commits to try when no old end is known: ever longer strides down the first parents.

use super::commits::{Commits, Role};
use super::prior::Weights;

const STRIDE_GROWTH: usize = 4;

/// Each stride is this much less likely to hold the change than the one before, so the search
/// steps back only as far as the runs send it. Far back, a probe often fails for other reasons.
const FADE: f64 = 0.5;

/// The rungs of `chain`, which has raw ids, newest first. The oldest is the old end.
pub fn ladder(chain: &[Vec<u8>]) -> (Commits, Weights) {
    let last = chain.len() - 1;
    let strides = std::iter::successors(Some(1), |distance| Some(distance * STRIDE_GROWTH));
    let distances: Vec<usize> = [0]
        .into_iter()
        .chain(strides)
        .take_while(|&distance| distance < last)
        .collect();
    let mut commits = Commits::default();
    let mut below = commits.push(
        &chain[last],
        0,
        if last == 0 { Role::Shallow } else { Role::Old },
        &[],
    );
    let mut factors = vec![1.0];
    for (rung, &distance) in distances.iter().enumerate().rev() {
        below = commits.push(&chain[distance], 0, Role::InRange, &[below]);
        factors.push(FADE.powi(rung.max(2) as i32));
    }
    (
        commits,
        Weights {
            factors,
            ..Weights::default()
        },
    )
}
