//! The commits to try when no old end is known: ever longer strides down the first parents.

use std::collections::BTreeSet;

use super::commits::{Commits, Index, Role};
use super::plan::Weights;

const STRIDE_GROWTH: Index = 4;

/// Each stride is this much less likely to hold the change than the one before, so the search
/// steps back only as far as the runs send it. Far back, a probe often fails for other reasons.
const FADE: f64 = 0.5;

/// The number of the stride that holds a commit so far from the new end.
pub fn stride_of(distance: Index) -> u32 {
    distance.max(1).ilog(STRIDE_GROWTH)
}

/// The commits of `chain`, which has raw ids, newest first. The oldest is the old end.
pub fn first_parent_line(chain: &[Vec<u8>]) -> (Commits, Weights) {
    let (mut commits, mut weights) = (Commits::default(), Weights::default());
    for (distance, id) in chain.iter().enumerate().rev() {
        match commits.len() {
            0 if distance == 0 => commits.push(id, 0, Role::Shallow, &[]),
            0 => commits.push(id, 0, Role::Old, &[]),
            _ => commits.push(id, 0, Role::InRange, &[commits.tip()]),
        };
        let stride = stride_of(distance as Index).max(1);
        weights.factors.push(FADE.powi(stride as i32));
    }
    (commits, weights)
}

/// What stepping back has made of the runs so far.
#[derive(Clone)]
pub struct Strides {
    /// The commits at which the strides end. Each stands for all commits down to the next.
    pub stops: Vec<Index>,
    /// Stops that only fail in another way than newer ones, as where the test does not exist yet.
    /// They count as untestable.
    pub foreign: BTreeSet<Index>,
    /// Commits whose failure is taken for an older form of the same one.
    pub forms: Vec<Index>,
}

impl Strides {
    pub fn new(commits: &Commits) -> Self {
        let strides = std::iter::successors(Some(1), |far: &Index| far.checked_mul(STRIDE_GROWTH));
        let stops = strides.map_while(|distance| commits.tip().checked_sub(distance));
        Self {
            stops: stops.chain([0, commits.tip()]).collect(),
            foreign: BTreeSet::new(),
            forms: Vec::new(),
        }
    }
}
