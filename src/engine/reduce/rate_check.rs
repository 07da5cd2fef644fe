//! Compares the result's failure rate with the input's.
//!
//! A probe that also fails without the bug lets needed units go by chance. The reduction then
//! slides down to nothing, or to something that hardly fails, and that is what this looks for.

use crate::engine::stats::{Tally, ln_evidence_of_difference};

/// The rates are called different at odds of about 200 to 1.
const LN_ODDS: f64 = 5.3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RateComparison {
    RunInput,
    RunResult,
    Alike,
    Rarer,
}

pub fn compare_rates(input: Tally, result: Tally, result_is_empty: bool) -> RateComparison {
    if input.rate() > result.rate() && ln_evidence_of_difference(input, result) >= LN_ODDS {
        return RateComparison::Rarer;
    }
    let enough = if result_is_empty {
        let steady = result.passes == 0 && result.failures >= 5;
        steady || result.failures >= 30 || result.runs() >= 400
    } else {
        let suspicious = input.rate() > 1.5 * result.rate() + 0.1;
        // A result that has hardly failed again is the likeliest to have failed by chance.
        let unconfirmed = result.failures < 2 || (result.failures == 2 && result.passes >= 30);
        input.runs()
            >= match (unconfirmed, suspicious) {
                (true, _) => 200,
                (_, true) => 60,
                _ => 8,
            }
    };
    if enough {
        RateComparison::Alike
    } else if input.runs() <= result.runs() {
        RateComparison::RunInput
    } else {
        RateComparison::RunResult
    }
}
