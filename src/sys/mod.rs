//! All that differs between operating systems.

pub mod base64;
pub mod clock;
pub mod descendants;
pub mod files;
pub mod locks;
pub mod machine;
pub mod paths;
pub mod permissions;
pub mod process;
pub mod scratch;
pub mod signals;
