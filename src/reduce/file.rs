//! `reduce file`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use regex::bytes::RegexBuilder;

use super::output::{Output, folder_mode, read_file, read_folder};
use super::report::{Kept, Listing, Reduction, Verdict};
use super::stored::Fingerprint;
use super::units::file::{By, Files};
use super::{Kind, Request};
use crate::engine::reduce::{Selection, Units};
use crate::output::Context;
use crate::probe::{Input, Job};
use crate::repo::Repo;
use crate::sys::files::FileCopy;
use crate::text::count;

pub struct FileRequest {
    pub path: PathBuf,
    pub by: Vec<By>,
    pub keep: Vec<String>,
}

struct FileKind<'a> {
    path: &'a Path,
    folder_name: PathBuf,
    mode: Option<u32>,
}

pub fn file(context: &mut Context, request: &Request, input: &FileRequest) -> Result<u8> {
    let place = request.place(context, Repo::discover().ok(), false)?;
    let (path, settings) = (&*input.path, &place.settings);
    let compile = |pattern: &String| {
        RegexBuilder::new(pattern)
            .multi_line(true)
            .crlf(true)
            .build()
    };
    let keep: Result<Vec<_>, _> = input.keep.iter().map(compile).collect();
    let keep = keep.context("--keep is not a regular expression")?;
    let mut plan: Vec<By> = input
        .by
        .iter()
        .copied()
        .filter(|&by| by != By::File)
        .collect();
    let mut kind = FileKind {
        path,
        folder_name: PathBuf::new(),
        mode: None,
    };
    let (files, skipped) = if path.is_dir() {
        plan.insert(0, By::File);
        kind.folder_name = path
            .canonicalize()?
            .file_name()
            .context("cannot reduce the root folder")?
            .into();
        kind.mode = Some(folder_mode(path)?);
        read_folder(path)?
    } else {
        let (file, mode) = read_file(path)?;
        ensure!(
            plan.len() == input.by.len(),
            "--by file needs a folder, and {} is none",
            path.display()
        );
        kind.mode = mode;
        (vec![file], Vec::new())
    };
    let mut fingerprint = Fingerprint::default()
        .with("file")
        .with(serde_json::to_vec(&(&plan, &input.keep))?);
    for file in &files {
        fingerprint = fingerprint
            .with(file.path.as_os_str().as_encoded_bytes())
            .with(&file.bytes);
    }
    let units = Files::new(files, &plan, &keep).with_context(|| path.display().to_string())?;
    request.check_outputs(
        settings,
        &[path],
        &kind.output(&units, &Selection::all(units.count())),
    )?;
    let mut ran = request
        .session(&kind, units, &place, fingerprint, None)?
        .run(context)?;
    if let Some(first) = skipped.first() {
        ran.ledger.warn(&format!(
            "candidates have no .git, special files or links to folders: {} left out, such as {}",
            count(skipped.len(), "path"),
            first.display()
        ));
    }
    request.finish(context, &kind, settings, &ran)
}

impl Kind for FileKind<'_> {
    type Units = Files;

    const EMPTY: (&'static str, Verdict) = (
        "the empty input fails too, so the failure may have nothing to do with the input. Check \
         that the probe reads {} or $CULPRIT_INPUT, and name the failure with --match",
        Verdict::Minimal,
    );

    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn job(&self, units: &Files, kept: &Selection) -> Job {
        let mut files = units.render(kept);
        let input = match units.is_folder() {
            true => Some(Input::Folder {
                name: self.folder_name.clone(),
                files,
            }),
            false => files.pop().map(Input::File),
        };
        Job {
            input,
            ..Job::default()
        }
    }

    fn output(&self, units: &Files, kept: &Selection) -> Output {
        let mut files = units.render(kept);
        match units.is_folder() {
            true => Output::Folder(files, self.mode),
            false => Output::File(
                files.pop().map(|file| file.bytes).unwrap_or_default(),
                self.mode,
            ),
        }
    }

    fn size(&self, units: &Files, kept: &Selection) -> (usize, &'static str) {
        units.size(kept)
    }

    fn describe(&self, units: &Files, kept: &Selection, reduction: &mut Reduction) {
        let files = units.render(kept);
        let bytes: usize = files.iter().map(|file| file.bytes.len()).sum();
        reduction.details.insert("bytes".into(), bytes.into());
        if units.is_folder() {
            let path = |file: &FileCopy| file.path.display().to_string();
            reduction.kept = Kept::Items(files.iter().map(|file| path(file).into()).collect());
            let row = |file: &FileCopy| vec![path(file), file.bytes.len().to_string()];
            reduction.listing = Listing::table(&["File", "Bytes"], files.iter().map(row));
        } else {
            reduction.kept = Kept::Lines(units.line_numbers(kept));
            let row = |(number, text): (usize, String)| vec![number.to_string(), text];
            reduction.listing = Listing::table(&["Line", "Text"], units.lines(kept).map(row));
        }
    }
}
