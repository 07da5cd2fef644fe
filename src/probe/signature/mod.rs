//! What a failure is recognised by.

mod kind;
mod rules;
#[cfg(test)]
mod tests;
mod words;

pub use kind::{failed_before_tests, kind_of_error, same_signature, signature, signature_of_case};
pub use rules::{error_of_case, has_known_form, lacks_a_name};
pub use words::{plain_lines, telling_lines, without_data};
