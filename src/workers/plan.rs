//! All that a worker is told once, and the commands and variables that follow from it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::trace_ids::run_span_id;
use crate::environment::{EnvironmentPlan, moved_word, point_at_checkout};
use crate::probe::{CommandLine, Environment, ProbeSpec, Trial};
use crate::sys::paths::{NULL_DEVICE, is_same_file};

/// Variables that would lead a probe's git from its worktree back to the user's repository.
pub const GIT_LOCATIONS: [&str; 8] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_WORK_TREE",
];

/// Files through which a step of GitHub Actions reports, and sets up later steps. What runs write
/// there is discarded. The variables stay set, since a script may use them unchecked.
const GITHUB_FILES: [&str; 5] = [
    "GITHUB_ENV",
    "GITHUB_OUTPUT",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
];

/// Without this, ctest does not say how a test failed. There would be no hint, and all its failures
/// would look alike.
const CTEST_OUTPUT: &str = "CTEST_OUTPUT_ON_FAILURE";

/// The name of the folder beside a machine's worktrees that holds what `--setup` has installed.
pub const SETUP_CACHE: &str = "setups";

/// Where the file is that a word of the command names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileLocation {
    At(PathBuf),
    /// At this path from the top of the checkout.
    InCheckout(PathBuf),
    /// There if the build has put it there, and otherwise where the word says.
    InCheckoutIfBuilt(PathBuf),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkerPlan {
    pub probe: ProbeSpec,
    /// The top of the user's tree, or the user's folder where there is no repository.
    pub user_top: PathBuf,
    /// The subfolder that the user stood in.
    pub prefix: PathBuf,
    /// The words that do not lead to their file from inside a checkout.
    pub locations: BTreeMap<String, FileLocation>,
    /// Whether commits are laid out as files; not under `--no-checkout`.
    pub checks_out: bool,
    pub in_place: bool,
    /// The end of the range at which the probe should pass.
    pub passing: Option<String>,
    pub trace_id: Option<String>,
    pub environment: EnvironmentPlan,
    /// The folder that holds what `--setup` has installed.
    pub setup_cache: PathBuf,
    /// Whether a run of the probe must wait until the machine's other workers are idle.
    pub runs_alone: bool,
}

impl WorkerPlan {
    /// `command` as it is run in the tree at `root`.
    pub fn locate(&self, command: &CommandLine, root: &Path) -> CommandLine {
        command.with_paths(|word| {
            if root != self.user_top
                && let Some(moved) = moved_word(&self.environment, root, word.as_ref())
            {
                return Some(moved.to_string_lossy().into_owned());
            }
            let path = match self.locations.get(word)? {
                FileLocation::At(path) => path.clone(),
                FileLocation::InCheckout(path) => root.join(path),
                FileLocation::InCheckoutIfBuilt(path) => {
                    Some(root.join(path)).filter(|p| p.exists())?
                }
            };
            Some(path.to_string_lossy().into_owned())
        })
    }

    pub fn variables(&self, trial: &Trial, worker: usize, root: &Path) -> Environment {
        let text = |value: &dyn ToString| Some(OsString::from(value.to_string()));
        let mut variables = Environment::new();
        if root != self.user_top {
            variables.extend(GIT_LOCATIONS.map(|name| (name.into(), None)));
        }
        let inherited = |name: &&str| std::env::var_os(name).is_some();
        let github = GITHUB_FILES.into_iter().filter(inherited);
        variables.extend(github.map(|name| (name.into(), text(&NULL_DEVICE))));
        // GitHub Actions sets this to the job's tree, where a probe means the commit under test.
        let workspace = std::env::var_os("GITHUB_WORKSPACE");
        if workspace.is_some_and(|path| is_same_file(path.as_ref(), &self.user_top)) {
            variables.push(("GITHUB_WORKSPACE".into(), Some(root.into())));
        }
        if !inherited(&CTEST_OUTPUT) {
            variables.push((CTEST_OUTPUT.into(), text(&1)));
        }
        let chosen = self
            .probe
            .env
            .iter()
            .chain(trial.job.env.iter().map(|(n, v)| (n, v)));
        variables.extend(chosen.map(|(name, value)| (name.clone(), text(value))));
        if root != self.user_top {
            point_at_checkout(&self.environment, &self.user_top, root, &mut variables);
        }
        let ours = [
            ("CULPRIT_COMMIT", trial.job.commit.as_ref().map(Into::into)),
            ("CULPRIT_RUN", text(&trial.run)),
            ("CULPRIT_SEED", text(&trial.seed)),
            ("CULPRIT_WORKER", text(&worker)),
            ("CULPRIT_WORKTREE", Some(root.into())),
            ("CULPRIT_REPO", Some(self.user_top.clone().into())),
        ];
        variables.extend(ours.map(|(name, value)| (name.into(), value)));
        if let Some(trace) = &self.trace_id {
            let parent = format!("00-{trace}-{}-01", run_span_id(trial.run));
            variables.push(("TRACEPARENT".into(), text(&parent)));
        }
        variables
    }
}
