//! The commits of a range as plain data: what `repo` reads and a search works on.

/// A commit's place in [`Commits`].
pub type Index = u32;

/// Why a commit is in the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Reachable from the new end and from no old end.
    InRange,
    /// In the range, with parents that a shallow clone does not have.
    Shallow,
    /// An end that the user called old.
    Old,
    /// A parent of a commit in the range, and an ancestor of an old end.
    Boundary,
    /// A merge base of the new end and an old end that is not its ancestor.
    MergeBase,
}

impl Role {
    pub fn in_range(self) -> bool {
        matches!(self, Self::InRange | Self::Shallow)
    }
}

/// Commits in an order that has parents before children. Those outside the range come first and
/// list no parents; the new end comes last. First-parent chains are kept together where possible.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Commits {
    /// Raw ids, end to end, all of one length.
    ids: Vec<u8>,
    trees: Vec<u64>,
    roles: Vec<Role>,
    parents: Vec<Index>,
    parent_ends: Vec<u32>,
}

impl Commits {
    /// Appends a commit. `tree` is the first eight bytes of its tree's id.
    pub fn push(&mut self, id: &[u8], tree: u64, role: Role, parents: &[Index]) -> Index {
        debug_assert!(parents.iter().all(|&parent| (parent as usize) < self.len()));
        self.ids.extend_from_slice(id);
        self.trees.push(tree);
        self.roles.push(role);
        self.parents.extend_from_slice(parents);
        self.parent_ends.push(self.parents.len() as u32);
        self.tip()
    }

    /// An old end and `suspects` commits after it, with made-up ids.
    pub fn line(suspects: Index) -> Self {
        let mut commits = Self::default();
        commits.push(&[0; 4], 0, Role::Old, &[]);
        for commit in 1..=suspects {
            commits.push(
                &commit.to_be_bytes(),
                commit.into(),
                Role::InRange,
                &[commit - 1],
            );
        }
        commits
    }

    /// For each commit, whether it is `root` or descends from it.
    pub fn descendants(&self, root: Index) -> Vec<bool> {
        self.descendants_of_any(&[root])
    }

    /// `roots` must be in order.
    pub fn descendants_of_any(&self, roots: &[Index]) -> Vec<bool> {
        let mut descends = vec![false; self.len()];
        roots.iter().for_each(|&it| descends[it as usize] = true);
        for commit in roots.first().map_or(0..0, |&first| first..self.tip() + 1) {
            let mut parents = self.parents(commit).iter();
            descends[commit as usize] |= parents.any(|&parent| descends[parent as usize]);
        }
        descends
    }

    /// For each commit, whether it is `head` or an ancestor of it.
    pub fn ancestors(&self, head: Index) -> Vec<bool> {
        let mut is_before = vec![false; self.len()];
        is_before[head as usize] = true;
        for commit in (0..=head).rev() {
            for &parent in self.parents(commit) {
                is_before[parent as usize] |= is_before[commit as usize];
            }
        }
        is_before
    }

    /// The oldest commit on the new end's first-parent chain that contains `commit`.
    pub fn first_on_mainline(&self, commit: Index) -> Index {
        let contains = self.descendants(commit);
        let containing = self
            .first_parents(self.tip())
            .take_while(|&other| contains[other as usize]);
        containing.last().unwrap_or(commit)
    }

    /// A line of descent from `commit` to the new end, by first parents where those contain it.
    pub fn line_from(&self, commit: Index) -> Vec<Index> {
        let contains = self.descendants(commit);
        let back = std::iter::successors(Some(self.tip()), |&later| {
            let mut parents = self.parents(later).iter().copied();
            parents.find(|&parent| contains[parent as usize])
        });
        let mut line = Vec::from_iter(back);
        line.reverse();
        line
    }

    /// How many steps from a commit to its first parent, or back, lie between two commits. That
    /// stands for how much their files differ. The count stops at `most`.
    pub fn distance(&self, one: Index, other: Index, most: u32) -> u32 {
        let (mut older, mut newer) = (one.min(other), one.max(other));
        for steps in 0..most {
            if older == newer {
                return steps;
            }
            let Some(&parent) = self.parents(newer).first() else {
                break;
            };
            (older, newer) = (older.min(parent), older.max(parent));
        }
        most
    }

    /// `from`, its first parent, and so on.
    pub fn first_parents(&self, from: Index) -> impl Iterator<Item = Index> {
        std::iter::successors(Some(from), |&commit| self.parents(commit).first().copied())
    }

    pub fn len(&self) -> usize {
        self.roles.len()
    }

    pub fn indices(&self) -> std::ops::Range<Index> {
        0..self.len() as Index
    }

    /// The new end.
    pub fn tip(&self) -> Index {
        self.len() as Index - 1
    }

    pub fn raw_id(&self, commit: Index) -> &[u8] {
        let width = self.ids.len() / self.len();
        &self.ids[commit as usize * width..][..width]
    }

    pub fn id(&self, commit: Index) -> String {
        hex::encode(self.raw_id(commit))
    }

    pub fn tree(&self, commit: Index) -> u64 {
        self.trees[commit as usize]
    }

    pub fn role(&self, commit: Index) -> Role {
        self.roles[commit as usize]
    }

    /// The first parent comes first.
    pub fn parents(&self, commit: Index) -> &[Index] {
        let commit = commit as usize;
        let start = if commit == 0 {
            0
        } else {
            self.parent_ends[commit - 1]
        };
        &self.parents[start as usize..self.parent_ends[commit] as usize]
    }
}

/// Finds commits by id.
pub struct Lookup {
    by_id: Vec<Index>,
}

impl Lookup {
    pub fn new(commits: &Commits) -> Self {
        let mut by_id: Vec<Index> = commits.indices().collect();
        by_id.sort_unstable_by_key(|&commit| commits.raw_id(commit));
        Self { by_id }
    }

    pub fn find(&self, commits: &Commits, id: &str) -> Option<Index> {
        let raw = hex::decode(id).ok()?;
        let place = self
            .by_id
            .binary_search_by_key(&&raw[..], |&commit| commits.raw_id(commit));
        place.ok().map(|place| self.by_id[place])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_is_as_far_as_the_way_back_to_its_fork() {
        let mut commits = Commits::line(10);
        let branch = commits.push(&[1; 4], 0, Role::InRange, &[4]);
        let merge = commits.push(&[2; 4], 0, Role::InRange, &[10, branch]);
        let distances = [merge, 10, branch, 0].map(|it| commits.distance(merge, it, 9));
        assert_eq!(distances, [0, 1, 8, 9]);
    }
}
