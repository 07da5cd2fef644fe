//! All that a search needs to run its probe: the command, the files it names, and the workers.

mod carrying;
mod named_files;
mod own_files;
mod pinning;
mod remote_payload;
mod reproduce;
mod start;
mod stored;
mod test_files;
mod uncommitted;

pub use named_files::{Ends, is_in_path};
pub use stored::ProbeSetup;
