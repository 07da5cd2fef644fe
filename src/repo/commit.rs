//! What a commit says and what it changes.

use std::collections::HashMap;
use std::io::Read;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};

use super::repository::Repo;
use crate::text;

const DIFFSTAT_WIDTH: usize = 80;

/// A message without an empty line is all subject, however long.
pub const LONGEST_SUBJECT: usize = 500;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CommitDetails {
    pub id: String,
    pub subject: String,
    pub body: String,
    /// `Name <address>`.
    pub author: String,
    /// RFC 3339, in the author's time zone.
    pub date: String,
    pub committer_address: String,
    pub parents: Vec<String>,
    /// Against the first parent.
    pub diffstat: String,
}

impl Repo {
    pub fn subjects(&self, ids: &[String]) -> Result<Vec<String>> {
        let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
        let subjects = self.describe(&ids, "%s", |commit| {
            Some(text::decode(commit.summary_bytes()?).into_owned())
        })?;
        let cut = |subject: &String| subject.chars().take(LONGEST_SUBJECT).collect();
        Ok(subjects.iter().map(cut).collect())
    }

    pub fn subject(&self, id: &str) -> Result<String> {
        Ok(self.subjects(&[id.to_owned()])?.concat())
    }

    pub fn details(&self, id: &str) -> Result<CommitDetails> {
        let fields = self.describe(&[id], "%P%n%an <%ae>%n%ad%n%ce%n%s%n%b", |commit| {
            let parents: Vec<String> = commit.parent_ids().map(|id| id.to_string()).collect();
            let author = commit.author();
            let (time, offset) = (author.when(), author.when().offset_minutes().abs());
            Some(format!(
                "{}\n{} <{}>\n{} {}{:02}{:02}\n{}\n{}\n{}",
                parents.join(" "),
                text::decode(author.name_bytes()),
                text::decode(author.email_bytes()),
                time.seconds(),
                time.sign(),
                offset / 60,
                offset % 60,
                text::decode(commit.committer().email_bytes()),
                text::decode(commit.summary_bytes()?),
                text::decode(commit.body_bytes().unwrap_or_default()),
            ))
        })?;
        let mut fields = fields[0].splitn(6, '\n');
        let mut next = || fields.next().unwrap_or_default().trim().to_owned();
        let parents: Vec<String> = next().split_whitespace().map(str::to_owned).collect();
        Ok(CommitDetails {
            id: id.to_owned(),
            author: next(),
            date: rfc3339(&next()).unwrap_or_default(),
            committer_address: next(),
            subject: next(),
            body: next(),
            // A partial clone that is offline has the commit but not its files.
            diffstat: self.diffstat(parents.first(), id).unwrap_or_default(),
            parents,
        })
    }

    /// The change from one commit (`None` for nothing at all) to another, for `git apply`.
    pub fn diff(&self, from: Option<&str>, to: &str, context_lines: u32) -> Result<Vec<u8>> {
        let empty_tree = || {
            let hash = ["hash-object", "-t", "tree", "--stdin"];
            self.git.run(hash).text()
        };
        let from = from.map_or_else(empty_tree, |id| Ok(id.to_owned()))?;
        let diff = self.git.run(["-c", "diff.suppressBlankEmpty=false"]);
        diff.args(["-c", "core.quotePath=true", "diff-tree", "-r", "--patch"])
            .args(["--binary", "--full-index", "--find-renames"])
            .args(["--no-ext-diff", "--no-textconv", "--ignore-submodules=none"])
            .args(["--src-prefix=a/", "--dst-prefix=b/"])
            .args([&format!("--unified={context_lines}"), &from, to, "--"])
            .bytes()
    }

    /// The first `most_bytes` of a commit's patch against `parent`, for a person to read.
    pub fn patch_start(&self, parent: &str, id: &str, most_bytes: u64) -> Result<Vec<u8>> {
        let diff = self.git.run(["-c", "core.quotePath=false", "diff-tree"]);
        let diff = diff.args(["-r", "--patch", "--find-renames", parent, id, "--"]);
        diff.offline().read(|output| {
            let mut start = Vec::new();
            output.take(most_bytes).read_to_end(&mut start)?;
            Ok(start)
        })
    }

    /// A text for each commit: from `read`, or else from git with a `format` that gives the same.
    pub(super) fn describe(
        &self,
        ids: &[&str],
        format: &str,
        read: impl Fn(&git2::Commit<'_>) -> Option<String>,
    ) -> Result<Vec<String>> {
        let by_libgit2 = self.libgit2().and_then(|library| {
            let texts = ids.iter().map(|id| {
                let commit = library.find_commit(id.parse().ok()?).ok()?;
                // Only git converts from the encoding that a commit declares.
                let is_utf8 = commit.header_field_bytes("encoding").is_err();
                is_utf8.then(|| read(&commit))?
            });
            texts.collect()
        });
        if let Some(texts) = by_libgit2.or(ids.is_empty().then(Vec::new)) {
            return Ok(texts);
        }
        let list = ["rev-list", "--no-walk", "--stdin", "--no-commit-header"];
        let list = self.git.run(list).args(["--encoding=UTF-8", "--date=raw"]);
        let list = list.arg(format!("--format=%H {format}%x00"));
        let records = list.input_lines(ids).records()?;
        let records: Vec<_> = records.iter().map(|record| text::decode(record)).collect();
        let texts: HashMap<&str, &str> = records
            .iter()
            .filter_map(|record| record.trim_start().split_once(' '))
            .collect();
        let text = |id: &&str| texts.get(id).map(|&text| text.to_owned());
        ids.iter()
            .map(|id| text(id).with_context(|| format!("{id} is not a commit")))
            .collect()
    }

    fn diffstat(&self, parent: Option<&String>, id: &str) -> Result<String> {
        let Some(library) = self.libgit2() else {
            let stat = self.git.run(["-c", "core.quotePath=false", "diff-tree"]);
            let stat = stat.args(["-r", "--root", "--no-commit-id", "--find-renames"]);
            let stat = stat.arg(format!("--stat={DIFFSTAT_WIDTH}"));
            return stat.args(parent).args([id, "--"]).text();
        };
        let tree = |id: &str| library.find_commit(id.parse()?)?.tree();
        let before = parent.map(|parent| tree(parent)).transpose()?;
        let mut diff = library.diff_tree_to_tree(before.as_ref(), Some(&tree(id)?), None)?;
        diff.find_similar(Some(git2::DiffFindOptions::new().renames(true)))?;
        if diff.deltas().len() == 0 {
            return Ok(String::new());
        }
        let stats = diff.stats()?;
        let table = stats.to_buf(git2::DiffStatsFormat::FULL, DIFFSTAT_WIDTH)?;
        Ok(text::decode(&table).trim_end().to_owned())
    }
}

/// Converts git's raw date, such as `1700000000 +0130`.
fn rfc3339(raw: &str) -> Option<String> {
    const YEAR_10000: u64 = 253_402_300_800;
    let (seconds, zone) = raw.split_once(' ')?;
    let (hours, minutes) = zone.split_at_checked(3)?;
    let zone: i64 = zone.parse().ok()?;
    let offset = zone / 100 * 3600 + zone % 100 * 60;
    let local = seconds.parse::<u64>().ok()?.checked_add_signed(offset)?;
    let local = (local < YEAR_10000).then(|| UNIX_EPOCH + Duration::from_secs(local))?;
    let local = humantime::format_rfc3339_seconds(local).to_string();
    Some(format!("{}{hours}:{minutes}", local.trim_end_matches('Z')))
}
