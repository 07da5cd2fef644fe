//! One run that a search asks for.

use super::commits::Index;
use crate::engine::confirm::Toss;

/// A commit, and the one that it must beat: its parent, or the nearest testable ancestor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pair {
    pub commit: Index,
    pub parent: Index,
}

/// The toss that a confirming run belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tossed {
    pub pair: Pair,
    pub toss: Toss,
    /// Whether its block begins with a new checkout and build, whichever side came up.
    pub own_build: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Explore,
    /// To see whether the probe, the ends or the workers are what they are taken for.
    Check,
    Confirm(Tossed),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
        let Pair { commit, parent } = tossed.pair;
        let side = if tossed.toss.on_subject {
            commit
        } else {
            parent
        };
        Self::new(side, Purpose::Confirm(tossed))
    }

    pub fn tossed(&self) -> Option<Tossed> {
        match self.purpose {
            Purpose::Confirm(tossed) => Some(tossed),
            _ => None,
        }
    }
}
