//! The search for a commit. `docs/method.md` gives the statistics.

mod bisection;
mod blame;
mod came_and_went;
mod commit_search;
mod commits;
mod conclusion;
mod cost;
mod doubts;
mod failure_kinds;
mod findings;
mod further_steps;
mod model;
mod next_trial;
mod plan;
mod run_history;
mod stage;
mod stakes;
mod step_back;
mod strides;
mod summary;
mod test_results;
mod tossing;
mod trial;
mod warning;
mod workers;

pub use bisection::Conclusion;
pub use commit_search::{CommitSearch, Event, FollowUp, Reason};
pub use commits::{Commits, Index, Lookup, Role};
pub use doubts::DoubtfulEnd;
pub use findings::{Findings, Named, Outlook, TestFinding};
pub use model::Side;
pub use plan::{
    Confirm, Measure, MinChange, Plan, Question, Scope, Steps, Stretch, Watched, Weights,
};
pub use strides::{first_parent_line, stride_of};
pub use test_results::{Test, TestNames, TestResults};
pub use tossing::Confirmation;
pub use trial::{Bet, Pair, Purpose, Tossed, Trial};
pub use warning::{Burst, Warning};
pub use workers::Crowded;
