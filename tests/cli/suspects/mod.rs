//! Ranking suspects, and searching with hints.
