//! A commit's patch as units. Any part of it is a valid patch.

mod diff;
mod parse;
mod units;
mod write;

pub use diff::{ChangedLines, Diff, DiffSide};
pub use units::{Patch, PatchUnit};
pub use write::CONTEXT_LINES;
