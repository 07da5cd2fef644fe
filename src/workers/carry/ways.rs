//! The ways in which one checkout can be given the tests that are carried.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::graft::{graft, only_tests};
use super::imports::with_optional_imports;
use super::selection::{selected_cases, without_cases};
use crate::engine::search::FailedCase;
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

/// The different ways for a commit, in the order in which to try them. `sought` has the failures of
/// the new end, if they are known, and `read` gives the commit's own files.
pub fn ways_to_carry(
    carried: &Carried,
    sought: &[FailedCase],
    read: impl Fn(&Path) -> Option<Vec<u8>>,
) -> Vec<Way> {
    let mut ways: [Way; 4] = Default::default();
    for file in &carried.files {
        let path = &file.today.path;
        let own = read(path);
        let former = file.former_path.as_ref().filter(|_| own.is_none());
        let moved = former.and_then(|former| read(former));
        let own_or_moved = own.clone().or(moved.clone());
        let versions = versions(file, own_or_moved, &carried.selectors, sought);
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
    let mut different = Vec::new();
    for way in ways {
        if !different.contains(&way) {
            different.push(way);
        }
    }
    different
}

fn versions(
    file: &CarriedFile,
    own: Option<Vec<u8>>,
    selectors: &[String],
    sought: &[FailedCase],
) -> Versions {
    let todays = Some(file.today.bytes.clone());
    let same = |bytes: Option<Vec<u8>>, todays| Versions {
        first: bytes.clone(),
        second: bytes.clone(),
        todays,
        least: bytes,
    };
    let (CarriedFor::Test | CarriedFor::TestsInSource, Ok(today), Ok(own_text)) = (
        file.purpose,
        str::from_utf8(&file.today.bytes),
        own.as_deref().map(str::from_utf8).transpose(),
    ) else {
        return match file.purpose {
            CarriedFor::Spare | CarriedFor::TestsInSource => same(own, todays),
            _ => same(own.or(todays.clone()), todays),
        };
    };
    let base = file.base.as_deref().unwrap_or(today);
    let mut lacking = selected_cases(today, selectors);
    // A name may select many cases. Those that pass at the new end only add ways not to compile.
    let is_sought = |case: &String| sought.iter().any(|it| it.name.contains(case));
    let knows_cases = lacking.iter().any(is_sought);
    lacking.retain(|case| !knows_cases || is_sought(case));
    let present = selected_cases(own_text.unwrap_or_default(), selectors);
    lacking.retain(|case| !present.contains(case));
    let grafted = |base: &str| match own_text {
        _ if base == today => own.clone(),
        own_text => graft(base, today, own_text).map(String::into_bytes),
    };
    let with_cases = grafted(&without_cases(base, &lacking));
    // Without the case that fails, a commit would seem to pass.
    let least = if knows_cases || lacking.is_empty() {
        with_cases.clone()
    } else {
        grafted(base)
    };
    if file.purpose == CarriedFor::TestsInSource {
        // The rest of today's file is the code under test, so a commit without the file gets none.
        let Some(own_text) = own_text else {
            return same(None, None);
        };
        let all_tests = Some(only_tests(own_text, today).into_bytes());
        return Versions {
            first: with_cases.or(all_tests.clone()),
            second: all_tests.clone(),
            todays: all_tests,
            least: least.or(own.clone()),
        };
    }
    let with_cases = with_cases.or(todays.clone());
    // A case that is run by its name is surest in its own file. Only a compiler minds the others.
    let ending = file.today.path.extension().unwrap_or_default();
    let is_compiled = ending == "rs" || ending == "go";
    let (first, second) = if own.is_none() || !lacking.is_empty() && !is_compiled {
        (todays.clone(), with_cases)
    } else {
        (with_cases, todays.clone())
    };
    let least = if base == today && !knows_cases {
        least
    } else if ending == "py" && !sought.is_empty() {
        // The new end has failed in a case, so no import is the failure.
        let code = least.map_or(today.into(), |it| String::from_utf8_lossy(&it).into_owned());
        Some(with_optional_imports(&code, own_text.unwrap_or_default()).into())
    } else {
        least.or(todays.clone())
    };
    Versions {
        first,
        second,
        todays,
        least,
    }
}
