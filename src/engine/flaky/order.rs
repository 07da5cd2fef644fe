//! An order of tests, small enough to store with each run.

use serde::{Deserialize, Serialize};

use crate::engine::reduce::{Candidate, Selection};

pub(super) const AS_LISTED: u32 = 0;
pub(super) const REVERSED: u32 = 1;

/// The tests that run before the victim. The others are numbered from 0, as they are listed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "StoredOrder", into = "StoredOrder")]
pub struct Order {
    /// [`AS_LISTED`], [`REVERSED`], or the seed of a shuffle.
    pub arrangement: u32,
    /// Positions in that arrangement.
    pub kept: Selection,
}

/// The arrangement and the positions. A released format.
type StoredOrder = (u32, Selection);

impl From<Order> for StoredOrder {
    fn from(order: Order) -> Self {
        (order.arrangement, order.kept)
    }
}

impl From<StoredOrder> for Order {
    fn from((arrangement, kept): StoredOrder) -> Self {
        Self::new(arrangement, kept)
    }
}

impl Order {
    pub(super) fn new(arrangement: u32, kept: Selection) -> Self {
        if kept.is_empty() {
            Self::default()
        } else {
            Self { arrangement, kept }
        }
    }

    /// The tests of `tests`, out of `count`, in this arrangement.
    pub(super) fn of(arrangement: u32, tests: &Selection, count: usize) -> Self {
        let all = arranged(arrangement, count);
        let positions = (0..count).filter(|&position| tests.contains(all[position]));
        Self::new(arrangement, positions.collect())
    }

    /// Its tests, out of `count`, as they run.
    pub fn tests(&self, count: usize) -> Vec<usize> {
        self.kept.gather(&arranged(self.arrangement, count))
    }

    pub fn is_alone(&self) -> bool {
        self.kept.is_empty()
    }

    /// Whether `other` runs these tests first, and then more.
    pub(super) fn is_start_of(&self, other: &Self) -> bool {
        self.arrangement == other.arrangement
            && self != other
            && other.kept.first(self.kept.len()) == self.kept
    }

    pub(super) fn part(&self, candidate: &Candidate) -> Self {
        Self::new(self.arrangement, self.kept.pick(&candidate.kept))
    }

    /// The inverse of [`Self::part`].
    pub(super) fn candidate_for(&self, part: &Self) -> Option<Candidate> {
        let is_part = part.arrangement == self.arrangement && part.kept.is_within(&self.kept);
        (is_part || part.is_alone()).then(|| Candidate {
            stage: 0,
            kept: self.kept.ranks_of(&part.kept),
        })
    }

    pub(super) fn without(&self, position: usize) -> Self {
        Self::new(
            self.arrangement,
            self.kept.without(&Selection::one(position)),
        )
    }
}

fn arranged(arrangement: u32, count: usize) -> Vec<usize> {
    let mut tests = Vec::from_iter(0..count);
    match arrangement {
        AS_LISTED => {}
        REVERSED => tests.reverse(),
        seed => fastrand::Rng::with_seed(seed.into()).shuffle(&mut tests),
    }
    tests
}
