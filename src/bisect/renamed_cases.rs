//! A commit that only gave a failing case another name.
//!
//! Runs are judged by the names that fail at the new end, so such a commit looks guilty. But one that
//! mends a case and breaks another looks the same in its runs. Only its changes tell them apart.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use regex::regex;

use super::live_search::LiveSearch;
use super::stored::Stored;
use crate::engine::bisect::Conclusion;
use crate::repo::Repo;
use crate::repo::tree_files::is_test;
use crate::workers::carry::as_text;

type Counts = HashMap<String, usize>;

/// The names that failing cases had before the commit that was found, each with today's name.
pub fn former_names(
    repo: &Repo,
    stored: &Stored,
    live: &mut LiveSearch,
) -> BTreeMap<String, String> {
    let mut names = BTreeMap::new();
    let Some((commit, parent)) = suspect(live) else {
        return names;
    };
    let known = stored.judgement.former_names();
    let failed_at = |subject: &str| {
        let runs = stored.runs().filter(|run| run.subject == subject);
        let cases = runs.flat_map(|run| &run.observation.failed_cases);
        BTreeSet::from_iter(cases.map(|case| &*case.name))
    };
    let (at_parent, at_commit) = (failed_at(&parent), failed_at(&commit));
    let mut gone = &(&at_parent - &at_commit) - &failed_at(&live.ends.new);
    gone.retain(|name| !known.contains_key(*name));
    if gone.is_empty() {
        return names;
    }
    let new = &at_commit - &at_parent;
    let before = changed_words(repo, &parent, &commit);
    let after = changed_words(repo, &commit, &parent);
    for old in gone {
        let renamed =
            (new.iter()).filter_map(|new| Some((words_changed(old, new, &before, &after)?, *new)));
        if let Some((_, new)) = renamed.min() {
            let today = known.get(new).map_or(new, String::as_str);
            names.insert(old.to_owned(), today.to_owned());
        }
    }
    names
}

/// The first commit that is seen to fail, and its parent. Some runners list every case, and then the
/// commits before a new name count as untestable.
fn suspect(live: &mut LiveSearch) -> Option<(String, String)> {
    if live.is_stepping_back() || live.search.plan().question.fix || live.search.watches_tests() {
        return None;
    }
    let commit = match live.search.conclusion()? {
        Conclusion::Found(commit) | Conclusion::NeverPassed(commit) => commit,
        Conclusion::Ambiguous(commits) => commits.into_iter().max()?,
        _ => return None,
    };
    let parent = *live.search.commits().parents(commit).first()?;
    Some((live.id(commit), live.id(parent)))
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
/// the new one.
fn words_changed(old: &str, new: &str, before: &Counts, after: &Counts) -> Option<usize> {
    let [old, new] = [old, new].map(|name| BTreeSet::from_iter(words(name)));
    let (lost, gained) = (&old - &new, &new - &old);
    let is_borne_out = lost.iter().all(|it| uses(it, after) < uses(it, before))
        && gained.iter().all(|it| uses(it, after) > uses(it, before));
    (is_borne_out && old != new).then_some(lost.len() + gained.len())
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
            ("test_to[km-mi]", "test_to[mi-km]", "", "", None),
        ] {
            let (before, after) = (counts(before), counts(after));
            assert_eq!(words_changed(old, new, &before, &after), changed, "{new}");
        }
    }
}
