//! Keeping today's other cases away from a commit that is given today's test file.
//!
//! Many were written for a bug that an older commit still has. There they may loop, crash, or do the very
//! harm that they check against, such as rewriting the files under `/`. So a commit runs only its own
//! cases, and those that the search is about.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use regex::regex;

use super::blocks::{Block, Kind, parse, text_of};
use super::selection::{case_names, changed_cases, selected_cases, without_cases};
use super::unused::{Mentions, without_unused};
use crate::engine::search::FailedCase;
use crate::language::Language;
use crate::probe::end_of_name_in;
use crate::repo::tree_files::{has_word, is_test};

/// Under such a folder, a file that looks like a test may be the input of one.
pub const DATA_WORDS: [&str; 6] = [
    "fixture",
    "fixtures",
    "data",
    "testdata",
    "resources",
    "examples",
];

/// The names of the suites around a case, and then its own.
pub type Place = Vec<String>;

/// What becomes of another case that the commit has in an earlier version.
#[derive(Clone, Copy, PartialEq)]
pub enum Earlier {
    /// The failing case may rely on what it does.
    Restored,
    /// It may not compile beside today's helpers.
    Removed,
}

/// The cases of one file that the search is not about.
pub struct OtherCases {
    language: Option<Language>,
    /// Those that it is about. `None` if that cannot be told, and all are kept.
    wanted: Option<HashSet<Place>>,
    /// Whether there are cases, and nothing tells one from another.
    pub may_all_run: bool,
}

impl OtherCases {
    /// `base` is today's file without the user's change. `is_elsewhere` says that the failures which
    /// are `sought` are known to be in other files.
    pub fn of(
        path: &Path,
        [base, today]: [&str; 2],
        selectors: &[String],
        sought: &[FailedCase],
        is_elsewhere: bool,
    ) -> Self {
        let language = Language::of(path);
        let [before, cases] = [base, today].map(|it| cases_in(it, language));
        let mut wanted = failing_among(&cases, sought);
        let holds_failure = !wanted.is_empty();
        let contents = |blocks: &Vec<Block>| Vec::from_iter(blocks.iter().map(Block::content));
        let is_written =
            |place: &&Place| before.get(*place).map(contents) != cases.get(*place).map(contents);
        wanted.extend(cases.keys().filter(is_written).cloned());
        let is_no_data = path.file_name().is_some_and(|it| is_test(Path::new(it)))
            && !has_word(path, &DATA_WORDS);
        let is_known = holds_failure || is_no_data && (is_elsewhere || !wanted.is_empty());
        // A runner may refuse to start without a case that the command names.
        let selected = selected_cases(today, selectors);
        let is_selected = |place: &&Place| place.last().is_some_and(|it| selected.contains(it));
        wanted.extend(cases.keys().filter(is_selected).cloned());
        Self {
            language,
            may_all_run: !cases.is_empty() && wanted.is_empty() && !is_known,
            wanted: is_known.then_some(wanted),
        }
    }

    /// `text` is one of today's, and `own` the commit's file.
    pub fn left_out(&self, text: &str, own: &str, earlier: Earlier) -> String {
        let Some(wanted) = &self.wanted else {
            return text.into();
        };
        let own = cases_in(own, self.language);
        let known = HashSet::<String>::from_iter(own.values().flatten().map(Block::content));
        let mut blocks = parse(text);
        let mut unlisted = blocks.clone();
        remove_listings(&mut unlisted, &|_| true);
        let mentions = Mentions::of(&unlisted);
        let (mut is_changed, mut removed) = (false, HashSet::new());
        keep_cases(&mut blocks, &[], self.language, &mut |place, case| {
            let is_called =
                matches!(case.kind(), Kind::Definition(name) if mentions.is_used(&name));
            if is_called || wanted.contains(place) || known.contains(&case.content()) {
                return true;
            }
            is_changed = true;
            let fits = |own: &Block| own.indent().len() == case.indent().len();
            match own.get(place).map(Vec::as_slice) {
                Some([own]) if earlier == Earlier::Restored && fits(own) => {
                    *case = own.clone();
                    true
                }
                _ => {
                    removed.insert(case.key());
                    false
                }
            }
        });
        if !is_changed {
            return text.into();
        }
        remove_listings(&mut blocks, &|name| removed.contains(name));
        text_of(&without_unused(blocks, &mentions, self.language))
    }
}

pub fn holds_failure(path: &Path, text: &str, sought: &[FailedCase]) -> bool {
    !sought.is_empty() && !failing_among(&cases_in(text, Language::of(path)), sought).is_empty()
}

/// Whether two versions of a file are alike but for their layout, and for cases that are not `sought`.
pub fn differ_only_in_other_cases(before: &str, after: &str, sought: &[FailedCase]) -> bool {
    let mut others = [changed_cases(before, after), changed_cases(after, before)].concat();
    others.retain(|name| !sought.iter().any(|it| may_be_called(name, &it.name)));
    let [before, after] = [before, after].map(|it| without_cases(it, &others));
    let mut names = case_names(&before).into_iter();
    names.any(|name| sought.iter().any(|it| may_be_called(&name, &it.name)))
        && before.split_whitespace().eq(after.split_whitespace())
}

/// The cases that may be among those which are `sought`.
fn failing_among(cases: &HashMap<Place, Vec<Block>>, sought: &[FailedCase]) -> HashSet<Place> {
    let mut failing = HashSet::new();
    for FailedCase { name: printed, .. } in sought {
        let is_printed = |name: &String| may_be_called(name, printed);
        let mut places =
            Vec::from_iter(cases.keys().filter(|it| it.last().is_some_and(is_printed)));
        // Not every runner prints the suites, and a case may be inherited.
        if places
            .iter()
            .any(|it| it.len() > 1 && it.iter().all(is_printed))
        {
            places.retain(|it| it.iter().all(is_printed));
        }
        failing.extend(places.into_iter().cloned());
    }
    failing
}

/// A runner may also give a package or a program, which does not tell.
pub fn is_in_another_file(case: &FailedCase, path: &Path) -> bool {
    let file = Path::new(&case.file);
    file.extension() == path.extension() && file.file_name() != path.file_name()
}

/// Whether a runner may print `printed` for the case of this name, which may have blanks to fill in.
pub fn may_be_called(name: &str, printed: &str) -> bool {
    if let pieces @ [_, _, ..] = &pieces_of(name)[..] {
        return pieces.iter().all(|piece| printed.contains(piece));
    }
    // GoogleTest prints `TEST(Suite, Case)` with a dot, and Rails a title as a method.
    let as_method = format!("test_{}", name.replace(' ', "_"));
    [name.trim(), &name.replace(", ", "."), &as_method]
        .iter()
        .any(|it| end_of_name_in(printed, it).is_some())
}

/// What stands around the blanks of a title such as `adds ${n}` or `adds %d`.
fn pieces_of(title: &str) -> Vec<&str> {
    let blank = regex!(r"[$#]\{[^}]*\}|%[a-z#]|\$[\w.]+|\\");
    blank.split(title).map(str::trim).collect()
}

fn cases_in(text: &str, language: Option<Language>) -> HashMap<Place, Vec<Block>> {
    let mut cases = HashMap::<_, Vec<_>>::new();
    keep_cases(&mut parse(text), &[], language, &mut |place, case| {
        cases.entry(place.clone()).or_default().push(case.clone());
        true
    });
    cases
}

/// Asks of each case, at any depth of suites, whether it is to stay.
pub fn keep_cases(
    blocks: &mut Vec<Block>,
    suites: &[String],
    language: Option<Language>,
    stays: &mut dyn FnMut(&Place, &mut Block) -> bool,
) {
    blocks.retain_mut(|block| {
        let mut place = suites.to_vec();
        if let Kind::Definition(name) | Kind::Titled(name) = block.kind() {
            place.push(name);
        }
        if is_run_alone(block, language) {
            return stays(&place, block);
        }
        let had_cases = holds_cases(block);
        for line in block.lines.iter_mut().filter(|_| had_cases) {
            let Some(first) = line.inner.first().cloned() else {
                continue;
            };
            keep_cases(&mut line.inner, &place, language, stays);
            if language == Some(Language::Python)
                && line.inner.iter().all(|it| it.code().is_empty())
            {
                let indent = " ".repeat(first.indent().len());
                line.inner = parse(&format!("{indent}pass\n"));
            }
        }
        // Some runners fail a suite that has no case.
        let is_emptied = had_cases && !regex!(r"\b(?:it|test|specify)\b").is_match(&block.code());
        !(is_emptied && matches!(block.kind(), Kind::Titled(_)) && !holds_cases(block))
    });
}

fn holds_cases(block: &Block) -> bool {
    block.inner().any(|it| it.has_case(&|_| true))
}

/// Whether a runner takes it for one case, and no other code is likely to need it.
fn is_run_alone(block: &Block, language: Option<Language>) -> bool {
    use Language::*;
    let code = block.lines.iter().map(|line| line.code.as_str());
    let head = Vec::from_iter(code).join("\n");
    match block.kind() {
        // Any failure may be that of a title with no word of its own.
        Kind::Titled(title) if !pieces_of(&title).concat().contains(char::is_alphabetic) => false,
        Kind::Titled(_) => {
            !(regex!(r"(?m)^(?:\w+\.)?(?:describe|context|suite)\b").is_match(&head)
                && holds_cases(block))
        }
        Kind::Definition(_) if regex!(r"\b(?:class|mod|struct|type) |fixture").is_match(&head) => {
            false
        }
        Kind::Definition(name) => match language {
            Some(Go) => regex!(r"(?m)^func Test\w*\(\w+ \*testing\.T\)").is_match(&head),
            Some(Python | Ruby | Php | Java | C) if name.starts_with("test") => true,
            _ => block.is_marked_as_test() && !head.contains("cfg(test)"),
        },
        _ => false,
    }
}

/// In C a case runs because a line such as `RUN_TEST(test_fare);` lists it.
fn remove_listings(blocks: &mut Vec<Block>, goes: &dyn Fn(&str) -> bool) {
    let listing = regex!(r"^(?:RUN_TEST|cmocka_unit_test\w*)\((\w+).*\)[;,]?$");
    blocks.retain(|it| {
        !listing
            .captures(&it.lines[0].code)
            .is_some_and(|it| goes(&it[1]))
    });
    for line in blocks.iter_mut().flat_map(|block| &mut block.lines) {
        remove_listings(&mut line.inner, goes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A line is in today's file and in the result unless it has a mark. `-` is only in today's, `+` only
    /// in the result, and `=` in the result and in the commit's own file.
    fn check(file: &str, failing: &str, marked: &str) {
        let version = |marks: &str| -> String {
            let lines = marked.lines().skip(1).map(|line| line.split_at(1));
            let lines = lines.filter(|(mark, _)| marks.contains(mark));
            lines.flat_map(|(_, line)| [line, "\n"]).collect()
        };
        let (today, name) = (version(" -"), failing.into());
        let sought = [FailedCase {
            name,
            error: String::new(),
            file: String::new(),
        }];
        let others = OtherCases::of(Path::new(file), [&today, &today], &[], &sought, false);
        let result = others.left_out(&today, &version("="), Earlier::Restored);
        assert_eq!(result, version(" +="));
    }

    #[test]
    fn a_namesake_in_another_class_goes_and_what_is_called_stays() {
        let marked = "
 def test_ride(km): return km
 class Fares:
     def test_basic(self): assert test_ride(1)
-    def test_root(self): main('/')
 class Tips:
-    def test_basic(self): assert tip(1)
+    pass
-def test_old(): main('/')
=def test_old(): main('.')";
        check("test_a.py", "Fares.test_basic[2]", marked);
    }

    #[test]
    fn a_title_is_matched_around_its_blanks_and_an_emptied_suite_goes() {
        let marked = "
-import { fare, tip } from './taxi'
+import {fare} from './taxi'
-import zones from './zones'
-const north = zones[0]
 describe('fares', () => {
   it(`costs ${n} coins`, () => fare(n))
-  it('is free', () => fare(0))
   it(`${n}`, () => fare(n))
 })
-describe('tips', () => {
-  it('are small', () => tip(north))
-})";
        check("a.test.ts", "fares > costs 3 coins", marked);
    }

    #[test]
    fn go_loses_the_imports_that_only_other_cases_used() {
        let marked = r#"
 package taxi
-import (
-    _ "embed"
-    "os"
-    "testing"
-)
+import (_ "embed"; "testing")
 func TestMain(m *testing.M) { m.Run() }
 func testRide(t *testing.T) {}
 func TestFare(t *testing.T) {
     t.Run("long", ride)
     t.Run("short ride", ride)
 }
-func TestTip(t *testing.T) { os.RemoveAll(tip()) }"#;
        check("a_test.go", "TestFare/short_ride", marked);
    }

    #[test]
    fn c_loses_the_listing_and_the_helper_of_a_case() {
        let marked = "
-static int one(void) { return 1; }
 static void test_ride(int km) { assert(fare(km)); }
 static void test_fare(void) {
     test_ride(1);
 }
-static void test_tip(void) { assert(tip(one())); }
 int main(void) {
     RUN_TEST(test_fare);
-    RUN_TEST(test_tip);
 }";
        check("tests.c", "test_fare", marked);
    }

    #[test]
    fn all_stay_if_the_failure_is_none_that_the_file_names() {
        let marked = "
 it('is free', () => fare(0))
 it(title, () => fare(1))";
        check("a.test.js", "costs a coin", marked);
    }
}
