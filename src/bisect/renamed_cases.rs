//! A commit that only gave a failing case another name, or moved it to another file.
//!
//! Runs are judged by the names that fail at the new end, so such a commit looks guilty. But one that
//! mends a case and breaks another looks the same in its runs. Only its changes tell them apart.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use regex::regex;

use super::live_search::LiveSearch;
use super::stored::Stored;
use crate::engine::bisect::Conclusion;
use crate::engine::search::FailedCase;
use crate::repo::Repo;
use crate::repo::tree_files::is_test;
use crate::workers::carry::as_text;

type Counts = HashMap<String, usize>;

/// The names that failing cases have on the passing side of the change that was found, each with its
/// name at the failing end. The two are equal for a case that has moved.
pub fn former_names(
    repo: &Repo,
    stored: &Stored,
    live: &mut LiveSearch,
) -> BTreeMap<String, String> {
    let mut names = BTreeMap::new();
    let Some((failing, passing)) = suspect(live) else {
        return names;
    };
    let known = stored.judgement.former_names();
    let failed_at = |subject: &str| {
        let runs = stored.runs().filter(|run| run.subject == subject);
        BTreeSet::from_iter(runs.flat_map(|run| &run.observation.failed_cases))
    };
    let (at_passing, at_failing) = (failed_at(&passing), failed_at(&failing));
    let at_either = &at_failing | &failed_at(&live.id(live.failing_end()));
    let mut gone = names_without(&at_passing, &at_either);
    gone.retain(|name| !known.contains_key(*name));
    if gone.is_empty() {
        return names;
    }
    let new = names_without(&at_failing, &at_passing);
    let before = changed_words(repo, &passing, &failing);
    let after = changed_words(repo, &failing, &passing);
    for old in gone {
        let renamed = new
            .iter()
            .filter_map(|new| Some((words_changed(old, new, &before, &after)?, *new)));
        if let Some((_, new)) = renamed.min() {
            let today = known.get(new).map_or(new, String::as_str);
            names.insert(old.to_owned(), today.to_owned());
        }
    }
    names
}

fn names_without<'a>(
    cases: &BTreeSet<&'a FailedCase>,
    others: &BTreeSet<&FailedCase>,
) -> BTreeSet<&'a str> {
    let own = cases
        .iter()
        .filter(|case| !others.iter().any(|it| it.is_same_case(case)));
    own.map(|case| &*case.name).collect()
}

/// The two sides of the change that was found, the failing one first. Some runners list every case, and then the
/// commits before a new name count as untestable.
fn suspect(live: &mut LiveSearch) -> Option<(String, String)> {
    if live.is_stepping_back() || live.search.watches_tests() {
        return None;
    }
    let seeks_fix = live.search.plan().question.fix;
    let commit = match live.search.conclusion()? {
        Conclusion::Found(commit) | Conclusion::NeverPassed(commit) => commit,
        Conclusion::Ambiguous(commits) if seeks_fix => commits.into_iter().min()?,
        Conclusion::Ambiguous(commits) => commits.into_iter().max()?,
        _ => return None,
    };
    let parent = *live.search.commits().parents(commit).first()?;
    let (failing, passing) = if seeks_fix {
        (parent, commit)
    } else {
        (commit, parent)
    };
    Some((live.id(failing), live.id(passing)))
}

/// How often each word is in the paths of the files in which `commit` differs from `other`, and in
/// those of the files that may name tests.
fn changed_words(repo: &Repo, commit: &str, other: &str) -> Counts {
    let lists_tests = regex!(r"(?:\.rs|\.cmake|CMakeLists\.txt|meson\.build|Makefile\.am)$");
    let mut counts = Counts::new();
    for file in repo.files_changed(other, commit).unwrap_or_default() {
        let path = file.to_string_lossy();
        let text = (is_test(&file) || lists_tests.is_match(&path))
            .then(|| as_text(&repo.file_at(commit, &file).ok()??));
        for word in words(&text.flatten().unwrap_or_default()).chain(words(&path)) {
            *counts.entry(word.to_owned()).or_default() += 1;
        }
    }
    counts
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    regex!(r"\w+").find_iter(text).map(|it| it.as_str())
}

/// In how many words two names differ, if the commit took out those of the old one and put in those of
/// the new one. A case that keeps its name has moved only if a changed test file has it.
fn words_changed(old: &str, new: &str, before: &Counts, after: &Counts) -> Option<usize> {
    let [old, new] = [old, new].map(|name| BTreeSet::from_iter(words(name)));
    let (lost, gained) = (&old - &new, &new - &old);
    let is_borne_out = lost.iter().all(|it| uses(it, after) < uses(it, before))
        && gained.iter().all(|it| uses(it, after) > uses(it, before));
    let is_touched = old != new
        || old
            .iter()
            .any(|it| uses(it, before) > 0 && uses(it, after) > 0);
    (is_borne_out && is_touched).then_some(lost.len() + gained.len())
}

/// Go prints an underscore for each space in a name, so a word may stand for several.
fn uses(word: &str, counts: &Counts) -> usize {
    let count = |word: &str| counts.get(word).copied().unwrap_or(0);
    count(word) + word.split('_').map(count).min().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_name_is_one_that_the_changes_bear_out() {
        let counts = |text| Counts::from_iter(words(text).map(|word| (word.to_owned(), 1)));
        for (old, new, before, after, changed) in [
            ("Cart.test_a", "Bag.test_a", "Cart", "Bag", Some(2)),
            ("TestA/adds_up", "TestA/sums", "adds up", "sums", Some(2)),
            ("adds", "adds twice", "adds", "adds twice", Some(1)),
            ("test_a", "test_b", "test_a", "test_a test_b", None),
            ("test_a", "test_b", "", "", None),
            ("test_a", "test_a", "test_a", "test_a", Some(0)),
            ("test_a", "test_a", "test_b", "test_b", None),
            ("test_to[km-mi]", "test_to[mi-km]", "", "", None),
        ] {
            let (before, after) = (counts(before), counts(after));
            assert_eq!(words_changed(old, new, &before, &after), changed, "{new}");
        }
    }
}
