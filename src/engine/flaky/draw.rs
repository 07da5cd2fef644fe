//! The experiment by coin for several subjects that share one control.
//!
//! A draw picks the control or one of the subjects, each with the same chance. A draw of the
//! control counts in every subject's experiment. Among the draws that one experiment sees, its two
//! sides are then equally likely, which is all that its guarantee needs.

use crate::engine::confirm::{Experiment, Guess, Reading, Toss};

/// Random numbers that depend only on the search's seed and on `number`.
pub fn random(seed: u64, number: u64) -> fastrand::Rng {
    // Another constant than that of the runs' seeds, so that no probe can follow the draws.
    let base = fastrand::Rng::with_seed(seed ^ 0xA076_1D64_78BD_642F).u64(..);
    fastrand::Rng::with_seed(base ^ number.wrapping_mul(0xD1B5_4A32_D192_ED03))
}

/// One of `subjects`, or `None` for the control.
pub fn draw<T>(seed: u64, number: u64, subjects: &[T]) -> Option<&T> {
    subjects.get(random(seed, number).u64(..=subjects.len() as u64) as usize)
}

/// Settles the bet on one draw. `failed` has an entry for each of its runs.
pub fn settle(experiment: &mut Experiment, on_subject: bool, failed: &[bool], guess: Guess) {
    let toss = Toss {
        on_subject,
        ..Toss::new(0, experiment.tosses, failed.len() as u32, false)
    };
    for &failed in failed {
        experiment.observe(toss, Some(Reading::Failed(failed)), || guess);
        if experiment.unfinished().next().is_none() {
            break;
        }
    }
}
