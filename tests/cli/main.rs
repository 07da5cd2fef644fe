//! End-to-end tests: the real binary, real git repositories, real processes.

mod reduce;

mod bisecting;
mod support;

mod explain;
mod locate;
mod locate_logs;

mod ready_probes;

mod git_bisect;
mod hot_fixes;
mod in_place;
mod repositories;
mod setup;
mod snapshots;

mod ci;

mod reports;

mod terminal;

mod probing;
