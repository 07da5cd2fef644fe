//! The committed tests that old commits lack, and the files that those need.

use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::regex;

use super::Carrying;
use crate::probe::CarriedFor;
use crate::repo::tree_files::is_test;
use crate::text::count;
use crate::workers::carry::lacking_cases;
use crate::workers::probe_setup::test_files::{holds_own_tests, is_probe};
use crate::workers::probe_setup::uncommitted::shown;

/// Committed files are brought along for the tests up to this size in all, since they are stored too.
const MOST_BROUGHT: usize = 16 << 20;

/// One sentence for all of these files. `why` ends "other files that…".
fn about_copies(files: &[String], why: &str) -> Option<String> {
    Some(match files.split_first()? {
        (only, []) => format!("Commits that lack {only} get it from your tree."),
        (first, others) => format!(
            "Commits that lack {first}, or {} that {why}, get them from your tree.",
            count(others.len(), "other file")
        ),
    })
}

impl Carrying<'_> {
    /// Takes the committed tests that the command runs, and that the old end lacks.
    pub(super) fn choose_committed(
        &mut self,
        old: Option<&str>,
        younger: &[PathBuf],
        follows_renames: bool,
    ) -> Result<()> {
        let (mut renames, mut lacked) = (None, Vec::new());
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
                lacking_cases(
                    &today,
                    then.as_deref().unwrap_or_default(),
                    &self.chosen.selectors,
                )
            } else {
                Vec::new()
            };
            let is_wanted =
                is_named || is_carried || follows_renames && is_run || !lacking.is_empty();
            let shown_now = shown(self.repo, file);
            let sentence = match (&former_path, lacking.first()) {
                (_, Some(case)) => Some(format!(
                    "Commits that lack the test `{case}` get today's, from {shown_now}."
                )),
                (Some(former), _) if is_wanted => Some(format!(
                    "Where {shown_now} was {}, it is run under today's name.",
                    shown(self.repo, former)
                )),
                (None, _) if is_named && then.is_none() => None,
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
                self.mentions.read(file, &today);
                match sentence {
                    Some(sentence) => self.sentences.push(sentence),
                    None => lacked.push(shown_now),
                }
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
        self.sentences
            .extend(about_copies(&lacked, "the command names"));
        Ok(())
    }

    /// Takes the committed helpers and data of the carried tests, which old commits may lack.
    pub(super) fn bring_along(&mut self, old: Option<&str>, younger: &[PathBuf]) -> Result<()> {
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
        while brought < MOST_BROUGHT {
            let is_due =
                |it: &mut &PathBuf| self.is_named_in_tests(it) || self.is_loaded_with(it, &tests);
            let due = Vec::from_iter(others.extract_if(.., is_due));
            if due.is_empty() {
                break;
            }
            for file in due {
                if brought >= MOST_BROUGHT {
                    break;
                }
                let purpose = if self.is_loaded_with(file, &tests) {
                    CarriedFor::Spare
                } else {
                    CarriedFor::Needed
                };
                brought += self.add(file, purpose)?.today.bytes.len();
                if purpose == CarriedFor::Needed
                    && tests.iter().any(|it| it.extension() == file.extension())
                {
                    self.read_mentions(file);
                }
                if purpose == CarriedFor::Needed && self.text_at(old, file)?.is_none() {
                    lacking.push(shown(self.repo, file));
                }
            }
        }
        self.sentences
            .extend(about_copies(&lacking, "the tests name"));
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
        let mut helpers = regex!(r"(?m)^func ([a-z]\w*)\(").captures_iter(&code);
        helpers.any(|helper| self.mentions.has_word(&helper[1]))
    }
}
