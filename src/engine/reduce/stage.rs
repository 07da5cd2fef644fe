//! What the minimizer knows of an input: how many units it has, and which needs which.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::selection::Selection;

/// An input cut into units, numbered from 0.
pub trait Units: Sized {
    fn count(&self) -> usize;

    /// The units that must stay if `unit` does. They have lower numbers than it.
    fn needs(&self, _unit: usize) -> &[usize] {
        &[]
    }

    /// Equal only for selections that give the probe the same input, across all cuts of it.
    fn identity(&self, kept: &Selection) -> u64;

    /// What `kept` leaves, cut into smaller units; `None` if there are none smaller.
    fn finer(&self, _kept: &Selection) -> Option<Self> {
        None
    }
}

/// A hash for [`Units::identity`]. It is never stored.
pub fn identity_of(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// What one trial tests. Journals store it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    /// Names the cut that `kept` refers to.
    pub stage: u32,
    pub kept: Selection,
}

/// One cut of the input.
pub struct UnitStage<U> {
    /// A hash of the selections that led here, so that a stored run is never taken for another
    /// cut's.
    pub name: u32,
    pub units: U,
}

impl<U: Units> UnitStage<U> {
    pub fn finer(&self, kept: &Selection) -> Option<Self> {
        let bounds = kept.ranges().iter().flat_map(|r| [r.start, r.end]);
        let fnv = |hash: u32, bound: usize| (hash ^ bound as u32).wrapping_mul(0x0100_0193);
        Some(Self {
            name: bounds.fold(fnv(self.name, 0x811C_9DC5), fnv),
            units: self.units.finer(kept)?,
        })
    }

    pub fn candidate(&self, kept: Selection) -> Candidate {
        Candidate {
            stage: self.name,
            kept,
        }
    }

    pub fn whole(&self) -> Selection {
        Selection::all(self.units.count())
    }

    /// `units` and all that they need.
    pub fn closure(&self, units: &Selection) -> Selection {
        let mut added = HashSet::new();
        let mut unvisited: Vec<usize> = self.needed_by(units).collect();
        while let Some(unit) = unvisited.pop() {
            if !units.contains(unit) && added.insert(unit) {
                unvisited.extend(self.units.needs(unit));
            }
        }
        let mut added = Vec::from_iter(added);
        added.sort_unstable();
        units.with(&added.into_iter().collect())
    }

    /// `kept` without `dropped` and all that needs it.
    pub fn remove(&self, kept: &Selection, dropped: &Selection) -> Selection {
        let left = kept.without(dropped);
        let mut orphans = HashSet::new();
        let gone = left.iter().filter(|&unit| {
            let mut needs = self.units.needs(unit).iter();
            needs.any(|&need| dropped.contains(need) || orphans.contains(&need))
                && orphans.insert(unit)
        });
        left.without(&gone.collect())
    }

    /// The units of `kept` that no other needs: those that can go alone.
    pub fn leaves(&self, kept: &Selection) -> Selection {
        kept.without(&self.needed_by(kept).collect())
    }

    fn needed_by(&self, units: &Selection) -> impl Iterator<Item = usize> {
        units
            .iter()
            .flat_map(|unit| self.units.needs(unit).iter().copied())
    }
}
