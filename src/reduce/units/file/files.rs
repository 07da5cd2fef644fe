//! A file, or a folder of them, cut ever finer. What stays is byte for byte what it was.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};
use regex::bytes::Regex;

use super::cut::{By, Cut, Depth};
use super::pieces;
use super::positions::Positions;
use crate::engine::reduce::{Selection, Units, identity_of};
use crate::reduce::units::json::walk;
use crate::sys::files::FileCopy;
use crate::text::Encoding;

/// JSON deeper than this is not worth a stage for each level.
const DEEPEST_LEVEL: usize = 12;

/// Up to this size candidates are told apart by content, so that equal ones run once.
const HASHED_BYTES: usize = 1 << 14;

/// No more of a line is shown, since a minified file is one line.
const SHOWN_BYTES: usize = 4096;

/// A file as it was given.
struct SourceFile {
    path: PathBuf,
    executable: bool,
    encoding: Encoding,
    text: Vec<u8>,
}

/// What is left of a file when a stage begins.
#[derive(Clone)]
struct Remainder {
    source: Rc<SourceFile>,
    /// The bytes of the source that are left.
    origin: Selection,
    /// Those of them that must stay, counted among those that are left.
    fixed: Selection,
    /// The file stays, even if it is empty.
    pinned: bool,
}

pub struct Files {
    remainders: Vec<(Remainder, Cut)>,
    /// The first unit of each remainder, and the count of all.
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
        let mut remainders = Vec::new();
        for file in files {
            let (encoding, text) = if plan.iter().all(|by| matches!(by, By::File | By::Byte)) {
                (Encoding::BYTES, file.bytes)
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
            // An empty match, such as that of `^$`, stands for the character at its position.
            let matches = matches.map(|m| m.start()..m.end().max(m.start() + 1).min(text.len()));
            remainders.push(Remainder {
                origin: Selection::all(text.len()),
                fixed: if named {
                    Selection::all(text.len())
                } else {
                    matches.collect()
                },
                pinned: named,
                source: Rc::new(SourceFile {
                    path: file.path,
                    executable: file.executable,
                    encoding,
                    text,
                }),
            });
        }
        let first = Self::cut(remainders, plan.into(), 0, Depth::Only(0));
        let finer = (first.count() == 0).then(|| first.finer(&Selection::default()));
        Ok(finer.flatten().unwrap_or(first))
    }

    fn cut(remainders: Vec<Remainder>, plan: Rc<[By]>, step: usize, depth: Depth) -> Self {
        let mut files = Self {
            remainders: Vec::new(),
            firsts: vec![0],
            holders: Vec::new(),
            plan,
            step,
            depth,
        };
        for remainder in remainders {
            let by = files.cut_for(&remainder.source, files.plan[step]);
            let cut = match by {
                // One byte stands for the whole file, which may be empty.
                By::File => {
                    let stays = remainder.pinned || !remainder.fixed.is_empty();
                    Cut::new(b"-", by, depth, &Selection::all(usize::from(stays)))
                }
                _ => Cut::new(&remainder.text(), by, depth, &remainder.fixed),
            };
            let first = files.count();
            if depth == Depth::All {
                let holders = cut.holders().into_iter();
                files
                    .holders
                    .extend(holders.map(|holder| Some(first + holder?)));
            }
            files.firsts.push(first + cut.count());
            files.remainders.push((remainder, cut));
        }
        files
    }

    fn cut_for(&self, source: &SourceFile, by: By) -> By {
        let extension = source
            .path
            .extension()
            .unwrap_or_default()
            .to_ascii_lowercase();
        match by {
            By::Csv if self.is_folder() && extension != "csv" && extension != "tsv" => By::Line,
            By::Byte if !source.encoding.is_utf8() => By::Char,
            _ => by,
        }
    }

    pub fn by(&self) -> By {
        self.plan[self.step]
    }

    pub fn is_folder(&self) -> bool {
        self.plan[0] == By::File
    }

    /// Each file that is left, and its bytes that are, counted as in `fixed`.
    fn left(&self, kept: &Selection) -> impl Iterator<Item = (&Remainder, &Cut, Selection)> {
        let dropped = Selection::all(self.count()).without(kept);
        let spans = self.remainders.iter().zip(self.firsts.windows(2));
        spans.filter_map(move |((remainder, cut), span)| {
            let left = cut.left_without(&dropped.window(span[0]..span[1]));
            match self.by() {
                By::File if left.is_empty() => None,
                By::File => Some((remainder, cut, Selection::all(remainder.origin.len()))),
                _ => Some((remainder, cut, left)),
            }
        })
    }

    fn remainders_of(&self, kept: &Selection) -> Vec<Remainder> {
        let whole_files = self.by() == By::File;
        let remainders = self.left(kept).map(|(remainder, cut, left)| Remainder {
            origin: remainder.origin.pick(&left),
            fixed: left.ranks_of(if whole_files {
                &remainder.fixed
            } else {
                &cut.fixed
            }),
            ..remainder.clone()
        });
        remainders.collect()
    }

    pub fn render(&self, kept: &Selection) -> Vec<FileCopy> {
        let files = self
            .remainders_of(kept)
            .into_iter()
            .map(|remainder| FileCopy {
                bytes: remainder.source.encoding.encode(remainder.text()),
                path: remainder.source.path.clone(),
                executable: remainder.source.executable,
            });
        files.collect()
    }

    /// A single file, and where each of its pieces begins in the finest cut asked for.
    fn pieces(&self, kept: &Selection) -> Option<(Remainder, Positions)> {
        let remainder = self.remainders_of(kept).pop()?;
        let by = self.cut_for(&remainder.source, *self.plan.last()?);
        let (starts, _) = by.pieces(&remainder.text());
        Some((remainder, starts))
    }

    /// A folder is counted in files, and a file in the finest unit asked for.
    pub fn measure(&self, kept: &Selection) -> (usize, &'static str) {
        if self.is_folder() {
            return (self.left(kept).count(), By::File.noun());
        }
        let count = self.pieces(kept).map_or(0, |(_, starts)| starts.len());
        (count, self.plan[self.plan.len() - 1].noun())
    }

    /// The lines of a single file on which the units that are left began.
    pub fn line_numbers(&self, kept: &Selection) -> Selection {
        let Some((remainder, starts)) = self.pieces(kept) else {
            return Selection::default();
        };
        let lines = pieces::lines(&remainder.source.text);
        let bytes = remainder.origin.iter().enumerate();
        let firsts = bytes.filter(|&(at, _)| starts.contains(at));
        firsts.map(|(_, at)| lines.count_below(at + 1)).collect()
    }

    /// Each line that is left of a single file, after the number of the line where it began.
    pub fn lines(&self, kept: &Selection) -> impl ExactSizeIterator<Item = (usize, String)> {
        let origin = self.remainders_of(kept).remove(0).origin;
        let source = &self.remainders[0].0.source.text;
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

impl Remainder {
    fn text(&self) -> Vec<u8> {
        self.origin.gather(&self.source.text)
    }
}

impl Units for Files {
    fn count(&self) -> usize {
        self.firsts[self.firsts.len() - 1]
    }

    fn needs(&self, unit: usize) -> &[usize] {
        self.holders.get(unit).map_or(&[], Option::as_slice)
    }

    fn identity(&self, kept: &Selection) -> u64 {
        let remainders = self.remainders_of(kept);
        let bytes: usize = remainders.iter().map(|it| it.origin.len()).sum();
        let identities = remainders.iter().map(|remainder| {
            if bytes <= HASHED_BYTES {
                identity_of(&(&remainder.source.path, remainder.text()))
            } else {
                identity_of(&(&remainder.source.path, &remainder.origin))
            }
        });
        identity_of(&identities.collect::<Vec<u64>>())
    }

    fn finer(&self, kept: &Selection) -> Option<Self> {
        let remainders = self.remainders_of(kept);
        let cut = |step, depth| Self::cut(remainders.clone(), Rc::clone(&self.plan), step, depth);
        let (mut step, mut depth) = (self.step, self.depth);
        loop {
            let same_step = match depth {
                Depth::Only(depth) if self.plan[step] == By::Json => {
                    let deeper = cut(step, Depth::Only(depth + 1));
                    let mut cuts = deeper.remainders.iter();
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
