//! Ranges, diffs, patches and checkouts: the only user of git2 and of the git program.
//!
//! libgit2 reads revisions, commits and the graph. The git program does every checkout, and the
//! reading wherever libgit2 cannot open the repository or would misread it.

pub mod bisect_log;
mod bisect_session;
pub mod changes;
mod checkout;
mod commit;
pub mod dates;
mod files;
mod folders;
pub mod forge;
mod git;
mod graph;
mod pathspec;
pub mod pull_requests;
mod range;
mod repository;
mod reverts;
mod revisions;
mod sample;
mod shallow;
mod stand_ins;
#[cfg(test)]
mod tests;
pub mod transfer;
pub mod tree_files;

pub use bisect_session::BisectSession;
pub use checkout::{Checkout, Overlay, Switched, empty_submodule_in};
pub use commit::LONGEST_SUBJECT;
pub use files::FileStatus;
pub use repository::Repo;
pub use sample::{SampleCommit, create_sample};
pub use stand_ins::TreeEntry;
