//! One run that a search asks for.

use super::commits::Index;
use crate::engine::confirm::{Guess, Toss};

/// A commit, and the one that it must beat: its parent, or the nearest testable ancestor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pair {
    pub commit: Index,
    pub parent: Index,
}

/// What one bisection bets on a run. It is fixed before the run and stored with it, so what an
/// experiment has won never depends on the model of the release that reads it.
#[derive(Clone, Debug, PartialEq)]
pub struct Bet {
    /// One of the tests that the bisection follows, and how many there are; `None` for the probe.
    pub tests: Option<(String, usize)>,
    /// Whether the commit should do better than its parent, and not worse.
    pub fix: bool,
    /// The number of the experiment's first toss.
    pub experiment: u64,
    /// What the experiment began with, as a share of the allowed error.
    pub stake: f64,
    pub guess: Guess,
}

impl Bet {
    /// The part of it that falls to so many of its tests.
    pub(super) fn share_of(&self, tests: usize) -> Self {
        let all = self.tests.as_ref().map_or(1, |(_, all)| *all).max(tests);
        Self {
            stake: self.stake * tests as f64 / all as f64,
            ..self.clone()
        }
    }
}

/// The toss that a confirming run belongs to.
#[derive(Clone, Debug, PartialEq)]
pub struct Tossed {
    pub pair: Pair,
    pub toss: Toss,
    /// Whether its block begins with a new checkout and build, whichever side came up.
    pub own_build: bool,
    /// With none, the run is only evidence.
    pub bets: Vec<Bet>,
}

impl Tossed {
    /// The commit that the coin chose.
    pub(super) fn side(&self) -> Index {
        if self.toss.on_subject {
            self.pair.commit
        } else {
            self.pair.parent
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Purpose {
    Explore,
    /// To see whether the probe, the ends or the workers are what they are taken for.
    Check,
    Confirm(Tossed),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    pub commit: Index,
    pub purpose: Purpose,
    /// Whether to check out and build again, even if the worker has this commit.
    pub fresh: bool,
    /// Whether the probe is asked only for the tests that are still open.
    pub narrowed: bool,
}

impl Trial {
    pub fn new(commit: Index, purpose: Purpose) -> Self {
        Self {
            commit,
            purpose,
            fresh: false,
            narrowed: false,
        }
    }

    pub(super) fn of_toss(tossed: Tossed) -> Self {
        Self::new(tossed.side(), Purpose::Confirm(tossed))
    }

    pub fn tossed(&self) -> Option<&Tossed> {
        match &self.purpose {
            Purpose::Confirm(tossed) => Some(tossed),
            _ => None,
        }
    }

    /// Whether this is a run of that toss.
    pub(super) fn is_of(&self, toss: Toss) -> bool {
        self.tossed()
            .is_some_and(|it| it.toss.number == toss.number)
    }
}
