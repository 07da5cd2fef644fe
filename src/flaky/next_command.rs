//! The search of commits that a result names as the next step.

use std::collections::HashSet;

use crate::config::{Options, Settings};
use crate::probe::Secrets;
use crate::repo::{Repo, tree_files};

/// `git culprit run` with these options and this probe, as words. Secrets are masked.
pub fn search_command(options: &Options, probe: &[String], settings: &Settings) -> Vec<String> {
    let words = ["git", "culprit", "run"].map(String::from).into_iter();
    let typed = |flag: String| match flag.split_once('=') {
        Some((flag, value)) => flag_with_value(flag, value),
        None => vec![flag],
    };
    let words = words.chain(options.flags().into_iter().flatten().flat_map(typed));
    let probe = probe
        .split_first()
        .map(|_| "--".to_owned())
        .into_iter()
        .chain(probe.to_vec());
    masked(words.chain(probe), settings)
}

/// As people type it: in two words, unless the value would pass for a flag.
pub fn flag_with_value(flag: &str, value: &str) -> Vec<String> {
    match value.starts_with('-') {
        true => vec![format!("{flag}={value}")],
        false => vec![flag.into(), value.into()],
    }
}

/// Results are shared, and the user's shell may have expanded a secret into any word.
pub fn masked(words: impl IntoIterator<Item = String>, settings: &Settings) -> Vec<String> {
    let variables = settings.probe.env.iter();
    let variables = variables.map(|(name, value)| (name.clone(), Some(value.into())));
    let secrets = Secrets::of(&Vec::from_iter(variables));
    words.into_iter().map(|word| secrets.mask(&word)).collect()
}

/// Whether a tracked file differs from its commit, so that checkouts are not the user's tree.
pub fn has_edits(repo: &Repo) -> bool {
    let Some(top) = repo.top() else {
        return false;
    };
    let changed = HashSet::<_>::from_iter(tree_files::uncommitted(top).unwrap_or_default());
    let tracked = tree_files::tracked(top).unwrap_or_default();
    tracked.iter().any(|path| changed.contains(path))
}
