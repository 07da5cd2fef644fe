//! `reduce file`.

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::Args;
use regex::bytes::RegexBuilder;

use super::input::{folder_mode, read_file, read_folder};
use super::output::Content;
use super::reducible::{Origin, Reducible};
use super::report::{Kept, Listing, Reduction, ReductionVerdict};
use super::task::CommonArgs;
use super::units::file::{By, Files};
use crate::config::one_of;
use crate::engine::reduce::{Selection, Units};
use crate::output::Context;
use crate::sys::files::FileCopy;
use crate::sys::paths::Canonical;
use crate::text::count;
use crate::workers::session::Fingerprint;

#[derive(Args)]
pub struct FileArgs {
    /// A file, or a folder
    path: PathBuf,
    /// What to remove; a list goes from coarse to fine, as line,char
    #[arg(
        long,
        value_name = "UNIT",
        value_delimiter = ',',
        default_value = "line"
    )]
    #[arg(value_parser = one_of::<By>(&["line", "char", "byte", "token", "csv", "json", "file"]))]
    by: Vec<By>,
    /// Never remove what matches, nor a file of a folder whose path does (repeatable)
    #[arg(long, value_name = "REGEX")]
    keep: Vec<String>,
    /// Where to write the result, and the best one so far
    #[arg(long, short)]
    out: PathBuf,
    #[command(flatten)]
    common: CommonArgs,
}

impl FileArgs {
    pub fn execute(self, context: &mut Context) -> Result<u8> {
        let task = self.common.resolve(context, self.out, None)?;
        let keep: Result<Vec<_>, _> = self
            .keep
            .iter()
            .map(|pattern| {
                RegexBuilder::new(pattern)
                    .multi_line(true)
                    .crlf(true)
                    .build()
            })
            .collect();
        let keep = keep.context("--keep is not a regular expression")?;
        let (path, name, mut plan) = (&*self.path, self.path.display(), self.by);
        let mut origin = Origin {
            name: name.to_string(),
            ..Origin::default()
        };
        let files = if path.is_dir() {
            plan.retain(|&by| by != By::File);
            plan.insert(0, By::File);
            let folder = path.canonical()?;
            origin.file_name = (folder
                .file_name()
                .context("cannot reduce the root folder")?)
            .into();
            origin.mode = Some(folder_mode(path)?);
            let (files, skipped) = read_folder(path)?;
            origin.warnings.extend(skipped.first().map(|first| {
                format!(
                    "candidates have no .git, special files or links to folders: {} left out, such as {}",
                    count(skipped.len(), "path"),
                    first.display()
                )
            }));
            files
        } else {
            let (file, mode) = read_file(path)?;
            ensure!(
                !plan.contains(&By::File),
                "--by file needs a folder, and {name} is none"
            );
            (origin.file_name, origin.mode) = (file.path.clone(), mode);
            vec![file]
        };
        let cuts = serde_json::to_vec(&(&plan, &self.keep))?;
        let start = Fingerprint::default().with("file").with(cuts);
        origin.fingerprint = files.iter().fold(start, Fingerprint::with_file);
        let units = Files::new(files, &plan, &keep).with_context(|| name.to_string())?;
        let folder = units
            .is_folder()
            .then(|| units.content(&Selection::all(units.count())));
        task.check_outputs(&[path], folder)?;
        task.run(context, units, &origin)
    }
}

impl Reducible for Files {
    const EMPTY: (&'static str, ReductionVerdict) = (
        "the empty input fails too, so the failure may have nothing to do with the input. Check \
         that the probe reads {} or $CULPRIT_INPUT, and name the failure with --match",
        ReductionVerdict::Minimal,
    );

    fn noun(&self) -> &'static str {
        self.by().noun()
    }

    fn content(&self, kept: &Selection) -> Content {
        let mut files = self.render(kept);
        if self.is_folder() {
            Content::Folder(files)
        } else {
            Content::File(files.remove(0).bytes)
        }
    }

    fn size(&self, kept: &Selection) -> (usize, &'static str) {
        self.measure(kept)
    }

    fn describe(&self, kept: &Selection, reduction: &mut Reduction) {
        let files = self.render(kept);
        let bytes: usize = files.iter().map(|file| file.bytes.len()).sum();
        reduction.details.insert("bytes".into(), bytes.into());
        if self.is_folder() {
            let path = |file: &FileCopy| file.path.display().to_string();
            reduction.kept = Kept::Items(files.iter().map(|file| path(file).into()).collect());
            let row = |file: &FileCopy| vec![path(file), file.bytes.len().to_string()];
            reduction.listing = Listing::table(&["File", "Bytes"], files.iter().map(row));
        } else {
            reduction.kept = Kept::Lines(self.line_numbers(kept));
            let row = |(number, text): (usize, String)| vec![number.to_string(), text];
            reduction.listing = Listing::table(&["Line", "Text"], self.lines(kept).map(row));
        }
    }
}
