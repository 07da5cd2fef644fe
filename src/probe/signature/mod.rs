//! What a failure is recognised by.

mod kind;
mod rules;
#[cfg(test)]
mod tests;
mod words;

pub use kind::{
    error_of_case, failed_before_tests, kind_of_error, same_signature, signature, signature_of_case,
};
pub use rules::lacks_a_name;
pub use words::without_data;
