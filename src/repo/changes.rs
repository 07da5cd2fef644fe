//! What many commits say and change, and where a text or a line is. Nothing here fetches.

use std::io::BufRead;

use anyhow::Result;

use super::git::Call;
use super::repository::Repo;

/// Text past this much of one message, or of one file's change, is generated or copied.
const MOST_BYTES: usize = 30_000;

/// One file of one commit.
pub struct FileChange<'a> {
    pub path: &'a str,
    /// The `@@` headers and the changed lines, with no context.
    pub hunks: &'a str,
}

/// Consecutive lines of a file that one commit wrote.
pub struct Written {
    pub commit: String,
    pub lines: std::ops::Range<usize>,
}

impl Repo {
    /// Hands each commit's id and message to `take`.
    pub fn read_messages(&self, ids: &[String], mut take: impl FnMut(&str, &str)) -> Result<()> {
        let list = ["rev-list", "--no-walk=unsorted", "--stdin"];
        let format = ["--no-commit-header", "--format=%H %B%x00"];
        let call = self.local(list).args(format).arg("--encoding=UTF-8");
        call.input_lines(ids).read(|output| {
            for record in output.split(0) {
                let mut record = record?;
                record.truncate(MOST_BYTES);
                let record = String::from_utf8_lossy(&record);
                if let Some((id, message)) = record.trim_start().split_once(' ') {
                    take(id, message);
                }
            }
            Ok(())
        })
    }

    /// Hands each commit's id and paths to `take`. A merge has no paths.
    pub fn read_paths(
        &self,
        ids: &[String],
        mut take: impl FnMut(&str, Vec<String>),
    ) -> Result<()> {
        self.diffs(ids).arg("--name-only").read(|output| {
            for record in output.split(0) {
                let record = record?;
                let record = String::from_utf8_lossy(&record);
                let mut lines = record.lines().filter(|line| !line.is_empty());
                if let Some(id) = lines.next() {
                    take(id, lines.map(str::to_owned).collect());
                }
            }
            Ok(())
        })
    }

    /// Hands each commit's id and changes to `take`. It fails at the first file that a partial
    /// clone lacks.
    pub fn read_hunks(
        &self,
        ids: &[String],
        mut take: impl FnMut(&str, Vec<FileChange>),
    ) -> Result<()> {
        let patch = ["--patch", "--unified=0", "--no-ext-diff", "--no-textconv"];
        self.diffs(ids).args(patch).read(|output| {
            for record in output.split(0) {
                let record = record?;
                let record = String::from_utf8_lossy(&record);
                let mut files = record.split("\ndiff --git ");
                let id = files.next().unwrap_or_default().trim();
                take(id, files.filter_map(file_change).collect());
            }
            Ok(())
        })
    }

    /// The paths of all files of a commit.
    pub fn files_of(&self, commit: &str) -> Result<Vec<String>> {
        let list = ["ls-tree", "-r", "-z", "--name-only", "--full-tree", commit];
        let paths = self.local(list).records()?;
        let paths = paths.iter().map(|path| String::from_utf8_lossy(path));
        Ok(paths.map(String::from).collect())
    }

    /// The text of a file of a commit.
    pub fn text_at(&self, commit: &str, path: &str) -> Result<String> {
        let name = format!("{commit}:{path}");
        self.local(["cat-file", "blob", &name]).text()
    }

    /// The files of the user's tree, tracked or not, with a line that matches an extended
    /// regular expression.
    pub fn files_matching(&self, pattern: &str) -> Result<Vec<String>> {
        let grep = ["grep", "--untracked", "--no-color", "-I", "-l", "-z", "-E"];
        let found = self.local(grep).args(["-e", pattern]).answer()?;
        let found = found.unwrap_or_default();
        Ok(found.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Who wrote the lines of a file of `new`. Lines from before `old` go to a commit outside the
    /// range.
    pub fn blame(&self, old: &[String], new: &str, path: &str) -> Result<Vec<Written>> {
        let blame = ["blame", "--incremental", "--no-textconv", "-w"];
        // The user's list of commits to ignore may be absent, and would hide suspects.
        let call = self.local(blame).arg("--no-ignore-revs-file");
        let call = call.args(old.iter().map(|id| format!("^{id}")));
        let lines = call.args([new, "--", path]).lines()?;
        Ok(lines.iter().filter_map(|line| written(line)).collect())
    }

    fn diffs(&self, ids: &[String]) -> Call {
        let settings = [
            "-c",
            "core.quotePath=false",
            "-c",
            "core.bigFileThreshold=1m",
        ];
        let diff = ["diff-tree", "--stdin", "--always", "--root", "-r"];
        let call = self.local(settings).args(diff);
        call.args(["--no-renames", "--format=%x00%H"])
            .input_lines(ids)
    }

    /// A call that fails rather than fetch. A git too old to be told so is left no protocol.
    fn local<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Call {
        let call = self.git.run(arguments).offline();
        call.env("GIT_ALLOW_PROTOCOL", "none")
    }
}

/// Reads a file's part of a patch, from after `diff --git`.
fn file_change(part: &str) -> Option<FileChange<'_>> {
    let (_, path) = part.lines().next()?.rsplit_once(" b/")?;
    let hunks = &part[part.find("\n@@")?..];
    let end = (0..=hunks.len().min(MOST_BYTES)).rfind(|&end| hunks.is_char_boundary(end))?;
    let hunks = &hunks[..end];
    Some(FileChange { path, hunks })
}

/// Reads the line with which `git blame --incremental` opens a group of lines.
fn written(line: &str) -> Option<Written> {
    let [commit, _, first, count] = line.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    hex::decode(commit).ok()?;
    let (first, count): (usize, usize) = (first.parse().ok()?, count.parse().ok()?);
    Some(Written {
        commit: commit.to_owned(),
        lines: first..first + count,
    })
}
