//! Finding the commits that take a change back.

use std::collections::HashSet;

use anyhow::Result;

use super::git::Call;
use super::repository::Repo;

/// A change to more files than this is compared by its first ones.
const MOST_FILES: usize = 50;

/// How many later changes to those files are compared, the oldest first.
const MOST_COMPARED: usize = 500;

impl Repo {
    /// The descendants of `id`, up to `new_end`, that revert it by their message or by holding its
    /// inverse patch. Oldest first.
    pub fn reverts_of(&self, id: &str, new_end: &str) -> Result<Vec<String>> {
        let descendants = || {
            let order = ["--ancestry-path", "--topo-order", "--reverse"];
            self.long_walk().args(order).arg(format!("{id}..{new_end}"))
        };
        let mut reverts = self.reverts_by_message(id, descendants())?;
        reverts.extend(self.reverts_by_patch(id, descendants())?);
        if reverts.is_empty() {
            return Ok(Vec::new());
        }
        let mut ordered = descendants().lines()?;
        ordered.retain(|id| reverts.contains(id));
        Ok(ordered)
    }

    fn reverts_by_message(&self, id: &str, descendants: Call) -> Result<HashSet<String>> {
        let mentions = descendants.args(["--regexp-ignore-case", "--grep=revert"]);
        let mentions = mentions.args(["--no-commit-header", "--format=%H %B%x00"]);
        let subject = self.subject(id)?;
        // A forge's button quotes the title of the pull request, which has no number.
        let title = subject
            .rsplit_once(" (#")
            .map_or(&*subject, |(title, _)| title);
        let openings = [&subject, title].map(|quoted| format!("Revert \"{quoted}\""));
        let sentence = format!("reverts commit {}", id.get(..7).unwrap_or(id));
        let revert = |record: &Vec<u8>| {
            let record = String::from_utf8_lossy(record);
            let (id, message) = record.trim_start().split_once(' ')?;
            let quotes = openings.iter().any(|opening| message.starts_with(opening));
            // Subjects repeat, so one is only believed where no commit is named.
            let by_subject = quotes && !message.contains("reverts commit ");
            (by_subject || message.contains(&sentence)).then(|| id.to_owned())
        };
        Ok(mentions.records()?.iter().filter_map(revert).collect())
    }

    fn reverts_by_patch(&self, id: &str, descendants: Call) -> Result<HashSet<String>> {
        let Some(parent) = self.git.object_id(&format!("{id}^")) else {
            return Ok(HashSet::new());
        };
        let names = ["diff-tree", "-r", "-z", "--name-only", &parent, id];
        let mut files = self.git.run(names).paths()?;
        files.truncate(MOST_FILES);
        let Some(first) = files.first() else {
            return Ok(HashSet::new());
        };
        let touching = descendants.args(["--no-merges", "--"]).literal().arg(first);
        let mut compared = touching.lines()?;
        compared.truncate(MOST_COMPARED);
        // The parent, compared with the commit, gives the inverse patch.
        compared.insert(0, format!("{parent} {id}"));
        // Without context, changes near the reverted lines do not hide the revert.
        let diff = ["diff-tree", "--stdin", "-r", "-U0", "--full-index", "--"];
        let diff = self.git.run(diff).literal().args(&files).offline();
        // A partial clone lacks the files of most commits.
        let patches = diff.input_lines(compared).bytes().unwrap_or_default();
        let ids = self.git.run(["patch-id", "--stable"]).input(patches);
        let ids = ids.lines()?;
        let mut ids = ids.iter().filter_map(|line| line.split_once(' '));
        let inverse = ids.next().filter(|(_, commit)| *commit == parent);
        let alike = ids.filter(|(patch, _)| inverse.is_some_and(|(inverse, _)| inverse == *patch));
        Ok(alike.map(|(_, commit)| commit.to_owned()).collect())
    }
}
