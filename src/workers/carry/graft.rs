//! Putting the change between two versions of a test file onto a third, block by block.

use std::collections::HashSet;

use regex::regex;
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::blocks::{Block, Kind, Line, parse, text_of};
use super::imports::{bindings, may_declare};
use super::lines::{merge_apart, merge_lines};

/// Each changed block is compared with each of the commit's. Past this, it is merged by lines.
const MOST_COMPARISONS: usize = 200_000;

/// A block is placed by one of this many neighbours on each side, or else at the end.
const NEIGHBOURS: usize = 40;

/// Among few blocks, a neighbour is seldom near. So more are tried, up to so many comparisons.
const COMPARISONS_TO_PLACE: usize = 5000;

/// `own` with the change from `base` to `today`, and with the imports and helpers of today's file
/// that the change needs. Without `own`, it is today's file with no other test. `None` if the
/// change has no clear place.
pub fn graft(base: &str, today: &str, own: Option<&str>) -> Option<String> {
    graft_blocks(base, today, own).or_else(|| merge_lines(base, today, own?))
}

/// The same, if the file's blocks give the change a place.
pub fn graft_blocks(base: &str, today: &str, own: Option<&str>) -> Option<String> {
    if own.is_some_and(|own| own.lines().eq(base.lines())) {
        return Some(today.into());
    }
    let mut grafting = Grafting::default();
    let base_blocks = parse(base);
    let own_blocks = match own {
        Some(own) => parse(own),
        None => grafting.without_tests(&base_blocks),
    };
    let blocks = grafting.level(&base_blocks, &parse(today), own_blocks)?;
    Some(text_of(&blocks))
}

/// `base` with the blocks of `today` that are marked as tests, and with no other change.
pub fn only_tests(base: &str, today: &str) -> String {
    let mut blocks = parse(base);
    for test in parse(today).into_iter().filter(Block::is_marked_as_test) {
        let is_same = |block: &&mut Block| block.is_marked_as_test() && block.key() == test.key();
        match blocks.iter_mut().find(is_same) {
            Some(block) => *block = test,
            None => blocks.push(test),
        }
    }
    text_of(&blocks)
}

/// The lines that `today` has and `base` lacks.
pub fn added_text(base: &str, today: &str) -> String {
    let old: HashSet<&str> = base.lines().collect();
    let added = today.lines().filter(|line| !old.contains(line));
    added.flat_map(|line| [line, "\n"]).collect()
}

#[derive(Default)]
struct Grafting {
    /// The names that the blocks which were put in use.
    used: HashSet<String>,
    /// The functions that were put in.
    defined: HashSet<String>,
}

impl Grafting {
    /// Grafts the blocks of one indent: those of a file, a class, a function or a table.
    fn level(
        &mut self,
        base: &[Block],
        today: &[Block],
        mut own: Vec<Block>,
    ) -> Option<Vec<Block>> {
        let (mut removed, added) = difference(base, today);
        if (added.len() + removed.len()) * own.len().max(today.len()) > MOST_COMPARISONS {
            return None;
        }
        let is_table = is_table(today) && !added.is_empty();
        for place in added {
            let block = &today[place];
            let earlier = removed.iter().position(|it| it.key() == block.key());
            let earlier = earlier.map(|at| removed.remove(at));
            if block.kind() == Kind::Import {
                // An import of names comes with the first block that uses one.
                if bindings(block).is_empty() && position_of(block, &own).is_none() {
                    insert(block.clone(), today, place, &mut own);
                }
                continue;
            }
            let target = match earlier {
                Some(earlier) => position_of(earlier, &own),
                None if is_table || is_statement(block, today) => None,
                // The commit's block of this name may be the one that today's file has beside it.
                None if namesakes(block, today).len() > 1 => {
                    own.iter().position(|it| it.content() == block.content())
                }
                None => position_of(block, &own),
            };
            let is_lost = earlier.is_some() && target.is_none() && !is_table;
            if is_lost && namesakes(block, &own).len() > 1 {
                return None;
            }
            let changed = earlier.and_then(|earlier| {
                let own = target.map(|at| &own[at]);
                let by_blocks = self.change(earlier, block, own);
                by_blocks.or_else(|| self.change_by_lines(earlier, block, own?))
            });
            let new = changed.unwrap_or_else(|| self.take(block));
            if let Some(at) = target {
                own[at] = new;
            } else if is_table {
                insert_row(new, &today[..place], &mut own);
            } else if !is_statement(block, today) || self.can_follow(block, &today[..place], &own) {
                insert(new, today, place, &mut own);
            } else {
                return None;
            }
        }
        for block in removed.into_iter().filter(|it| it.kind() != Kind::Import) {
            match position_of(block, &own) {
                Some(at) => drop(own.remove(at)),
                None if block.kind() == Kind::Other && !is_table => return None,
                None => {}
            }
        }
        if is_table {
            let last = own.len().saturating_sub(1);
            for (at, row) in own.iter_mut().enumerate() {
                row.set_comma(at < last || today.last().is_some_and(Block::ends_with_comma));
            }
        } else {
            self.bring_what_is_used(today, &mut own);
        }
        Some(own)
    }

    /// `own` with the change inside a block. `None` if today's whole block must serve.
    fn change(&mut self, base: &Block, today: &Block, own: Option<&Block>) -> Option<Block> {
        if !base
            .lines
            .iter()
            .map(Line::plain)
            .eq(today.lines.iter().map(Line::plain))
        {
            return None;
        }
        let mut result = match own {
            Some(own) if own.content() != base.content() => own.clone(),
            None if today.inner().any(Block::is_case) => self.emptied(base),
            _ => return None,
        };
        for (before, now) in base.lines.iter().zip(&today.lines) {
            if text_of(&before.inner) == text_of(&now.inner) {
                continue;
            }
            // A suite may be opened in other words, but a table's line says what its rows mean.
            let is_suite = now.holds_cases();
            // Go opens each row with the same `}, {`, so only what follows tells them apart.
            let has_namesakes = base
                .lines
                .iter()
                .filter(|it| it.plain() == now.plain())
                .count()
                > 1;
            let line = result.lines.iter_mut().rfind(|it| {
                if has_namesakes {
                    return text_of(&it.inner) == text_of(&before.inner);
                }
                it.plain() == now.plain() || is_suite && !it.inner.is_empty()
            })?;
            line.inner = self.level(&before.inner, &now.inner, line.inner.clone())?;
        }
        Some(result)
    }

    /// Today's whole table would bring rows that the commit cannot pass. A test is better taken
    /// whole, since its new lines may rely on others that the commit lacks.
    fn change_by_lines(&mut self, base: &Block, today: &Block, own: &Block) -> Option<Block> {
        if today.is_case() {
            return None;
        }
        let (base, today) = (base.text(), today.text());
        let merged = merge_apart(&base, &today, &own.text())?;
        let [merged] = parse(&merged).try_into().ok()?;
        let added = parse(&added_text(&base, &today));
        self.used.extend(added.iter().flat_map(Block::names_used));
        Some(merged)
    }

    /// A copy of one of today's blocks, whose needs are noted.
    fn take(&mut self, block: &Block) -> Block {
        self.used.extend(block.names_used());
        if let Kind::Definition(name) = block.kind() {
            self.defined.insert(name);
        }
        block.clone()
    }

    /// A statement may rely on those before it, unless it only calls a test that was put in.
    fn can_follow(&self, statement: &Block, before: &[Block], own: &[Block]) -> bool {
        let present: HashSet<String> = own.iter().map(Block::content).collect();
        let names = statement.names_used();
        let mut open = names.clone();
        let mut needed = before.iter().rev().filter(|block| match block.kind() {
            Kind::Other => true,
            // Only the last assignment counts, and a name that `own` lacks is brought in any case.
            Kind::Value(name) => open.remove(&name) && own.iter().any(|it| it.key() == name),
            _ => false,
        });
        !self.defined.is_disjoint(&names) || needed.all(|block| present.contains(&block.content()))
    }

    fn bring_what_is_used(&mut self, today: &[Block], own: &mut Vec<Block>) {
        let mut bound: HashSet<String> = own.iter().flat_map(bindings).map(|it| it.0).collect();
        let mut offered = Vec::new();
        for (place, block) in today.iter().enumerate() {
            offered.extend(
                bindings(block)
                    .into_iter()
                    .map(|(name, block)| (name, block, place)),
            );
        }
        while let Some((_, block, place)) = offered
            .iter()
            .find(|(name, ..)| self.used.contains(name) && !bound.contains(name))
        {
            bound.extend(
                offered
                    .iter()
                    .filter(|it| it.2 == *place && it.1.lines[0].text == block.lines[0].text)
                    .map(|it| it.0.clone()),
            );
            let block = if block.kind() == Kind::Import {
                block.clone()
            } else {
                self.take(block)
            };
            insert(block, today, *place, own);
        }
        for (place, block) in today.iter().enumerate() {
            if may_declare(block, &self.used) && position_of(block, own).is_none() {
                insert(block.clone(), today, place, own);
            }
        }
    }

    /// What a file or a suite needs whichever tests it holds. The rest comes when it is used.
    fn without_tests(&mut self, blocks: &[Block]) -> Vec<Block> {
        let sets_up = regex!(r"^(?i:set_?up|tear_?down)|^(?:TestMain|init|main|pytestmark|__\w+)$");
        let is_kept = |block: &&Block| match block.kind() {
            Kind::Import => bindings(block).is_empty(),
            Kind::Definition(name) | Kind::Value(name) => {
                sets_up.is_match(&name) || block.code().contains("autouse=True")
            }
            Kind::Titled(_) | Kind::Check => false,
            Kind::Conditional | Kind::Other => true,
        };
        blocks
            .iter()
            .filter(is_kept)
            .map(|block| self.take(block))
            .collect()
    }

    fn emptied(&mut self, suite: &Block) -> Block {
        let mut suite = suite.clone();
        for line in suite.lines.iter_mut().filter(|line| line.holds_cases()) {
            line.inner = self.without_tests(&line.inner);
        }
        self.take(&suite)
    }
}

/// The blocks of `base` that `today` lacks, and the places of those that it has instead.
fn difference<'a>(base: &'a [Block], today: &[Block]) -> (Vec<&'a Block>, Vec<usize>) {
    let [old, new] = [base, today].map(|it| Vec::from_iter(it.iter().map(Block::content)));
    let (mut removed, mut added) = (Vec::new(), Vec::new());
    for change in capture_diff_slices(Algorithm::Patience, &old, &new) {
        if !matches!(change, DiffOp::Equal { .. }) {
            removed.extend(&base[change.old_range()]);
            added.extend(change.new_range());
        }
    }
    // Half of a pair would not compile, and the new test is known to run without its guard.
    removed.retain(|block| block.kind() != Kind::Conditional);
    added.retain(|&place| today[place].kind() != Kind::Conditional);
    (removed, added)
}

/// Whether it does something at its place, and does not just define a name once and for all.
fn is_statement(block: &Block, level: &[Block]) -> bool {
    match block.kind() {
        Kind::Check | Kind::Other => true,
        kind @ Kind::Value(_) => level.iter().filter(|it| it.kind() == kind).count() > 1,
        _ => false,
    }
}

/// The last row of a table may lack its comma.
fn is_table(blocks: &[Block]) -> bool {
    let rows = blocks.iter().filter(|it| it.kind() != Kind::Conditional);
    match &Vec::from_iter(rows)[..] {
        [] => false,
        [only] => only.ends_with_comma(),
        [rows @ .., _] => rows.iter().all(|row| row.ends_with_comma()),
    }
}

/// The places of the blocks in `own` that go by the name of `block`.
fn namesakes(block: &Block, own: &[Block]) -> Vec<usize> {
    let key = block.key();
    Vec::from_iter((0..own.len()).filter(|&at| own[at].key() == key))
}

/// Where `own` has the same block, or else the only one that goes by the same name.
fn position_of(block: &Block, own: &[Block]) -> Option<usize> {
    if block.kind() == Kind::Conditional {
        return None;
    }
    let (content, mut alike) = (block.content(), namesakes(block, own));
    if alike.len() > 1 {
        alike.retain(|&at| own[at].content() == content);
    }
    // Only their comments tell the ends of two namespaces apart.
    let same = alike.iter().rfind(|&&at| own[at].text() == block.text());
    same.or(alike.last()).copied()
}

/// Puts `block`, which has this `place` in `today`, beside its nearest neighbour that `own` has.
fn insert(block: Block, today: &[Block], place: usize, own: &mut Vec<Block>) {
    let is_import = |block: &Block| block.kind() == Kind::Import;
    let neighbours = NEIGHBOURS.max(COMPARISONS_TO_PLACE / own.len().max(1));
    let mut earlier = today[..place].iter().rev().take(neighbours);
    let mut later = today[place + 1..].iter().take(neighbours);
    let at = if is_import(&block)
        && let Some(last) = own.iter().rposition(is_import)
    {
        last + 1
    } else if let Some(at) = earlier.find_map(|it| position_of(it, own)) {
        // Some languages take no import after a definition.
        at + 1 + own[at + 1..].iter().take_while(|it| is_import(it)).count()
    } else {
        later
            .find_map(|it| position_of(it, own))
            .unwrap_or(own.len())
    };
    own.insert(outside_other_conditionals(at, &today[..place], own), block);
}

/// The first place from `at` on that is under no `#if` but those which are open after `before`.
/// Under another, the test might be left out, and so seem to pass.
fn outside_other_conditionals(at: usize, before: &[Block], own: &[Block]) -> usize {
    let wanted = open_conditionals(before);
    let fits = |&at: &usize| {
        open_conditionals(&own[..at])
            .iter()
            .all(|it| wanted.contains(it))
    };
    (at..=own.len()).find(fits).unwrap_or(at)
}

/// Each `#if` that has no `#endif` among these blocks, with the `#else` that follows it.
fn open_conditionals(blocks: &[Block]) -> Vec<String> {
    let mut open: Vec<String> = Vec::new();
    let lines = blocks.iter().flat_map(|block| &block.lines);
    for Line { code, .. } in lines.filter(|line| line.is_conditional()) {
        if code.starts_with("#if") {
            open.push(code.clone());
        } else if let Some(last) = open.pop().filter(|_| !code.starts_with("#endif")) {
            open.push(last + code);
        }
    }
    open
}

/// Runners name a row by its number, so it keeps today's. Copies of another row fill a gap.
fn insert_row(row: Block, before: &[Block], own: &mut Vec<Block>) {
    let place = before.len();
    let is_record = |row: &&Block| regex!(r"^(?:[(\[{]|pytest\.param)").is_match(&row.code());
    if let Some(filler) = own.last().filter(is_record).cloned() {
        own.resize(own.len().max(place), filler);
    }
    let at = outside_other_conditionals(place.min(own.len()), before, own);
    own.insert(at, row);
}
