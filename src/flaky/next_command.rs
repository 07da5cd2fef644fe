//! The search of commits that a result names as the next step.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::{Serialize, Serializer};

use crate::config::Options;
use crate::repo::{Repo, tree_files};
use crate::sys::secrets::{mask, shell_command};

/// The words of a `git culprit run`. They may hold secrets.
pub struct NextCommand(Vec<String>);

impl NextCommand {
    /// `probe` is empty if `bisect.toml` has it.
    pub fn new(options: &Options, probe: &[String]) -> Self {
        let mut words = Vec::from(["git", "culprit", "run"].map(String::from));
        for flag in options.flags().into_iter().flatten() {
            match flag.split_once('=') {
                Some((flag, value)) => words.extend(flag_with_value(flag, value)),
                None => words.push(flag),
            }
        }
        if !probe.is_empty() {
            words.push("--".into());
            words.extend_from_slice(probe);
        }
        Self(words)
    }

    /// For a shell, from which it reads each secret.
    pub fn line(&self) -> String {
        shell_command(&self.0)
    }
}

/// Scripts execute these words, so a command with a secret goes through a shell.
impl Serialize for NextCommand {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.iter().all(|word| mask(word) == *word) {
            self.0.serialize(serializer)
        } else {
            ["sh", "-c", &self.line()].serialize(serializer)
        }
    }
}

/// As people type it: in two words, unless the value would pass for a flag.
pub fn flag_with_value(flag: &str, value: &str) -> Vec<String> {
    if value.starts_with('-') {
        vec![format!("{flag}={value}")]
    } else {
        vec![flag.into(), value.into()]
    }
}

/// The tracked files that differ from their commit, so that checkouts are not the user's tree.
pub fn edited_files(repo: Option<&Repo>) -> Vec<PathBuf> {
    let Some(top) = repo.and_then(Repo::top) else {
        return Vec::new();
    };
    let changed = HashSet::<_>::from_iter(tree_files::uncommitted(top).unwrap_or_default());
    let mut tracked = tree_files::tracked(top).unwrap_or_default();
    tracked.retain(|path| changed.contains(path));
    tracked
}
