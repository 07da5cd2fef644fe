//! The tests among the user's own changes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::regex;

use super::Carrying;
use crate::language::Language;
use crate::probe::CarriedFor;
use crate::repo::Repo;
use crate::repo::tree_files::{has_word, is_test};
use crate::workers::carry::{added_text, as_bytes, as_text, changed_cases, only_tests};
use crate::workers::probe_setup::test_files::{base_name, holds_own_tests, is_probe};
use crate::workers::probe_setup::uncommitted::{laid_over, shown};

impl Carrying<'_> {
    /// Takes the tests among the user's changes, and then what those name. Any other edit may be an
    /// attempt at a fix, which would hide the bug.
    pub(super) fn choose_changed(
        &mut self,
        base: &str,
        changed: &BTreeSet<PathBuf>,
        tracked: &[PathBuf],
    ) -> Result<()> {
        let endings: HashSet<_> = tracked.iter().filter_map(|file| file.extension()).collect();
        let folders: HashSet<_> = tracked.iter().flat_map(|file| file.ancestors()).collect();
        let of_bare_names = folders_of_bare_names(tracked);
        let mut others = Vec::new();
        for file in changed.iter().cloned() {
            if self.pins.has(&file) || !self.is_small(&file) {
                continue;
            }
            let before = self.repo.file_at(base, &file)?;
            // Builds and test runs leave files too, but in folders or with endings of their own.
            let outermost = file
                .ancestors()
                .take_while(|it| !folders.contains(it))
                .last();
            let is_source = match file.extension() {
                Some(ending) => endings.contains(ending),
                None => of_bare_names.contains(&file.parent()) && self.read(&file).is_some(),
            };
            let is_written_by_hand =
                before.is_some() || is_source && is_test(outermost.unwrap_or(&file));
            let is_run = self.named.contains(&file)
                && (is_probe(&file) || self.only_adds_checks(&file, before.as_deref()));
            if is_run || is_test(&file) && is_written_by_hand {
                self.carry_change(&file, before)?;
            } else {
                self.carry_tests_in_source(&file, before.as_deref())?;
                others.push((file, before));
            }
        }
        for file in self
            .named
            .clone()
            .iter()
            .filter(|it| is_probe(it) || others.contains(&(it.into(), None)))
        {
            self.read_mentions(file);
        }
        loop {
            let is_due = |(file, before): &mut (PathBuf, Option<Vec<u8>>)| {
                self.is_needed(file, before.as_deref())
            };
            let due = Vec::from_iter(others.extract_if(.., is_due));
            if due.is_empty() {
                return Ok(());
            }
            for (file, before) in due {
                self.carry_change(&file, before)?;
            }
        }
    }

    /// Whether the user has added an assertion to the file, and taken nothing out. An attempt at
    /// a fix seldom looks like that.
    fn only_adds_checks(&self, file: &Path, before: Option<&[u8]>) -> bool {
        let (Some(base), Some(today)) = (before.and_then(as_text), self.read(file)) else {
            return false;
        };
        let check = regex!(r"(?i)\b(assert|expect|check)\w*[ (!.]|\b(def|fn|func) test");
        check.is_match(&added_text(&base, &today)) && added_text(&today, &base).is_empty()
    }

    /// Whether a changed file that has no test's name is there for the tests.
    fn is_needed(&self, file: &Path, before: Option<&[u8]>) -> bool {
        let Some(before) = before else {
            let is_built = self.read(file).is_none()
                && file.extension().is_none_or(|it| it == "so" || it == "o");
            return !is_built
                && !self.named.iter().any(|it| it == file)
                && (self.is_named_in_tests(file) || self.is_named_after_a_test(file));
        };
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if regex!(r"^(?:CMakeLists\.txt|Makefile.*|meson\.build|Cargo\.toml|BUILD.*)$")
            .is_match(&name)
        {
            // A new test may have to be listed where the tests are built.
            let [base, today] = [as_text(before), self.read(file)].map(Option::unwrap_or_default);
            let added = added_text(&base, &today);
            let mut stems = self
                .pins
                .files
                .keys()
                .filter_map(|pin| pin.file_stem()?.to_str());
            return stems.any(|stem| added.contains(stem));
        }
        has_word(file, &["cases", "expected", "fixture", "fixtures"])
            && self.is_named_in_tests(file)
    }

    /// Runners find what a new test should print by its name, as in `result/case.html.err` for
    /// `test/case.html`. A namesake that is code may be an attempt at a fix.
    fn is_named_after_a_test(&self, file: &Path) -> bool {
        let mut tests = self.pins.files.keys().filter(|it| is_test(it));
        Language::of(file).is_none()
            && tests.any(|test| base_name(test).is_some_and(|name| base_name(file) == Some(name)))
    }

    fn carry_change(&mut self, file: &Path, before: Option<Vec<u8>>) -> Result<()> {
        let shown = shown(self.repo, file);
        let today = self.read(file);
        self.mentions
            .read(file, today.as_deref().unwrap_or_default());
        let base = before.as_deref().and_then(as_text);
        let [then, now] = [&base, &today].map(|it| it.as_deref().unwrap_or_default());
        self.written.extend(changed_cases(then, now));
        match (base, today) {
            (Some(base), Some(today)) => {
                // A line that was taken out may have skipped the case that now fails.
                self.mentions.read(file, &added_text(&today, &base));
                self.add(file, CarriedFor::Test)?.base = Some(base);
                self.sentences.push(format!(
                    "Your change to {shown} is carried to every commit."
                ));
            }
            _ => {
                self.pins.add(self.repo, &self.top.join(file))?;
                let is_committed = self.repo.file_at("HEAD", file)?.is_some();
                self.sentences.push(if is_committed {
                    format!("Your {shown} is laid over every commit.")
                } else {
                    laid_over(&shown)
                });
            }
        }
        Ok(())
    }

    fn carry_tests_in_source(&mut self, file: &Path, before: Option<&[u8]>) -> Result<()> {
        let (Some(base), Some(today)) = (before.and_then(as_text), self.read(file)) else {
            return Ok(());
        };
        if !holds_own_tests(file) {
            return Ok(());
        }
        let with_tests = only_tests(&base, &today);
        if !with_tests.lines().eq(base.lines()) {
            self.mentions.read(file, &added_text(&base, &with_tests));
            self.written.extend(changed_cases(&base, &with_tests));
            let carried = self.add(file, CarriedFor::TestsInSource)?;
            (carried.base, carried.today.bytes) = (Some(base), as_bytes(&with_tests));
            let shown = shown(self.repo, file);
            self.sentences.push(format!("Your change to the tests in {shown} is carried to every commit, without the rest of that file."));
        }
        Ok(())
    }
}

/// The folders in which most files have no ending, as in one of expected outputs.
fn folders_of_bare_names(tracked: &[PathBuf]) -> HashSet<Option<&Path>> {
    let mut leads = HashMap::new();
    for file in tracked {
        *leads.entry(file.parent()).or_insert(0) += if file.extension().is_none() { 1 } else { -1 };
    }
    leads.retain(|_, lead| *lead > 0);
    leads.into_keys().collect()
}

/// The commit before those at the tip in which the user has only added tests. Such commits are
/// carried like uncommitted work, since blaming them would tell the user nothing.
pub(super) fn before_new_tests(repo: &Repo, head: &str, old: &[String]) -> Result<String> {
    let mut base = head.to_owned();
    while !old.contains(&base) {
        let Ok(parent) = repo.resolve(&format!("{base}^")) else {
            break;
        };
        let files = repo.files_changed(&parent, &base)?;
        if old.contains(&parent)
            || files.is_empty()
            || !files.iter().all(|it| is_test(it))
            || repo.is_published(&base)?
        {
            break;
        }
        let diff = repo.diff(Some(&parent), &base, 0)?;
        if regex!(r"(?m)^(?:-(?:$|[^-])|rename from |old mode |GIT binary patch)")
            .is_match(&String::from_utf8_lossy(&diff))
        {
            break;
        }
        base = parent;
    }
    Ok(base)
}
