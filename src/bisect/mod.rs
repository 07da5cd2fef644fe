//! The search for a commit. No files, processes, clocks or git.
//!
//! `docs/method.md` gives the statistics.

mod audit;
mod choice;
mod commits;
mod cost;
mod crew;
mod doubts;
mod evidence;
mod graph;
mod ladder;
mod ledger;
mod levels;
mod posterior;
mod prior;
mod rates;
mod search;
mod shortlist;
mod stage;
mod summary;
mod worst_case;

pub use commits::{Commits, Index, Lookup, Role};
pub use doubts::DoubtfulEnd;
pub use evidence::Side;
pub use ladder::ladder;
pub use posterior::Question;
pub use prior::Weights;
pub use search::{Bisection, Conclusion, Plan, Scope};
