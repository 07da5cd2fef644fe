//! A culprit that only began to run the user's test.
//!
//! Its parent is given the test, but may skip it, leave its file out of the build, or look for tests
//! in another folder. Then it passes without the test. So where the output leaves a doubt, the parent
//! is run once with a fault planted in the test, and must fail.

use std::path::Path;

use super::counts::Counts;
use super::pair::{Pair, RunAside};
use crate::bisect::early_stop::inconclusive;
use crate::bisect::judgement::has_passed;
use crate::bisect::missing_files::names_path;
use crate::bisect::run_output::output;
use crate::bisect::stored::Stop;
use crate::engine::search::Observation;
use crate::language::Language;
use crate::probe::end_of_name_in;
use crate::repo::Repo;
use crate::sys::files::FileCopy;
use crate::text::short_id;
use crate::workers::carry::{holds_failure, is_sample, text_in, with_fault};

pub fn stop(pair: &Pair, of_parent: &[FileCopy], run: RunAside) -> Option<Stop> {
    // A report tells by itself that a test is absent or skipped.
    if pair.setup.probe.junit.is_some() {
        return None;
    }
    let doubted = doubted_file(pair, of_parent)?;
    let planted = of_parent
        .iter()
        .map(|it| with_fault(it, &pair.failing, &pair.setup.added_to(&it.path)));
    let seen = run(pair.again(pair.pass, planted.collect()))?;
    if !is_no_worse(&seen, &pair.pass.observation) {
        return None;
    }
    let reason = format!(
        "The probe fails from {} on. But its parent passes even with a fault planted in {}, so it does not \
         seem to run your test, and the cause may be older.",
        short_id(&pair.failure.subject),
        doubted.path.display(),
    );
    let advice = "Put the test where older commits run it too, and search again.";
    Some(inconclusive(reason, advice.into()))
}

/// Of the parent's `files`, one whose test may not have run.
fn doubted_file<'a>(pair: &Pair, files: &'a [FileCopy]) -> Option<&'a FileCopy> {
    let (repo, parent, culprit) = (pair.repo, &pair.pass.subject, &pair.failure.subject);
    let printed = output(pair.stored, pair.pass)?;
    let counts = Counts::of(&printed);
    if counts.skipped == 0 && pair.failing.iter().any(|it| printed.contains(&it.name)) {
        return None;
    }
    let ran_as_many = counts.ran > 0 && counts == Counts::of(&output(pair.stored, pair.failure)?);
    let is_held = |case| {
        files
            .iter()
            .any(|it| holds_failure(&it.path, &text_in(it), case))
    };
    if !ran_as_many && !pair.failing.is_empty() && pair.failing.chunks(1).all(is_held) {
        return files.first();
    }
    // A change to the build alone may only have let a failure show, as one that turns assertions on does.
    if let Some(file) = files.iter().find(|it| is_c(&it.path))
        && pair.failing.is_empty()
        && !repo
            .files_changed(parent, culprit)
            .ok()?
            .iter()
            .any(|it| is_c(it))
    {
        return Some(file);
    }
    // The failure may have nothing to do with these files, unless the culprit has.
    let command = pair.setup.command_line();
    if files
        .iter()
        .any(|it| is_plainly_run(&it.path, &command, &printed))
    {
        return None;
    }
    files.iter().find(|file| {
        adds_place_of(&file.path, repo, parent, culprit)
            || !is_sample(&file.path, &text_in(file)) && adds_name_of(&file.path, repo, culprit)
    })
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

fn is_c(file: &Path) -> bool {
    Language::of(file) == Some(Language::C)
}

/// Whether the culprit adds the file, or a folder that holds it.
fn adds_place_of(file: &Path, repo: &Repo, parent: &str, culprit: &str) -> bool {
    let [before, after] = [parent, culprit].map(|it| repo.files_of(it).unwrap_or_default());
    let has = |files: &[String], place| files.iter().any(|it| Path::new(it).starts_with(place));
    file.ancestors()
        .any(|place| has(&after, place) && !has(&before, place))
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
