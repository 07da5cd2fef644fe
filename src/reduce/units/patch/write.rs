//! Writing a patch that makes some of a file's changes.

use serde::Serialize;

use super::parse::{FileChange, Hunk, HunkStep, LineBytes};
use crate::engine::reduce::Selection;

/// The context that a patch must come with, and that its parts are given.
pub const CONTEXT_LINES: usize = 3;

/// A hunk of a patch, or a change to a whole file.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KeptHunk {
    pub file: String,
    /// `@@ -1,3 +1,4 @@`, or what is done to the file: `rename`, `delete`, `binary`.
    pub hunk: String,
    pub removed: Vec<String>,
    pub added: Vec<String>,
}

pub fn file(
    file: &FileChange,
    changes: &Selection,
    patch: &mut Vec<u8>,
    parts: &mut Vec<KeptHunk>,
) {
    let part = |hunk: String| KeptHunk {
        file: file.paths[1].clone(),
        hunk,
        removed: Vec::new(),
        added: Vec::new(),
    };
    let [old, mut new] = file.labels.clone();
    if file.action.is_none() || changes.contains(file.changes.start) {
        patch.extend(&file.header);
        parts.extend(file.action.map(|action| part(action.into())));
    } else {
        // The lines change, but the file keeps its name and mode.
        new.clone_from(&old);
        new[usize::from(old.starts_with(b"\""))] = b'b';
        let name = |label: &[u8]| {
            label[..label.len() - 1 - usize::from(label.ends_with(b"\t\n"))].to_vec()
        };
        patch.extend([b"diff --git ", &name(&old)[..], b" ", &name(&new), b"\n"].concat());
    }
    let hunks: Vec<&Hunk> = file
        .hunks
        .iter()
        .filter(|hunk| !hunk.changes.is_empty() && changes.overlaps(&hunk.changes))
        .collect();
    if !hunks.is_empty() {
        patch.extend([b"--- ", &old[..], b"+++ ", &new].concat());
    }
    let (mut removed, mut added) = (0, 0);
    for hunk in hunks {
        let lines = marked(hunk, changes);
        let count = |lines: &[(u8, LineBytes)], mark: u8| {
            lines.iter().filter(|line| line.0 == mark).count()
        };
        let near =
            |at: usize| at.saturating_sub(CONTEXT_LINES)..(at + CONTEXT_LINES + 1).min(lines.len());
        let shown: Selection = (0..lines.len())
            .filter(|&at| lines[at].0 != b' ')
            .map(near)
            .collect();
        let mut added_here = 0;
        for range in shown.ranges() {
            let lines = &lines[range.clone()];
            let (minus, plus) = (count(lines, b'-'), count(lines, b'+'));
            let offset = hunk.offsets[0] + range.start - added_here;
            let span = |offset: usize, length: usize| {
                format!("{},{length}", offset + usize::from(length > 0))
            };
            let old = span(offset, lines.len() - plus);
            let new = span(offset + added - removed, lines.len() - minus);
            let mut part = part(format!("@@ -{old} +{new} @@"));
            patch.extend(part.hunk.bytes().chain([b'\n']));
            for (mark, line) in lines {
                patch.push(*mark);
                patch.extend(line);
                if !line.ends_with(b"\n") {
                    patch.extend(b"\n\\ No newline at end of file\n");
                }
                let text = || {
                    String::from_utf8_lossy(line)
                        .trim_end_matches(['\r', '\n'])
                        .to_owned()
                };
                match mark {
                    b'-' => part.removed.push(text()),
                    b'+' => part.added.push(text()),
                    _ => {}
                }
            }
            parts.push(part);
            (removed, added, added_here) = (removed + minus, added + plus, added_here + plus);
        }
    }
}

/// The hunk's lines with their marks. A line whose removal is left out becomes context.
fn marked(hunk: &Hunk, changes: &Selection) -> Vec<(u8, LineBytes)> {
    let mut lines = Vec::new();
    for step in &hunk.steps {
        match step {
            HunkStep::Context(line) => lines.push((b' ', line.clone())),
            HunkStep::Change { change, old, new } if changes.contains(*change) => {
                lines.extend(old.clone().map(|line| (b'-', line)));
                lines.extend(new.clone().map(|line| (b'+', line)));
            }
            HunkStep::Change { old, .. } => lines.extend(old.clone().map(|line| (b' ', line))),
        }
    }
    // A line that had no line break gets one if it is no longer the last.
    let last = lines.iter().rposition(|line| line.0 != b'-').unwrap_or(0);
    for at in (0..last).rev() {
        let (mark, line) = &lines[at];
        if *mark == b'-' || line.ends_with(b"\n") {
            continue;
        }
        let ended = (b'+', [line, &b"\n"[..]].concat());
        let removal = (*mark == b' ').then(|| (b'-', line.clone()));
        lines.splice(at..=at, removal.into_iter().chain([ended]));
    }
    for block in lines.chunk_by_mut(|a, b| a.0 != b' ' && b.0 != b' ') {
        block.sort_by_key(|line| line.0 == b'+');
    }
    lines
}
