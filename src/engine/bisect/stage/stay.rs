//! What a stay of some runs on one commit would tell about the culprit.
//!
//! Under each hypothesis the commit's failure rate is itself in doubt, because the rates are not
//! known and a build may be lucky. So the number of failures in a stay follows a beta-binomial law,
//! and a long stay tells less than so many single runs would.

use crate::engine::bisect::model::Chance;
use crate::engine::stats::entropy_term;

/// Numbers of failures are put into so many groups. More would cost time and choose no better.
const GROUPS: usize = 8;

/// The chance of each group.
type Law = [f64; GROUPS];

/// What each hypothesis expects of a stay on a commit without the culprit, and on one with it.
pub struct Stay {
    pub runs: u32,
    laws: Vec<[Law; 2]>,
    entropies: Vec<[f64; 2]>,
}

impl Stay {
    pub fn new(runs: u32, chances: &[[Chance; 2]]) -> Self {
        let groups = Vec::from_iter((0..=runs).map(|failures| group_of(failures, runs)));
        let laws = Vec::from_iter(chances.iter().map(|it| it.map(|side| law(side, &groups))));
        Self {
            runs,
            entropies: laws.iter().map(|it| it.each_ref().map(entropy)).collect(),
            laws,
        }
    }

    /// The mutual information with the hypothesis, in nats. `contains` has each hypothesis' chance
    /// that the commit contains the culprit.
    pub fn information(&self, weights: &[f64], contains: &[f64]) -> f64 {
        let (mut all, mut noise) = ([0.0; GROUPS], 0.0);
        let hypotheses = weights.iter().zip(contains);
        for ((weight, share), (laws, entropies)) in
            hypotheses.zip(self.laws.iter().zip(&self.entropies))
        {
            let with = weight * share;
            let without = weight - with;
            for group in 0..GROUPS {
                all[group] += without * laws[0][group] + with * laws[1][group];
            }
            noise += without * entropies[0] + with * entropies[1];
        }
        (entropy(&all) - noise).max(0.0)
    }
}

/// No failure and no pass each have a group. The others are narrow at low rates, where a few
/// failures tell the most.
fn group_of(failures: u32, runs: u32) -> usize {
    if failures == runs {
        return GROUPS - 1;
    }
    let by_rate = (f64::from(failures) / f64::from(runs)).sqrt() * (GROUPS - 2) as f64;
    (by_rate.ceil() as usize).min(failures as usize)
}

/// `groups` has the group of each number of failures.
fn law(chance: Chance, groups: &[usize]) -> Law {
    let runs = groups.len() - 1;
    let mut law = [0.0; GROUPS];
    if runs == 1 || chance.mean <= 0.0 || chance.mean >= 1.0 {
        (law[0], law[GROUPS - 1]) = (1.0 - chance.mean, chance.mean);
        return law;
    }
    let (a, b) = chance.shapes();
    // Each term follows from the one before. The first is arbitrary, as the sum is taken out.
    let mut term = 1e-300;
    for (failures, &group) in groups.iter().enumerate() {
        law[group] += term;
        let (failures, passes) = (failures as f64, (runs - failures) as f64);
        term *= passes * (a + failures) / ((failures + 1.0) * (b + passes - 1.0));
    }
    let total: f64 = law.iter().sum();
    law.map(|chance| chance / total)
}

fn entropy(law: &Law) -> f64 {
    law.iter().map(|&chance| entropy_term(chance)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a stay tells of two even hypotheses: that the commit never fails, and this.
    fn told(runs: u32, mean: f64, square: f64) -> f64 {
        let sides = [Chance::exactly(0.0), Chance { mean, square }];
        Stay::new(runs, &[sides; 2]).information(&[0.5; 2], &[0.0, 1.0]) / 2.0_f64.ln()
    }

    #[test]
    fn a_long_stay_settles_a_known_rate_but_not_a_build_that_may_be_lucky() {
        // Both fail half of all runs: the first in every build, and the second in half of the builds.
        assert_eq!(told(1, 0.5, 0.25), told(1, 0.5, 0.5));
        assert!(told(27, 0.5, 0.25) > 0.999);
        assert!(told(27, 0.5, 0.5) < 1.01 * told(1, 0.5, 0.5));
    }
}
