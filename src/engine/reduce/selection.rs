//! A set of numbers held as ranges, so that its size follows its gaps and not its members.

use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selection {
    /// In order; none is empty, and none touches the next.
    ranges: Vec<Range<usize>>,
}

impl Selection {
    pub fn all(count: usize) -> Self {
        Self::from(0..count)
    }

    pub fn one(member: usize) -> Self {
        Self::from(member..member + 1)
    }

    pub fn ranges(&self) -> &[Range<usize>] {
        &self.ranges
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = usize> + '_ {
        self.ranges.iter().cloned().flatten()
    }

    pub fn len(&self) -> usize {
        self.ranges.iter().map(Range::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// One more than the largest member.
    pub fn end(&self) -> usize {
        self.ranges.last().map_or(0, |last| last.end)
    }

    pub fn contains(&self, member: usize) -> bool {
        self.overlaps(&(member..member + 1))
    }

    pub fn overlaps(&self, range: &Range<usize>) -> bool {
        let next = self.ranges.partition_point(|own| own.end <= range.start);
        self.ranges
            .get(next)
            .is_some_and(|own| own.start < range.end)
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.without(other).is_empty()
    }

    pub fn with(&self, other: &Self) -> Self {
        self.ranges.iter().chain(&other.ranges).cloned().collect()
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut left = Self::default();
        let mut holes = other.ranges.iter().peekable();
        for range in &self.ranges {
            let mut start = range.start;
            while let Some(hole) = holes.peek().filter(|hole| hole.start < range.end) {
                left.push(start..hole.start);
                start = start.max(hole.end);
                if hole.end > range.end {
                    break;
                }
                holes.next();
            }
            left.push(start..range.end);
        }
        left
    }

    /// The members that stand at `ranks` when all are counted from 0.
    pub fn pick(&self, ranks: &Self) -> Self {
        let mut picked = Self::default();
        let mut wanted = ranks.ranges.iter().peekable();
        let mut first = 0;
        for range in &self.ranges {
            let last = first + range.len();
            while let Some(ranks) = wanted.peek().filter(|ranks| ranks.start < last) {
                let member = |rank: usize| range.start + rank.clamp(first, last) - first;
                picked.push(member(ranks.start)..member(ranks.end));
                if ranks.end > last {
                    break;
                }
                wanted.next();
            }
            first = last;
        }
        picked
    }

    /// The inverse of [`Self::pick`], for those of `members` that are members.
    pub fn ranks_of(&self, members: &Self) -> Self {
        let mut first = 0;
        let mut ranks = Self::default();
        for range in &self.ranges {
            for inside in members.window(range.clone()).ranges {
                ranks.push(first + inside.start..first + inside.end);
            }
            first += range.len();
        }
        ranks
    }

    /// The members inside `range`, counted from its start.
    pub fn window(&self, range: Range<usize>) -> Self {
        let first = self.ranges.partition_point(|own| own.end <= range.start);
        let inside = self.ranges[first..]
            .iter()
            .take_while(|own| own.start < range.end);
        let shifted = |member: usize| member.clamp(range.start, range.end) - range.start;
        inside
            .map(|own| shifted(own.start)..shifted(own.end))
            .collect()
    }

    /// The smallest `count` members.
    pub fn first(&self, count: usize) -> Self {
        self.pick(&Self::all(count))
    }

    /// The items whose indices are members.
    pub fn gather<T: Clone>(&self, items: &[T]) -> Vec<T> {
        let mut gathered = Vec::with_capacity(self.len());
        for range in &self.ranges {
            gathered.extend_from_slice(&items[range.clone()]);
        }
        gathered
    }

    /// Adds a range that starts no earlier than any other.
    fn push(&mut self, range: Range<usize>) {
        match self.ranges.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => self.ranges.push(range),
        }
    }
}

/// Journals store the start and the end of each range.
impl Serialize for Selection {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.ranges.iter().map(|range| [range.start, range.end]))
    }
}

impl<'de> Deserialize<'de> for Selection {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let ranges = Vec::<[usize; 2]>::deserialize(deserializer)?;
        Ok(ranges.into_iter().map(|[start, end]| start..end).collect())
    }
}

impl From<Range<usize>> for Selection {
    fn from(range: Range<usize>) -> Self {
        std::iter::once(range).collect()
    }
}

impl FromIterator<Range<usize>> for Selection {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(ranges: I) -> Self {
        let mut selection = Self::default();
        let mut early = Vec::new();
        for range in ranges {
            match selection.ranges.last() {
                Some(last) if range.start < last.start => early.push(range),
                _ => selection.push(range),
            }
        }
        if !early.is_empty() {
            early.append(&mut selection.ranges);
            early.sort_by_key(|range| range.start);
            early.into_iter().for_each(|range| selection.push(range));
        }
        selection
    }
}

impl FromIterator<usize> for Selection {
    fn from_iter<I: IntoIterator<Item = usize>>(members: I) -> Self {
        let ranges = members.into_iter().map(|member| member..member + 1);
        ranges.collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn it_agrees_with_a_plain_set(a in vec(0..30usize, 0..40), b in vec(0..30usize, 0..40)) {
            let (x, y): (Selection, Selection) = (a.iter().copied().collect(), b.iter().copied().collect());
            let (a, b): (BTreeSet<_>, BTreeSet<_>) = (a.into_iter().collect(), b.into_iter().collect());
            prop_assert!(x.iter().eq(a.iter().copied()));
            prop_assert_eq!(x.with(&y), a.union(&b).copied().collect());
            prop_assert_eq!(x.without(&y), a.difference(&b).copied().collect());
            prop_assert_eq!(x.pick(&y), b.iter().filter_map(|&rank| x.iter().nth(rank)).collect());
            prop_assert_eq!(x.pick(&x.ranks_of(&y)), a.intersection(&b).copied().collect());
            prop_assert!((0..31).all(|member| x.contains(member) == a.contains(&member)));
        }
    }
}
