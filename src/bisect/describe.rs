//! A blamed commit as a report shows it: its message, its pull request and its links.

use anyhow::Result;

use super::report::{Culprit, Merge};
use crate::repo::Repo;
use crate::repo::forge::{Forge, pull_request};

/// `_mainline` is the commit through which it reached the first-parent chain; it may be `id`.
pub fn commit(repo: &Repo, id: &str, _mainline: &str) -> Result<Culprit> {
    let forge = repo.remote_url().and_then(|url| Forge::from_remote(&url));
    let forge = forge.as_ref();
    let details = repo.details(id)?;
    let number = pull_request(&details.subject, &details.body);
    Ok(Culprit {
        pull_request: number,
        pull_request_url: forge
            .zip(number)
            .map(|(forge, number)| forge.pull_request_url(number)),
        url: forge.map(|forge| forge.commit_url(id)),
        id: details.id,
        subject: details.subject,
        author: details.author,
        date: details.date,
        body: details.body,
        parents: details.parents,
        diffstat: details.diffstat,
    })
}

pub fn merge(repo: &Repo, id: &str) -> Result<Merge> {
    let Culprit {
        id,
        subject,
        pull_request,
        pull_request_url,
        ..
    } = commit(repo, id, id)?;
    Ok(Merge {
        id,
        subject,
        pull_request,
        pull_request_url,
    })
}
