//! The search for a commit. No files, processes, clocks or git.

mod commits;

pub use commits::{Commits, Index, Role};
