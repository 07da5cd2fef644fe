//! Carrying a test back to commits that lack it.
