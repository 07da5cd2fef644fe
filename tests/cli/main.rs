//! End-to-end tests: the real binary, real git repositories, real processes.

mod bisecting;
mod ci;
mod environment;
mod explain;
mod flaky;
mod git_bisect;
mod hot_fixes;
mod in_place;
mod judging;
mod layers;
mod locate;
mod locate_logs;
mod probing;
mod ready_probes;
mod reduce;
mod release;
mod reports;
mod repositories;
mod safety;
mod setup;
mod snapshots;
mod support;
mod terminal;
