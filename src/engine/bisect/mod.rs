//! The search for a commit. `docs/method.md` gives the statistics.

mod assumption_checks;
mod bisection;
mod blame;
mod build_comparison;
mod choice;
mod commit_search;
mod commits;
mod confirming;
mod cost;
mod evidence;
mod failure_kinds;
mod findings;
mod further_steps;
mod gaps;
mod graph;
mod levels;
mod next_trial;
mod plan;
mod posterior;
mod prior;
mod rates;
mod run_history;
mod shortlist;
mod stage;
mod stakes;
mod step_back;
mod strides;
mod summary;
mod test_results;
mod trial;
mod trust;
mod values;
mod warning;
mod worker_checks;
mod worker_comparison;
mod worst_case;

pub use assumption_checks::DoubtfulEnd;
#[cfg(test)]
pub use bisection::Bisection;
pub use bisection::Conclusion;
pub use commit_search::{CommitSearch, Event, FollowUp, Reason};
pub use commits::{Commits, Index, Lookup, Role};
pub use confirming::Confirmation;
pub use evidence::Side;
pub use findings::{Findings, Named, Outlook, TestFinding};
pub use plan::{
    Confirm, Measure, MinChange, Plan, Question, Scope, Steps, Stretch, Watched, Weights,
};
pub use strides::first_parent_line;
pub use test_results::{Test, TestNames, TestResults};
pub use trial::{Pair, Purpose, Tossed, Trial};
pub use warning::{Burst, Warning};
