//! A commit's patch as files, then hunks, then changed lines. Any part of it is a valid patch.

mod parse;
mod write;

use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;

use crate::engine::reduce::{Selection, Units, identity_of};
pub use write::Part;

/// The context that a patch must come with, and that its parts are given.
pub const CONTEXT_LINES: usize = 3;

/// With its line break, if it has one.
type Line = Vec<u8>;

enum Step {
    Context(Line),
    /// A line added, removed or replaced. `change` numbers it among all of the patch.
    Change {
        change: usize,
        old: Option<Line>,
        new: Option<Line>,
    },
}

struct Hunk {
    /// How many lines of the old file lie before it.
    old_offset: usize,
    steps: Vec<Step>,
    changes: Range<usize>,
}

struct FileChange {
    path: String,
    /// What the header does, if that is a change of its own: "rename", "delete".
    action: Option<&'static str>,
    /// All that comes before `---`; for a change that cannot be split, all of it.
    header: Vec<u8>,
    /// What follows `---` and `+++`.
    labels: [Vec<u8>; 2],
    hunks: Vec<Hunk>,
    /// The header's own change comes first.
    changes: Range<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Grain {
    File,
    Hunk,
    Line,
}

pub struct Patch {
    files: Rc<[FileChange]>,
    grain: Grain,
    /// The changes of each unit.
    units: Vec<Range<usize>>,
}

impl Patch {
    pub fn new(diff: &[u8]) -> Result<Self> {
        let files: Rc<[FileChange]> = parse::files(diff)?.into();
        let units = files.iter().map(|file| file.changes.clone()).collect();
        let by_file = Self {
            files,
            grain: Grain::File,
            units,
        };
        // One file is no choice, and neither is one hunk.
        let finer = |patch: Self| match patch.count() {
            1 => patch.finer(&Selection::all(1)).unwrap_or(patch),
            _ => patch,
        };
        Ok(finer(by_file))
    }

    fn changes(&self, kept: &Selection) -> Selection {
        let spans = kept.iter().map(|unit| self.units[unit].clone());
        spans.collect()
    }

    /// How many lines are changed. A change to a whole file counts as one.
    pub fn size(&self, kept: &Selection) -> usize {
        self.changes(kept).len()
    }

    /// The patch for `git apply`, and its hunks.
    pub fn render(&self, kept: &Selection) -> (Vec<u8>, Vec<Part>) {
        let changes = self.changes(kept);
        let (mut patch, mut parts) = (Vec::new(), Vec::new());
        for file in self
            .files
            .iter()
            .filter(|file| changes.overlaps(&file.changes))
        {
            write::file(file, &changes, &mut patch, &mut parts);
        }
        (patch, parts)
    }
}

impl Units for Patch {
    fn count(&self) -> usize {
        self.units.len()
    }

    fn noun(&self) -> &'static str {
        match self.grain {
            Grain::File => "file",
            Grain::Hunk => "hunk",
            Grain::Line => "changed line",
        }
    }

    fn identity(&self, kept: &Selection) -> u64 {
        identity_of(&self.changes(kept))
    }

    fn finer(&self, kept: &Selection) -> Option<Self> {
        let changes = self.changes(kept);
        let hunks = self.files.iter().flat_map(|file| {
            let own = file
                .action
                .map(|_| file.changes.start..file.changes.start + 1);
            own.into_iter()
                .chain(file.hunks.iter().map(|hunk| hunk.changes.clone()))
        });
        let hunks = hunks.filter(|hunk| changes.overlaps(hunk)).collect();
        let lines = changes.iter().map(|change| change..change + 1).collect();
        let mut cuts: [(Grain, Vec<_>); 2] = [(Grain::Hunk, hunks), (Grain::Line, lines)];
        let coarsest = usize::from(self.grain != Grain::File);
        let (grain, units) = cuts[coarsest..]
            .iter_mut()
            .find(|(_, units)| units.len() > kept.len())?;
        Some(Self {
            files: Rc::clone(&self.files),
            grain: *grain,
            units: std::mem::take(units),
        })
    }
}
