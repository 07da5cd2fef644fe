//! What to run, on what, and how to judge it. All of it can be sent to another machine.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::conditions::Conditions;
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
    pub junit: Option<String>,
    pub on_other: OnOther,
    pub timeout: Option<Duration>,
    pub on_timeout: OnTimeout,
    pub on_crash: OnCrash,
    /// Status 0 means that the bug is there, as in C-Reduce's scripts.
    pub invert: bool,
    pub conditions: Conditions,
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
    /// The tests that are still of interest, for `CULPRIT_TESTS`; `None` asks for all.
    pub tests: Option<Vec<String>>,
    /// Beside those of the probe.
    pub conditions: Conditions,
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
