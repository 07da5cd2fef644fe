//! All that a search needs to run its probe: the command, the files it names, and the workers.

mod carrying;
mod in_the_way;
mod named_files;
mod pinning;
mod remote_payload;
mod reproduce;
mod side_run;
mod start;
mod stored;
mod test_files;
mod uncommitted;

pub use named_files::{Ends, is_in_path};
pub use side_run::SideRun;
pub use stored::ProbeSetup;
