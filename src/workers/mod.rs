//! Where trials run: local threads, launched workers or the simulator.

pub mod carry;
pub mod driver;
mod edits;
pub mod launched;
mod local;
mod pins;
mod plan;
mod pool;
pub mod probe_setup;
pub mod session;
pub mod simulated;
mod stop;
pub mod trace_ids;
mod trial_runner;
mod turns;

pub use pool::{WorkerEvent, Workers};
