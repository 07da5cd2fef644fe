//! Ranking commits by what they share with a failure.
