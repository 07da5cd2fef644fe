//! Giving each checkout the project's dependencies, and keeping the probe out of the user's tree.
//!
//! `detection` decides once what checkouts need, as a `plan`. The rest carries that out on a worker.

mod cargo_packages;
mod copying;
mod dependencies;
mod detection;
mod guessed_builds;
mod lock_files;
mod neighbours;
mod node_packages;
mod own_packages;
mod plan;
mod python_imports;
mod python_scripts;
mod relocation;
mod setup_cache;
mod shelf;
mod todays_code;
mod variables;

pub use dependencies::Dependencies;
pub use detection::{Findings, UserTree, detect};
pub use guessed_builds::GuessedBuild;
pub use lock_files::python_name;
pub use plan::{EnvironmentPlan, Link, LinkKind, Setup};
pub use python_imports::PythonImports;
pub use relocation::portable_target;
pub use variables::{moved_word, point_at_checkout};
