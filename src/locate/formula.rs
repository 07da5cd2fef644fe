//! From four counts to a score.

use serde::{Deserialize, Serialize};

/// How many failing and passing runs executed a line, and how many did not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub ef: u64,
    pub ep: u64,
    pub nf: u64,
    pub np: u64,
}

impl Counts {
    /// The counts of not executing it.
    pub fn inverse(self) -> Self {
        Self {
            ef: self.nf,
            ep: self.np,
            nf: self.ef,
            np: self.ep,
        }
    }

    /// Whether a larger share of failing runs than of passing runs executed it.
    pub fn leans_to_failure(self) -> bool {
        self.ef * self.np > self.ep * self.nf
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Formula {
    #[default]
    Ochiai,
    Tarantula,
    Dstar,
}

impl Formula {
    /// DStar's score where it divides by zero. JSON has no infinity.
    pub const UNBOUNDED: f64 = f64::MAX;

    pub fn name(self) -> &'static str {
        match self {
            Self::Ochiai => "Ochiai",
            Self::Tarantula => "Tarantula",
            Self::Dstar => "DStar",
        }
    }

    /// Each is one division of whole numbers, so that rounding never splits a tie.
    pub fn score(self, Counts { ef, ep, nf, np }: Counts) -> f64 {
        let ratio = |above: u64, below: u64| above as f64 / below as f64;
        let (failed, passed) = (ef + nf, ep + np);
        match self {
            _ if ef == 0 => 0.0,
            Self::Ochiai => ratio(ef * ef, failed * (ef + ep)).sqrt(),
            Self::Tarantula if passed == 0 => 1.0,
            Self::Tarantula => ratio(ef * passed, ef * passed + ep * failed),
            Self::Dstar if ep + nf == 0 => Self::UNBOUNDED,
            Self::Dstar => ratio(ef * ef, ep + nf),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Formula::{Dstar, Ochiai, Tarantula};
    use super::*;

    #[test]
    fn scores_match_worked_examples() {
        for ([ef, ep, nf, np], expected) in [
            ([1, 1, 0, 4], [0.5f64.sqrt(), 5.0 / 6.0, 1.0]),
            ([2, 6, 2, 2], [2.0 / 32f64.sqrt(), 0.4, 0.5]),
            ([3, 0, 0, 5], [1.0, 1.0, f64::MAX]),
            ([1, 0, 3, 0], [0.5, 1.0, 1.0 / 3.0]),
            ([0, 0, 2, 2], [0.0, 0.0, 0.0]),
        ] {
            for (formula, expected) in [Ochiai, Tarantula, Dstar].into_iter().zip(expected) {
                let score = formula.score(Counts { ef, ep, nf, np });
                assert!((score - expected).abs() < 1e-12, "{formula:?} {score}");
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn one_more_failing_run_never_lowers_a_score(
            ef in 0..50u64, ep in 0..50u64, nf in 0..50u64, np in 0..50u64,
        ) {
            for formula in [Ochiai, Tarantula, Dstar] {
                let before = formula.score(Counts { ef, ep, nf: nf + 1, np });
                let after = formula.score(Counts { ef: ef + 1, ep, nf, np });
                prop_assert!(0.0 <= before && before <= after && after.is_finite());
            }
        }

        #[test]
        fn equal_fractions_tie_exactly(ef in 1..300u64, ep in 0..300u64, times in 2..9u64) {
            let counts = |ef, ep| Counts { ef, ep, nf: 3000 - ef, np: 90_000 - ep };
            let scaled = counts(ef * times, (ef + ep) * times * times - ef * times);
            prop_assert_eq!(Ochiai.score(counts(ef, ep)), Ochiai.score(scaled));
            let scaled = counts(ef * times, ep * times);
            prop_assert_eq!(Tarantula.score(counts(ef, ep)), Tarantula.score(scaled));
        }
    }
}
