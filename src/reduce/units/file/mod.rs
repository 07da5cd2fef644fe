//! A file, or a folder of them, cut ever finer. What stays is byte for byte what it was.

mod cut;
mod pieces;

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::encoding::Encoding;
use super::json::Outline;
use crate::engine::reduce::{Selection, Units, identity_of};
use crate::sys::files::FileCopy;
use cut::{Cut, Level};

/// JSON deeper than this is not worth a stage for each level.
const DEEPEST_LEVEL: usize = 12;

/// Up to this size candidates are told apart by content, so that equal ones run once.
const HASHED_BYTES: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum By {
    File,
    Json,
    Csv,
    Line,
    Token,
    Char,
    Byte,
}

impl By {
    fn noun(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Json => "value",
            Self::Csv => "row",
            Self::Line => "line",
            Self::Token => "token",
            Self::Char => "character",
            Self::Byte => "byte",
        }
    }
}

/// A file as it was given.
struct Source {
    path: PathBuf,
    executable: bool,
    encoding: Encoding,
    text: Vec<u8>,
}

/// What is left of a file when a stage begins.
#[derive(Clone)]
struct Document {
    source: Rc<Source>,
    /// The bytes of the source that are left.
    origin: Selection,
    /// Those of them that must stay, counted among those that are left.
    fixed: Selection,
    /// The file stays, even if it is empty.
    pinned: bool,
}

pub struct Files {
    documents: Vec<(Document, Cut)>,
    /// The first unit of each document, and the count of all.
    firsts: Vec<usize>,
    holders: Vec<Option<usize>>,
    /// The cuts that were asked for, and which of them this is.
    plan: Rc<[By]>,
    step: usize,
    level: Level,
}

impl Files {
    /// `plan` starts with [`By::File`] for a folder, and only then.
    pub fn new(files: Vec<FileCopy>, plan: &[By], keep: &[Regex]) -> Result<Self> {
        let folder = plan.first() == Some(&By::File);
        let mut documents = Vec::new();
        for file in files {
            let (encoding, text) = if plan.iter().all(|by| matches!(by, By::File | By::Byte)) {
                (Encoding::Utf8 { bom: false }, file.bytes)
            } else {
                let (encoding, text) = Encoding::decode(file.bytes);
                (encoding, text.into_bytes())
            };
            if !folder && plan.contains(&By::Json) {
                Outline::parse(&text)
                    .context("--by json cannot read it (--by line and --by token take any text)")?;
            }
            let name = file.path.as_os_str().as_encoded_bytes();
            let named = folder && keep.iter().any(|pattern| pattern.is_match(name));
            let matches = keep.iter().flat_map(|pattern| pattern.find_iter(&text));
            // An empty match, such as that of `^$`, stands for the character at its place.
            let matches = matches.map(|m| m.start()..m.end().max(m.start() + 1).min(text.len()));
            documents.push(Document {
                origin: Selection::all(text.len()),
                fixed: if named {
                    Selection::all(text.len())
                } else {
                    matches.collect()
                },
                pinned: named,
                source: Rc::new(Source {
                    path: file.path,
                    executable: file.executable,
                    encoding,
                    text,
                }),
            });
        }
        let first = Self::cut(documents, plan.into(), 0, Level::Depth(0));
        let finer = (first.count() == 0).then(|| first.finer(&Selection::default()));
        Ok(finer.flatten().unwrap_or(first))
    }

    fn cut(documents: Vec<Document>, plan: Rc<[By]>, step: usize, level: Level) -> Self {
        let mut files = Self {
            documents: Vec::new(),
            firsts: vec![0],
            holders: Vec::new(),
            plan,
            step,
            level,
        };
        for document in documents {
            let by = files.cut_for(&document.source, files.plan[step]);
            let cut = match by {
                // One byte stands for the whole file, which may be empty.
                By::File => {
                    let stays = document.pinned || !document.fixed.is_empty();
                    Cut::new(b"-", by, level, &Selection::all(usize::from(stays)))
                }
                _ => Cut::new(&document.text(), by, level, &document.fixed),
            };
            let first = files.count();
            if level == Level::All {
                let holders = cut.holders().into_iter();
                files
                    .holders
                    .extend(holders.map(|holder| Some(first + holder?)));
            }
            files.firsts.push(first + cut.count());
            files.documents.push((document, cut));
        }
        files
    }

    fn cut_for(&self, source: &Source, by: By) -> By {
        let extension = source
            .path
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase();
        match by {
            By::Csv if self.is_folder() && extension != "csv" && extension != "tsv" => By::Line,
            By::Byte if !matches!(source.encoding, Encoding::Utf8 { .. }) => By::Char,
            _ => by,
        }
    }

    pub fn is_folder(&self) -> bool {
        self.plan[0] == By::File
    }

    /// Each file that is left, and its bytes that are, counted as in `fixed`.
    fn left(&self, kept: &Selection) -> impl Iterator<Item = (&Document, &Cut, Selection)> {
        let dropped = Selection::all(self.count()).without(kept);
        let spans = self.documents.iter().zip(self.firsts.windows(2));
        spans.filter_map(move |((document, cut), span)| {
            let left = cut.left_without(&dropped.window(span[0]..span[1]));
            match self.plan[self.step] {
                By::File if left.is_empty() => None,
                By::File => Some((document, cut, Selection::all(document.origin.len()))),
                _ => Some((document, cut, left)),
            }
        })
    }

    fn documents_of(&self, kept: &Selection) -> Vec<Document> {
        let whole_files = self.plan[self.step] == By::File;
        let shrink = |(document, cut, left): (&Document, &Cut, Selection)| Document {
            origin: document.origin.pick(&left),
            fixed: left.ranks_of(if whole_files {
                &document.fixed
            } else {
                &cut.fixed
            }),
            ..document.clone()
        };
        self.left(kept).map(shrink).collect()
    }

    pub fn render(&self, kept: &Selection) -> Vec<FileCopy> {
        let copy = |document: Document| FileCopy {
            bytes: document.source.encoding.encode(document.text()),
            path: document.source.path.clone(),
            executable: document.source.executable,
        };
        self.documents_of(kept).into_iter().map(copy).collect()
    }

    /// A single file, and where each of its pieces begins in the finest cut asked for.
    fn pieces(&self, kept: &Selection) -> Option<(Document, Selection)> {
        let document = self.documents_of(kept).pop()?;
        let by = self.cut_for(&document.source, *self.plan.last()?);
        let cut = Cut::new(&document.text(), by, Level::All, &Selection::default());
        Some((document, cut.starts()))
    }

    /// A folder is counted in files, and a file in the finest unit asked for.
    pub fn size(&self, kept: &Selection) -> (usize, &'static str) {
        if self.is_folder() {
            return (self.left(kept).count(), By::File.noun());
        }
        let count = self.pieces(kept).map_or(0, |(_, starts)| starts.len());
        (count, self.plan[self.plan.len() - 1].noun())
    }

    /// The lines of a single file on which the units that are left began.
    pub fn line_numbers(&self, kept: &Selection) -> Vec<usize> {
        let pieces = self.pieces(kept);
        let mut numbers = pieces.map_or_else(Vec::new, |(document, starts)| {
            document.line_numbers(&starts)
        });
        numbers.dedup();
        numbers
    }

    /// Each line that is left of a single file, after the number of the line where it began.
    pub fn lines(&self, kept: &Selection) -> Vec<(usize, String)> {
        let Some(document) = self.documents_of(kept).pop() else {
            return Vec::new();
        };
        let text = document.text();
        let starts = pieces::lines(&text);
        let ends = starts.iter().copied().skip(1).chain([text.len()]);
        let lines = starts
            .iter()
            .zip(ends)
            .map(|(&start, end)| String::from_utf8_lossy(text[start..end].trim_ascii_end()).into());
        // A line's indent may be what is left of an earlier line.
        let past_indent = |&start: &usize| {
            let indent = text[start..]
                .iter()
                .take_while(|byte| b" \t".contains(byte))
                .count();
            (start + indent).min(text.len() - 1)
        };
        let numbers = document.line_numbers(&starts.iter().map(past_indent).collect());
        numbers.into_iter().zip(lines).collect()
    }
}

impl Document {
    /// The line of the source on which each of these bytes was.
    fn line_numbers(&self, bytes: &Selection) -> Vec<usize> {
        let lines = pieces::lines(&self.source.text);
        let line_of = |byte: usize| lines.partition_point(|&start| start <= byte);
        self.origin.pick(bytes).iter().map(line_of).collect()
    }

    fn text(&self) -> Vec<u8> {
        self.origin.gather(&self.source.text)
    }
}

impl Units for Files {
    fn count(&self) -> usize {
        self.firsts[self.firsts.len() - 1]
    }

    fn noun(&self) -> &'static str {
        self.plan[self.step].noun()
    }

    fn needs(&self, unit: usize) -> &[usize] {
        self.holders.get(unit).map_or(&[], Option::as_slice)
    }

    fn identity(&self, kept: &Selection) -> u64 {
        let documents = self.documents_of(kept);
        let small = documents
            .iter()
            .map(|document| document.origin.len())
            .sum::<usize>()
            <= HASHED_BYTES;
        let identities = documents.iter().map(|document| match small {
            true => identity_of(&(&document.source.path, document.text())),
            false => identity_of(&(&document.source.path, &document.origin)),
        });
        identity_of(&identities.collect::<Vec<u64>>())
    }

    fn finer(&self, kept: &Selection) -> Option<Self> {
        let documents = self.documents_of(kept);
        let cut = |step, level| Self::cut(documents.clone(), Rc::clone(&self.plan), step, level);
        let (mut step, mut level) = (self.step, self.level);
        loop {
            (step, level) = match level {
                Level::Depth(depth) if self.plan[step] == By::Json => {
                    let whole = cut(step, Level::All);
                    let deepest = whole
                        .documents
                        .iter()
                        .map(|(_, cut)| cut.deepest())
                        .max()
                        .unwrap_or(0);
                    if depth < deepest.min(DEEPEST_LEVEL) {
                        (step, Level::Depth(depth + 1))
                    } else if (step, whole.count()) != (self.step, kept.len()) {
                        (step, Level::All)
                    } else {
                        (step + 1, Level::Depth(0))
                    }
                }
                _ => (step + 1, Level::Depth(0)),
            };
            self.plan.get(step)?;
            let finer = cut(step, level);
            if finer.count() > 0 {
                return Some(finer);
            }
        }
    }
}

#[cfg(test)]
mod tests;
