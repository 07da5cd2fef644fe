//! A trace of events as units.

mod graph;
mod read;
#[cfg(test)]
mod tests;
mod units;

pub use units::{Sought, Trace};
