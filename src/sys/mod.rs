//! All that differs between operating systems.

pub mod base64;
pub mod clock;
pub mod descendants;
pub mod files;
pub mod process_table;
pub mod signals;
