//! Finding one test in the JUnit XML that a run has written, and in no older report.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::formats::junit::{self, Attempt};

const LARGEST_REPORT: u64 = 256 << 20;

/// Changes whenever a file is written, replaced or given other permissions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp([i64; 6]);

impl Stamp {
    pub fn of(file: &fs::Metadata) -> Self {
        let (inode, size) = (file.ino() as i64, file.size() as i64);
        Self([
            inode,
            size,
            file.mtime(),
            file.mtime_nsec(),
            file.ctime(),
            file.ctime_nsec(),
        ])
    }
}

/// The reports that were there before a run.
pub struct ReportWatch {
    dir: PathBuf,
    location: String,
    stale: HashMap<PathBuf, Stamp>,
}

pub struct Reading {
    /// The test's attempts, or why there are none.
    pub attempts: Result<Vec<Attempt>, String>,
    /// The reports that the run wrote.
    pub files: Vec<PathBuf>,
}

impl ReportWatch {
    /// `location` is a file, a folder or a glob, relative to `dir`.
    pub fn before_run(dir: &Path, location: String) -> Self {
        Self {
            stale: reports(dir, &location),
            dir: dir.into(),
            location,
        }
    }

    /// Fails if `test` names several tests.
    pub fn read(&self, test: &str) -> Result<Reading> {
        let mut fresh: Vec<PathBuf> = reports(&self.dir, &self.location)
            .into_iter()
            .filter(|(path, stamp)| self.stale.get(path) != Some(stamp))
            .map(|(path, _)| path)
            .collect();
        fresh.sort();
        let (mut cases, mut files, mut unreadable) = (Vec::new(), Vec::new(), None);
        for path in fresh {
            match parse(&path) {
                Ok(parsed) => {
                    cases.extend(parsed);
                    files.push(path);
                }
                Err(error) => {
                    let name = path.strip_prefix(&self.dir).unwrap_or(&path).display();
                    unreadable = Some(format!("cannot read {name}: {error:#}"));
                }
            }
        }
        let attempts = match (junit::select(&cases, test)?, unreadable) {
            (Some(case), _) if case.skipped() => Err(format!("the test {test} was skipped")),
            (Some(case), _) => Ok(case.attempts.clone()),
            (None, Some(unreadable)) => Err(unreadable),
            (None, None) if files.is_empty() => {
                Err(format!("the probe wrote no report to {}", self.location))
            }
            (None, None) => {
                let names: Vec<String> = cases.iter().map(junit::TestCase::id).collect();
                let nearest = crate::text::nearest(test, names.iter().map(String::as_str));
                let hint = nearest.map_or(String::new(), |name| format!(" (nearest: {name})"));
                Err(format!("the report has no test {test}{hint}"))
            }
        };
        Ok(Reading { attempts, files })
    }
}

fn parse(path: &Path) -> Result<Vec<junit::TestCase>> {
    anyhow::ensure!(
        path.metadata()?.len() <= LARGEST_REPORT,
        "it is over 256 MiB"
    );
    junit::parse(&fs::read(path)?)
}

fn reports(dir: &Path, location: &str) -> HashMap<PathBuf, Stamp> {
    let escaped = |path: &Path| glob::Pattern::escape(&path.to_string_lossy());
    let matching = |pattern: String| glob::glob(&pattern).into_iter().flatten().flatten();
    let named = dir.join(location);
    let places: Vec<PathBuf> = if named.exists() {
        vec![named]
    } else {
        let pattern = Path::new(&escaped(dir)).join(location);
        matching(pattern.to_string_lossy().into_owned()).collect()
    };
    let files = places.into_iter().flat_map(|place| {
        if place.is_dir() {
            matching(format!("{}/**/*.xml", escaped(&place))).collect()
        } else {
            vec![place]
        }
    });
    let stamped = |path: PathBuf| {
        let file = path.metadata().ok().filter(fs::Metadata::is_file)?;
        Some((path, Stamp::of(&file)))
    };
    files.filter_map(stamped).collect()
}
