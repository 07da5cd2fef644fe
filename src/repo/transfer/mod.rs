//! Carrying commits to a machine that shares no file system with the repository.
//!
//! The sender makes packs of what the receiver lacks; the receiver keeps them in a bare
//! repository of its own, laid out so that checkouts find submodules in it as in any clone.

mod messages;
mod mirror;
mod sender;

pub use messages::{KnownCommits, Origin, PackHeader};
pub use mirror::{Mirror, remove_mirrors};
