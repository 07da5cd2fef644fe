//! The ways in which one checkout can be given the tests that are carried.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use regex::regex;

use super::graft::only_tests;
use super::imports::with_optional_imports;
use super::older_checks::ExtendedCases;
use super::other_cases::{Earlier, OtherCases, holds_failure, is_in_another_file, may_be_called};
use super::raw_text::{as_bytes, as_text, text_in};
use super::samples::graft_file;
use super::selection::{changed_cases, lacking_cases, selected_cases, without_cases};
use super::skips::skips_more;
use crate::engine::search::FailedCase;
use crate::language::Language;
use crate::probe::{Carried, CarriedFile, CarriedFor};
use crate::sys::files::FileCopy;

/// What each path is to hold. `None` removes the file.
pub type Way = BTreeMap<PathBuf, Option<FileCopy>>;

/// What one file holds in each way.
struct Versions {
    /// The one that is likeliest to run the test as it is meant.
    first: Option<Vec<u8>>,
    second: Option<Vec<u8>>,
    /// Today's, as far as that is a test.
    todays: Option<Vec<u8>>,
    /// With no more than the user's uncommitted change and the cases that fail.
    least: Option<Vec<u8>>,
}

/// What tells the cases that the search is about.
struct Aim<'a> {
    selectors: &'a [String],
    sought: &'a [FailedCase],
    /// Whether one of the carried files has a case that is sought.
    is_carried: bool,
}

impl<'a> Aim<'a> {
    fn of(carried: &'a Carried, sought: &'a [FailedCase]) -> Self {
        Self {
            selectors: &carried.selectors,
            sought,
            is_carried: test_files(carried)
                .any(|(file, today)| holds_failure(&file.today.path, &today, sought)),
        }
    }

    fn other_cases(&self, file: &CarriedFile, today: &str) -> OtherCases {
        let path = &file.today.path;
        let is_elsewhere = self.is_carried
            || !self.sought.is_empty() && self.sought.iter().all(|it| is_in_another_file(it, path));
        let texts = [file.base.as_deref().unwrap_or(today), today];
        OtherCases::of(path, texts, self.selectors, self.sought, is_elsewhere)
    }
}

/// Whether only a failure can tell which cases of a carried file an older commit is to be given.
pub fn needs_failure(carried: &Carried) -> bool {
    let aim = Aim::of(carried, &[]);
    test_files(carried).any(|(file, today)| aim.other_cases(file, &today).may_all_run)
}

/// A source file that the commit lacks, if the user has written every case that may be sought into such
/// files. No way can give the commit those cases, and without them it would seem to pass.
pub fn lacked_source(
    carried: &Carried,
    sought: &[FailedCase],
    read: impl Fn(&Path) -> Option<Vec<u8>>,
) -> Option<PathBuf> {
    let mut homes = Vec::new();
    for file in &carried.files {
        let mut paths = file.former_path.iter().chain([&file.today.path]);
        if file.purpose == CarriedFor::TestsInSource
            && let Some(base) = &file.base
            && paths.all(|path| read(path).is_none())
        {
            let today = text_in(&file.today);
            let written = changed_cases(base, &today).into_iter();
            homes.extend(written.map(|case| (case, &file.today.path)));
        }
    }
    let home_of = |failed: &FailedCase| homes.iter().find(|it| may_be_called(&it.0, &failed.name));
    let of_sought: Vec<_> = sought.iter().map(home_of).collect::<Option<_>>()?;
    let (_, path) = of_sought.first().copied().or(homes.first())?;
    Some(path.to_path_buf())
}

/// Each carried file that holds tests, with today's text.
fn test_files(carried: &Carried) -> impl Iterator<Item = (&CarriedFile, String)> {
    let tests = carried.files.iter().filter(|it| it.holds_tests());
    tests.map(|file| (file, text_in(&file.today)))
}

/// The different ways for a commit, in the order in which to try them. `sought` has the failures of
/// the new end, if they are known, and `read` gives the commit's own files.
pub fn ways_to_carry(
    carried: &Carried,
    sought: &[FailedCase],
    read: impl Fn(&Path) -> Option<Vec<u8>>,
) -> Vec<Way> {
    let mut ways: [Way; 4] = Default::default();
    let aim = Aim::of(carried, sought);
    for file in &carried.files {
        let path = &file.today.path;
        let own = read(path);
        let former = file.former_path.as_ref().filter(|_| own.is_none());
        let moved = former.and_then(|former| read(former));
        let own_or_moved = own.clone().or(moved.clone());
        let versions = versions(file, own_or_moved, &aim);
        let Versions {
            first,
            second,
            todays,
            least,
        } = versions;
        for (way, bytes) in ways.iter_mut().zip([first, second, todays, least]) {
            let copy = |bytes| FileCopy {
                bytes,
                ..file.today.clone()
            };
            // A file that stays the commit's own is left alone, so that its build is kept.
            if bytes != own {
                way.insert(path.clone(), bytes.map(copy));
            }
            // Under both names, its tests would be defined twice.
            if let (Some(former), Some(_)) = (former, &moved) {
                way.insert(former.clone(), None);
            }
        }
    }
    let [.., least] = &ways;
    let last = with_newer_helpers(least.clone(), carried, read);
    let mut different = Vec::new();
    for way in ways.into_iter().chain([last]) {
        if !different.contains(&way) {
            different.push(way);
        }
    }
    different
}

/// A new case may use a name that a helper has gained since, while the rest of today's file uses more
/// than the commit has. So this way has today's copy of such helpers alone.
fn with_newer_helpers(
    mut way: Way,
    carried: &Carried,
    read: impl Fn(&Path) -> Option<Vec<u8>>,
) -> Way {
    let gained = |file: &FileCopy| {
        let own = read(&file.path).filter(|own| *own != file.bytes)?;
        Some(&words(&file.bytes) - &words(&own))
    };
    let used = HashSet::from_iter(way.values().flatten().filter_map(gained).flatten());
    let helpers = carried
        .files
        .iter()
        .filter(|it| it.purpose == CarriedFor::Needed);
    for CarriedFile { today, .. } in helpers {
        if gained(today).is_some_and(|names| !names.is_disjoint(&used)) {
            way.insert(today.path.clone(), Some(today.clone()));
        }
    }
    way
}

fn words(bytes: &[u8]) -> HashSet<String> {
    let text = as_text(bytes).unwrap_or_default();
    let words = regex!(r"[A-Za-z_]\w{2,}").find_iter(&text);
    words.map(|word| word.as_str().to_owned()).collect()
}

fn versions(file: &CarriedFile, own: Option<Vec<u8>>, aim: &Aim) -> Versions {
    if file.holds_tests()
        && let Some(grafted) = with_tests(file, own.as_deref(), aim)
    {
        return grafted;
    }
    let mut todays = Some(file.today.bytes.clone());
    // Go runs the cases in a file that is only brought for its helpers.
    if file.today.path.to_string_lossy().ends_with("_test.go")
        && file.purpose == CarriedFor::Spare
        && let Some(today) = as_text(&file.today.bytes)
    {
        let others = aim.other_cases(file, &today);
        let own = own.as_deref().and_then(as_text).unwrap_or_default();
        todays = Some(as_bytes(&others.left_out(&today, &own, Earlier::Removed)));
    }
    match file.purpose {
        CarriedFor::Spare | CarriedFor::TestsInSource => Versions::keeping(own, todays),
        CarriedFor::Failure => Versions::keeping(todays.clone(), todays),
        CarriedFor::Test | CarriedFor::Needed => Versions::keeping(own.or(todays.clone()), todays),
    }
}

/// The versions of a file that holds tests. `None` if today's or the commit's own is not text.
fn with_tests(file: &CarriedFile, own: Option<&[u8]>, aim: &Aim) -> Option<Versions> {
    let today = as_text(&file.today.bytes)?;
    let own = match own {
        Some(bytes) => Some(as_text(bytes)?),
        None => None,
    };
    let texts = Texts::of(file, &today, own.as_deref(), aim);
    Some(if file.purpose == CarriedFor::Test {
        texts.of_test_file(aim.sought)
    } else {
        texts.of_source_file(aim.sought)
    })
}

impl Versions {
    /// The same bytes in every way but today's.
    fn keeping(bytes: Option<Vec<u8>>, todays: Option<Vec<u8>>) -> Self {
        Self {
            first: bytes.clone(),
            second: bytes.clone(),
            todays,
            least: bytes,
        }
    }
}

/// A file that holds tests, as it is today and at one commit.
struct Texts<'a> {
    path: &'a Path,
    today: &'a str,
    /// Today's, without the user's uncommitted change.
    base: &'a str,
    own: Option<&'a str>,
    /// The selected cases that the commit does not have.
    lacking: Vec<String>,
    /// Whether the new end has failed in other cases alone, so that a commit can do without these.
    can_do_without: bool,
    extended: ExtendedCases,
    others: OtherCases,
}

impl<'a> Texts<'a> {
    fn of(file: &'a CarriedFile, today: &'a str, own: Option<&'a str>, aim: &Aim) -> Self {
        let (selectors, sought) = (aim.selectors, aim.sought);
        // A name may select many cases. Those that pass at the new end only add ways not to compile.
        let is_sought = |case: &String| {
            let mut names = sought.iter().map(|it| &it.name);
            names.any(|name| name.contains(case) || may_be_called(case, name))
        };
        let knows_cases = selected_cases(today, selectors).iter().any(is_sought);
        let mut lacking = lacking_cases(today, own.unwrap_or_default(), selectors);
        lacking.retain(|case| !knows_cases || is_sought(case));
        let base = file.base.as_deref().unwrap_or(today);
        Self {
            path: &file.today.path,
            today,
            base,
            extended: ExtendedCases::of(&file.today.path, base, today, sought),
            others: aim.other_cases(file, today),
            own,
            lacking,
            can_do_without: !sought.is_empty() && !knows_cases,
        }
    }

    /// The commit's own file, with what today's has beyond `base`. `None` if that does not fit, or
    /// would be skipped.
    fn grafted(&self, base: &str) -> Option<String> {
        if base == self.today {
            return self.own.map(str::to_owned);
        }
        let cases = changed_cases(base, self.today);
        graft_file(self.path, base, self.today, self.own)
            .filter(|text| !skips_more(text, self.today, &cases))
    }

    /// The commit's own file with the cases that it lacks, and then with the least that will do.
    fn grafts(&self) -> (Option<String>, Option<String>) {
        let with_cases = self.grafted(&without_cases(self.base, &self.lacking));
        // Without the case that fails, a commit would seem to pass.
        if self.can_do_without && !self.lacking.is_empty() {
            (with_cases, self.grafted(self.base))
        } else {
            (with_cases.clone(), with_cases)
        }
    }

    /// One of today's texts, with no case that the commit lacks and the search is not about.
    fn fitted(&self, text: &str, earlier: Earlier) -> String {
        self.others
            .left_out(text, self.own.unwrap_or_default(), earlier)
    }

    /// One way goes without the guards, in case they do not compile.
    fn guarded(&self, text: &str) -> Vec<u8> {
        as_bytes(&self.extended.guarded(text))
    }

    /// The rest of today's file is the code under test, so a commit without the file gets none.
    fn of_source_file(&self, sought: &[FailedCase]) -> Versions {
        let Some(own) = self.own else {
            return Versions::keeping(None, None);
        };
        let (with_cases, least) = self.grafts();
        let todays = only_tests(own, self.today);
        let [all_tests, sparse] =
            [Earlier::Restored, Earlier::Removed].map(|it| self.fitted(&todays, it));
        // A change that does not fit is left out only if the failure is known to be in another file.
        let least = match &least {
            Some(grafted) => grafted,
            None if !sought.is_empty() && !holds_failure(self.path, self.today, sought) => own,
            None => &sparse,
        };
        Versions {
            first: Some(self.guarded(with_cases.as_ref().unwrap_or(&all_tests))),
            second: Some(self.guarded(&all_tests)),
            todays: Some(as_bytes(&sparse)),
            least: Some(as_bytes(&self.extended.bare(least))),
        }
    }

    fn of_test_file(&self, sought: &[FailedCase]) -> Versions {
        let language = Language::of(self.path);
        let (with_cases, mut least) = self.grafts();
        let [whole, mut sparse] =
            [Earlier::Restored, Earlier::Removed].map(|it| self.fitted(self.today, it));
        let has_nothing_to_add = self.base == self.today && self.can_do_without;
        if !has_nothing_to_add {
            let code = least.get_or_insert_with(|| sparse.clone());
            // The new end has failed in a case, so no import is the failure.
            if language == Some(Language::Python) && !sought.is_empty() {
                for code in [code, &mut sparse] {
                    *code = with_optional_imports(code, self.own.unwrap_or_default());
                }
            }
        }
        let mut order = [with_cases.as_ref().unwrap_or(&whole), &whole];
        // A case that is run by its name is surest in its own file. Only a compiler minds the others.
        let is_compiled = matches!(language, Some(Language::Rust | Language::Go));
        if self.own.is_none() || !self.lacking.is_empty() && !is_compiled {
            order.reverse();
        }
        Versions {
            first: Some(self.guarded(order[0])),
            second: Some(self.guarded(order[1])),
            todays: Some(as_bytes(&sparse)),
            least: least.map(|text| as_bytes(&self.extended.bare(&text))),
        }
    }
}
