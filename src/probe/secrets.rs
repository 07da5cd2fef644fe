//! The credentials among a run's variables.

pub use crate::sys::secrets::Secrets;
