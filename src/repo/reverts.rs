//! Whether a commit's change survives to the new end, and where it does not.
//!
//! Only the files that the commit touched are read. Its change to a file is the lines that it added,
//! or if it added none, those that it removed. A revert and a repair by hand both take those back,
//! whatever their messages say.

use std::collections::{BTreeMap, HashMap};
use std::io::BufRead;
use std::path::Path;

use anyhow::Result;

use super::repository::Repo;

/// A change to more files than this is judged by its first ones.
const MOST_FILES: usize = 50;

/// A longer history is compared at so many evenly spaced commits, which bounds the time.
const MOST_STEPS: usize = 1000;

/// Where a change to a file has so few lines left, the loss of any one may have been the repair.
const FEW_LINES: usize = 3;

/// A file that so many commits in a row rewrite is a counter or a version, and no part of a bug.
const CHURN: usize = 4;

/// By how much a diff changes the number of times that each line occurs in a file.
type LineCounts = HashMap<Vec<u8>, i64>;

/// What one commit did to one file, and what has become of it.
struct Change {
    /// The lines that stand for it, each with whether it was added.
    lines: Vec<(Vec<u8>, bool)>,
    /// The sum of the diffs since before it.
    since: LineCounts,
    /// The steps of the history that changed the file, and those by which the change was gone.
    touched_by: Vec<usize>,
    undone_by: Vec<usize>,
    is_there: bool,
    /// Whether the very next commit put the file back as it was.
    is_reverted_at_once: bool,
}

impl Change {
    fn new(diff: LineCounts) -> Self {
        let adds = diff.values().any(|&count| count > 0);
        let own = diff
            .iter()
            .filter(|&(_, &count)| count != 0 && (count > 0) == adds);
        Self {
            lines: own.map(|(line, _)| (line.clone(), adds)).collect(),
            since: diff,
            touched_by: Vec::new(),
            undone_by: Vec::new(),
            is_there: true,
            is_reverted_at_once: false,
        }
    }

    fn follow(&mut self, step: usize, diff: LineCounts) {
        for (line, count) in diff {
            *self.since.entry(line).or_default() += count;
        }
        self.since.retain(|_, count| *count != 0);
        self.is_reverted_at_once |= step == 1 && self.since.is_empty();
        let lines = self.lines.iter();
        let left =
            lines.filter(|(line, added)| self.since.get(line).map(|it| *it > 0) == Some(*added));
        let (left, all) = (left.count(), self.lines.len());
        let is_there = left == all || 2 * left > all && left > FEW_LINES;
        if self.is_there && !is_there {
            self.undone_by.push(step);
        }
        self.is_there = is_there;
        self.touched_by.push(step);
    }

    fn is_churn(&self, steps: usize) -> bool {
        let first = CHURN.min(steps);
        !self.is_reverted_at_once && self.touched_by.get(first - 1) == Some(&first)
    }
}

impl Repo {
    /// The commits of `line` by which the change of its first commit to some file is gone. Each
    /// commit of `line` descends from the one before. Those that take back the most come first.
    /// If it changes files that `matter`, the others are not read.
    pub fn undoing(&self, line: &[String], matter: fn(&Path) -> bool) -> Result<Vec<String>> {
        let [id, _, ..] = line else {
            return Ok(Vec::new());
        };
        let Some(parent) = self.git.object_id(&format!("{id}^")) else {
            return Ok(Vec::new());
        };
        let names = ["diff-tree", "-r", "-z", "--name-only", &parent, id];
        let mut files = self.git.run(names).paths()?;
        if files.iter().any(|file| matter(file)) {
            files.retain(|file| matter(file));
        }
        files.truncate(MOST_FILES);
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let stops = Vec::from_iter(line.iter().step_by(line.len().div_ceil(MOST_STEPS)));
        let olders = [&parent].into_iter().chain(stops.iter().copied());
        let steps = stops
            .iter()
            .zip(olders)
            .map(|(new, old)| format!("{new} {old}"));
        let diff = ["diff-tree", "--stdin", "--always", "-r", "--format=%x00"];
        let patch = [
            "-U0",
            "--no-ext-diff",
            "--no-textconv",
            "--full-index",
            "--",
        ];
        // A partial clone lacks the files of most commits, and they are not worth fetching.
        let diffs = self
            .git
            .run(diff)
            .args(patch)
            .literal()
            .args(&files)
            .offline();
        let mut changes: HashMap<Vec<u8>, Change> = HashMap::new();
        diffs.input_lines(steps).read(|output| {
            for (step, patch) in output.split(0).skip(1).enumerate() {
                for (file, diff) in line_counts(&patch?) {
                    if step == 0 {
                        changes.insert(file, Change::new(diff));
                    } else if let Some(change) = changes.get_mut(&file) {
                        change.follow(step, diff);
                    }
                }
            }
            Ok(())
        })?;
        let mut undone: BTreeMap<usize, usize> = BTreeMap::new();
        for change in changes.values().filter(|it| !it.is_churn(stops.len() - 1)) {
            if let Some(&step) = change.undone_by.last() {
                *undone.entry(step).or_default() += change.lines.len();
            }
        }
        let mut undone = Vec::from_iter(undone);
        undone.sort_by_key(|&(step, lines)| std::cmp::Reverse((lines, step)));
        Ok(undone
            .iter()
            .map(|&(step, _)| stops[step].clone())
            .collect())
    }
}

/// The files of a patch, by their headings. A file with no lines to show, as a binary one, has the
/// id of its content for its one line.
fn line_counts(patch: &[u8]) -> Vec<(Vec<u8>, LineCounts)> {
    let mut files: Vec<(Vec<u8>, LineCounts)> = Vec::new();
    let mut is_in_hunks = false;
    for line in patch.split(|&byte| byte == b'\n') {
        if line.starts_with(b"diff --git ") {
            files.push((line.to_vec(), LineCounts::new()));
            is_in_hunks = false;
        }
        let Some((_, counts)) = files.last_mut() else {
            continue;
        };
        if line.starts_with(b"@@") && !is_in_hunks {
            counts.clear();
            is_in_hunks = true;
        } else if let Some(ids) = line.strip_prefix(b"index ") {
            let mut ids = ids.split(|byte| !byte.is_ascii_hexdigit());
            counts.extend(ids.next().map(|old| (old.to_vec(), -1)));
            counts.extend(ids.nth(1).map(|new| (new.to_vec(), 1)));
        } else if let [sign @ (b'+' | b'-'), text @ ..] = line
            && is_in_hunks
            && !text.trim_ascii().is_empty()
        {
            *counts.entry(text.trim_ascii().to_vec()).or_default() +=
                if *sign == b'+' { 1 } else { -1 };
        }
    }
    files
}
