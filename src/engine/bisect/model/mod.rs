//! The one model: which commit is the culprit, what the rates are, and what the machine is doing.
//!
//! [`Evidence`] holds the runs, and a [`Posterior`] weighs every hypothesis against them. The model
//! chooses the runs and makes the coin's guesses. Whom a search may name is for the coin to say, so
//! a model that is wrong costs only time.

mod evidence;
mod forecast;
mod gaps;
mod graph;
mod hypotheses;
mod machine;
mod posterior;
mod prior;
mod rates;
mod values;
mod worst_case;

pub use evidence::{Evidence, Place, Side};
pub use forecast::Forecast;
pub use graph::{Graph, Kind, Node};
pub use hypotheses::Model;
pub use machine::{Cause, Horizon, MachineRun};
pub use posterior::{Posterior, Prospect, RUNS_AT_A_FAILING_END};
pub use rates::{Chance, Chances};
pub use worst_case::angle;
