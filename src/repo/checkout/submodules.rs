//! Which submodules a checkout has, and where their commits can be had.
//!
//! `git submodule update` is of no use here: it writes to the user's configuration, and clones
//! over the network what the user already has.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

use crate::repo::git::Git;
use crate::sys::files::remove_all;
use crate::sys::paths;

pub struct Submodule {
    pub path: PathBuf,
    pub commit: String,
    name: String,
    /// Its section of `.gitmodules`.
    settings: BTreeMap<String, String>,
}

/// The submodules in the index, but for those that a sparse checkout leaves out.
pub fn list(git: &Git) -> Result<Vec<Submodule>> {
    if !git.root().join(".gitmodules").is_file() {
        return Ok(Vec::new());
    }
    let mut sections: BTreeMap<String, BTreeMap<String, String>> = BTreeMap::new();
    let settings = git.run(["config", "-z", "--file", ".gitmodules", "--list"]);
    // A commit with a broken `.gitmodules` still has its links.
    for record in settings.records().unwrap_or_default() {
        let record = String::from_utf8_lossy(&record);
        if let Some((key, value)) = record.split_once('\n')
            && let Some(key) = key.strip_prefix("submodule.")
            && let Some((name, key)) = key.rsplit_once('.')
        {
            let section = sections.entry(name.to_owned()).or_default();
            section.insert(key.to_owned(), value.to_owned());
        }
    }
    let mut submodules = Vec::new();
    for record in git.run(["ls-files", "-z", "-t", "--stage"]).records()? {
        let Some(entry) = record.strip_prefix(b"H 160000 ") else {
            continue;
        };
        let mut parts = entry.splitn(2, |&byte| byte == b'\t');
        let commit = String::from_utf8_lossy(parts.next().unwrap_or_default());
        let path = paths::from_bytes(parts.next().unwrap_or_default());
        let section = sections.iter().find(|(_, settings)| {
            let declared = settings.get("path");
            declared.is_some_and(|declared| Path::new(declared) == path)
        });
        let (name, settings) = section.unzip();
        submodules.push(Submodule {
            commit: commit.split(' ').next().unwrap_or_default().to_owned(),
            name: name.cloned().unwrap_or_default(),
            settings: settings.cloned().unwrap_or_default(),
            path,
        });
    }
    Ok(submodules)
}

impl Submodule {
    /// The user's clone of it: in the tree, or in the git folder if it was moved or removed since.
    pub fn local_copy(&self, parent: &Git, common_dir: &Path) -> Option<Git> {
        let is_plain = |part| matches!(part, Component::Normal(_));
        let has_safe_name =
            !self.name.is_empty() && Path::new(&self.name).components().all(is_plain);
        let stored = [parent.dir(), common_dir]
            .map(|dir| dir.join("modules").join(&self.name))
            .into_iter()
            .filter(|dir| has_safe_name && dir.join("HEAD").is_file())
            // Its `core.worktree` may name a folder that is gone, which naming a tree overrides.
            .map(|dir| Git::new(dir.clone(), Some(dir)));
        let in_tree = parent.tree().map(|tree| tree.join(&self.path));
        let in_tree = in_tree.and_then(|tree| Git::of_tree(&tree));
        let copies: Vec<Git> = in_tree.into_iter().chain(stored).collect();
        let with_commit = copies.iter().find(|git| git.has_commit(&self.commit));
        with_commit.or(copies.first()).cloned()
    }

    /// Whether the user does without it: by a setting, or by having set up others but not this one.
    pub fn is_declined(&self, parent: &Git) -> bool {
        let update = parent.config(&format!("submodule.{}.update", self.name));
        let update = update.as_ref().or(self.settings.get("update"));
        let theirs = list(parent).unwrap_or_default();
        let is_set_up = |other: &Self| Git::of_tree(&parent.root().join(&other.path)).is_some();
        update.is_some_and(|update| update == "none")
            || self.name.is_empty()
            || (theirs.iter().any(|other| other.path == self.path) && theirs.iter().any(is_set_up))
    }

    pub fn url(&self, parent: &Git) -> Option<String> {
        let configured = parent.config(&format!("submodule.{}.url", self.name));
        let url = configured.or_else(|| self.settings.get("url").cloned())?;
        if !url.starts_with("./") && !url.starts_with("../") {
            return Some(url);
        }
        let remote = parent.run(["ls-remote", "--get-url"]).text();
        let base = remote.unwrap_or_else(|_| parent.root().display().to_string());
        Some(join_url(&base, &url))
    }
}

fn join_url(base: &str, relative: &str) -> String {
    let mut url = format!("{}/", base.trim_end_matches('/'));
    for part in relative.split('/').filter(|&part| part != ".") {
        if part == ".." {
            url.pop();
            url.truncate(url.rfind(['/', ':']).map_or(0, |end| end + 1));
        } else {
            url += &format!("{part}/");
        }
    }
    url.trim_end_matches('/').to_owned()
}

/// Makes git as wary of an address as it is when it reads one from `.gitmodules` itself.
const UNTRUSTED: (&str, &str) = ("GIT_PROTOCOL_FROM_USER", "0");

/// A bare clone of `url` at `folder`, made unless it is there.
pub fn clone(parent: &Git, url: Option<String>, folder: &Path) -> Result<Git> {
    if !folder.is_dir() {
        let url = url.context("it has no address")?;
        let unfinished = folder.with_extension("part");
        remove_all(&unfinished)?;
        let clone = Git::new(parent.dir().to_owned(), None);
        let clone = clone.run(["clone", "--quiet", "--bare", "--", &url]);
        let clone = clone.in_folder(parent.root()).arg(&unfinished);
        clone.env(UNTRUSTED.0, UNTRUSTED.1).done()?;
        std::fs::rename(unfinished, folder)?;
    }
    Ok(Git::new(folder.to_owned(), None))
}

/// Whether the repository has the commit, after fetching it if need be. No ref changes.
pub fn obtain(git: &Git, commit: &str, url: impl FnOnce() -> Option<String>) -> bool {
    let fetch = |remote: &str| {
        let fetch = git.run(["fetch", "--quiet", "--no-tags", "--no-write-fetch-head"]);
        let fetch = fetch.args(["--no-recurse-submodules", "--", remote, commit]);
        fetch.env(UNTRUSTED.0, UNTRUSTED.1).done().is_ok()
    };
    git.has_commit(commit) || fetch("origin") || url().is_some_and(|url| fetch(&url))
}

#[cfg(test)]
mod tests {
    use super::join_url;

    #[test]
    fn relative_addresses_start_at_the_remote() {
        for (base, relative, joined) in [
            (
                "https://example.com/a/b.git",
                "../c",
                "https://example.com/a/c",
            ),
            ("git@example.com:a/b", "../../c/d", "git@example.com:c/d"),
            ("/srv/b/", "./c", "/srv/b/c"),
        ] {
            assert_eq!(join_url(base, relative), joined);
        }
    }
}
