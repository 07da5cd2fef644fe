//! How a carried test failed to fit a commit, in a form that is the same at other commits.

use std::path::Path;

use regex::regex;

use crate::engine::search::{FailedCase, Outcome};
use crate::probe::{Probed, failed_before_tests, has_known_form, lacks_a_name};

#[derive(PartialEq)]
pub enum Misfit {
    Cases(Vec<FailedCase>),
    /// An error that came before any case, without its numbers.
    Error(String),
}

impl Misfit {
    /// `None` if the output does not tell, so that two such runs may have nothing in common.
    pub fn of_run(probed: &Probed, checkout: &Path) -> Option<Self> {
        let cases = &probed.seen.failed_cases;
        match probed.outcomes.as_deref().ok()? {
            _ if !cases.is_empty() => Some(Self::Cases(cases.clone())),
            [Outcome::Fail { signature }] if lacks_a_name(signature) => {
                Some(Self::of_error(signature))
            }
            // Any other signature leaves out the names, which the line of the error still has.
            [Outcome::Fail { signature }] if failed_before_tests(signature) => {
                let line = probed.ran.first_error(checkout);
                Some(Self::of_error(&format!("{signature} {line}")))
            }
            _ => None,
        }
    }

    pub fn of_build(reason: &str) -> Option<Self> {
        has_known_form(reason).then(|| Self::of_error(reason))
    }

    fn of_error(error: &str) -> Self {
        Self::Error(regex!(r"\b\d+").replace_all(error, "").into_owned())
    }
}
