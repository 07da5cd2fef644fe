//! Reading finished results from files, folders and globs.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context as _, Result, ensure};

use super::coverage::{self, Owner};
use super::{Outcomes, Spectrum};
use crate::formats::junit;
use crate::text;

/// A file's format is told from this much of it.
const HEAD: usize = 64 << 10;

pub fn read(coverage: &[PathBuf], reports: &[PathBuf], signal: &AtomicUsize) -> Result<Spectrum> {
    let mut spectrum = Spectrum::new(read_outcomes(reports)?);
    let is_coverage = |head: &[u8]| coverage::Format::of(head).is_some();
    for path in expand(coverage, "coverage", is_coverage)? {
        read_coverage(
            &path,
            Owner::File(&path.to_string_lossy()),
            &mut spectrum,
            signal,
        )?;
    }
    Ok(spectrum)
}

pub fn read_outcomes(reports: &[PathBuf]) -> Result<Outcomes> {
    let mut outcomes = Outcomes::default();
    let is_report = |head: &[u8]| text::decode(head).contains("<testsuite");
    for path in expand(reports, "JUnit XML", is_report)? {
        let cases = fs::read(&path)
            .map_err(Into::into)
            .and_then(|bytes| junit::parse(&bytes));
        for case in cases.with_context(|| cannot_read(&path))? {
            outcomes.add(&case);
        }
    }
    outcomes.check()?;
    Ok(outcomes)
}

pub fn read_coverage(
    path: &Path,
    owner: Owner,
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

/// Gigabytes of coverage take long enough for the user to press Ctrl-C.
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
    let pattern = path.to_str().filter(|_| !path.exists());
    let found = pattern.and_then(|pattern| glob::glob(pattern).ok());
    let found: Vec<PathBuf> = found.into_iter().flatten().flatten().collect();
    if found.is_empty() {
        vec![path.into()]
    } else {
        found
    }
}

/// The regular files at any depth, sorted. Hidden ones and links to folders are passed over.
pub fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).with_context(|| cannot_read(&folder))? {
            let entry = entry?;
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            }
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            } else if entry.path().is_file() {
                files.push(entry.path());
            }
        }
    }
    files.sort();
    Ok(files)
}
