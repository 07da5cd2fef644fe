//! Spectrum-based fault localization: what do failing runs do that passing runs do not?

mod changes;
mod command;
mod coverage;
mod formula;
mod gather;
mod inputs;
mod log_folder;
mod logs;
mod outcomes;
mod ranking;
mod render;
mod source_text;
mod sources;
mod spectrum;

pub use command::LocateArgs;
pub use formula::{Counts, Formula};
pub use gather::{TestCommand, is_cargo_test};
pub use log_folder::read_ends;
pub use logs::Logs;
pub use outcomes::TestOutcomes;
pub use ranking::{FailedSpan, Ranking, Suspect, SuspectKind};
pub use sources::Sources;
pub use spectrum::Spectrum;
