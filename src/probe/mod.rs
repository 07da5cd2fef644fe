//! One run of the user's command, and the outcome that it stands for.

mod spec;

pub use spec::*;
