//! Giving each checkout the project's dependencies, and keeping the probe out of the user's tree.

mod copying;
mod dependencies;
mod lock_files;
mod plan;
mod python_imports;
mod relocation;
mod setup_cache;
mod shelf;
mod variables;

pub use dependencies::Dependencies;
pub use lock_files::{Ecosystem, lock_file_of, required_by};
pub use plan::{EnvironmentPlan, Link, LinkKind, Package, Setup};
pub use python_imports::PythonImports;
pub use relocation::portable_target;
pub use variables::{SEARCH_PATHS, point_at_checkout};
