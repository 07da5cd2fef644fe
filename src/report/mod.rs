//! One result value, and the formats that it is rendered in.

mod model;

pub use model::*;
