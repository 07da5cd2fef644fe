//! The lines that a patch touches, and where a line went when its file changed.

use std::collections::{BTreeSet, HashMap};

use similar::{Algorithm, DiffOp, TextDiff, capture_diff_slices};

use super::source;
use crate::text;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileChange {
    /// Empty for a file that is created, or deleted.
    pub old_path: String,
    pub new_path: String,
    pub added: Vec<ChangedLine>,
    pub removed: Vec<ChangedLine>,
}

/// On the side that lacks the line, its number is that of the line that comes next.
#[derive(Clone, Debug, PartialEq)]
pub struct ChangedLine {
    pub old: u32,
    pub new: u32,
    pub text: String,
}

impl FileChange {
    /// Whether both change one file. A part of a patch may leave out the renaming.
    pub fn is_of_same_file(&self, other: &Self) -> bool {
        self.old_path == other.old_path
            && (!self.old_path.is_empty() || self.new_path == other.new_path)
    }

    /// The new lines; and where lines were only removed, the line on either side of the gap.
    pub fn touched(&self) -> BTreeSet<u32> {
        let added: BTreeSet<u32> = self.added.iter().map(|line| line.new).collect();
        let gaps = self
            .removed
            .iter()
            .filter(|line| !added.contains(&line.new));
        let beside = gaps.flat_map(|line| [line.new.saturating_sub(1), line.new]);
        beside.chain(added.iter().copied()).collect()
    }
}

/// Reads a patch as git writes it.
pub fn parse(patch: &[u8]) -> Vec<FileChange> {
    let mut files: Vec<FileChange> = Vec::new();
    // The next line's number on each side, once a hunk has begun.
    let mut at: Option<(u32, u32)> = None;
    for line in patch.split(|&byte| byte == b'\n').map(text::decode) {
        if line.starts_with("diff --git ") {
            files.push(FileChange::default());
            at = None;
        }
        let Some(file) = files.last_mut() else {
            continue;
        };
        if line.starts_with("@@ ") {
            at = hunk_start(&line);
        } else if let Some((old, new)) = &mut at {
            let changed = || ChangedLine {
                old: *old,
                new: *new,
                text: line[1..].trim_end().into(),
            };
            match line.chars().next() {
                Some('+') => file.added.push(changed()),
                Some('-') => file.removed.push(changed()),
                _ => {}
            }
            *old += u32::from(line.starts_with([' ', '-']));
            *new += u32::from(line.starts_with([' ', '+']));
        } else if let Some(path) = header(&line, "--- ", "rename from ") {
            file.old_path = path;
        } else if let Some(path) = header(&line, "+++ ", "rename to ") {
            file.new_path = path;
        }
    }
    files
}

/// The hunks of `whole` from which `part` takes any line, as a patch.
pub fn hunks_around(whole: &[u8], part: &[FileChange]) -> Vec<u8> {
    let lines: Vec<&[u8]> = whole.split_inclusive(|&byte| byte == b'\n').collect();
    let mut kept = Vec::new();
    for file in lines.chunk_by(|_, next| !next.starts_with(b"diff --git ")) {
        let mut pieces = file
            .chunk_by(|_, next| !next.starts_with(b"@@ "))
            .map(<[_]>::concat);
        let header = pieces.next().unwrap_or_default();
        let is_taken = |hunk: &Vec<u8>| {
            let own = parse(&[&header[..], hunk].concat());
            own.iter()
                .any(|own| part.iter().any(|part| overlap(own, part)))
        };
        let hunks: Vec<Vec<u8>> = pieces.filter(is_taken).collect();
        if !hunks.is_empty() {
            kept.extend([header, hunks.concat()].concat());
        }
    }
    kept
}

fn overlap(hunk: &FileChange, part: &FileChange) -> bool {
    let places = || hunk.added.iter().chain(&hunk.removed).map(|line| line.old);
    let (Some(first), Some(last)) = (places().min(), places().max()) else {
        return false;
    };
    let mut taken = part.added.iter().chain(&part.removed);
    hunk.is_of_same_file(part) && taken.any(|line| (first..=last + 1).contains(&line.old))
}

fn hunk_start(header: &str) -> Option<(u32, u32)> {
    let mut sides = header.split(' ').skip(1).map(|side| {
        let side = side.get(1..)?;
        let (start, length) = side.split_once(',').unwrap_or((side, "1"));
        // An empty side is numbered by the line before it.
        Some(start.parse::<u32>().ok()? + u32::from(length == "0"))
    });
    Some((sides.next()??, sides.next()??))
}

fn header(line: &str, marker: &str, rename: &str) -> Option<String> {
    if let Some(path) = line.strip_prefix(rename) {
        return Some(unquote(path));
    }
    let path = unquote(line.strip_prefix(marker)?.trim_end_matches('\t'));
    let has_prefix = path.starts_with("a/") || path.starts_with("b/");
    Some(if has_prefix {
        path[2..].into()
    } else {
        String::new()
    })
}

/// git quotes an unusual path as C would.
fn unquote(path: &str) -> String {
    let Some(inner) = path
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    else {
        return path.into();
    };
    let (mut plain, mut bytes) = (Vec::new(), inner.bytes());
    while let Some(byte) = bytes.next() {
        let escaped = (byte == b'\\').then(|| bytes.next()).flatten();
        plain.push(match escaped {
            None => byte,
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(first @ b'0'..=b'3') => {
                let digits = bytes.by_ref().take(2);
                digits.fold(first & 7, |value, digit| value << 3 | digit & 7)
            }
            Some(other) => other,
        });
    }
    String::from_utf8_lossy(&plain).into_owned()
}

/// A patch for `git apply` that turns one text of a file into another; empty if they are alike.
pub fn patch(path: &str, before: &str, after: &str) -> String {
    let diff = TextDiff::from_lines(before, after);
    let names = [format!("a/{path}\t"), format!("b/{path}\t")];
    diff.unified_diff().header(&names[0], &names[1]).to_string()
}

/// The number in `after` of each line of `before` that is still there, however it is indented.
pub fn follow(before: &str, after: &str) -> HashMap<u32, u32> {
    let [before, after] =
        [before, after].map(|text| source::lines(text).map(str::trim).collect::<Vec<_>>());
    let mut moved = HashMap::new();
    for operation in capture_diff_slices(Algorithm::Patience, &before, &after) {
        if let DiffOp::Equal {
            old_index,
            new_index,
            len,
        } = operation
        {
            moved.extend((1..=len).map(|n| ((old_index + n) as u32, (new_index + n) as u32)));
        }
    }
    moved
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_gives_its_paths_and_the_lines_that_it_touches() {
        let patch = "diff --git x\n--- \"a/caf\\303\\251.py\"\n+++ b/a b.py\t\n\
                     @@ -2,2 +2 @@\n--- one\n-two\n+++ three\n@@ -9 +7,0 @@\n-gone\n\
                     diff --git y\nrename from c\nrename to d\n\
                     diff --git z\n--- /dev/null\n+++ b/e\n@@ -0,0 +1,2 @@\n+é\n+\n";
        let files = parse(patch.as_bytes());
        let paths: Vec<_> = files
            .iter()
            .map(|it| (&*it.old_path, &*it.new_path))
            .collect();
        assert_eq!(paths, [("café.py", "a b.py"), ("c", "d"), ("", "e")]);
        assert_eq!(files[0].touched(), [2, 7, 8].into());
        assert_eq!(files[0].removed[2].old, 9);
        assert_eq!(files[2].touched(), [1, 2].into());
    }

    #[test]
    fn a_part_is_widened_to_the_hunks_that_it_is_from() {
        let header = |name| format!("diff --git z\n--- a/{name}\n+++ b/{name}\n");
        let (first, second) = (
            "@@ -1 +1,2 @@\n-a\n+b\n+c\n",
            "@@ -9 +10,2 @@\n-d\n+e\n+f\n",
        );
        let whole = [&header("x"), first, second, &header("y"), second].concat();
        let part = parse((header("x") + "@@ -9,0 +10 @@\n+f\n").as_bytes());
        assert_eq!(
            hunks_around(whole.as_bytes(), &part),
            (header("x") + second).as_bytes()
        );
    }

    #[test]
    fn lines_are_followed_past_insertions_and_indentation() {
        let moved = follow("a\nb\nc\n", "new\na\r\n  c\n");
        assert_eq!(moved, [(1, 2), (3, 3)].into());
    }
}
