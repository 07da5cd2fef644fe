//! What the bisections of a search come to together.

use std::collections::BTreeMap;

use super::bisection::{Bisection, Conclusion};
use super::commit_search::{CommitSearch, Reason};
use super::commits::Index;
use super::plan::Steps;
use super::summary::Record;
use super::test_results::Test;
use super::warning::Warning;

/// A commit that is named.
#[derive(Clone, Debug, PartialEq)]
pub struct Blamed {
    pub commit: Index,
    pub fix: bool,
    /// A part that found it.
    pub part: usize,
    pub tests: Vec<Test>,
}

impl CommitSearch {
    pub fn is_open(&mut self) -> bool {
        self.parts.iter().any(|part| part.bisection.is_open) || self.is_listing_tests()
    }

    /// The parts whose conclusions are the answer, each with the tests that it answers for. The
    /// search after a change that came and went takes its place, unless it finds nothing.
    pub fn deciding_parts(&mut self) -> Vec<(usize, Vec<Test>)> {
        let mut latest: BTreeMap<Option<Test>, (usize, usize)> = BTreeMap::new();
        for (index, part) in self.parts.iter_mut().enumerate() {
            let has_news = matches!(
                part.bisection.conclusion(),
                None | Some(Conclusion::Found(_) | Conclusion::Ambiguous(_))
            );
            if part
                .follow_up
                .is_some_and(|it| !(it.reason.replaces_culprit() && has_news))
            {
                continue;
            }
            let depth = part.bisection.plan.older_bugs.len();
            let whole = part.tests.is_empty().then_some(None);
            for test in part.tests.iter().copied().map(Some).chain(whole) {
                let known = latest.entry(test).or_default();
                *known = (depth, index).max(*known);
            }
        }
        let mut parts: BTreeMap<usize, Vec<Test>> = BTreeMap::new();
        for (test, (_, index)) in latest {
            parts.entry(index).or_default().extend(test);
        }
        parts.into_iter().collect()
    }

    /// Oldest first.
    pub fn blamed(&mut self) -> Vec<Blamed> {
        let mut parts = self.deciding_parts();
        let is_further_step = |&index: &usize| {
            let reason = self.parts[index].follow_up.map(|it| it.reason);
            self.plan.steps != Steps::One || reason == Some(Reason::EarlierStep)
        };
        parts.extend(
            (0..self.parts.len())
                .filter(is_further_step)
                .map(|index| (index, Vec::new())),
        );
        let mut all: BTreeMap<Index, Blamed> = BTreeMap::new();
        for (part, tests) in parts {
            let search = &mut self.parts[part].bisection;
            if let Some(Conclusion::Found(commit)) = search.conclusion() {
                let fix = search.plan.question.fix;
                let blamed = all.entry(commit).or_insert(Blamed {
                    commit,
                    fix,
                    part,
                    tests: Vec::new(),
                });
                blamed.tests.extend(tests);
            }
        }
        all.into_values().collect()
    }

    /// The commit to look at first: that which breaks the most tests, or else makes the largest
    /// step that no later one takes back.
    pub fn first_to_look_at(&mut self) -> Option<Blamed> {
        let blamed = self.blamed();
        let sizes: Vec<f64> = blamed
            .iter()
            .map(|it| self.parts[it.part].bisection.step_size())
            .collect();
        let rank = |place: usize| {
            let own = &blamed[place];
            let mut later = blamed.iter().zip(&sizes).skip(place + 1);
            let is_undone =
                later.any(|(other, size)| other.fix != own.fix && *size > sizes[place] / 2.0);
            (
                own.tests.len(),
                own.fix == self.plan.question.fix,
                !is_undone,
            )
        };
        let first = (0..blamed.len())
            .rev()
            .max_by(|&a, &b| rank(a).cmp(&rank(b)).then(sizes[a].total_cmp(&sizes[b])));
        first.map(|place| blamed[place].clone())
    }

    /// What the search as a whole comes to; `None` while a part that was asked for is open.
    pub fn conclusion(&mut self) -> Option<Conclusion> {
        if (self.watches_tests() || self.plan.steps != Steps::One) && self.is_open() {
            return None;
        }
        if !self.watches_tests() {
            return self.foremost().conclusion();
        }
        if let Some(first) = self.first_to_look_at() {
            return Some(Conclusion::Found(first.commit));
        }
        let rank = |conclusion: &Conclusion| match conclusion {
            Conclusion::CutShort(_) => 0,
            Conclusion::Ambiguous(_) | Conclusion::Hidden(_) => 1,
            Conclusion::MergeBaseBad(_) => 2,
            Conclusion::NoChange | Conclusion::NeverPassed(_) => 3,
            _ => 4,
        };
        let of_tests = self
            .parts
            .iter_mut()
            .filter_map(|part| part.bisection.conclusion())
            .min_by_key(rank);
        let end = self.failing_end();
        let has_run = self.main().history.tally(end).runs() > 0;
        of_tests.or(Some(if has_run {
            Conclusion::NoChange
        } else {
            Conclusion::Untestable
        }))
    }

    /// The decisions that the parts have taken on their own; the first of each kind.
    pub fn notices(&self) -> Vec<Warning> {
        let mut all = self
            .parts
            .first()
            .map(|part| part.bisection.notices())
            .unwrap_or_default();
        for notice in self
            .parts
            .iter()
            .skip(1)
            .flat_map(|part| part.bisection.notices())
        {
            // What is older than a part of the range need not be older than the range.
            let is_news = !matches!(notice, Warning::OlderBranch(_));
            let is_known =
                |known: &Warning| std::mem::discriminant(known) == std::mem::discriminant(&notice);
            if is_news && !all.iter().any(is_known) {
                all.push(notice);
            }
        }
        all
    }

    /// The fewest commits that hold the confidence. For several tests, it is the sum over the open parts.
    pub fn suspects_left(&mut self) -> usize {
        // The count stands beside the likeliest commit, so both are of one bisection.
        if !self.watches_tests() {
            return self.busy().suspects_left();
        }
        let open = self.parts.iter_mut().filter(|part| part.bisection.is_open);
        let left: usize = open.map(|part| part.bisection.suspects_left()).sum();
        match left {
            0 => self.busy().suspects_left(),
            _ => left.min(self.main().suspects()),
        }
    }

    /// The bisection that stands for the search where one result is shown.
    pub fn foremost(&mut self) -> &mut Bisection {
        let deciding = self.deciding_parts();
        let is_open = |(part, _): &(usize, _)| self.parts[*part].bisection.is_open;
        let part = match deciding.first() {
            Some(only) if !self.watches_tests() && is_open(only) => Some(only.0),
            only => self
                .first_to_look_at()
                .map(|it| it.part)
                .or(only.map(|only| only.0)),
        };
        match part {
            Some(part) => &mut self.parts[part].bisection,
            None => self.main(),
        }
    }

    /// What the probe as a whole did at each commit.
    pub fn records(&mut self) -> BTreeMap<Index, Record> {
        if self.parts.len() == 1 && !self.watches_tests() {
            return self.main().records();
        }
        let mut records = self.replayed_whole().records();
        let sides = if self.watches_tests() {
            BTreeMap::new()
        } else {
            self.foremost().records()
        };
        for (commit, record) in &mut records {
            record.side = sides.get(commit).and_then(|own| own.side);
        }
        records
    }
}
