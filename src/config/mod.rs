//! `bisect.toml` and flags, resolved once into checked settings.
//!
//! An option is declared once, as a field of a group in `groups/`. That gives it a flag, a key, a
//! default and, for a switch, a flag that turns it off.

mod file;
pub mod flags;
mod groups;
mod options;
mod values;

pub use file::{FILE_NAME, resolve};
pub(crate) use flags::flags;
pub use groups::*;
pub use options::Options;
pub use values::*;
