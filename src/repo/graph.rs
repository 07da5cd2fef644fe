//! Turns a stream of commits, newest first, into the range between its ends.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};

use crate::engine::bisect::{Commits, Index, Role};

/// How many commits are read after the range seems complete. A wrong clock can make an old end
/// reach into the range from below. git allows for five such commits.
const SLACK: usize = 1000;

/// Room for a SHA-256 id; a SHA-1 id is padded with zeros.
type RawId = [u8; 32];

/// The new end is the first node.
const TIP: u32 = 0;

#[derive(PartialEq)]
pub enum Wanted {
    More,
    NoMore,
}

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    by_id: HashMap<RawId, u32>,
    parents: Vec<u32>,
    id_width: usize,
    /// Nodes that may be in the range and have not been read yet.
    awaited: usize,
    oldest_date: i64,
    slack: usize,
}

#[derive(Default)]
struct Node {
    id: RawId,
    tree: u64,
    /// Its stretch of `Graph::parents`.
    parents: Range<u32>,
    is_read: bool,
    /// Whether an old end reaches it.
    is_hidden: bool,
}

impl Node {
    fn is_in_range(&self) -> bool {
        self.is_read && !self.is_hidden
    }
}

impl Graph {
    pub fn new(old: &[String], new: &str) -> Result<Self> {
        let mut graph = Self {
            id_width: new.len() / 2,
            oldest_date: i64::MAX,
            slack: SLACK,
            ..Self::default()
        };
        graph.node(new)?;
        for id in old {
            let node = graph.node(id)?;
            graph.hide(vec![node]);
        }
        Ok(graph)
    }

    /// Takes in the next of the commits that any end reaches.
    pub fn add(
        &mut self,
        id: &str,
        tree: u64,
        date: i64,
        parents: impl Iterator<Item: AsRef<str>>,
    ) -> Result<Wanted> {
        let current = self.node(id)?;
        let start = self.parents.len() as u32;
        for parent in parents {
            let parent = self.node(parent.as_ref())?;
            self.parents.push(parent);
        }
        let node = &mut self.nodes[current as usize];
        node.parents = start..self.parents.len() as u32;
        node.tree = tree;
        let was_read = std::mem::replace(&mut node.is_read, true);
        if node.is_hidden {
            self.hide(self.parents_of(current).to_vec());
        } else if !was_read {
            self.awaited -= 1;
            self.oldest_date = self.oldest_date.min(date);
        }
        let seems_complete = self.is_complete() && date < self.oldest_date;
        self.slack = if seems_complete {
            self.slack - 1
        } else {
            SLACK
        };
        Ok(if self.slack == 0 {
            Wanted::NoMore
        } else {
            Wanted::More
        })
    }

    /// Whether every commit that may be in the range has been read.
    pub fn is_complete(&self) -> bool {
        self.awaited == 0
    }

    pub fn is_in_range(&self, id: &str) -> bool {
        let node = raw_id(id).ok().and_then(|id| self.by_id.get(&id));
        node.is_some_and(|&node| self.nodes[node as usize].is_in_range())
    }

    /// The parents of the range that are outside it, sorted.
    pub fn bordering(&self) -> Vec<String> {
        let inside = (0..)
            .zip(&self.nodes)
            .filter(|(_, node)| node.is_in_range());
        let parents = inside.flat_map(|(node, _)| self.parents_of(node));
        let parents = parents.map(|&parent| &self.nodes[parent as usize]);
        let outside = parents.filter(|parent| !parent.is_in_range());
        let mut ids: Vec<String> = outside
            .map(|node| hex::encode(&node.id[..self.id_width]))
            .collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// Appends the range to the commits that border on it: depth first, each commit after its
    /// parents and first parents first. The order so depends on the graph alone, not on dates.
    pub fn append_range(mut self, shallow: &[String], commits: &mut Commits) -> Result<()> {
        let shallow = shallow.iter().map(|id| self.node(id));
        let shallow: Vec<u32> = shallow.collect::<Result<_>>()?;
        let outside = commits.indices().map(|place| self.node(&commits.id(place)));
        let outside: Vec<u32> = outside.collect::<Result<_>>()?;
        self.by_id = HashMap::new();

        let mut places: Vec<Option<Index>> = vec![None; self.nodes.len()];
        for (place, node) in (0..).zip(outside) {
            places[node as usize] = Some(place);
        }
        let mut path = vec![TIP];
        let mut placed = Vec::new();
        while let Some(&current) = path.last() {
            let parents = self.parents_of(current);
            placed.clear();
            placed.extend(parents.iter().map_while(|&parent| places[parent as usize]));
            if let Some(&parent) = parents.get(placed.len()) {
                ensure!(
                    path.len() <= self.nodes.len(),
                    "the history has a cycle. Look for its cause with `git replace --list`"
                );
                path.push(parent);
                continue;
            }
            let role = if shallow.contains(&current) {
                Role::Shallow
            } else {
                Role::InRange
            };
            let node = &self.nodes[current as usize];
            let place = commits.push(&node.id[..self.id_width], node.tree, role, &placed);
            places[current as usize] = Some(place);
            path.pop();
        }
        Ok(())
    }

    fn node(&mut self, id: &str) -> Result<u32> {
        let id = raw_id(id)?;
        Ok(*self.by_id.entry(id).or_insert_with(|| {
            self.awaited += 1;
            self.nodes.push(Node {
                id,
                ..Node::default()
            });
            self.nodes.len() as u32 - 1
        }))
    }

    fn parents_of(&self, node: u32) -> &[u32] {
        let stretch = &self.nodes[node as usize].parents;
        &self.parents[stretch.start as usize..stretch.end as usize]
    }

    /// Takes nodes out of the range, with those of their ancestors that are known so far.
    fn hide(&mut self, mut pending: Vec<u32>) {
        while let Some(current) = pending.pop() {
            let node = &mut self.nodes[current as usize];
            if !std::mem::replace(&mut node.is_hidden, true) {
                self.awaited -= usize::from(!node.is_read);
                pending.extend(self.parents_of(current));
            }
        }
    }
}

fn raw_id(id: &str) -> Result<RawId> {
    let mut raw = RawId::default();
    let used = raw.get_mut(..id.len() / 2).unwrap_or_default();
    hex::decode_to_slice(id, used).with_context(|| format!("{id:?} is not a commit id"))?;
    Ok(raw)
}
