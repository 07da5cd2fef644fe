//! A file, or a folder of them, cut ever finer. What stays is byte for byte what it was.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};
use regex::bytes::Regex;

use super::cut::{By, Cut, Depth};
use super::pieces;
use super::positions::Positions;
use crate::engine::reduce::{Selection, Units, identity_of};
use crate::reduce::units::encoding::Encoding;
use crate::reduce::units::json::walk;
use crate::sys::files::FileCopy;

/// JSON deeper than this is not worth a stage for each level.
const DEEPEST_LEVEL: usize = 12;

/// Up to this size candidates are told apart by content, so that equal ones run once.
const HASHED_BYTES: usize = 1 << 14;

/// No more of a line is given out for showing.
const SHOWN_BYTES: usize = 4096;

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
    depth: Depth,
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
                walk(&text, |_, _| {})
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
        let first = Self::cut(documents, plan.into(), 0, Depth::Only(0));
        let finer = (first.count() == 0).then(|| first.finer(&Selection::default()));
        Ok(finer.flatten().unwrap_or(first))
    }

    fn cut(documents: Vec<Document>, plan: Rc<[By]>, step: usize, depth: Depth) -> Self {
        let mut files = Self {
            documents: Vec::new(),
            firsts: vec![0],
            holders: Vec::new(),
            plan,
            step,
            depth,
        };
        for document in documents {
            let by = files.cut_for(&document.source, files.plan[step]);
            let cut = match by {
                // One byte stands for the whole file, which may be empty.
                By::File => {
                    let stays = document.pinned || !document.fixed.is_empty();
                    Cut::new(b"-", by, depth, &Selection::all(usize::from(stays)))
                }
                _ => Cut::new(&document.text(), by, depth, &document.fixed),
            };
            let first = files.count();
            if depth == Depth::All {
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
    fn pieces(&self, kept: &Selection) -> Option<(Document, Positions)> {
        let document = self.documents_of(kept).pop()?;
        let by = self.cut_for(&document.source, *self.plan.last()?);
        let (starts, _) = by.pieces(&document.text());
        Some((document, starts))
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
    pub fn line_numbers(&self, kept: &Selection) -> Selection {
        let Some((document, starts)) = self.pieces(kept) else {
            return Selection::default();
        };
        let lines = pieces::lines(&document.source.text);
        let bytes = document.origin.iter().enumerate();
        let firsts = bytes.filter(|&(at, _)| starts.contains(at));
        firsts.map(|(_, at)| lines.count_below(at + 1)).collect()
    }

    /// Each line that is left of a single file, after the number of the line where it began.
    pub fn lines(&self, kept: &Selection) -> impl ExactSizeIterator<Item = (usize, String)> {
        let origin = self.documents_of(kept).remove(0).origin;
        let source = &self.documents[0].0.source.text;
        let text = origin.gather(source);
        let (starts, source_lines) = (pieces::lines(&text), pieces::lines(source));
        (0..starts.len()).map(move |line| {
            let [start, end] = [line, line + 1].map(|at| starts.get(at).unwrap_or(text.len()));
            let line = &text[start..end.min(start + SHOWN_BYTES)];
            // A line's indent may be what is left of an earlier line.
            let indent = line.iter().take_while(|byte| b" \t".contains(byte)).count();
            let first = origin.pick(&Selection::one((start + indent).min(end - 1)));
            let shown = String::from_utf8_lossy(line.trim_ascii_end());
            (source_lines.count_below(first.end()), shown.into())
        })
    }
}

impl Document {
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
        let cut = |step, depth| Self::cut(documents.clone(), Rc::clone(&self.plan), step, depth);
        let (mut step, mut depth) = (self.step, self.depth);
        loop {
            let same_step = match depth {
                Depth::Only(depth) if self.plan[step] == By::Json => {
                    let deeper = cut(step, Depth::Only(depth + 1));
                    let mut cuts = deeper.documents.iter();
                    if depth < DEEPEST_LEVEL && cuts.any(|(_, cut)| cut.has_values()) {
                        Some(deeper)
                    } else {
                        let whole = cut(step, Depth::All);
                        ((step, whole.count()) != (self.step, kept.len())).then_some(whole)
                    }
                }
                _ => None,
            };
            let next_step = || (step + 1 < self.plan.len()).then(|| cut(step + 1, Depth::Only(0)));
            let finer = same_step.or_else(next_step)?;
            if finer.count() > 0 {
                return Some(finer);
            }
            (step, depth) = (finer.step, finer.depth);
        }
    }
}
