//! A blamed commit as a report shows it: its message, its pull request and its links.

use anyhow::Result;

use super::report::{Culprit, Diff, Merge, first_files};
use crate::output::document::shorten;
use crate::repo::forge::Forge;
use crate::repo::pull_requests::{Landed, landed_by};
use crate::repo::{LONGEST_SUBJECT, Repo};
use crate::text::short_id;

/// With these, a generated message or a vendored library does not swamp a report.
const LONGEST_BODY: usize = 8000;
const MOST_FILES: usize = 200;

/// About as much of a patch as anyone reads on a page. The bytes bound minified files.
const MOST_DIFF_LINES: usize = 500;
const MOST_DIFF_BYTES: usize = 100_000;

/// `mainline` is the commit through which it reached the first-parent chain; it may be `id`.
pub fn commit(repo: &Repo, id: &str, mainline: &str) -> Result<Culprit> {
    let forge = repo.remote_url().and_then(|url| Forge::from_remote(&url));
    let forge = forge.as_ref();
    let details = repo.details(id)?;
    let mut landed = landed_by(&details.subject, &details.body, forge);
    // GitHub itself adds the number when it squashes. A later merge only moves that to another branch.
    let is_squashed = details.committer_address == "noreply@github.com";
    if id != mainline
        && landed
            .as_ref()
            .is_none_or(|own| own.is_guess && !is_squashed)
    {
        landed = landed_by_merge(repo, id, mainline, forge)?.or(landed);
    }
    let (numbers, url) = landed
        .map(|landed| (landed.numbers, landed.url))
        .unwrap_or_default();
    Ok(Culprit {
        pull_request: match numbers[..] {
            [only] => Some(only),
            _ => None,
        },
        pull_request_url: url,
        pull_requests: numbers,
        url: forge.map(|forge| forge.commit_url(id)),
        id: details.id,
        subject: shorten(&details.subject, LONGEST_SUBJECT),
        author: shorten(&details.author, LONGEST_SUBJECT),
        date: details.date,
        body: shorten(&details.body, LONGEST_BODY),
        parents: details.parents,
        diffstat: first_files(&details.diffstat, MOST_FILES),
    })
}

/// What the innermost merge around a commit landed, of those that say.
fn landed_by_merge(
    repo: &Repo,
    id: &str,
    mainline: &str,
    forge: Option<&Forge>,
) -> Result<Option<Landed>> {
    for merge in repo.merges_between(id, mainline)? {
        let merge = repo.details(&merge)?;
        if let Some(landed) = landed_by(&merge.subject, &merge.body, forge) {
            return Ok(Some(landed));
        }
    }
    Ok(None)
}

/// The start of the culprit's patch against its first parent, in whole lines. `None` where git
/// cannot read it, as in a partial clone.
pub fn diff(repo: &Repo, culprit: &Culprit) -> Option<Diff> {
    let parent = culprit.parents.first()?;
    let start = repo
        .patch_start(parent, &culprit.id, MOST_DIFF_BYTES as u64 + 1)
        .ok()?;
    let lines = start.split_inclusive(|&byte| byte == b'\n');
    let whole = lines.filter(|line| line.ends_with(b"\n"));
    let shown = Vec::from_iter(whole.take(MOST_DIFF_LINES)).concat();
    let cut = (shown.len() < start.len() || start.len() > MOST_DIFF_BYTES).then(|| {
        format!(
            "The diff is cut at {MOST_DIFF_LINES} lines or {} kB. `git show {}` has all of it.",
            MOST_DIFF_BYTES / 1000,
            short_id(&culprit.id)
        )
    });
    Some(Diff {
        text: String::from_utf8_lossy(&shown).into_owned(),
        cut,
    })
}

pub fn merge(repo: &Repo, id: &str) -> Result<Merge> {
    let merge = commit(repo, id, id)?;
    Ok(Merge {
        id: merge.id,
        subject: merge.subject,
        pull_request: merge.pull_request,
        pull_request_url: merge.pull_request_url,
    })
}
