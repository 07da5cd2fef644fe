//! What a failure is recognised by.

mod kind;
mod rules;
#[cfg(test)]
mod tests;
mod words;

pub use kind::{kind_of_error, signature};
pub use words::without_data;
