//! What a search has seen that the user should hear of. The feature puts these into words.

use super::commits::Index;
use crate::engine::stats::Tally;

#[derive(Clone, Debug, PartialEq)]
pub enum Warning {
    /// Its results are left out, and it gets no more runs.
    OddWorker {
        worker: usize,
        machine: Option<String>,
        own: Tally,
        others: Tally,
    },
    /// A commit from before the range behaves like the new end, so its branch is left out.
    OlderBranch(Index),
    /// A history that was merged in with a root of its own behaves like the new end from that root on.
    ImportedHistory(Index),
    UntestableMergeBase(Index),
    SameTreeAsParent(Index),
    OffPaths(Index),
    /// How many runs contradict a result for which single runs were trusted.
    Contradicted(u64),
    Crowding {
        together: Tally,
        alone: Tally,
    },
    /// Failures go with time. This is where they came thickest.
    Bursts(Burst),
    /// Results go with the build. Of this commit's builds, these failed and those did not.
    FollowsBuilds {
        commit: Index,
        failing: Tally,
        passing: Tally,
    },
    /// The first run of a build fails more than the later ones.
    ColdStarts {
        first: Tally,
        later: Tally,
    },
    /// The last commit before another step and the first after it, with the runs on each side.
    SecondStep {
        before: (Index, Tally),
        after: (Index, Tally),
    },
    /// The new end and its runs, and those of the other commits that have the culprit.
    GoneByNewEnd {
        end: Index,
        at_end: Tally,
        before: Tally,
    },
    /// The failing end and another commit, each with its signature.
    OtherFailure {
        end: (Index, String),
        other: (Index, String),
    },
}

/// A stretch of time with many failures.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Burst {
    /// Seconds since the Unix epoch.
    pub from: f64,
    pub to: f64,
    pub tally: Tally,
    /// How many commits failed in it.
    pub commits: usize,
}
