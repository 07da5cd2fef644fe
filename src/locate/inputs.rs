//! Reading finished results from files, folders and globs.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context as _, Result, ensure};
use walkdir::{DirEntry, WalkDir};

use super::coverage::{self, CoverageFormat, CoverageOwner};
use super::{Spectrum, TestOutcomes};
use crate::formats::junit;
use crate::sys::paths::to_text;
use crate::text;

/// A file's format is told from this much of it.
const HEAD: usize = 64 << 10;

/// `protect` may refuse a file before it is read.
pub fn read(
    coverage: &[PathBuf],
    reports: &[PathBuf],
    protect: impl Fn(&Path) -> Result<()>,
    signal: &AtomicUsize,
) -> Result<Spectrum> {
    let is_report = |head: &[u8]| text::decode(head).contains("<testsuite");
    let reports = expand(reports, "JUnit XML", is_report)?;
    let mut spectrum = Spectrum::new(read_outcomes(&reports)?);
    let coverage = expand(coverage, "coverage", |head| {
        CoverageFormat::of(head).is_some()
    })?;
    reports
        .iter()
        .chain(&coverage)
        .try_for_each(|path| protect(path))?;
    for path in coverage {
        let name = to_text(&path);
        read_coverage(&path, CoverageOwner::File(&name), &mut spectrum, signal)?;
    }
    Ok(spectrum)
}

pub fn read_outcomes(reports: &BTreeSet<PathBuf>) -> Result<TestOutcomes> {
    let mut outcomes = TestOutcomes::default();
    for path in reports {
        let read = || junit::parse(&fs::read(path)?);
        for case in read().with_context(|| cannot_read(path))? {
            outcomes.add(&case);
        }
    }
    outcomes.check()?;
    Ok(outcomes)
}

pub fn read_coverage(
    path: &Path,
    owner: CoverageOwner,
    spectrum: &mut Spectrum,
    signal: &AtomicUsize,
) -> Result<()> {
    let mut read = || {
        let mut file = Stoppable(File::open(path)?, signal);
        // A pipe gives what it has, which may be too little to tell the format by.
        let head = head(&mut file)?;
        coverage::read(
            BufReader::with_capacity(HEAD, head.chain(file)),
            owner,
            spectrum,
        )
    };
    read().with_context(|| cannot_read(path))
}

pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

fn head(input: impl Read) -> io::Result<io::Cursor<Vec<u8>>> {
    let mut bytes = Vec::new();
    input.take(HEAD as u64).read_to_end(&mut bytes)?;
    Ok(io::Cursor::new(bytes))
}

/// A file whose reading ends at a signal, since coverage can take gigabytes.
struct Stoppable<'a>(File, &'a AtomicUsize);

impl Read for Stoppable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.1.load(Ordering::Relaxed) {
            0 => self.0.read(buffer),
            _ => Err(io::Error::other("interrupted")),
        }
    }
}

/// The files that `paths` stand for. Of a folder, those whose start `is_wanted`.
fn expand(
    paths: &[PathBuf],
    what: &str,
    is_wanted: impl Fn(&[u8]) -> bool,
) -> Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    for path in paths.iter().flat_map(|path| matches(path)) {
        if !path.is_dir() {
            files.insert(path);
            continue;
        }
        let mut inside = files_under(&path)?;
        inside.retain(|file| {
            File::open(file)
                .and_then(head)
                .map_or(true, |it| is_wanted(it.get_ref()))
        });
        ensure!(
            !inside.is_empty(),
            "the folder {} holds no {what}",
            path.display()
        );
        files.extend(inside);
    }
    Ok(files)
}

/// A glob that no shell expanded, as in a CI setting; else the path itself.
fn matches(path: &Path) -> Vec<PathBuf> {
    let found = glob::glob(&path.to_string_lossy()).into_iter().flatten();
    let found: Vec<PathBuf> = found.flatten().collect();
    if found.is_empty() || path.exists() {
        vec![path.into()]
    } else {
        found
    }
}

/// The regular files at any depth, sorted. Hidden ones and links to folders are passed over.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_hidden = |entry: &DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry)) {
        let path = entry.with_context(|| cannot_read(folder))?.into_path();
        files.extend(path.is_file().then_some(path));
    }
    Ok(files)
}
