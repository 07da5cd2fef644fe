//! `flaky`, `polluter`, and searches under a condition.
