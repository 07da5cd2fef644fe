//! The search for a commit. No files, processes, clocks or git.
//!
//! `docs/method.md` gives the statistics.

mod assumption_checks;
mod choice;
mod commits;
mod cost;
mod evidence;
mod graph;
mod levels;
mod posterior;
mod prior;
mod rates;
mod run_history;
mod search;
mod shortlist;
mod stage;
mod step_back;
mod summary;
mod worker_checks;
mod worker_comparison;
mod worst_case;

pub use assumption_checks::DoubtfulEnd;
pub use commits::{Commits, Index, Lookup, Role};
pub use evidence::Side;
pub use posterior::Question;
pub use prior::Weights;
pub use search::{Bisection, Conclusion, Plan, Scope};
pub use step_back::ladder;
