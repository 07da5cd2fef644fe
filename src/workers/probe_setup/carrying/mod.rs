//! Choosing, once for a search, the tests that checkouts are given, and the files that they need.

mod changed;
mod committed;
mod mentions;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;

use self::changed::before_new_tests;
use self::mentions::Mentions;
use super::named_files::Ends;
use super::pinning::Pinned;
use super::test_files::{files_named_by, is_probe};
use super::uncommitted::shown;
use crate::probe::{Carried, CarriedFile, CarriedFor, CommandLine, ProbeSpec};
use crate::repo::{Repo, tree_files};
use crate::sys::files::FileCopy;
use crate::text::{count, listed};
use crate::workers::carry::{as_text, selectors};

/// What is carried is stored with the search, and nobody asked for it. A larger file needs `--pin`.
const LARGEST_FILE: u64 = 8 << 20;

/// So many files get a sentence each. More of the user's changes share one.
const MOST_LISTED: usize = 4;

/// If more files than this share a name, a test that means one of them names its folder too.
const MOST_NAMESAKES: usize = 10;

pub struct Carrying<'a> {
    repo: &'a Repo,
    top: &'a Path,
    pins: &'a mut Pinned,
    /// The files that the command names.
    named: Vec<PathBuf>,
    /// How many tracked files have each name.
    namesakes: HashMap<String, usize>,
    /// What the tests that were chosen so far say, to find the files that they name.
    mentions: Mentions,
    chosen: Carried,
    sentences: Vec<String>,
    written: Vec<String>,
}

/// What is carried, and what the search needs to know of it.
#[derive(Default)]
pub struct Choice {
    pub carried: Carried,
    /// They list it for the user.
    pub sentences: Vec<String>,
    /// The names of the cases that the user has just added or changed.
    pub written: Vec<String>,
}

impl<'a> Carrying<'a> {
    /// A test that no commit has goes to `pins`, since it has nothing to be fitted to.
    pub fn choose(
        repo: &'a Repo,
        probe: &ProbeSpec,
        ends: Option<Ends>,
        uncommitted: &[PathBuf],
        pins: &'a mut Pinned,
    ) -> Result<Choice> {
        let (Some(top), Ok(head)) = (repo.top(), repo.resolve("HEAD")) else {
            return Ok(Default::default());
        };
        let tracked = tree_files::tracked(top)?;
        let mut namesakes = HashMap::new();
        for name in tracked.iter().filter_map(|file| file.file_name()) {
            *namesakes.entry(name.display().to_string()).or_default() += 1;
        }
        let mut carrying = Self {
            namesakes,
            repo,
            top,
            pins,
            named: files_named_by(repo, probe, &tracked),
            mentions: Mentions::default(),
            chosen: Carried {
                selectors: selectors(&probe.command, probe.named_tests()),
                files: Vec::new(),
            },
            sentences: Vec::new(),
            written: Vec::new(),
        };
        carrying.pin_files_of_places(probe)?;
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
        Ok(Choice {
            carried: carrying.chosen,
            sentences,
            written: carrying.written,
        })
    }

    /// In another commit's copy of a test file, the same line is that of another case, or of none.
    fn pin_files_of_places(&mut self, probe: &ProbeSpec) -> Result<()> {
        let mentions = CommandLine::new(&probe.command).mentions();
        for mention in mentions.iter().filter(|it| it.names_a_place()) {
            let path = Path::new(&mention.path);
            let file = self.repo.path_from_top(path);
            if file.is_some_and(|it| is_probe(&it) && self.is_small(&it) && !self.pins.has(&it)) {
                self.pins.add(self.repo, path)?;
                self.sentences.push(format!(
                    "The command names a case by its place in {}, so every commit gets today's copy.",
                    mention.path
                ));
            }
        }
        Ok(())
    }

    fn is_named_in_tests(&self, file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let has_many_namesakes = self.namesakes.get(&*name) > Some(&MOST_NAMESAKES);
        self.mentions.has_file(file, has_many_namesakes)
    }

    /// Notes what the file in the user's tree speaks of.
    fn read_mentions(&mut self, file: &Path) {
        let text = self.read(file).unwrap_or_default();
        self.mentions.read(file, &text);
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
        Ok(bytes.map(|bytes| as_text(&bytes).unwrap_or_default()))
    }
}
