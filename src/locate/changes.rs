//! The lines that a patch touches, and where a line went when its file changed.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use diffy::HunkRange;
use diffy::patch_set::{FileOperation, ParseOptions, PatchSet};

use super::source_text;

pub struct TouchedFile {
    /// `None` for a file that is created.
    pub old_path: Option<String>,
    pub path: String,
    /// The new lines; and where lines were only removed, the line on either side of the gap.
    pub lines: BTreeSet<u32>,
}

/// The files that a patch of git's, without context, leaves changed.
pub fn touched(patch: &[u8]) -> Result<Vec<TouchedFile>> {
    let mut files = Vec::new();
    let name = |path: &[u8]| String::from_utf8_lossy(path).into_owned();
    if patch.is_empty() {
        return Ok(files);
    }
    for file in PatchSet::parse_bytes(patch, ParseOptions::gitdiff()) {
        let file = file?;
        let (old_path, path) = match file.operation() {
            FileOperation::Delete(_) | FileOperation::Copy { .. } => continue,
            FileOperation::Rename { from, to } => (Some(name(from)), name(to)),
            FileOperation::Create(path) => (None, name(&path[2..])),
            FileOperation::Modify { original, modified } => {
                (Some(name(&original[2..])), name(&modified[2..]))
            }
        };
        let hunks = file.patch().as_text().into_iter().flat_map(|it| it.hunks());
        let lines = hunks.flat_map(|hunk| match hunk.new_range() {
            gap if gap.is_empty() => gap.start()..gap.start() + 2,
            added => added.range(),
        });
        let lines = lines.map(|line| line as u32).collect();
        files.push(TouchedFile {
            old_path,
            path,
            lines,
        });
    }
    Ok(files)
}

/// The number in `after` of each line of `before` that is still there, however it is indented.
pub fn follow(before: &str, after: &str) -> HashMap<u32, u32> {
    let [before, after] = [before, after].map(|text| {
        let lines = source_text::lines(text).flat_map(|line| [line.trim(), "\n"]);
        lines.collect::<String>()
    });
    let patch = (diffy::DiffOptions::new().set_context_len(0)).create_patch(&before, &after);
    let hunks = patch.hunks();
    let old = unchanged(&before, hunks.iter().map(|hunk| hunk.old_range()));
    let new = unchanged(&after, hunks.iter().map(|hunk| hunk.new_range()));
    old.zip(new).collect()
}

/// The numbers of the lines of `text` that lie outside the `changed` ranges.
fn unchanged(text: &str, changed: impl Iterator<Item = HunkRange>) -> impl Iterator<Item = u32> {
    let changed: HashSet<usize> = changed.flat_map(|lines| lines.range()).collect();
    let kept = (1..=text.lines().count()).filter(move |line| !changed.contains(line));
    kept.map(|line| line as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_gives_its_paths_and_the_lines_that_it_touches() {
        let patch = "diff --git x\n--- \"a/caf\\303\\251.py\"\n+++ b/a b.py\t\n\
                     @@ -2,2 +2 @@\n--- one\n-two\n+++ three\n@@ -9 +7,0 @@\n-gone\n\
                     diff --git y\nrename from c\nrename to d\n\
                     diff --git a/e b/e\n--- /dev/null\n+++ b/e\n@@ -0,0 +1,2 @@\n+é\n+\n";
        let files = touched(patch.as_bytes()).unwrap();
        let paths: Vec<_> = files
            .iter()
            .map(|it| (it.old_path.as_deref(), &*it.path))
            .collect();
        assert_eq!(
            paths,
            [(Some("café.py"), "a b.py"), (Some("c"), "d"), (None, "e")]
        );
        assert_eq!(files[0].lines, [2, 7, 8].into());
        assert_eq!(files[2].lines, [1, 2].into());
    }

    #[test]
    fn lines_are_followed_past_insertions_and_indentation() {
        let moved = follow("a\nb\nc\n", "new\na\r\n  c\n");
        assert_eq!(moved, [(1, 2), (3, 3)].into());
    }
}
