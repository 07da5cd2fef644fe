//! Carrying a test back to older commits.
