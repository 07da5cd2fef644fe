//! A patch cut into files, then hunks, then changed lines.

use std::ops::Range;

use super::diff::Diff;
use crate::engine::reduce::{Selection, Units, identity_of};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum PatchUnit {
    File,
    Hunk,
    Line,
}

pub struct Patch {
    whole: Diff,
    unit: PatchUnit,
    finest: PatchUnit,
    /// The changes of each unit.
    units: Vec<Range<usize>>,
}

impl Patch {
    pub fn new(whole: Diff, finest: PatchUnit) -> Self {
        let by_file = Self {
            units: whole.files().collect(),
            unit: PatchUnit::File,
            finest,
            whole,
        };
        // One file is no choice, and neither is one hunk.
        match by_file.count() {
            1 => by_file.finer(&Selection::all(1)).unwrap_or(by_file),
            _ => by_file,
        }
    }

    pub fn unit_name(&self) -> &'static str {
        match self.unit {
            PatchUnit::File => "file",
            PatchUnit::Hunk => "hunk",
            PatchUnit::Line => "changed line",
        }
    }

    pub fn part(&self, kept: &Selection) -> Diff {
        let changes = kept.iter().map(|unit| self.units[unit].clone());
        self.whole.with_only(changes.collect())
    }
}

impl Units for Patch {
    fn count(&self) -> usize {
        self.units.len()
    }

    fn identity(&self, kept: &Selection) -> u64 {
        identity_of(&self.part(kept).changes)
    }

    fn finer(&self, kept: &Selection) -> Option<Self> {
        let part = self.part(kept);
        let lines = part.changes.iter().map(|change| change..change + 1);
        let cuts: [(PatchUnit, Vec<_>); 2] = [
            (PatchUnit::Hunk, part.hunks().collect()),
            (PatchUnit::Line, lines.collect()),
        ];
        let mut cuts = cuts
            .into_iter()
            .skip(usize::from(self.unit != PatchUnit::File));
        let (unit, units) =
            cuts.find(|(unit, units)| *unit <= self.finest && units.len() > kept.len())?;
        Some(Self {
            whole: part,
            unit,
            finest: self.finest,
            units,
        })
    }
}
