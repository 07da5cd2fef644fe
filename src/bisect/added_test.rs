//! A culprit that added or changed the test which fails, so that its parent passed without that test.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::judgement::has_failed;
use super::live_search::LiveSearch;
use super::run_output::output;
use super::stored::Stored;
use crate::engine::bisect::Conclusion;
use crate::probe::end_of_name_in;
use crate::repo::Repo;
use crate::repo::tree_files::is_test;
use crate::sys::secrets::shell_command;
use crate::workers::carry::{as_text, case_names, changed_cases};
use crate::workers::probe_setup::ProbeSetup;

/// What a commit added of the tests that fail there.
struct Added {
    file: PathBuf,
    /// All the followed cases that fail there. There are none if the runner names none.
    cases: Vec<String>,
}

pub fn note(repo: &Repo, stored: &Stored, culprit: &str, parent: &str) -> Option<String> {
    let change = Change::of(repo, stored, culprit, parent)?;
    let Some(Added { file, cases }) = change.added() else {
        // What the user has written is the same at both commits.
        let (file, case) = change
            .edited()
            .filter(|_| stored.begin.written_cases.is_empty())?;
        return Some(format!(
            "This commit changed the case `{case}`. Its parent passed an earlier version, so the cause may be \
             older. To find out, search with {}",
            pins(&[file])
        ));
    };
    let Some(case) = cases.first() else {
        return Some(format!(
            "This commit added {}, where the failure is. Its parent passed without it, so the cause may be \
             older. To find out, search with {}",
            file.display(),
            pins(&[&file])
        ));
    };
    // A source file that holds its own tests would bring today's code along.
    let or_pin = is_test(&file).then(|| format!(", or add {}", pins(&[&file])));
    Some(format!(
        "This commit added the case `{case}`. Its parent passed without it, so the cause may be older. To find \
         out, select that case in the command, so that older commits are given it{}",
        or_pin.unwrap_or(".".into())
    ))
}

/// The file of the failing test, if `culprit` added that test.
pub fn file(repo: &Repo, stored: &Stored, culprit: &str, parent: &str) -> Option<PathBuf> {
    Some(Change::of(repo, stored, culprit, parent)?.added()?.file)
}

/// The cases that the commit which was found only added, if others broke later. A case that has never
/// passed may fail on this machine alone, and must not hide what broke those.
pub fn cases_to_leave_out(
    repo: &Repo,
    stored: &Stored,
    live: &mut LiveSearch,
) -> Option<Vec<String>> {
    let Conclusion::Found(culprit) = live.search.conclusion()? else {
        return None;
    };
    if live.is_stepping_back() || live.search.plan().question.fix || live.search.watches_tests() {
        return None;
    }
    let mut others = stored.judgement.cases();
    if others.len() < 2 {
        return None;
    }
    let parent = *live.search.commits().parents(culprit).first()?;
    let culprit = live.id(culprit);
    let Added { cases, .. } = Change::of(repo, stored, &culprit, &live.id(parent))?.added()?;
    // A flaky case may have failed there as well, in another run.
    let there = stored.runs().filter(|run| run.subject == culprit);
    let failed = HashSet::<&str>::from_iter(
        there
            .flat_map(|run| &run.observation.failed_cases)
            .map(|it| &*it.name),
    );
    others.retain(|case| cases.iter().all(|it| it != case));
    let broke_later = !others.is_empty() && others.iter().all(|it| !failed.contains(it));
    (broke_later && !cases.is_empty()).then_some(cases)
}

/// A culprit's change, beside its failure.
struct Change<'a> {
    repo: &'a Repo,
    stored: &'a Stored,
    setup: ProbeSetup,
    culprit: &'a str,
    parent: &'a str,
    files: Vec<PathBuf>,
    /// Those of the files that the failure points to.
    quoted: Vec<PathBuf>,
    /// The followed cases that fail there.
    failing: Vec<String>,
}

impl<'a> Change<'a> {
    fn of(repo: &'a Repo, stored: &'a Stored, culprit: &'a str, parent: &'a str) -> Option<Self> {
        let failed = stored
            .runs()
            .rfind(|it| it.subject == culprit && has_failed(&it.observation))?;
        let printed = output(stored, failed)?;
        let files = repo.files_changed(parent, culprit).ok()?;
        let quoted = files.iter().filter(|file| is_quoted(file, &printed));
        let followed = stored.judgement.cases();
        let failing = failed.observation.failed_cases.iter().map(|it| &it.name);
        Some(Self {
            repo,
            stored,
            setup: ProbeSetup::load(&stored.dir).ok()?,
            culprit,
            parent,
            quoted: quoted.cloned().collect(),
            files,
            failing: failing
                .filter(|name| followed.contains(&name.as_str()))
                .cloned()
                .collect(),
        })
    }

    fn added(&self) -> Option<Added> {
        let renames = self.repo.renames(self.parent, self.culprit).ok()?;
        let is_new_test = |it: &&PathBuf| {
            is_test(it) && self.as_tested(self.parent, it).is_none() && !renames.contains_key(*it)
        };
        let home_of = |case: &String| {
            let mut own_files = self.files.iter().filter(|it| is_named_by(it, case));
            self.file_that_gained(case)
                .or_else(|| own_files.find(is_new_test))
        };
        let homes: Option<Vec<_>> = self.failing.iter().map(home_of).collect();
        let file = (homes?.first().copied()).or_else(|| self.quoted.iter().find(is_new_test))?;
        Some(Added {
            file: file.clone(),
            cases: self.failing.clone(),
        })
    }

    fn file_that_gained(&self, case: &str) -> Option<&PathBuf> {
        // A case may have moved from another file.
        let earlier = self.repo.files_changed(self.culprit, self.parent).ok()?;
        self.quoted.iter().find(|&file| {
            let text = self.as_tested(self.culprit, file).unwrap_or_default();
            innermost(case, with_dotted(case_names(&text))).is_some_and(|name| {
                let alike = earlier
                    .iter()
                    .filter(|it| it.extension() == file.extension());
                let mut texts = alike
                    .chain([file])
                    .filter_map(|it| self.as_tested(self.parent, it));
                !texts.any(|text| with_dotted(case_names(&text)).contains(&name))
            })
        })
    }

    /// A test file and a case, if the culprit has changed the code of every case that fails.
    fn edited(&self) -> Option<(&PathBuf, &String)> {
        let file = self.quoted.iter().filter(|it| is_test(it)).find(|file| {
            let [before, after] =
                [self.parent, self.culprit].map(|it| self.as_tested(it, file).unwrap_or_default());
            let [all, edited] =
                [case_names(&after), changed_cases(&before, &after)].map(with_dotted);
            let is_edited =
                |case: &String| innermost(case, all.clone()).is_some_and(|it| edited.contains(&it));
            self.failing.iter().all(is_edited)
        });
        file.zip(self.failing.first())
    }

    /// A commit may have been given the test, and then its result is that of today's.
    fn as_tested(&self, commit: &str, file: &Path) -> Option<String> {
        let last = self.stored.runs().rfind(|run| run.subject == commit);
        let way = last.map_or(0, |run| run.observation.way);
        let sought = self.stored.judgement.failures();
        let bytes = self
            .setup
            .file_as_tested(self.repo, commit, file, &sought, way)?;
        Some(as_text(&bytes).unwrap_or_default())
    }
}

/// Runners list the files that pass too, but give a line only for a failure.
fn is_quoted(file: &Path, printed: &str) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let mut quotes = [":", "\", line", ", line"].into_iter();
    quotes.any(|after| printed.contains(&format!("{name}{after}")))
}

/// To some runners, each file is a case.
fn is_named_by(file: &Path, case: &str) -> bool {
    let names = [file.file_name(), file.file_stem()].into_iter().flatten();
    let mut ends = names.map(|name| end_of_name_in(case, &name.to_string_lossy()));
    ends.any(|end| end == Some(case.len()))
}

/// GoogleTest prints `TEST(Suite, Case)` with a dot.
fn with_dotted(mut names: Vec<String>) -> Vec<String> {
    let dotted = Vec::from_iter(names.iter().map(|name| name.replace(", ", ".")));
    names.extend(dotted);
    names
}

/// Of the suites and cases of a file, the one that a runner's name for a case ends with.
fn innermost(case: &str, names: Vec<String>) -> Option<String> {
    let end = |name: &String| Some((end_of_name_in(case, name)?, name.len()));
    let found = names.into_iter().filter(|name| end(name).is_some());
    found.max_by_key(end)
}

/// The flags that give every commit today's copies of the first few `files`.
pub fn pins(files: &[impl AsRef<Path>]) -> String {
    let paths = files.iter().take(3).map(|it| it.as_ref().to_string_lossy());
    shell_command(paths.flat_map(|path| ["--pin".into(), path]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_is_known_by_the_last_whole_name_in_it() {
        let names = ["Fares", "test_a", "test_ab", "rounds", "rounds up"].map(String::from);
        let of = |case| innermost(case, names.to_vec());
        assert_eq!(of("Fares.test_ab[2]").unwrap(), "test_ab");
        assert_eq!(of("Fares.test_abc").unwrap(), "Fares");
        assert_eq!(of("Fares > rounds up").unwrap(), "rounds up");
        assert_eq!(of("Tips.test_b"), None);
    }
}
