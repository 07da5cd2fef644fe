//! Making a repository from nothing, for the demo.

use std::path::Path;

use anyhow::{Context, Result};
use git2::build::CheckoutBuilder;
use git2::{Commit, FileMode, Repository, Signature, Time};

/// The time of the first commit. Fixed times give the same ids on every machine.
const FIRST_TIME: i64 = 1_700_000_000;

pub struct SampleCommit {
    pub subject: String,
    /// The names and texts of the files that it writes.
    pub files: Vec<(String, String)>,
}

/// Makes a line of commits in a new repository, checks the last one out, and returns their ids.
pub fn create_sample(
    folder: &Path,
    commits: impl Iterator<Item = SampleCommit>,
) -> Result<Vec<String>> {
    let create = || -> Result<Vec<String>, git2::Error> {
        let repository = Repository::init(folder)?;
        let mut files = repository.treebuilder(None)?;
        let mut made: Vec<Commit> = Vec::new();
        for (commit, hours) in commits.zip(0..) {
            for (name, text) in &commit.files {
                files.insert(
                    name,
                    repository.blob(text.as_bytes())?,
                    FileMode::Blob.into(),
                )?;
            }
            let tree = repository.find_tree(files.write()?)?;
            let author = Signature::new(
                "git-culprit demo",
                "demo@example.com",
                &Time::new(FIRST_TIME + hours * 3600, 0),
            )?;
            let parents: Vec<&Commit> = made.last().into_iter().collect();
            let id = repository.commit(
                Some("HEAD"),
                &author,
                &author,
                &commit.subject,
                &tree,
                &parents,
            )?;
            made.push(repository.find_commit(id)?);
        }
        repository.checkout_head(Some(CheckoutBuilder::new().force()))?;
        Ok(made.iter().map(|commit| commit.id().to_string()).collect())
    };
    create().with_context(|| format!("cannot make a repository in {}", folder.display()))
}
