//! `bisect.toml` and flags, resolved once into checked settings.

mod file;
pub mod flags;
mod options;
mod values;

pub use file::{FILE_NAME, resolve};
pub use options::{Find, Options};
pub use values::*;
