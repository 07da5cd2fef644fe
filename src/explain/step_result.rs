//! What one step reports.

use anyhow::Result;

use crate::bisect::report::Experiment;

/// What a step that ran did and saw.
pub struct StepResult {
    pub experiment: String,
    pub result: String,
    pub detail: Option<String>,
}

/// An error says why the step could not run.
pub fn step(name: &str, hypothesis: &str, outcome: Result<StepResult>) -> Experiment {
    let ran = outcome.is_ok();
    let outcome = outcome.unwrap_or_else(|error| StepResult {
        experiment: String::new(),
        result: format!("{error:#}"),
        detail: None,
    });
    Experiment {
        step: name.into(),
        hypothesis: hypothesis.into(),
        experiment: outcome.experiment,
        result: outcome.result,
        ran,
        detail: outcome.detail,
    }
}
