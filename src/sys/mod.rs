//! All that differs between operating systems.

pub mod base64;
pub mod clock;
pub mod descendants;
pub mod files;
pub mod locks;
pub mod machine;
pub mod opens;
pub mod paths;
pub mod permissions;
pub mod process;
pub mod scratch;
pub mod secrets;
pub mod signals;
