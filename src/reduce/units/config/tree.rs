//! Settings of any format as one tree, and the differences between two of them.

use std::collections::HashMap;

use anyhow::{Result, ensure};

/// Trees are walked by recursion, which this keeps far from the end of the stack.
const DEEPEST: usize = 64;

/// Starts the name of an item that is known by its `name` field.
const NAMED: &str = "name=";

#[derive(Clone, Debug)]
pub enum Tree {
    Leaf(Leaf),
    Branch(Branch),
}

#[derive(Clone, Debug)]
pub struct Leaf {
    /// As it is written.
    pub text: String,
    pub value: String,
    /// Tells `"1"` from `1`.
    pub quoted: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Branch {
    pub list: bool,
    /// The text before and after the entries.
    pub open: String,
    pub close: String,
    pub entries: Vec<TreeEntry>,
}

#[derive(Clone, Debug)]
pub struct TreeEntry {
    /// The key, or the index in a list.
    pub name: String,
    /// The text before the value, and that between it and the next entry.
    pub lead: String,
    pub tail: String,
    pub tree: Tree,
}

impl TreeEntry {
    pub fn new(name: String, lead: String, tree: Tree) -> Self {
        Self {
            name,
            lead,
            tail: String::new(),
            tree,
        }
    }
}

pub fn check_depth(depth: usize) -> Result<()> {
    ensure!(
        depth <= DEEPEST,
        "it is nested deeper than the limit of {DEEPEST} levels"
    );
    Ok(())
}

/// Items go by their `name` fields if all have one, as in lock files and Kubernetes' lists;
/// otherwise by their indices.
pub fn item_names(own: Vec<Option<&str>>) -> Vec<String> {
    let Some(own) = own.iter().copied().collect::<Option<Vec<_>>>() else {
        return (0..own.len()).map(|index| index.to_string()).collect();
    };
    let mut seen: HashMap<&str, usize> = HashMap::new();
    let name = |own| match *seen.entry(own).and_modify(|times| *times += 1).or_insert(1) {
        1 => format!("{NAMED}{own}"),
        times => format!("{NAMED}{own} #{times}"),
    };
    own.into_iter().map(name).collect()
}

impl Branch {
    /// Whether each item of this list can be told from the others in both lists.
    fn lines_up_with(&self, other: &Self) -> bool {
        if self.is_named() || other.is_named() {
            let is_alike = self.names_shared_with(other) == other.names_shared_with(self);
            return self.is_named() && other.is_named() && is_alike;
        }
        let has_tables = self
            .entries
            .iter()
            .any(|entry| matches!(entry.tree, Tree::Branch(_)));
        has_tables && self.entries.len() == other.entries.len()
    }

    fn is_named(&self) -> bool {
        self.entries
            .first()
            .is_some_and(|entry| entry.name.starts_with(NAMED))
    }

    fn names_shared_with(&self, other: &Self) -> Vec<&str> {
        let theirs = other.by_name();
        let names = self.entries.iter().map(|entry| &*entry.name);
        names.filter(|name| theirs.contains_key(name)).collect()
    }

    /// Of keys that are repeated, the last keeps its name, because most programs take that one.
    pub fn finish(mut self) -> Tree {
        if self.list {
            let names = item_names(
                self.entries
                    .iter()
                    .map(|entry| entry.tree.own_name())
                    .collect(),
            );
            for (entry, name) in self.entries.iter_mut().zip(names) {
                entry.name = name;
            }
        }

        let mut seen: HashMap<String, usize> = HashMap::new();
        for entry in self.entries.iter_mut().rev() {
            let later = seen.entry(entry.name.clone()).or_default();
            if *later > 0 {
                entry.name = format!("{} (overridden {later})", entry.name);
            }
            *later += 1;
        }
        Tree::Branch(self)
    }

    fn by_name(&self) -> HashMap<&str, &Tree> {
        self.entries
            .iter()
            .map(|entry| (entry.name.as_str(), &entry.tree))
            .collect()
    }
}

impl Tree {
    fn own_name(&self) -> Option<&str> {
        let Self::Branch(table) = self else {
            return None;
        };
        let entry = table.entries.iter().find(|entry| entry.name == "name")?;
        match &entry.tree {
            Self::Leaf(leaf) if leaf.quoted => Some(&leaf.value),
            _ => None,
        }
    }

    /// Writes it as it was read. YAML and TOML have writers of their own.
    pub fn write(&self, output: &mut String) {
        let branch = match self {
            Self::Leaf(leaf) => return output.push_str(&leaf.text),
            Self::Branch(branch) => branch,
        };
        output.push_str(&branch.open);
        for (index, entry) in branch.entries.iter().enumerate() {
            output.push_str(&entry.lead);
            entry.tree.write(output);
            if index + 1 < branch.entries.len() {
                output.push_str(&entry.tail);
            }
        }
        output.push_str(&branch.close);
    }

    fn same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Leaf(a), Self::Leaf(b)) => (&a.value, a.quoted) == (&b.value, b.quoted),
            (Self::Branch(a), Self::Branch(b)) => {
                let theirs = b.by_name();
                let has_match = |(entry, beside): (&TreeEntry, &TreeEntry)| {
                    let other = theirs.get(&*entry.name);
                    (!a.list || entry.name == beside.name)
                        && other.is_some_and(|tree| entry.tree.same(tree))
                };
                (a.list, a.entries.len()) == (b.list, b.entries.len())
                    && a.entries.iter().zip(&b.entries).all(has_match)
            }
            _ => false,
        }
    }

    /// On one line.
    pub fn shown(&self) -> String {
        let branch = match self {
            Self::Leaf(leaf) => return leaf.value.clone(),
            Self::Branch(branch) => branch,
        };
        let entries = branch.entries.iter().map(|entry| {
            if branch.list {
                entry.tree.shown()
            } else {
                format!("{}: {}", entry.name, entry.tree.shown())
            }
        });
        let (open, close) = if branch.list { ('[', ']') } else { ('{', '}') };
        format!("{open}{}{close}", Vec::from_iter(entries).join(", "))
    }

    /// Each value that is no table, with the keys that lead to it.
    pub fn values(&self, path: &mut Vec<String>, values: &mut Vec<(Vec<String>, String)>) {
        match self {
            Self::Branch(branch) if !branch.list => {
                for entry in &branch.entries {
                    path.push(entry.name.clone());
                    entry.tree.values(path, values);
                    path.pop();
                }
            }
            _ => values.push((path.clone(), self.shown())),
        }
    }
}

/// The way to an entry. Each step has a name, and whether the branch is a list.
pub type KeyPath = Vec<(String, bool)>;

/// `good`, with each difference from `bad` made for which `take` says so. The differences come in
/// the same order whatever it says.
pub fn merge(
    good: Option<&Tree>,
    bad: Option<&Tree>,
    path: &mut KeyPath,
    take: &mut impl FnMut(&KeyPath, Option<&Tree>, Option<&Tree>) -> bool,
) -> Option<Tree> {
    let nothing = Branch::default();
    let is_item = path.last().is_some_and(|(_, in_list)| *in_list);
    let splits = |branch: &Branch| !is_item && !branch.list && !branch.entries.is_empty();
    let (ours, theirs) = match (good, bad) {
        (Some(Tree::Branch(a)), Some(Tree::Branch(b))) if !a.list && !b.list => (a, b),
        // Other lists are single values: nothing tells which item became which.
        (Some(Tree::Branch(a)), Some(Tree::Branch(b)))
            if a.list && b.list && a.lines_up_with(b) =>
        {
            (a, b)
        }
        (Some(Tree::Branch(a)), None) if splits(a) => (a, &nothing),
        (None, Some(Tree::Branch(b))) if splits(b) => (&nothing, b),
        (Some(a), Some(b)) if a.same(b) => return good.cloned(),
        _ => return if take(path, good, bad) { bad } else { good }.cloned(),
    };
    let (old, new) = (ours.by_name(), theirs.by_name());
    let added = theirs
        .entries
        .iter()
        .filter(|entry| !old.contains_key(&*entry.name));
    let mut entries = Vec::new();
    for entry in ours.entries.iter().chain(added) {
        let name = entry.name.as_str();
        path.push((name.into(), ours.list));
        let tree = merge(old.get(name).copied(), new.get(name).copied(), path, take);
        path.pop();
        entries.extend(tree.map(|tree| TreeEntry {
            name: name.into(),
            lead: entry.lead.clone(),
            tail: entry.tail.clone(),
            tree,
        }));
    }
    let frame = if good.is_some() { ours } else { theirs };
    let stays = !entries.is_empty() || (good.is_some() && bad.is_some());
    stays.then(|| {
        Tree::Branch(Branch {
            list: frame.list,
            open: frame.open.clone(),
            close: frame.close.clone(),
            entries,
        })
    })
}
