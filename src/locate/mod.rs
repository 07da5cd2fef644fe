//! Spectrum-based fault localization: what do failing runs do that passing runs do not?

mod args;
pub mod changes;
pub mod command;
pub mod coverage;
mod formula;
pub mod gather;
mod inputs;
pub mod log_folder;
pub mod logs;
mod outcomes;
mod ranking;
mod render;
pub mod shell;
pub mod source;
mod sources;
mod spectrum;

pub use args::LocateArgs;
pub use formula::{Counts, Formula};
pub use outcomes::Outcomes;
pub use ranking::{FailedSpan, Kind, Ranking, Suspect};
pub use render::table;
pub use sources::Sources;
pub use spectrum::Spectrum;
