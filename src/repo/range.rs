//! Loads the commit graph of a range.

use std::collections::HashMap;
use std::io::BufRead;
use std::ops::Range;

use anyhow::{Context, Result, bail};

use super::{Repo, entries};
use crate::bisect::{Commits, Index, Role};
use crate::text::short_id;

/// Past about this many objects, libgit2's walk takes clearly more time and memory than git's.
const MANY_OBJECTS: u64 = 50_000;

/// What each object adds to the size of a pack's index.
const INDEX_BYTES_PER_OBJECT: u64 = 28;

impl Repo {
    /// The commits that `new` reaches and none of `old` does, with those that border on them.
    pub fn range(&self, old: &[String], new: &str) -> Result<Commits> {
        let mut graph = Graph::default();
        let tip = graph.node_of_hex(new)?;
        match self.libgit2_for_walking() {
            Some(library) => walk_with_libgit2(&library, old, new, &mut graph),
            None => self.walk_with_git(old, new, &mut graph),
        }
        .context("cannot read the history")?;
        if !graph.nodes[tip].in_range {
            return Err(self.empty_range(old, new));
        }

        let mut commits = Commits::default();
        let mut places = HashMap::new();
        let outside = self.outside(&graph, old, new)?;
        let ids: Vec<&str> = outside.iter().map(|(id, _)| id.as_str()).collect();
        for ((id, role), tree) in outside.iter().zip(self.trees(&ids)?) {
            let place = commits.push(&hex::decode(id)?, tree, *role, &[]);
            places.insert(graph.node_of_hex(id)?, place);
        }
        for id in self.shallow_commits() {
            let node = graph.node_of_hex(&id)?;
            let node = &mut graph.nodes[node];
            node.shallow = node.in_range && self.is_shallow_boundary(&id);
        }
        graph.append_in_order(tip, &places, &mut commits)?;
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

    fn walk_with_git(&self, old: &[String], new: &str, graph: &mut Graph) -> Result<()> {
        let list = self.rev_list(old, new);
        let list = list.args(["--no-commit-header", "--format=%H %T %P"]);
        list.read(|output| {
            let mut parents = Vec::new();
            for line in output.lines() {
                let line = line?;
                let mut ids = line.split_ascii_whitespace();
                let (Some(id), Some(tree)) = (ids.next(), ids.next()) else {
                    bail!("git rev-list printed {line:?}");
                };
                let node = graph.node_of_hex(id)?;
                parents.clear();
                for parent in ids {
                    parents.push(graph.node_of_hex(parent)?);
                }
                graph.describe(node, tree_key(tree)?, &parents);
            }
            Ok(())
        })
    }

    /// The old ends, then the other commits that border on the range.
    fn outside(&self, graph: &Graph, old: &[String], new: &str) -> Result<Vec<(String, Role)>> {
        let bordering = graph.nodes.iter().filter(|node| !node.in_range);
        let mut bordering: Vec<String> = bordering
            .map(|node| hex::encode(&node.id[..graph.id_width]))
            .collect();
        bordering.sort_unstable();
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

fn walk_with_libgit2(
    library: &git2::Repository,
    old: &[String],
    new: &str,
    graph: &mut Graph,
) -> Result<()> {
    let mut walk = library.revwalk()?;
    walk.push(new.parse()?)?;
    for id in old {
        walk.hide(id.parse()?)?;
    }
    for id in walk {
        let commit = library.find_commit(id?)?;
        let node = graph.node(commit.id().as_bytes());
        let parents = commit.parent_ids().map(|id| graph.node(id.as_bytes()));
        let parents: Vec<usize> = parents.collect();
        graph.describe(node, tree_key(&commit.tree_id().to_string())?, &parents);
    }
    Ok(())
}

/// The first eight bytes of a tree's id.
fn tree_key(id: &str) -> Result<u64> {
    Ok(u64::from_str_radix(id.get(..16).unwrap_or(id), 16)?)
}

/// Room for a SHA-256 id; a SHA-1 id is padded with zeros.
type RawId = [u8; 32];

/// Commits in whatever order they were read.
#[derive(Default)]
struct Graph {
    nodes: Vec<Node>,
    by_id: HashMap<RawId, u32>,
    parents: Vec<u32>,
    id_width: usize,
}

#[derive(Default)]
struct Node {
    id: RawId,
    tree: u64,
    /// Its stretch of `Graph::parents`.
    parents: Range<u32>,
    in_range: bool,
    shallow: bool,
}

impl Graph {
    fn node(&mut self, raw_id: &[u8]) -> usize {
        let mut id = RawId::default();
        id[..raw_id.len()].copy_from_slice(raw_id);
        self.id_width = raw_id.len();
        let node = self.by_id.entry(id).or_insert_with(|| {
            self.nodes.push(Node {
                id,
                ..Node::default()
            });
            self.nodes.len() as u32 - 1
        });
        *node as usize
    }

    fn node_of_hex(&mut self, id: &str) -> Result<usize> {
        let mut buffer = RawId::default();
        let raw = buffer.get_mut(..id.len() / 2).unwrap_or_default();
        hex::decode_to_slice(id, raw).with_context(|| format!("{id:?} is not a commit id"))?;
        Ok(self.node(raw))
    }

    fn describe(&mut self, node: usize, tree: u64, parents: &[usize]) {
        let start = self.parents.len() as u32;
        self.parents.extend(parents.iter().map(|&node| node as u32));
        let node = &mut self.nodes[node];
        node.parents = start..self.parents.len() as u32;
        node.tree = tree;
        node.in_range = true;
    }

    /// Appends the range depth first, each commit after its parents and first parents first. The
    /// order so depends on the graph alone, not on dates or on who read it.
    fn append_in_order(
        self,
        tip: usize,
        outside: &HashMap<usize, Index>,
        commits: &mut Commits,
    ) -> Result<()> {
        drop(self.by_id);
        let mut places = vec![None; self.nodes.len()];
        for (&node, &place) in outside {
            places[node] = Some(place);
        }
        let mut path = vec![tip];
        let mut placed_parents = Vec::new();
        while let Some(&current) = path.last() {
            let node = &self.nodes[current];
            let parents = &self.parents[node.parents.start as usize..node.parents.end as usize];
            let parents = parents.iter().map(|&parent| parent as usize);
            if let Some(parent) = parents.clone().find(|&parent| places[parent].is_none()) {
                if path.len() > self.nodes.len() {
                    bail!("the history has a cycle. Look for its cause with `git replace --list`");
                }
                path.push(parent);
                continue;
            }
            placed_parents.clear();
            placed_parents.extend(parents.filter_map(|parent| places[parent]));
            let role = if node.shallow {
                Role::Shallow
            } else {
                Role::InRange
            };
            let id = &node.id[..self.id_width];
            places[current] = Some(commits.push(id, node.tree, role, &placed_parents));
            path.pop();
        }
        Ok(())
    }
}
