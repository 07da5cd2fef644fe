//! Where trials run: local threads, launched workers or the simulator.

pub mod driver;
mod edits;
pub mod launched;
mod local;
mod plan;
mod pool;
pub mod probe_setup;
pub mod simulated;
mod stop;
pub mod trace_ids;
mod trial_runner;

pub use pool::{Event, Workers};
