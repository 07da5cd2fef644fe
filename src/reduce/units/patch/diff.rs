//! Some of the changes of a patch.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;

use super::parse::{self, FileChange, HunkStep};
use super::write::{self, KeptHunk};
use crate::engine::reduce::Selection;

#[derive(Clone)]
pub struct Diff {
    all: Rc<[FileChange]>,
    /// A change is a changed line, or something done to a whole file.
    pub changes: Selection,
}

/// The files before a change, or after it.
#[derive(Clone, Copy, PartialEq)]
pub enum DiffSide {
    Old,
    New,
}

/// The changed lines of one file that are not blank, numbered as the whole patch has them.
pub struct ChangedLines {
    pub path: String,
    pub lines: BTreeSet<u32>,
}

impl Diff {
    pub fn parse(patch: &[u8]) -> Result<Self> {
        let all: Rc<[FileChange]> = parse::files(patch)?.into();
        let changes = all.iter().map(|file| file.changes.clone()).collect();
        Ok(Self { all, changes })
    }

    pub(super) fn with_only(&self, changes: Selection) -> Self {
        let all = Rc::clone(&self.all);
        Self { all, changes }
    }

    fn touched_files(&self) -> impl Iterator<Item = &FileChange> {
        self.all
            .iter()
            .filter(|file| self.changes.overlaps(&file.changes))
    }

    /// All the changes of each file that this touches.
    pub(super) fn files(&self) -> impl Iterator<Item = Range<usize>> {
        self.touched_files().map(|file| file.changes.clone())
    }

    /// All the changes of each hunk that this touches. What is done to a whole file is a hunk too.
    pub(super) fn hunks(&self) -> impl Iterator<Item = Range<usize>> {
        let hunks = self.touched_files().flat_map(|file| {
            let first = file.changes.start;
            let hunks = file.hunks.iter().map(|hunk| hunk.changes.clone());
            file.action
                .map(|_| first..first + 1)
                .into_iter()
                .chain(hunks)
        });
        hunks.filter(|hunk| !hunk.is_empty() && self.changes.overlaps(hunk))
    }

    /// All the other changes of the patch.
    pub fn rest(&self) -> Self {
        let all: Selection = self.all.iter().map(|file| file.changes.clone()).collect();
        self.with_only(all.without(&self.changes))
    }

    pub fn widened_to_hunks(&self) -> Self {
        self.with_only(self.hunks().collect())
    }

    /// The patch for `git apply`, and its hunks.
    pub fn render(&self) -> (Vec<u8>, Vec<KeptHunk>) {
        let (mut patch, mut hunks) = (Vec::new(), Vec::new());
        for file in self.touched_files() {
            write::file(file, &self.changes, &mut patch, &mut hunks);
        }
        (patch, hunks)
    }

    /// The lines that this removes from the old side, or adds to the new one.
    pub fn lines(&self, side: DiffSide) -> Vec<ChangedLines> {
        let of_file = |file: &FileChange| {
            let mut lines = BTreeSet::new();
            for hunk in &file.hunks {
                let on_side = hunk.steps.iter().filter_map(|step| match step {
                    HunkStep::Context(line) => Some((line, false)),
                    HunkStep::Change { change, old, new } => {
                        let line = [old, new][side as usize].as_ref()?;
                        Some((line, self.changes.contains(*change)))
                    }
                });
                for ((line, is_kept), number) in on_side.zip(hunk.offsets[side as usize] + 1..) {
                    lines.extend(
                        (is_kept && !line.trim_ascii().is_empty()).then_some(number as u32),
                    );
                }
            }
            let path = file.paths[side as usize].clone();
            (!lines.is_empty()).then_some(ChangedLines { path, lines })
        };
        self.touched_files().filter_map(of_file).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_knows_its_lines_and_the_hunks_that_it_is_from() {
        let header = "diff --git a/x b/x\n--- a/x\n+++ b/x\n";
        let second = "@@ -9,1 +10,2 @@\n-d\n+e\n+f\n";
        let whole = [header, "@@ -1 +1,2 @@\n-a\n+b\n+c\n", second].concat();
        let part = Diff::parse(whole.as_bytes())
            .unwrap()
            .with_only(Selection::one(5));
        assert_eq!(part.lines(DiffSide::New)[0].lines, [11].into());
        assert!(part.lines(DiffSide::Old).is_empty());
        let widened = part.widened_to_hunks().render().0;
        assert_eq!(
            widened,
            (header.to_owned() + &second.replace("+10", "+9")).as_bytes()
        );
    }
}
