//! The result of `polluter`. Its JSON is a released format.

use serde::Serialize;

use crate::flaky::next_command::NextCommand;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Polluted,
    Brittle,
    NotOrderDependent,
    Inconclusive,
    Aborted,
}

impl Verdict {
    pub fn exit_status(self) -> u8 {
        match self {
            Self::Polluted | Self::Brittle => 0,
            Self::NotOrderDependent => 5,
            Self::Inconclusive => 6,
            Self::Aborted => 7,
        }
    }
}

#[derive(Serialize)]
pub struct Pollution {
    pub schema: u32,
    pub verdict: Verdict,
    pub victim: String,
    /// Each list makes the victim fail, and has no test to spare.
    pub polluters: Vec<Vec<String>>,
    /// The same for a victim that fails alone, and passes after them.
    pub setters: Vec<Vec<String>>,
    /// The names in those lists that are files: importing them is enough.
    pub imports: Vec<String>,
    /// Whether the victim fails by not ending.
    pub hangs: bool,
    /// Where the search has not finished: the fewest tests that have changed the outcome.
    pub suspects: Vec<String>,
    pub alone: VictimRuns,
    /// An entry for each list of `polluters` or `setters`.
    pub after: Vec<VictimRuns>,
    /// With the victim.
    pub tests: usize,
    pub runs: usize,
    pub seconds: f64,
    pub reproduce: Option<String>,
    pub next: Option<NextCommand>,
    /// Of a failure in the order of `reproduce`.
    pub log: Option<String>,
    pub stopped_early: Option<String>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Serialize)]
pub struct VictimRuns {
    pub runs: u64,
    pub failures: u64,
}
