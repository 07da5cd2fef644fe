//! What to run, on what, and how to judge it. All of it can be sent to another machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::conditions::Conditions;
use super::stall::Patience;
use crate::engine::search::FailedCase;
use crate::sys::files::FileCopy;

/// What a failure other than the one asked for counts as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnOther {
    Pass,
    #[default]
    Skip,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnTimeout {
    #[default]
    Skip,
    Fail,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnCrash {
    #[default]
    Abort,
    Fail,
    Skip,
}

/// Where a run's number comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Metric {
    Time,
    Cpu,
    Memory,
    /// Of a file, a folder or the files of a glob.
    Size(String),
    /// The first group of a regular expression, in the output.
    Pattern(String),
    /// What a benchmark tool wrote to `file`, or else printed.
    Benchmark {
        file: Option<String>,
        name: Option<String>,
    },
}

impl Metric {
    /// What results call it.
    pub fn name(&self) -> String {
        match self {
            Self::Time => "time".into(),
            Self::Cpu => "cpu".into(),
            Self::Memory => "memory".into(),
            Self::Size(path) => format!("size of {path}"),
            Self::Pattern(_) => "number".into(),
            Self::Benchmark { name, .. } => name.clone().unwrap_or("benchmark".into()),
        }
    }

    /// `None` where the probe chooses it.
    pub fn unit(&self) -> Option<&'static str> {
        match self {
            Self::Time | Self::Cpu => Some("s"),
            Self::Memory | Self::Size(_) => Some("B"),
            Self::Pattern(_) | Self::Benchmark { .. } => None,
        }
    }

    /// Whether other work on the machine may change the number.
    pub fn is_disturbed_by_load(&self) -> bool {
        self.unit() != Some("B")
    }

    pub fn result_file(&self) -> Option<&str> {
        match self {
            Self::Benchmark { file, .. } => file.as_deref(),
            _ => None,
        }
    }
}

/// For each name that the user typed, the full name of the test or benchmark that it stands for.
pub type TestIds = BTreeMap<String, String>;

/// The user's probe, the same for every trial of a search.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProbeSpec {
    /// The program and its arguments. A single word with spaces in it goes through `sh -c`.
    pub command: Vec<String>,
    /// A shell command to run once per checkout.
    pub build: Option<String>,
    pub env: BTreeMap<String, String>,
    /// A regular expression that the output of a failure must match.
    pub pattern: Option<String>,
    /// The one test to judge, in the JUnit XML that the probe writes to `junit`.
    pub test: Option<String>,
    /// In place of `test`, where several are named.
    pub tests: Vec<String>,
    /// Judge every test of the report.
    pub each_test: bool,
    pub junit: Option<String>,
    pub metric: Option<Metric>,
    /// Runs that do not count, after each checkout.
    pub warmup: u32,
    /// Go by the exit status even where the runner says that no test ran, or replays a result.
    pub trusts_status: bool,
    pub on_other: OnOther,
    pub timeout: Option<Duration>,
    pub on_timeout: OnTimeout,
    pub on_crash: OnCrash,
    /// Status 0 means that the bug is there, as in C-Reduce's scripts.
    pub invert: bool,
    pub conditions: Conditions,
    #[serde(skip_serializing_if = "Carried::is_empty")]
    pub carried: Carried,
}

/// The tests that each checkout is given, fitted to the commit's own files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Carried {
    pub files: Vec<CarriedFile>,
    /// The names, or parts of names, by which the command selects cases.
    pub selectors: Vec<String>,
}

impl Carried {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn has(&self, path: &Path) -> bool {
        self.files.iter().any(|file| file.today.path == path)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CarriedFile {
    /// Its path is from the top.
    pub today: FileCopy,
    pub purpose: CarriedFor,
    /// Its text before the user's change, if there is one.
    pub base: Option<String>,
    /// Its path at the old end, if it was renamed since.
    pub former_path: Option<PathBuf>,
}

impl CarriedFile {
    pub fn holds_tests(&self) -> bool {
        matches!(self.purpose, CarriedFor::Test | CarriedFor::TestsInSource)
    }
}

/// Why a file is carried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CarriedFor {
    Test,
    /// It holds tests beside the code under test, which must stay each commit's own.
    TestsInSource,
    /// A test names it, so a commit that lacks it gets it.
    Needed,
    /// A test may need it, so it is laid over a commit where nothing else makes the test run.
    Spare,
    /// The failure shows only with this copy of a helper, so every commit gets it.
    Failure,
}

impl ProbeSpec {
    pub fn named_tests(&self) -> impl Iterator<Item = &String> {
        self.test.iter().chain(&self.tests)
    }

    pub fn judges_several(&self) -> bool {
        self.each_test || !self.tests.is_empty()
    }

    /// Whether a run must have its machine to itself.
    pub fn is_timed(&self) -> bool {
        self.metric
            .as_ref()
            .is_some_and(Metric::is_disturbed_by_load)
    }

    /// What gives a run its meaning beyond the options of the first release, if anything does.
    pub fn later_meaning(&self) -> Option<Value> {
        (self.judges_several() || self.metric.is_some() || self.warmup > 0)
            .then(|| json!([self.tests, self.each_test, self.metric, self.warmup]))
    }
}

/// What one trial puts in front of the probe.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    /// The commit to check out; `None` runs the probe where the user stood.
    pub commit: Option<String>,
    /// A patch for `git apply` on top of the commit, before the build.
    #[serde(with = "crate::sys::base64::optional")]
    pub patch: Option<Vec<u8>>,
    /// A candidate whose path replaces `{}` in the command and is set as `CULPRIT_INPUT`.
    pub input: Option<Input>,
    pub env: Vec<(String, String)>,
    /// Check out and build again, even if the worker has this commit.
    pub fresh: bool,
    /// The other side of a toss. The files in which it differs are written again before the build.
    pub rival: Option<String>,
    /// Start from a folder that holds nothing of an earlier commit or build.
    pub clean: bool,
    /// The tests that are still of interest, for `CULPRIT_TESTS`; `None` asks for all.
    pub tests: Option<Vec<String>>,
    /// The names that are resolved already. Any other takes its closest match in this run.
    pub test_ids: TestIds,
    /// How the cases that the search follows fail at the failing end.
    pub sought: Vec<FailedCase>,
    /// The parts of the suite that do not run there.
    pub broken_parts: Vec<String>,
    /// Words for the end of the command, which have it run only the failing cases.
    pub selecting: Vec<String>,
    pub patience: Patience,
    /// For how long a run may print nothing, once the tests are carried in a further way. Today's
    /// whole file may have a case for an endless loop that old commits still have.
    #[serde(default)]
    pub patience_in_other_ways: Option<std::time::Duration>,
    /// Whether a fault of the probe's own is a failure here, whatever `--on-crash` says.
    pub may_crash: bool,
    /// Set if it is known beforehand that this cannot be tested, and why.
    pub untestable: Option<String>,
    /// Beside those of the probe.
    pub conditions: Conditions,
    #[serde(skip)]
    pub substitutes: Option<Substitutes>,
}

/// Files that take the place of carried ones, to show what a verdict rests on. Only local workers are given any.
#[derive(Clone, Debug, PartialEq)]
pub struct Substitutes {
    /// The way in which the other tests are carried.
    pub way: usize,
    pub files: Vec<FileCopy>,
    pub removed: Vec<PathBuf>,
}

impl Job {
    pub fn at_commit(id: String) -> Self {
        Self {
            commit: Some(id),
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Input {
    /// One file; its path is a bare name.
    File(FileCopy),
    Folder {
        name: PathBuf,
        files: Vec<FileCopy>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// Unique within the search: `CULPRIT_RUN`.
    pub run: u64,
    /// `CULPRIT_SEED`.
    pub seed: u32,
    pub job: Job,
}
