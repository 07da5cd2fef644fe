//! A culprit that only began to run the file which holds the user's test.
//!
//! Its parent is given that file, but may not list it in its build, or may look for tests in another
//! folder. Then it passes without the test.

use std::path::{Path, PathBuf};

use super::early_stop::{inconclusive, names_path};
use super::judgement::has_passed;
use super::live_search::LiveSearch;
use super::run_output::output;
use super::selection::usual_words;
use super::stored::{Stop, Stored};
use crate::engine::bisect::Index;
use crate::engine::search::Observation;
use crate::probe::{Job, end_of_name_in};
use crate::repo::Repo;
use crate::workers::probe_setup::ProbeSetup;

/// `run_with_garbled` runs the probe at a commit, with nonsense in place of some files. A commit that
/// passes even so does not read them.
pub fn stop(
    culprit: Index,
    repo: &Repo,
    live: &LiveSearch,
    stored: &Stored,
    setup: &ProbeSetup,
    run_with_garbled: impl FnOnce(Job, &[PathBuf]) -> Option<Observation>,
) -> Option<Stop> {
    let plan = live.search.plan();
    // A report tells by itself that a test is absent.
    if !plan.stops_early || !plan.question.seeks_a_break() || setup.probe.junit.is_some() {
        return None;
    }
    let parent = live.id(*live.search.commits().parents(culprit).first()?);
    let files = setup.given_test_files(&stored.judgement.failures());
    if files.is_empty() {
        return None;
    }
    let pass = (stored.runs()).rfind(|it| it.subject == parent && has_passed(&it.observation))?;
    let (command, printed) = (setup.command_line(), output(stored, pass)?);
    // The run costs a whole build, so it is made only where nothing else tells.
    let mut cases = stored.judgement.cases().into_iter();
    if cases.any(|case| printed.contains(case))
        || files
            .iter()
            .any(|it| is_plainly_run(it, &command, &printed))
    {
        return None;
    }
    let [before, after] =
        [&parent, &live.id(culprit)].map(|it| repo.files_of(it).unwrap_or_default());
    let file = files.iter().find(|file| {
        let mut places = file.ancestors();
        places.any(|place| has(&after, place) && !has(&before, place))
    })?;
    let job = Job {
        clean: pass.observation.clean,
        selecting: usual_words(stored),
        sought: stored.judgement.failures(),
        ..Job::at_commit(parent)
    };
    run_with_garbled(job, &files).filter(|seen| is_no_worse(seen, &pass.observation))?;
    let reason = format!(
        "The probe fails from {} on, which added {} or its folder. Its parent is given that file, but passes even \
         with nonsense in it. So it does not seem to run your test, and the cause may be older.",
        live.short_id(culprit),
        file.display(),
    );
    let advice = "Put the test where older commits run it too, and search again.";
    Some(inconclusive(reason, advice.into()))
}

/// A run counts as a pass also where only other cases fail.
fn is_no_worse(seen: &Observation, pass: &Observation) -> bool {
    has_passed(seen)
        || !seen.failed_cases.is_empty()
            && (&seen.failed_cases, &seen.broken_parts) == (&pass.failed_cases, &pass.broken_parts)
}

/// Whether the command or its output names the file. Go runs every test file of a package.
fn is_plainly_run(file: &Path, command: &str, printed: &str) -> bool {
    let [name, stem] =
        [file.file_name(), file.file_stem()].map(|it| it.unwrap_or_default().to_string_lossy());
    // Most commands have these words, as in `make test`.
    let is_telling = stem != "test" && stem != "tests";
    name.ends_with("_test.go")
        || names_path(printed, &name)
        || is_telling && end_of_name_in(command, &stem).is_some()
}

/// Whether a commit with these `files` has this file or folder.
fn has(files: &[String], place: &Path) -> bool {
    files.iter().any(|it| Path::new(it).starts_with(place))
}
