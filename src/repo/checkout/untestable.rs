//! The error that skips a commit, where any other stops the search.

/// An error that lies with one commit, not with the machine or the repository.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Untestable(pub String);
