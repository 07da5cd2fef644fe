//! Reading git's own patches.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::{Context, Result};
use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};

const START: &[u8] = b"diff --git ";

/// A removed line is compared with so many added ones, by so many bytes, which bounds the cost of
/// a rewritten file.
const COMPARED_LINES: usize = 20;
const COMPARED_BYTES: usize = 200;

/// With its line break, if it has one.
pub type LineBytes = Vec<u8>;

pub enum HunkStep {
    Context(LineBytes),
    /// A line added, removed or replaced. `change` numbers it among all of the patch.
    Change {
        change: usize,
        old: Option<LineBytes>,
        new: Option<LineBytes>,
    },
}

pub struct Hunk {
    /// How many lines of the old file and of the new one lie before it.
    pub offsets: [usize; 2],
    pub steps: Vec<HunkStep>,
    pub changes: Range<usize>,
}

pub struct FileChange {
    /// The old path and the new one.
    pub paths: [String; 2],
    /// What the header does, if that is a change of its own: "rename", "delete".
    pub action: Option<&'static str>,
    /// All that comes before `---`; for a change that cannot be split, all of it.
    pub header: Vec<u8>,
    /// What follows `---` and `+++`.
    pub labels: [Vec<u8>; 2],
    /// The lines of a deleted file are all part of its one change, so its hunk has none of its own.
    pub hunks: Vec<Hunk>,
    /// The header's own change comes first.
    pub changes: Range<usize>,
}

pub fn files(diff: &[u8]) -> Result<Vec<FileChange>> {
    let lines: Vec<&[u8]> = diff.split_inclusive(|&byte| byte == b'\n').collect();
    let mut starts: Vec<usize> = (0..lines.len())
        .filter(|&n| lines[n].starts_with(START))
        .collect();
    // A file that becomes a link is deleted and created under one name: that is one change.
    starts.dedup_by_key(|start| lines[*start]);
    starts.push(lines.len());
    let mut changes = 0;
    let sections = starts.windows(2).map(|span| &lines[span[0]..span[1]]);
    sections
        .map(|section| file(section, &mut changes).context("cannot read git's patch"))
        .collect()
}

fn file(lines: &[&[u8]], changes: &mut usize) -> Result<FileChange> {
    let is_body = |line: &&[u8]| line.starts_with(b"--- ") || line.starts_with(b"GIT binary patch");
    let (header, body) = lines.split_at(lines.iter().position(is_body).unwrap_or(lines.len()));
    let field = |name: &str| {
        header
            .iter()
            .find_map(|line| line.strip_prefix(name.as_bytes()))
    };
    let special = header[1..]
        .iter()
        .any(|line| line.ends_with(b" 120000\n") || line.ends_with(b" 160000\n"));
    let whole = match body.first() {
        _ if lines[1..].contains(&lines[0]) => Some("change type"),
        _ if field("deleted file mode").is_some() => Some("delete"),
        Some(line) if line.starts_with(b"GIT") => Some("binary"),
        Some(_) if special => Some("link"),
        None if field("new file mode").is_some() => Some("create"),
        _ => None,
    };
    let action = whole
        .or(field("rename to ").map(|_| "rename"))
        .or(field("new mode").map(|_| "change mode"));
    let section = lines.concat();
    let parsed = PatchSet::parse_bytes(&section, ParseOptions::gitdiff()).next();
    let parsed = parsed.context("it is empty")??;
    let paths = match parsed.operation() {
        FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => [&from[..], to],
        FileOperation::Modify { modified: path, .. }
        | FileOperation::Create(path)
        | FileOperation::Delete(path) => [&path[2..]; 2],
    };
    let first = *changes;
    *changes += usize::from(action.is_some());
    let mut file = FileChange {
        paths: paths.map(|path| String::from_utf8_lossy(path).into()),
        action,
        header: section.clone(),
        labels: Default::default(),
        hunks: Vec::new(),
        changes: 0..0,
    };
    if let (None, [old, new, ..]) = (whole, body) {
        // The ids and the similarity hold for the whole change only.
        let stale = |line: &[u8]| line.starts_with(b"index ") || line.starts_with(b"similarity ");
        file.header = header
            .iter()
            .filter(|line| !stale(line))
            .flat_map(|line| line.to_vec())
            .collect();
        file.labels = [old, new].map(|line| line[4..].to_vec());
    }
    if let (None | Some("delete"), Some(patch)) = (whole, parsed.patch().as_text()) {
        let deletion = whole.map(|_| first);
        let hunks = patch.hunks().iter().map(|it| hunk(it, deletion, changes));
        file.hunks = hunks.collect();
    }
    file.changes = first..*changes;
    Ok(file)
}

/// Numbers its changes from `changes` on, unless they are all part of one `deletion`.
fn hunk(hunk: &diffy::Hunk<[u8]>, deletion: Option<usize>, changes: &mut usize) -> Hunk {
    let is_context = |line: &diffy::Line<[u8]>| matches!(line, diffy::Line::Context(_));
    let (first, mut steps) = (*changes, Vec::new());
    for block in hunk.lines().chunk_by(|a, b| is_context(a) == is_context(b)) {
        let (mut removed, mut added) = (Vec::new(), Vec::new());
        for line in block {
            match line {
                diffy::Line::Context(line) => steps.push(HunkStep::Context(line.to_vec())),
                diffy::Line::Delete(line) => removed.push(line.to_vec()),
                diffy::Line::Insert(line) => added.push(line.to_vec()),
            }
        }
        for (old, new) in pair(removed, added) {
            let change = deletion.unwrap_or(*changes);
            steps.push(HunkStep::Change { change, old, new });
            *changes += usize::from(deletion.is_none());
        }
    }
    // An empty side is numbered by the line before it.
    let offset = |side: diffy::HunkRange| side.start() - usize::from(!side.is_empty());
    Hunk {
        offsets: [hunk.old_range(), hunk.new_range()].map(offset),
        steps,
        changes: first..*changes,
    }
}

/// Matches each removed line with the added line that replaces it, so that an edit is made or not
/// made, and never leaves both versions or neither.
fn pair(old: Vec<LineBytes>, new: Vec<LineBytes>) -> Vec<(Option<LineBytes>, Option<LineBytes>)> {
    let in_step = old.len() == new.len();
    let mut new = VecDeque::from(new);
    let mut pairs = Vec::new();
    for line in old {
        let partner = if in_step {
            Some(0)
        } else {
            likest(&line, &new)
        };
        pairs.extend(
            new.drain(..partner.unwrap_or(0))
                .map(|added| (None, Some(added))),
        );
        pairs.push((Some(line), partner.and_then(|_| new.pop_front())));
    }
    pairs.extend(new.into_iter().map(|added| (None, Some(added))));
    pairs
}

/// The place of the line that is most like `line`, if one is at least half like it.
fn likest(line: &LineBytes, among: &VecDeque<LineBytes>) -> Option<usize> {
    let likenesses = among.iter().take(COMPARED_LINES).map(|other| {
        let [a, b] =
            [line, other].map(|it| String::from_utf8_lossy(&it[..it.len().min(COMPARED_BYTES)]));
        strsim::sorensen_dice(&a, &b)
    });
    let alike = likenesses.enumerate().filter(|&(_, it)| it >= 0.5);
    Some(alike.min_by(|a, b| b.1.total_cmp(&a.1))?.0)
}
