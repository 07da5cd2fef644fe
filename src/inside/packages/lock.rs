//! What a lock file holds in any ecosystem, and how two of them differ.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::tools::Tools;

/// The packages that a lock file takes from registries.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lock {
    /// npm and Cargo can hold several versions of one package.
    versions: BTreeMap<String, BTreeSet<String>>,
    /// The packages that ask for each.
    dependents: BTreeMap<String, BTreeSet<String>>,
}

/// A package that moves. A side that lacks it has no version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub name: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl Change {
    /// The same move, but only as far as `version`.
    pub fn up_to(&self, version: &str) -> Self {
        Self {
            to: Some(version.into()),
            ..self.clone()
        }
    }

    pub fn is_of_versions(&self) -> bool {
        self.from.is_some() && self.to.is_some()
    }
}

impl Lock {
    pub fn add(&mut self, name: &str, version: &str) {
        let versions = self.versions.entry(name.into()).or_default();
        versions.insert(version.into());
    }

    pub fn add_need(&mut self, dependent: &str, name: &str) {
        let dependents = self.dependents.entry(name.into()).or_default();
        dependents.insert(dependent.into());
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.versions.keys().map(String::as_str)
    }

    pub fn versions_of(&self, name: &str) -> impl Iterator<Item = &str> {
        self.versions
            .get(name)
            .into_iter()
            .flatten()
            .map(|it| &**it)
    }

    pub fn has(&self, name: &str, version: &str) -> bool {
        self.versions_of(name).any(|own| own == version)
    }

    /// The packages that need `name`, directly or through others.
    pub fn required_by(&self, name: &str) -> Vec<String> {
        let (mut found, mut waiting) = (BTreeSet::new(), vec![name]);
        while let Some(next) = waiting.pop() {
            for dependent in self.dependents.get(next).into_iter().flatten() {
                if dependent != name && found.insert(dependent.clone()) {
                    waiting.push(dependent);
                }
            }
        }
        found.retain(|dependent| self.versions.contains_key(dependent));
        found.into_iter().collect()
    }

    /// What moves from this lock to `new`, by name.
    pub fn changes_to(&self, new: &Self) -> Vec<Change> {
        let names = BTreeSet::from_iter(self.names().chain(new.names()));
        let changes = names.into_iter().map(|name| self.changes_of(name, new));
        changes.flatten().collect()
    }

    fn changes_of(&self, name: &str, new: &Self) -> Vec<Change> {
        let mut gone = Vec::from_iter(self.versions_of(name).filter(|it| !new.has(name, it)));
        let mut come = Vec::from_iter(new.versions_of(name).filter(|it| !self.has(name, it)));
        gone.sort_by_key(|version| numbers(version));
        come.sort_by_key(|version| numbers(version));
        let mut pairs = Vec::new();
        come.retain(|&to| {
            let same_series = gone.iter().position(|from| series(from) == series(to));
            pairs.extend(same_series.map(|place| (Some(gone.remove(place)), Some(to))));
            same_series.is_none()
        });
        // A version that stays may still have lost or gained some of its users.
        let highest_old = self.versions_of(name).max_by_key(|it| numbers(it));
        let highest_new = new.versions_of(name).max_by_key(|it| numbers(it));
        while !gone.is_empty() || !come.is_empty() {
            pairs.push((gone.pop().or(highest_old), come.pop().or(highest_new)));
        }
        let changes = pairs.into_iter().map(|(from, to)| Change {
            name: name.into(),
            from: from.map(Into::into),
            to: to.map(Into::into),
        });
        changes.collect()
    }
}

/// The numbers in a version, which order all but pre-releases.
pub fn numbers(version: &str) -> Vec<u64> {
    let parts = version.split(|character: char| !character.is_ascii_digit());
    parts.filter_map(|part| part.parse().ok()).collect()
}

/// What versions share if one can stand in for the other: all up to the first number above zero.
pub fn series(version: &str) -> Vec<u64> {
    let mut numbers = numbers(version);
    let length = if numbers.first() == Some(&0) { 2 } else { 1 };
    numbers.truncate(length);
    numbers
}

/// The lock files at one end.
pub struct Side {
    pub lock: Lock,
    pub texts: Vec<String>,
}

/// A request to write the lock files of a checkout: as in `old`, but with the `wanted` changes.
/// Any other package moves only if it must.
pub struct Mix<'a> {
    pub tools: &'a Tools,
    /// They are in one folder. At first they hold the old texts.
    pub files: &'a [PathBuf],
    pub manifests: &'a [PathBuf],
    pub old: &'a Side,
    pub new: &'a Side,
    pub changes: &'a [Change],
    pub wanted: &'a [Change],
}

impl Mix<'_> {
    pub fn folder(&self) -> &Path {
        self.files[0].parent().unwrap_or(Path::new(""))
    }

    /// How far one of the changes is wanted, if at all.
    pub fn wanted_of(&self, change: &Change) -> Option<&Change> {
        let mut wanted = self.wanted.iter();
        wanted.find(|it| it.name == change.name && it.from == change.from)
    }

    /// The version that one of the changes should have in this mix.
    pub fn version_of<'c>(&'c self, change: &'c Change) -> Option<&'c str> {
        match self.wanted_of(change) {
            Some(wanted) => wanted.to.as_deref(),
            None => change.from.as_deref(),
        }
    }

    /// What should replace a locked version, of those that can stand in for it. Beside the wanted
    /// changes, that takes back what a resolver chose that neither end has.
    pub fn replacement(&self, name: &str, version: &str) -> Option<&str> {
        let is_old = self.old.lock.has(name, version);
        let wanted = self.wanted.iter().filter(|it| it.name == name);
        let wanted = wanted.filter(|it| !is_old || it.from.as_deref() == Some(version));
        let mut choices = Vec::from_iter(wanted.filter_map(|it| it.to.as_deref()));
        if !is_old && !self.new.lock.has(name, version) {
            choices.extend(self.old.lock.versions_of(name));
        }
        let choice = choices.into_iter().find(|it| series(it) == series(version));
        choice.filter(|choice| *choice != version)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn lock(versions: &[impl AsRef<str>]) -> Lock {
        let mut lock = Lock::default();
        versions.iter().for_each(|it| lock.add("a", it.as_ref()));
        lock
    }

    #[test]
    fn versions_side_by_side_move_within_their_series() {
        let changes = lock(&["0.9.1", "1.2.0", "2.0.0"]).changes_to(&lock(&["1.10.0", "3.0.0"]));
        let moves = Vec::from_iter(
            changes
                .iter()
                .map(|it| (it.from.as_deref(), it.to.as_deref())),
        );
        let expected = [("1.2.0", "1.10.0"), ("2.0.0", "3.0.0"), ("0.9.1", "3.0.0")];
        assert_eq!(moves, expected.map(|(from, to)| (Some(from), Some(to))));
    }

    proptest! {
        #[test]
        fn every_version_that_differs_is_in_a_change(
            old in prop::collection::vec("[0-2]\\.[0-2]", 0..4),
            new in prop::collection::vec("[0-2]\\.[0-2]", 0..4),
        ) {
            let changes = lock(&old).changes_to(&lock(&new));
            for version in old.iter().filter(|it| !new.contains(it)) {
                prop_assert!(changes.iter().any(|it| it.from.as_ref() == Some(version)));
            }
            for version in new.iter().filter(|it| !old.contains(it)) {
                prop_assert!(changes.iter().any(|it| it.to.as_ref() == Some(version)));
            }
            prop_assert!(changes.iter().all(|it| it.from != it.to));
        }
    }
}
