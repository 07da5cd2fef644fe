//! The commands that search for a commit.

mod by_hand;
mod demo;
mod explaining;
mod git_log;
mod look;
mod notes;
mod place;
mod plan;
mod result;
mod run;
mod running;
mod session;
mod simulate;
mod simulation;
mod stored;
#[cfg(test)]
mod tests;
mod watch;

pub use by_hand::{say, start, undo};
pub use demo::demo;
pub use git_log::{log, replay};
pub use look::{current_report, reset, status};
pub use place::Typed;
pub use run::{resume, run};
pub use simulate::simulate;
pub use stored::Word;
