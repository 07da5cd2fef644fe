//! What every command that runs a probe has in common: it opens or resumes its stored runs, makes
//! more within its budget until a signal stops it, and shows how it is getting on.
//!
//! A [`Session`] makes the runs. A [`StoredSearch`] adds a journal to it, for the commands that
//! store nothing but runs. What is special to a command is its [`Inquiry`].

mod hangs;
mod options;
mod running;
mod stored;
mod stored_subject;
mod totals;

pub use hangs::{HANG, LEAST_PATIENCE, count_hang, hang_seconds};
pub use options::resolve_options;
pub use running::{Inquiry, Session};
pub use stored::{Fingerprint, Identity, LockedFolder, StoredSearch};
pub use totals::Totals;
