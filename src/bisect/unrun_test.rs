//! A culprit that only began to run the user's test.
//!
//! Its parent is given the test, but may skip it, leave its file out of the build, or look for tests
//! in another folder. Then it passes without the test. So where the output leaves a doubt, the parent
//! is run once with a fault planted in the test, and must fail.

use std::path::Path;

use regex::regex;

use super::early_stop::{inconclusive, names_path};
use super::judgement::{has_failed, has_passed};
use super::live_search::LiveSearch;
use super::run_output::output;
use super::selection::usual_words;
use super::stored::{Stop, Stored};
use crate::engine::bisect::Index;
use crate::engine::search::{FailedCase, Observation};
use crate::probe::{Job, Planted, end_of_name_in};
use crate::repo::Repo;
use crate::sys::files::FileCopy;
use crate::workers::carry::{as_text, case_names, holds_failure, with_fault};
use crate::workers::probe_setup::ProbeSetup;

/// `run` makes a run that the search does not count.
pub fn stop(
    culprit: Index,
    repo: &Repo,
    live: &LiveSearch,
    stored: &Stored,
    setup: &ProbeSetup,
    run: impl FnOnce(Job) -> Option<Observation>,
) -> Option<Stop> {
    let plan = live.search.plan();
    // A report tells by itself that a test is absent.
    if !plan.stops_early || !plan.question.seeks_a_break() || setup.probe.junit.is_some() {
        return None;
    }
    let parent = live.id(*live.search.commits().parents(culprit).first()?);
    let (culprit_id, selecting) = (live.id(culprit), usual_words(stored));
    let last_run = |commit: &str, is_wanted: fn(&Observation) -> bool| {
        let mut there = stored.runs().filter(|it| it.subject == commit);
        there.rfind(|it| {
            is_wanted(&it.observation) && it.observation.selected != selecting.is_empty()
        })
    };
    let (pass, failure) = (
        last_run(&parent, has_passed)?,
        last_run(&culprit_id, has_failed)?,
    );
    let (sought, way) = (stored.judgement.failures(), pass.observation.way);
    let mut failing = sought.clone();
    failing
        .retain(|case| (failure.observation.failed_cases.iter()).any(|it| it.is_same_case(case)));
    let mut files = setup.given_test_files(&failing);
    for file in &mut files {
        file.bytes = setup.file_as_tested(repo, &parent, &file.path, &sought, way)?;
    }
    let doubt = Doubt {
        files: &files,
        failing: &failing,
        at_parent: output(stored, pass)?,
        at_culprit: output(stored, failure)?,
        command: setup.command_line(),
    };
    let is_brought_in = |file: &FileCopy| {
        adds_place_of(&file.path, repo, &parent, &culprit_id)
            || !case_names(&text_of(file)).is_empty() && adds_name_of(&file.path, repo, &culprit_id)
    };
    let path = &doubt.file(is_brought_in)?.path;

    let job = Job {
        clean: pass.observation.clean,
        planted: Some(Planted {
            way,
            files: files.iter().map(|it| with_fault(it, &failing)).collect(),
        }),
        selecting,
        sought,
        ..Job::at_commit(parent)
    };
    run(job).filter(|seen| is_no_worse(seen, &pass.observation))?;
    let reason = format!(
        "The probe fails from {} on. But its parent passes even with a fault planted in {}, so it does not \
         seem to run your test, and the cause may be older.",
        live.short_id(culprit),
        path.display(),
    );
    let advice = "Put the test where older commits run it too, and search again.";
    Some(inconclusive(reason, advice.into()))
}

/// What may tell, without another run, that the parent ran the test.
struct Doubt<'a> {
    /// Those that brought it the test, as it had them.
    files: &'a [FileCopy],
    /// The followed cases that fail at the culprit.
    failing: &'a [FailedCase],
    at_parent: String,
    at_culprit: String,
    command: String,
}

impl Doubt<'_> {
    /// A file whose test may not have run. `is_brought_in` says whether the culprit may have begun to
    /// read a file.
    fn file(&self, is_brought_in: impl Fn(&FileCopy) -> bool) -> Option<&FileCopy> {
        let counts = Counts::of(&self.at_parent);
        let is_named = |case: &FailedCase| self.at_parent.contains(&case.name);
        if counts.skipped == 0 && self.failing.iter().any(is_named) {
            return None;
        }
        let ran_as_many = counts.ran > 0 && counts == Counts::of(&self.at_culprit);
        if self.have_all_cases() && !ran_as_many {
            return self.files.first();
        }
        // The failure may have nothing to do with these files, unless the culprit has.
        let is_run = |file: &FileCopy| is_plainly_run(&file.path, &self.command, &self.at_parent);
        if self.files.iter().any(is_run) {
            return None;
        }
        self.files.iter().find(|file| is_brought_in(file))
    }

    fn have_all_cases(&self) -> bool {
        let is_held =
            |case| (self.files.iter()).any(|it| holds_failure(&it.path, &text_of(it), case));
        !self.failing.is_empty() && self.failing.chunks(1).all(is_held)
    }
}

fn text_of(file: &FileCopy) -> String {
    as_text(&file.bytes).unwrap_or_default()
}

/// How many cases an output speaks of. A miscount only costs the run with a planted fault.
#[derive(Debug, PartialEq)]
struct Counts {
    ran: u64,
    skipped: u64,
}

impl Counts {
    fn of(printed: &str) -> Self {
        let ran = regex!(
            r"(?m)\b(\d+) (?:passed|failed|passing|failing|examples?|runs)\b|^(?:Ran|\S pass|\S fail|.*Tests run:) (\d+)"
        );
        let skipped = regex!(
            r"(?i)\b(\d+) (?:skipped|skips|ignored|pending|todo|xfailed)\b|\b(?:skipped|todo|expected failures)(?:=|:? )(\d+)\b|(?:---|#) SKIP"
        );
        let sum = |pattern: &regex::Regex| {
            let numbers = pattern.captures_iter(printed).map(|found| {
                let number = found.get(1).or(found.get(2));
                number.and_then(|it| it.as_str().parse().ok()).unwrap_or(1)
            });
            numbers.fold(0, u64::saturating_add)
        };
        Self {
            ran: sum(ran),
            skipped: sum(skipped),
        }
    }
}

/// A run counts as a pass also where only other cases fail.
fn is_no_worse(seen: &Observation, pass: &Observation) -> bool {
    seen.status == pass.status
        && (&seen.failed_cases, &seen.broken_parts) == (&pass.failed_cases, &pass.broken_parts)
        && (has_passed(seen) || !seen.failed_cases.is_empty())
}

/// Whether the command or its output names the file. Go runs every test file of a package.
fn is_plainly_run(file: &Path, command: &str, printed: &str) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with("_test.go") || names_path(printed, &name) || has_stem_of(file, command)
}

fn has_stem_of(file: &Path, text: &str) -> bool {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    // These words are everywhere, as in `make test`.
    stem != "test" && stem != "tests" && end_of_name_in(text, &stem).is_some()
}

/// Whether the culprit adds the file, or a folder that holds it.
fn adds_place_of(file: &Path, repo: &Repo, parent: &str, culprit: &str) -> bool {
    let [before, after] = [parent, culprit].map(|it| repo.files_of(it).unwrap_or_default());
    let has = |files: &[String], place| files.iter().any(|it| Path::new(it).starts_with(place));
    (file.ancestors()).any(|place| has(&after, place) && !has(&before, place))
}

/// Whether the culprit's change names the file, as one does that lists it in a build.
fn adds_name_of(file: &Path, repo: &Repo, culprit: &str) -> bool {
    let mut is_named = false;
    let read = repo.read_hunks(&[culprit.into()], |_, changes| {
        let lines = changes.iter().flat_map(|it| it.hunks.lines());
        is_named |= (lines.filter(|it| it.starts_with('+'))).any(|it| has_stem_of(file, it));
    });
    read.is_ok() && is_named
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cases_are_counted_in_the_words_of_each_runner() {
        for (printed, ran, skipped) in [
            ("== 1 failed, 2 passed, 4 skipped in 0.1s ==", 3, 4),
            ("Ran 3 tests in 0.1s\n\nOK (skipped=1)", 3, 1),
            ("test result: ok. 2 passed; 0 failed; 1 ignored;", 2, 1),
            ("  2 passing (3ms)\n  1 pending\n  1 failing", 3, 1),
            ("ℹ pass 2\nℹ fail 1\nℹ skipped 0\nℹ todo 1", 3, 1),
            ("=== RUN   TestFare\n--- SKIP: TestFare (0.00s)", 0, 1),
            ("ok  \ttaxi\t0.002s", 0, 0),
        ] {
            assert_eq!(Counts::of(printed), Counts { ran, skipped }, "{printed}");
        }
    }
}
