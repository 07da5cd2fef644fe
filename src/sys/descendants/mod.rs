//! Starting a worker's commands, and ending them with every process that they started.
//!
//! Both systems offer the same methods; `unix.rs` describes them.

#[cfg(unix)]
mod process_table;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub use unix::{Descendants, Running};
#[cfg(windows)]
pub use windows::{Descendants, Running};
