//! The proof that runs read the checkout: they do not open today's version of what the range changes.
//!
//! That holds for any language and any layout. The system does not say who opens a file, and the
//! user may be at work in their tree, so one opening counts for nothing.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::plan::Twin;
use crate::repo::tree_files;
use crate::sys::opens::OpenWatch;

/// A worker's first runs meet both sides of the culprit. Later ones would show nothing new.
const WATCHED_RUNS: u32 = 30;

/// A file is the probe's if it is opened during this many runs, and during a third of all.
const TELLING_RUNS: u32 = 3;

/// No probe needs these. Whatever opens them goes through the whole tree, as a search or a backup does.
const DECOYS: [&str; 6] = [
    "README.md",
    "README",
    "LICENSE",
    "COPYING",
    "CONTRIBUTING.md",
    ".gitignore",
];

pub struct TodaysCode {
    user_top: PathBuf,
    twins: Vec<Twin>,
    /// Today's files, then the same in the checkout, then the decoys.
    files: Vec<PathBuf>,
    watch: OpenWatch,
    since: SystemTime,
    runs: u32,
    /// For each twin, the runs during which it was opened.
    openings: Vec<u32>,
    /// The tracked files that a run has opened in the checkout, as it should.
    read_in_checkout: HashSet<PathBuf>,
}

impl TodaysCode {
    pub fn new(twins: &[Twin], user_top: &Path, root: &Path) -> Self {
        let twins = Vec::from_iter(twins.iter().flat_map(with_bytecode));
        let todays = twins.iter().map(|twin| twin.today.clone());
        let own = twins
            .iter()
            .map(|twin| twin.tracked.as_ref().map(|it| root.join(it)));
        let decoys = DECOYS.map(|name| user_top.join(name));
        Self {
            files: todays
                .chain(own.map(Option::unwrap_or_default))
                .chain(decoys)
                .collect(),
            user_top: user_top.into(),
            watch: OpenWatch::new(),
            since: SystemTime::now(),
            runs: 0,
            openings: vec![0; twins.len()],
            read_in_checkout: HashSet::new(),
            twins,
        }
    }

    /// Calls `run`, which runs the probe. Also returns why the search must stop, if it must.
    pub fn during<T>(&mut self, run: impl FnOnce() -> T) -> (T, Option<String>) {
        if self.runs >= WATCHED_RUNS {
            return (run(), None);
        }
        self.runs += 1;
        let (result, opened) = self.watch.during(&self.files, run);
        let opened = Vec::from_iter(opened.into_iter().map(|it| it == Some(true)));
        let (todays, rest) = opened.split_at(self.twins.len());
        let (own, decoys) = rest.split_at(self.twins.len());
        for (index, twin) in self.twins.iter().enumerate() {
            if own[index] {
                self.read_in_checkout.extend(twin.tracked.clone());
            }
            self.openings[index] += u32::from(todays[index] && !decoys.contains(&true));
        }
        (result, self.complaint())
    }

    fn complaint(&mut self) -> Option<String> {
        let mut counted = self.twins.iter().zip(&self.openings);
        let (twin, _) = counted.find(|&(twin, &count)| {
            let is_in_place_of_checkout = match &twin.tracked {
                Some(file) => !self.read_in_checkout.contains(file),
                None => self.read_in_checkout.is_empty(),
            };
            count >= TELLING_RUNS && 3 * count >= self.runs && is_in_place_of_checkout
        })?;
        if self.is_user_at_work() {
            self.runs = WATCHED_RUNS;
            return None;
        }
        let today = twin.today.display();
        let (finding, remedy) = match &twin.tracked {
            Some(file) if twin.today.starts_with(&self.user_top) => (
                format!(
                    "{} in your own tree, and not in the checkout",
                    file.display()
                ),
                "Have it use relative paths or $CULPRIT_WORKTREE, or search --in-place",
            ),
            Some(file) => (
                format!(
                    "{today}, an installed copy, and not the checkout's {}",
                    file.display()
                ),
                "Have it use that file by its relative path",
            ),
            None => (
                format!(
                    "the installed {today}, and none of the files that differ between the ends"
                ),
                "Make the program with --build, and run it by its path in the tree",
            ),
        };
        Some(format!(
            "the probe opens {finding}, so every commit would run the same code. {remedy}. If \
             that is what you want, add --no-detect"
        ))
    }

    /// Then it may be their editor or their own build that opens the file.
    fn is_user_at_work(&self) -> bool {
        let edited = tree_files::uncommitted(&self.user_top).unwrap_or_default();
        let edited = edited.iter().map(|path| self.user_top.join(path));
        let watched = self.twins.iter().filter_map(|twin| twin.tracked.as_ref());
        let files = edited.chain(watched.map(|path| self.user_top.join(path)));
        files
            .flat_map(|file| file.metadata()?.modified())
            .any(|time| time > self.since)
    }
}

/// Python opens a module's cached bytecode in place of its source.
fn with_bytecode(twin: &Twin) -> Vec<Twin> {
    let mut twins = vec![twin.clone()];
    if twin.today.extension() == Some("py".as_ref()) {
        let cached = twin.today.with_file_name("__pycache__").read_dir();
        for file in cached
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
        {
            if file.with_extension("").file_stem() == twin.today.file_stem() {
                twins.push(Twin {
                    today: file,
                    ..twin.clone()
                });
            }
        }
    }
    twins
}
