//! Choosing, once for a search, the tests that checkouts are given, and the files that they need.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::regex;

use super::named_files::Ends;
use super::pinning::Pinned;
use super::test_files::{base_name, files_named_by, holds_own_tests, is_probe};
use super::uncommitted::{laid_over, shown};
use crate::probe::{Carried, CarriedFile, CarriedFor, ProbeSpec};
use crate::repo::tree_files::{has_word, is_test};
use crate::repo::{Repo, tree_files};
use crate::sys::files::FileCopy;
use crate::text::{count, decode, listed};
use crate::workers::carry::{added_text, as_bytes, as_text, only_tests, selected_cases, selectors};

/// What is carried is stored with the search, and nobody asked for it. A larger file needs `--pin`.
const LARGEST_FILE: u64 = 8 << 20;

/// Committed files are brought along for the tests up to this size in all, for the same reason.
const MOST_BROUGHT: usize = 16 << 20;

/// So many files get a sentence each. More of the user's changes share one.
const MOST_LISTED: usize = 4;

pub struct Carrying<'a> {
    repo: &'a Repo,
    top: &'a Path,
    pins: &'a mut Pinned,
    /// The files that the command names.
    named: Vec<PathBuf>,
    /// What the tests that were chosen so far say, to find the files that they name.
    text: String,
    chosen: Carried,
    sentences: Vec<String>,
}

impl<'a> Carrying<'a> {
    /// Returns what is carried, and sentences that list it. A test that no commit has goes to `pins`, since it has nothing to be fitted to.
    pub fn choose(
        repo: &'a Repo,
        probe: &ProbeSpec,
        ends: Option<Ends>,
        uncommitted: &[PathBuf],
        pins: &'a mut Pinned,
    ) -> Result<(Carried, Vec<String>)> {
        let (Some(top), Ok(head)) = (repo.top(), repo.resolve("HEAD")) else {
            return Ok(Default::default());
        };
        let tracked = tree_files::tracked(top)?;
        let mut carrying = Self {
            repo,
            top,
            pins,
            named: files_named_by(repo, probe, &tracked),
            text: String::new(),
            chosen: Carried {
                selectors: selectors(&probe.command, probe.named_tests()),
                files: Vec::new(),
            },
            sentences: Vec::new(),
        };
        let base = match ends {
            Some(ends) if ends.new == head => before_new_tests(repo, &head, ends.old)?,
            _ => head.clone(),
        };
        let mut changed = BTreeSet::from_iter(uncommitted.iter().cloned());
        changed.extend(repo.files_changed(&base, &head)?);
        carrying.choose_changed(&base, &changed, &tracked)?;
        if carrying.sentences.len() > MOST_LISTED {
            changed.retain(|file| carrying.chosen.has(file) || carrying.pins.has(file));
            let files = listed(changed.iter().map(|file| shown(repo, file)));
            carrying.sentences = vec![format!(
                "Your changes to the tests in {files} are carried to every commit."
            )];
        }
        let of_changes = carrying.sentences.len();
        // `polluter --once` leaves out the tests that a commit lacks, to find the one that adds them.
        let forces_an_order = probe
            .command
            .windows(2)
            .any(|it| it == ["polluter", "--once"]);
        if let Some(ends) = ends
            && !forces_an_order
        {
            let old = ends.old.first().map(String::as_str);
            let younger = match old {
                Some(old) => repo.files_changed(old, &head)?,
                None => tracked,
            };
            carrying.choose_committed(old, &younger, probe.junit.is_some())?;
            carrying.bring_along(old, &younger)?;
        }
        let mut sentences = carrying.sentences;
        if sentences.len() > of_changes + MOST_LISTED {
            let more = count(
                sentences.split_off(of_changes + MOST_LISTED).len(),
                "more test file",
            );
            sentences.push(format!("The same goes for {more}."));
        }
        Ok((carrying.chosen, sentences))
    }

    /// Takes the tests among the user's changes, and then what those name. Any other edit may be an
    /// attempt at a fix, which would hide the bug.
    fn choose_changed(
        &mut self,
        base: &str,
        changed: &BTreeSet<PathBuf>,
        tracked: &[PathBuf],
    ) -> Result<()> {
        let endings: HashSet<_> = tracked.iter().filter_map(|file| file.extension()).collect();
        let folders: HashSet<_> = tracked.iter().flat_map(|file| file.ancestors()).collect();
        let mut others = BTreeMap::new();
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
            let is_source = file
                .extension()
                .is_some_and(|ending| endings.contains(ending));
            let is_written_by_hand =
                before.is_some() || is_source && is_test(outermost.unwrap_or(&file));
            let is_run = self.named.contains(&file)
                && (is_probe(&file) || self.only_adds_checks(&file, before.as_deref()));
            if is_run || is_test(&file) && is_written_by_hand {
                self.carry_change(&file, before)?;
            } else {
                self.carry_tests_in_source(&file, before.as_deref())?;
                others.insert(file, before);
            }
        }
        for file in self
            .named
            .clone()
            .iter()
            .filter(|it| is_probe(it) || matches!(others.get(*it), Some(None)))
        {
            self.text += &self.read(file).unwrap_or_default();
        }
        while let Some(file) = others
            .iter()
            .find(|it| self.is_needed(it.0, it.1.as_deref()))
            .map(|it| it.0.clone())
        {
            let before = others.remove(&file).flatten();
            self.carry_change(&file, before)?;
        }
        Ok(())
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
            let added = added_text(&decode(before), &self.read(file).unwrap_or_default());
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
        let is_data = !regex!(r"\.(?:c|cc|cpp|h|go|rs|py|[cm]?js|ts|rb|java|sh)$")
            .is_match(&file.to_string_lossy());
        let mut tests = self.pins.files.keys().filter(|it| is_test(it));
        is_data
            && tests.any(|test| base_name(test).is_some_and(|name| base_name(file) == Some(name)))
    }

    /// Data is named with its ending or its folder, and a module in an import.
    fn is_named_in_tests(&self, file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let mut module = file.file_stem().unwrap_or_default();
        if ["index", "__init__", "mod"].iter().any(|it| module == *it) {
            module = file.parent().and_then(Path::file_name).unwrap_or_default();
        }
        // Nearly every test imports such a word, and means something else by it.
        let is_common = ["src", "lib", "test", "tests"]
            .iter()
            .any(|it| module == *it);
        let imports =
            regex!(r"(?m)^.*\b(?:import|require|from|mod|use)\b.*$").find_iter(&self.text);
        let mut words = imports.flat_map(|line| regex!(r"[\w-]+").find_iter(line.as_str()));
        let mut names = regex!(r"[\w.-]+").find_iter(&self.text);
        let folder = file.parent().and_then(Path::file_name).unwrap_or_default();
        let stem = file.file_stem().unwrap_or_default();
        let case = format!("{}/{}", folder.display(), stem.display());
        let mut cases = regex!(r"[\w./-]+").find_iter(&self.text);
        self.text.contains(&*name) && names.any(|it| it.as_str() == name)
            || !folder.is_empty()
                && self.text.contains(&case)
                && cases.any(|it| Path::new(it.as_str()).ends_with(&case))
            || !is_common
                && self.text.contains(&*module.to_string_lossy())
                && words.any(|it| module == it.as_str())
    }

    fn carry_change(&mut self, file: &Path, before: Option<Vec<u8>>) -> Result<()> {
        let shown = shown(self.repo, file);
        let today = self.read(file);
        self.text += today.as_deref().unwrap_or_default();
        match (before.as_deref().and_then(as_text), today) {
            (Some(base), Some(today)) => {
                // A line that was taken out may have skipped the case that now fails.
                self.text += &added_text(&today, &base);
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
            self.text += &added_text(&base, &with_tests);
            let carried = self.add(file, CarriedFor::TestsInSource)?;
            (carried.base, carried.today.bytes) = (Some(base), as_bytes(&with_tests));
            let shown = shown(self.repo, file);
            self.sentences.push(format!("Your change to the tests in {shown} is carried to every commit, without the rest of that file."));
        }
        Ok(())
    }

    /// Takes the committed tests that the command runs, and that the old end lacks.
    fn choose_committed(
        &mut self,
        old: Option<&str>,
        younger: &[PathBuf],
        follows_renames: bool,
    ) -> Result<()> {
        let mut renames = None;
        for file in younger {
            let is_carried = self.chosen.has(file);
            let is_named = self.named.contains(file) && is_probe(file);
            let may_hold_cases =
                !self.chosen.selectors.is_empty() && (is_test(file) || holds_own_tests(file));
            if self.pins.has(file)
                || !(is_carried || is_named || may_hold_cases || follows_renames && is_test(file))
            {
                continue;
            }
            let Some(today) = self.read(file) else {
                continue;
            };
            let mut then = self.text_at(old, file)?;
            let mut former_path = None;
            if let (None, Some(old)) = (&then, old) {
                if renames.is_none() {
                    // This reads every file that has gone, and a partial clone may lack one.
                    renames = Some(self.repo.renames(old, "HEAD").unwrap_or_default());
                }
                former_path = renames.as_mut().and_then(|it| it.remove(file));
                then = self.text_at(Some(old), former_path.as_ref().unwrap_or(file))?;
            }
            // Where the command names files, cases of the same name elsewhere are not run.
            let is_run = is_named || !self.named.iter().any(|it| is_test(it));
            let lacking = if is_run {
                self.cases_lacking(&today, then.as_deref())
            } else {
                Vec::new()
            };
            let is_wanted =
                is_named || is_carried || follows_renames && is_run || !lacking.is_empty();
            let shown_now = shown(self.repo, file);
            let sentence = match (&former_path, lacking.first()) {
                (_, Some(case)) => {
                    format!("Commits that lack the test `{case}` get today's, from {shown_now}.")
                }
                (Some(former), _) if is_wanted => format!(
                    "Where {shown_now} was {}, it is run under today's name.",
                    shown(self.repo, former)
                ),
                (None, _) if is_named && then.is_none() => {
                    format!("Commits that lack {shown_now} get today's copy.")
                }
                _ => continue,
            };
            if !is_carried {
                let in_source = !is_named && !is_test(file);
                self.add(
                    file,
                    if in_source {
                        CarriedFor::TestsInSource
                    } else {
                        CarriedFor::Test
                    },
                )?;
                self.text += &today;
                self.sentences.push(sentence);
            }
            let carried = self
                .chosen
                .files
                .iter_mut()
                .find(|it| it.today.path == *file);
            carried
                .into_iter()
                .for_each(|it| it.former_path = former_path.clone());
        }
        Ok(())
    }

    fn cases_lacking(&self, today: &str, then: Option<&str>) -> Vec<String> {
        let selectors = &self.chosen.selectors;
        // Most files of a project hold none, and looking for a word costs far less than parsing.
        if !selectors
            .iter()
            .any(|it| today.contains(it.rsplit(' ').next().unwrap_or(it)))
        {
            return Vec::new();
        }
        let present = selected_cases(then.unwrap_or_default(), selectors);
        let mut cases = selected_cases(today, selectors);
        cases.retain(|case| !present.contains(case));
        cases
    }

    /// Takes the committed helpers and data of the carried tests, which old commits may lack.
    fn bring_along(&mut self, old: Option<&str>, younger: &[PathBuf]) -> Result<()> {
        let carried = self.chosen.files.iter().map(|it| &it.today.path);
        let tests = Vec::from_iter(carried.chain(self.pins.files.keys()).cloned());
        if self.sentences.is_empty() {
            return Ok(());
        }
        let mut others = Vec::from_iter(
            younger
                .iter()
                .filter(|it| is_test(it) && !tests.contains(it) && self.is_small(it)),
        );
        let (mut brought, mut lacking) = (0, Vec::new());
        while brought < MOST_BROUGHT
            && let Some(at) = others
                .iter()
                .position(|file| self.is_named_in_tests(file) || self.is_loaded_with(file, &tests))
        {
            let file = others.remove(at);
            let purpose = if self.is_loaded_with(file, &tests) {
                CarriedFor::Spare
            } else {
                CarriedFor::Needed
            };
            brought += self.add(file, purpose)?.today.bytes.len();
            if purpose == CarriedFor::Needed
                && tests.iter().any(|it| it.extension() == file.extension())
            {
                self.text += &self.read(file).unwrap_or_default();
            }
            if purpose == CarriedFor::Needed && self.text_at(old, file)?.is_none() {
                lacking.push(shown(self.repo, file));
            }
        }
        match &lacking[..] {
            [] => {}
            [only] => (self.sentences).push(format!("Commits that lack {only} get today's copy.")),
            [first, others @ ..] => self.sentences.push(format!(
                "Commits that lack {first}, or {} that the tests name, get today's copy.",
                count(others.len(), "other file")
            )),
        }
        Ok(())
    }

    /// Whether the runner loads `file` for one of `tests` though none names it: pytest its
    /// `conftest.py`, and go the helpers in the other test files of a package. So is the project's
    /// own runner, which the command names.
    fn is_loaded_with(&self, file: &Path, tests: &[PathBuf]) -> bool {
        if self.named.iter().any(|it| it == file) {
            return true;
        }
        let folder = file.parent().unwrap_or(file);
        if file.ends_with("conftest.py") || file.ends_with("__init__.py") {
            return tests.iter().any(|test| test.starts_with(folder));
        }
        if !file.to_string_lossy().ends_with("_test.go")
            || tests.iter().all(|it| it.parent() != Some(folder))
        {
            return false;
        }
        let code = self.read(file).unwrap_or_default();
        let mut helpers = regex!(r"(?m)^func ([a-z]\w*\()").captures_iter(&code);
        helpers.any(|helper| self.text.contains(&helper[1]))
    }

    fn add(&mut self, file: &Path, purpose: CarriedFor) -> Result<&mut CarriedFile> {
        let files = &mut self.chosen.files;
        let at = files.len();
        files.push(CarriedFile {
            today: FileCopy::read(&self.top.join(file), file.into())?,
            purpose,
            base: None,
            former_path: None,
        });
        Ok(&mut files[at])
    }

    fn is_small(&self, file: &Path) -> bool {
        let found = self.top.join(file).symlink_metadata();
        found.is_ok_and(|found| found.is_file() && found.len() <= LARGEST_FILE)
    }

    /// The file in the user's tree, if it is text.
    fn read(&self, file: &Path) -> Option<String> {
        if !self.is_small(file) {
            return None;
        }
        as_text(&std::fs::read(self.top.join(file)).ok()?)
    }

    fn text_at(&self, commit: Option<&str>, file: &Path) -> Result<Option<String>> {
        let Some(commit) = commit else {
            return Ok(None);
        };
        let bytes = self.repo.file_at(commit, file)?;
        Ok(bytes.map(|bytes| decode(&bytes).into()))
    }
}

/// The commit before those at the tip in which the user has only added tests. Such commits are
/// carried like uncommitted work, since blaming them would tell the user nothing.
fn before_new_tests(repo: &Repo, head: &str, old: &[String]) -> Result<String> {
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
