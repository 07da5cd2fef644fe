//! The few failure rates that runs could tell apart, among the many that hypotheses expect.
//!
//! While all tested commits fail alike, one hypothesis takes that for the new rate and another for
//! the old. A commit that has the culprit under the first, and not under the second, settles nothing.

use super::worst_case::angle;

const MOST_LEVELS: usize = 8;

/// Rates are at one level if they differ by less than this share of the expected change.
const TOLERANCE: f64 = 1.0 / 3.0;

/// For each hypothesis, the level of a commit without the culprit, and with it.
pub struct Levels(Vec<[usize; 2]>);

impl Levels {
    /// The last hypothesis is that nothing changed.
    pub fn of(rates: &[[f64; 2]], weights: &[f64]) -> Self {
        let angles: Vec<[f64; 2]> = rates.iter().map(|pair| pair.map(angle)).collect();
        let changed = &weights[..weights.len() - 1];
        let changes = angles.iter().zip(changed);
        let changes = changes.map(|([old, new], weight)| weight * (new - old).abs());
        let reach = TOLERANCE * changes.sum::<f64>() / changed.iter().sum::<f64>();

        let mut likeliest_first = Vec::from_iter(0..rates.len());
        likeliest_first.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
        let mut centres: Vec<f64> = Vec::new();
        let mut level = |angle: f64| {
            let distances = centres.iter().map(|centre| (centre - angle).abs());
            match distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)) {
                Some((level, distance)) if distance <= reach || centres.len() == MOST_LEVELS => {
                    level
                }
                _ => {
                    centres.push(angle);
                    centres.len() - 1
                }
            }
        };
        let mut levels = vec![[0; 2]; rates.len()];
        for hypothesis in likeliest_first {
            levels[hypothesis] = angles[hypothesis].map(&mut level);
        }
        Self(levels)
    }

    /// What the level of a commit would tell, in nats, given each hypothesis' weight and its chance
    /// that the commit contains the culprit.
    pub fn information(&self, weights: &[f64], contains: &[f64]) -> f64 {
        let mut chances = [0.0; MOST_LEVELS];
        for ((weight, share), &[without, with]) in weights.iter().zip(contains).zip(&self.0) {
            chances[without] += weight * (1.0 - share);
            chances[with] += weight * share;
        }
        let possible = chances.iter().filter(|&&chance| chance > 0.0);
        possible.map(|chance| -chance * chance.ln()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_that_fails_alike_under_two_hypotheses_tells_nothing() {
        let weights = [0.5, 0.5, 0.0];
        let levels = Levels::of(&[[0.0, 0.2], [0.21, 1.0], [0.2, 0.2]], &weights);
        assert_eq!(levels.information(&weights, &[1.0, 0.0, 0.0]), 0.0);
        assert_eq!(levels.information(&weights, &[1.0, 1.0, 0.0]), 2.0_f64.ln());
    }
}
