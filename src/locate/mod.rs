//! Spectrum-based fault localization: what do failing runs do that passing runs do not?

pub mod changes;
pub mod coverage;
mod formula;
pub mod logs;
mod outcomes;
mod ranking;
pub mod shell;
pub mod source;
mod spectrum;

pub use formula::{Counts, Formula};
pub use outcomes::Outcomes;
pub use ranking::{FailedSpan, Kind, Ranking, Suspect};
pub use spectrum::Spectrum;
