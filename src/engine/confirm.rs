//! The experiment by coin: does a subject differ from its control, whatever the machine does?
//!
//! A coin picks the side on which a block of runs is made. From the block's results alone, the
//! experiment bets on which side that was. If the sides are alike, the results say nothing about the
//! coin, so the bets multiply the stake to 1 with a chance of at most the stake. `docs/method.md`
//! has the proof.

use super::stats::{Tally, entropy, median, spread};

/// No bet is surer than this, so one wrong bet costs a hundredfold and not everything.
const SUREST: f64 = 0.995;

/// A block ends early once its bet is this sure.
const SURE_ENOUGH: f64 = 0.97;

/// Each bet is made four ways, and the gains are averaged. The first trusts the guess. The others
/// allow that a whole block on the subject, or on the control, looks like the other side with these
/// chances, as in an outage or with an unlucky build.
const SLIPS: [(f64, f64); 4] = [(0.0, 0.0), (0.5, 0.0), (0.0, 0.4), (0.3, 0.2)];

/// The share of the stake for each of those ways. The others cost little, and save a bet whose
/// guess is far too sure.
const SHARES: [f64; 4] = [0.985, 0.005, 0.005, 0.005];

/// A longer block would gain little, and take long to finish when the search wants to go on.
const LONGEST_BLOCK: u32 = 400;

const FAIR: u8 = 2;

// These two were set with the simulator.
const DECAY: f64 = 1.2;
const STAYING_MARGIN: f64 = 1.05;

/// What one run showed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    Failed(bool),
    Value(f64),
}

/// What each side is expected to show. A wrong guess costs runs, and never the guarantee, as long
/// as it is made without looking at the coin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guess {
    Rates {
        control: f64,
        subject: f64,
    },
    Values {
        control: f64,
        subject: f64,
        spread: f64,
    },
}

impl Guess {
    /// Leaves the stake as it is, whatever the runs show.
    pub const NO_BET: Self = Self::Rates {
        control: 0.5,
        subject: 0.5,
    };

    /// From earlier readings of each side, for a subject that should read higher, or lower.
    /// `None` for numbers until both sides have been read.
    pub fn learned(control: &[Reading], subject: &[Reading], higher: bool) -> Option<Self> {
        let values = |side: &[Reading]| -> Vec<f64> {
            let value = |reading: &Reading| match *reading {
                Reading::Value(value) => Some(value),
                Reading::Failed(_) => None,
            };
            side.iter().filter_map(value).collect()
        };
        let sides = [values(control), values(subject)];
        if sides.iter().all(Vec::is_empty) {
            let [control, subject] = [control, subject].map(tally);
            return Some(Self::of_tallies(control, subject, higher));
        }
        let (control, subject) = (median(&sides[0])?, median(&sides[1])?);
        let sign = if higher { 1.0 } else { -1.0 };
        let noise = f64::midpoint(spread(&sides[0]), spread(&sides[1]));
        let step = (sign * (subject - control)).max(noise / 4.0);
        let middle = f64::midpoint(control, subject);
        let fewest = sides[0].len().min(sides[1].len()) as f64;
        Some(Self::Values {
            control: middle - sign * step / 2.0,
            subject: middle + sign * step / 2.0,
            // A few readings understate the noise.
            spread: noise + step / (2.0 * fewest + 1.0),
        })
    }

    /// Each side starts as if it had shown half a run of what is expected of it.
    pub fn of_tallies(control: Tally, subject: Tally, higher: bool) -> Self {
        let rate = |side: Tally, fails_more: bool| {
            let imagined = if fails_more { 0.4 } else { 0.1 };
            (side.failures as f64 + imagined) / (side.runs() as f64 + 0.5)
        };
        let (control, subject) = (rate(control, !higher), rate(subject, higher));
        // While the runs point the other way, nothing is bet.
        let subject = if (subject > control) == higher {
            subject
        } else {
            control
        };
        Self::Rates { control, subject }
    }

    /// Itself, unless one of its numbers is infinite or undefined.
    pub fn or_no_bet(self) -> Self {
        let sum = match self {
            Self::Rates { control, subject } => control + subject,
            Self::Values {
                control,
                subject,
                spread,
            } => control + subject + spread,
        };
        if sum.is_finite() { self } else { Self::NO_BET }
    }

    /// The log of how much likelier a failure, or a pass, is on the subject.
    pub fn ln_odds_of(self, failed: bool) -> f64 {
        self.ln_odds(Reading::Failed(failed))
    }

    /// The log of how much likelier the reading is on the subject.
    pub fn ln_odds(self, reading: Reading) -> f64 {
        match (self, reading) {
            (Self::Rates { control, subject }, Reading::Failed(failed)) => {
                let chance = |rate: f64| (if failed { rate } else { 1.0 - rate }).max(1e-9);
                (chance(subject) / chance(control)).ln()
            }
            (
                Self::Values {
                    control,
                    subject,
                    spread,
                },
                Reading::Value(value),
            ) => {
                // Student's t, so that an outlier counts for little.
                const FREEDOM: f64 = 8.0;
                let spread = spread.max(1e-4 * (subject - control).abs()).max(1e-300);
                let misfit = |level: f64| (((value - level) / spread).powi(2) / FREEDOM).ln_1p();
                let odds = (FREEDOM + 1.0) / 2.0 * (misfit(control) - misfit(subject));
                if odds.is_finite() { odds } else { 0.0 }
            }
            _ => 0.0,
        }
    }

    /// How much of the doubt about the coin one run takes away, as a rate of decay.
    fn distance(self) -> f64 {
        match self {
            Self::Rates { control, subject } => {
                let overlap =
                    (control * subject).sqrt() + ((1.0 - control) * (1.0 - subject)).sqrt();
                -overlap.max(1e-9).ln()
            }
            Self::Values {
                control,
                subject,
                spread,
            } => {
                ((subject - control) / spread.max(1e-300))
                    .powi(2)
                    .min(160.0)
                    / 8.0
            }
        }
    }

    /// The most runs in a block that give the most evidence for their time, if starting a block
    /// costs `overhead` runs.
    pub fn block_length(self, overhead: f64) -> u32 {
        best_length(std::iter::repeat(self), overhead)
    }

    /// The chance of changing sides, in quarters, and the block's length, if a change costs
    /// `switch_cost` runs and every block `overhead` more. A coin that favours staying gives less
    /// evidence for each toss, but more for each build.
    pub fn coin_and_length(self, switch_cost: f64, overhead: f64) -> (u8, u32) {
        let plan = |quarters: u8| {
            let chance = f64::from(quarters) / 4.0;
            let overhead = overhead + chance * switch_cost;
            let length = self.block_length(overhead);
            let runs = f64::from(length);
            let worth = worth(self.distance() * runs, overhead + runs);
            (entropy(chance) * worth, (quarters, length))
        };
        let (staying, fair) = (plan(1), plan(FAIR));
        if staying.0 > STAYING_MARGIN * fair.0 {
            staying.1
        } else {
            fair.1
        }
    }
}

/// The share of the doubt about the coin that a block takes away, for each unit of its time.
fn worth(distance: f64, time: f64) -> f64 {
    -(-DECAY * distance).exp_m1() / time
}

/// The length of block that gives the most evidence for its time, by a guess for each of its runs.
pub fn best_length(guesses: impl Iterator<Item = Guess>, overhead: f64) -> u32 {
    let (mut distance, mut best) = (0.0, (1, 0.0));
    for (runs, guess) in (1..=LONGEST_BLOCK).zip(guesses) {
        distance += guess.distance();
        let worth = worth(distance, overhead + f64::from(runs));
        if worth > best.1 * (1.0 + 1e-9) {
            best = (runs, worth);
        } else if runs > best.0 + 1 {
            // One run that tells little may be followed by one that tells much.
            break;
        }
    }
    best.0
}

/// The failures and passes among some readings.
pub fn tally(readings: &[Reading]) -> Tally {
    let one = |reading: &Reading| match *reading {
        Reading::Failed(failed) => Tally::of(failed),
        Reading::Value(_) => Tally::default(),
    };
    readings.iter().map(one).sum()
}

/// One toss of the coin, and the block of runs that it decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Toss {
    /// Unique within the search.
    pub number: u64,
    pub on_subject: bool,
    /// The chance that the coin gave the subject, in quarters: 1, 2 or 3.
    pub quarters: u8,
    /// The most runs that count.
    pub length: u32,
    /// Whether one run comes first that does not count, because it is cold only if the coin
    /// changed the checkout.
    pub warm_up: bool,
}

impl Toss {
    /// A toss of a fair coin.
    pub fn new(seed: u64, number: u64, length: u32, warm_up: bool) -> Self {
        Self::weighted(seed, number, FAIR, length, warm_up)
    }

    pub fn weighted(seed: u64, number: u64, quarters: u8, length: u32, warm_up: bool) -> Self {
        // Another constant than that of the runs' seeds, so that no probe can follow the coin.
        let mixed =
            fastrand::Rng::with_seed(!seed).u64(..) ^ number.wrapping_mul(0xD1B5_4A32_D192_ED03);
        Self {
            number,
            on_subject: fastrand::Rng::with_seed(mixed).u64(..) >> 62 >= u64::from(4 - quarters),
            quarters,
            length,
            warm_up,
        }
    }
}

#[derive(Clone, Debug)]
struct Block {
    toss: Toss,
    guess: Guess,
    runs: u32,
    ln_odds: f64,
}

impl Block {
    /// The chance that the block ran on the subject, by the readings and the coin's weight alone.
    fn bet(&self, (subject_slips, control_slips): (f64, f64), chance: f64) -> f64 {
        let odds = self.ln_odds.clamp(-50.0, 50.0).exp();
        let on_subject = chance * ((1.0 - subject_slips) * odds + subject_slips);
        let on_control = (1.0 - chance) * (control_slips * odds + 1.0 - control_slips);
        (on_subject / (on_subject + on_control)).clamp(1.0 - SUREST, SUREST)
    }

    fn ln_gain(&self, slips: (f64, f64)) -> f64 {
        let chance = f64::from(self.toss.quarters) / 4.0;
        let bet = self.bet(slips, chance);
        (if self.toss.on_subject {
            bet / chance
        } else {
            (1.0 - bet) / (1.0 - chance)
        })
        .ln()
    }

    /// This must not depend on the coin.
    fn is_whole(&self) -> bool {
        self.runs >= self.toss.length + u32::from(self.toss.warm_up)
            || !(1.0 - SURE_ENOUGH..SURE_ENOUGH).contains(&self.bet(SLIPS[0], 0.5))
    }
}

/// The bets on one subject against one control.
#[derive(Clone, Debug)]
pub struct Experiment {
    /// For each way to bet, the log of its share of the stake times what the closed blocks gained.
    ln_gains: [f64; 4],
    open: Vec<Block>,
    pub tosses: u64,
    /// The readings that counted, on each side.
    pub subject: Vec<Reading>,
    pub control: Vec<Reading>,
}

impl Default for Experiment {
    fn default() -> Self {
        Self {
            ln_gains: SHARES.map(f64::ln),
            open: Vec::new(),
            tosses: 0,
            subject: Vec::new(),
            control: Vec::new(),
        }
    }
}

impl Experiment {
    /// Gives an open block another guess for its next runs. It may go by the block's results so
    /// far, but not by the side that they were on.
    pub fn revise(&mut self, number: u64, guess: Guess) {
        if let Some(block) = self.open.iter_mut().find(|it| it.toss.number == number) {
            block.guess = guess;
        }
    }

    /// The guess of an open block.
    pub fn guess_of(&self, number: u64) -> Option<Guess> {
        let block = self.open.iter().find(|block| block.toss.number == number);
        block.map(|block| block.guess)
    }

    /// Takes in one run of a toss; `None` if it was untestable. `guess` is asked at the block's
    /// first run, and must not have seen that run.
    pub fn observe(&mut self, toss: Toss, reading: Option<Reading>, guess: impl FnOnce() -> Guess) {
        let known = self.open.iter().position(|block| block.toss == toss);
        let index = known.unwrap_or_else(|| {
            self.tosses += 1;
            self.open.push(Block {
                toss,
                guess: guess(),
                runs: 0,
                ln_odds: 0.0,
            });
            self.open.len() - 1
        });
        let block = &mut self.open[index];
        block.runs += 1;
        if let Some(reading) = reading.filter(|_| block.runs > u32::from(toss.warm_up)) {
            block.ln_odds += block.guess.ln_odds(reading);
            let side = if toss.on_subject {
                &mut self.subject
            } else {
                &mut self.control
            };
            side.push(reading);
        }
        // A commit that does not build would be built again for each run. Nothing is bet yet.
        let is_untestable = reading.is_none() && block.runs == 1;
        if is_untestable || block.is_whole() {
            self.close(toss.number);
        }
    }

    /// The tosses whose blocks have begun, and need more runs. A block must be finished whatever
    /// it shows, or the losing ones could be dropped.
    pub fn unfinished(&self) -> impl Iterator<Item = Toss> {
        self.open.iter().map(|block| block.toss)
    }

    /// Settles a block as it stands. The reason must have nothing to do with its coin.
    pub fn close(&mut self, number: u64) {
        for block in self
            .open
            .extract_if(.., |block| block.toss.number == number)
        {
            for (ln_gain, slips) in self.ln_gains.iter_mut().zip(SLIPS) {
                *ln_gain += block.ln_gain(slips);
            }
        }
    }

    /// What the finished blocks have multiplied the stake by.
    pub fn gain(&self) -> f64 {
        self.ln_gains.iter().map(|ln_gain| ln_gain.exp()).sum()
    }

    /// Whether the sides differ. If they do not, this is ever true with a chance of at most `stake`.
    pub fn proves(&self, stake: f64) -> bool {
        self.open.is_empty() && self.has_won_so_far(stake)
    }

    /// The same, by the finished blocks alone. A coin that falls one way every time wins every bet
    /// even in an outage, so both sides must have been read.
    pub fn has_won_so_far(&self, stake: f64) -> bool {
        stake * self.gain() >= 1.0 && !self.subject.is_empty() && !self.control.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 400 experiments prove a difference within 150 tosses.
    fn proofs(mut read: impl FnMut(&mut fastrand::Rng, u64, bool) -> Reading) -> usize {
        let proves = |&seed: &u64| {
            let (mut experiment, mut rng) = (Experiment::default(), fastrand::Rng::with_seed(seed));
            let mut time = 0;
            (0..150).any(|number| {
                let toss = Toss::weighted(seed, number, 1 + (seed % 3) as u8, 3, false);
                let guess = Guess::learned(&experiment.control, &experiment.subject, true);
                loop {
                    time += 1;
                    let reading = read(&mut rng, time, toss.on_subject);
                    experiment.observe(toss, Some(reading), || guess.unwrap_or(Guess::NO_BET));
                    if experiment.unfinished().next().is_none() {
                        break experiment.proves(0.05);
                    }
                }
            })
        };
        (0..400).filter(proves).count()
    }

    #[test]
    fn sides_that_are_alike_are_seldom_told_apart_whatever_happens_over_time() {
        let in_bursts = |rng: &mut fastrand::Rng, time: u64, _| {
            Reading::Failed(rng.f64() < [0.02, 0.9][(time / 17 % 2) as usize])
        };
        assert!(proofs(in_bursts) <= 20);
        assert!(proofs(|rng, time, _| Reading::Value(time as f64 + rng.f64())) <= 20);
    }

    #[test]
    fn sides_that_differ_are_told_apart() {
        let fails = |rng: &mut fastrand::Rng, _, subject| {
            Reading::Failed(rng.f64() < if subject { 0.5 } else { 0.05 })
        };
        assert!(proofs(fails) >= 390);
        let slower = |rng: &mut fastrand::Rng, _, subject| {
            Reading::Value(rng.f64() + if subject { 0.5 } else { 0.0 })
        };
        assert!(proofs(slower) >= 390);
    }
}
