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
use crate::workers::carry::as_text;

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
        let mut renamed = Vec::from_iter(new.iter().map(|new| (*new, differences(old, new))));
        renamed.sort_by_key(|(_, [lost, gained])| lost.len() + gained.len());
        let found = renamed.into_iter().find(|(_, [lost, gained])| {
            lost.iter()
                .all(|word| uses(word, &after) < uses(word, &before))
                && gained
                    .iter()
                    .all(|word| uses(word, &after) > uses(word, &before))
        });
        if let Some((new, _)) = found {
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

/// How often each word is in the paths and the texts of the files in which `commit` differs from `other`.
fn changed_words(repo: &Repo, commit: &str, other: &str) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    for file in repo.files_changed(other, commit).unwrap_or_default() {
        let text = repo.file_at(commit, &file).ok().flatten();
        let text = text.and_then(|it| as_text(&it)).unwrap_or_default();
        for word in words(&text).chain(words(&file.to_string_lossy())) {
            *counts.entry(word.to_owned()).or_default() += 1;
        }
    }
    counts
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    regex!(r"\w+").find_iter(text).map(|it| it.as_str())
}

/// The words that only the old name has, and those that only the new one has.
fn differences<'a>(old: &'a str, new: &'a str) -> [BTreeSet<&'a str>; 2] {
    let [old, new] = [old, new].map(|name| BTreeSet::from_iter(words(name)));
    [&old - &new, &new - &old]
}

/// Go prints an underscore for each space in a name, so a word may stand for several.
fn uses(word: &str, counts: &HashMap<String, usize>) -> usize {
    let count = |word: &str| counts.get(word).copied().unwrap_or(0);
    count(word) + word.split('_').map(count).min().unwrap_or(0)
}
