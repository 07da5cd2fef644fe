//! Loads the commit graph of a range.

use std::io::BufRead;

use anyhow::{Context, Result, bail};

use super::folders::entries;
use super::git::Call;
use super::graph::{Graph, Wanted};
use super::repository::Repo;
use crate::engine::bisect::{Commits, Role};
use crate::text::short_id;

/// Past about this many objects, libgit2's walk takes clearly more time and memory than git's.
const MANY_OBJECTS: u64 = 50_000;

/// What each object adds to the size of a pack's index.
const INDEX_BYTES_PER_OBJECT: u64 = 28;

impl Repo {
    /// The commits that `new` reaches and none of `old` does, with those that border on them.
    pub fn range(&self, old: &[String], new: &str) -> Result<Commits> {
        let mut graph = Graph::new(old, new)?;
        let ends = || old.iter().map(String::as_str).chain([new]);
        let walked = match self.libgit2_for_walking() {
            Some(library) => walk_with_libgit2(&library, ends(), &mut graph),
            None => self.walk_with_git(ends(), &mut graph),
        };
        // The walk goes on a little below the range, where damage does not matter.
        if !graph.is_complete() {
            walked.context("cannot read the history")?;
            bail!("cannot read the history: some of its commits are missing. Run `git fsck`");
        }
        if !graph.is_in_range(new) {
            return Err(self.empty_range(old, new));
        }

        let outside = self.outside(graph.bordering(), old, new)?;
        let ids: Vec<&str> = outside.iter().map(|(id, _)| id.as_str()).collect();
        let mut commits = Commits::default();
        for ((id, role), tree) in outside.iter().zip(self.trees(&ids)?) {
            commits.push(&hex::decode(id)?, tree, *role, &[]);
        }
        let mut shallow = self.shallow_commits();
        shallow.retain(|id| graph.is_in_range(id) && self.is_shallow_boundary(id));
        graph.append_range(&shallow, &mut commits)?;
        Ok(commits)
    }

    /// libgit2's view, unless the history is big or git has a commit-graph file to speed it up.
    pub(super) fn libgit2_for_walking(&self) -> Option<git2::Repository> {
        let objects = self.common_dir.join("objects");
        // Borrowed objects are not counted below, and are borrowed because they are many.
        let favours_git = ["commit-graph", "commit-graphs", "alternates"]
            .iter()
            .any(|name| objects.join("info").join(name).exists());
        let index_bytes: u64 = entries(&objects.join("pack"))
            .filter(|file| file.extension().is_some_and(|end| end == "idx"))
            .filter_map(|file| Some(file.metadata().ok()?.len()))
            .sum();
        let small = !favours_git && index_bytes / INDEX_BYTES_PER_OBJECT < MANY_OBJECTS;
        small.then(|| self.libgit2())?
    }

    /// A `git rev-list` that maps little of the packs at a time, however far it goes.
    pub(super) fn long_walk(&self) -> Call {
        let git = self.git.run(["-c", "core.packedGitWindowSize=4m"]);
        git.args(["-c", "core.packedGitLimit=32m", "rev-list"])
    }

    /// git is not told which ends are old: it would then keep the text of every commit in memory
    /// until it had seen them all.
    fn walk_with_git<'a>(
        &self,
        ends: impl Iterator<Item = &'a str>,
        graph: &mut Graph,
    ) -> Result<()> {
        let list = self.long_walk().arg("--stdin");
        // All of this is in a commit-graph file. `%ct` would make git unpack each commit as well.
        let list = list.args(["--no-commit-header", "--timestamp", "--format=%H %T %P"]);
        list.input_lines(ends).read(|output| {
            for line in output.lines() {
                let line = line?;
                let [date, id, tree, parents] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
                    bail!("git rev-list printed {line:?}");
                };
                let date = date.parse().unwrap_or_default();
                if graph.add(id, tree_key(tree)?, date, parents.split_ascii_whitespace())?
                    == Wanted::NoMore
                {
                    break;
                }
            }
            Ok(())
        })
    }

    /// The old ends, then the other commits that border on the range.
    fn outside(
        &self,
        bordering: Vec<String>,
        old: &[String],
        new: &str,
    ) -> Result<Vec<(String, Role)>> {
        // An old end that is a parent of the range is an ancestor of the new end.
        let all_are_ancestors = old.iter().all(|id| bordering.binary_search(id).is_ok());
        let bases = if all_are_ancestors {
            Vec::new()
        } else {
            self.merge_bases(old, new)?
        };
        let mut outside = Vec::new();
        for (place, id) in old.iter().enumerate() {
            if !old[..place].contains(id) {
                outside.push((id.clone(), Role::Old));
            }
        }
        for id in bordering.into_iter().filter(|id| !old.contains(id)) {
            let role = if bases.contains(&id) {
                Role::MergeBase
            } else {
                Role::Boundary
            };
            outside.push((id, role));
        }
        Ok(outside)
    }

    fn trees(&self, commits: &[&str]) -> Result<Vec<u64>> {
        let trees = self.describe(commits, "%T", |commit| Some(commit.tree_id().to_string()))?;
        trees.iter().map(|tree| tree_key(tree)).collect()
    }

    fn empty_range(&self, old: &[String], new: &str) -> anyhow::Error {
        let descendant = old
            .iter()
            .find(|id| self.is_ancestor(new, id).unwrap_or(false));
        let new_name = short_id(new);
        match descendant {
            Some(id) if id != new => anyhow::anyhow!(
                "the range is empty: the bad commit {new_name} is an ancestor of the good commit \
                 {}, so the ends look swapped. --good (--old) is the older one; to find the \
                 commit that made a failure go away, add --find fix",
                short_id(id)
            ),
            _ => anyhow::anyhow!(
                "the range is empty: {new_name} is both the good and the bad commit. Name an older \
                 commit with --good"
            ),
        }
    }
}

fn walk_with_libgit2<'a>(
    library: &git2::Repository,
    ends: impl Iterator<Item = &'a str>,
    graph: &mut Graph,
) -> Result<()> {
    let mut walk = library.revwalk()?;
    for id in ends {
        walk.push(id.parse()?)?;
    }
    for id in walk {
        let commit = library.find_commit(id?)?;
        let tree = tree_key(&commit.tree_id().to_string())?;
        let parents = commit.parent_ids().map(|id| id.to_string());
        if graph.add(
            &commit.id().to_string(),
            tree,
            commit.time().seconds(),
            parents,
        )? == Wanted::NoMore
        {
            break;
        }
    }
    Ok(())
}

/// The first eight bytes of a tree's id.
fn tree_key(id: &str) -> Result<u64> {
    Ok(u64::from_str_radix(id.get(..16).unwrap_or(id), 16)?)
}
