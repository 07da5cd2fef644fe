//! Searching a submodule's commits, with the project around it kept at its culprit.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};

use crate::bisect::parts::Parts;
use crate::bisect::project::Tested;
use crate::bisect::report::Report;
use crate::repo::{Repo, TreeEntry};
use crate::sys::paths::to_text;
use crate::text::short_id;

/// A culprit in the project, or in one of its submodules however deep.
#[derive(Clone)]
pub struct Level {
    pub repo: Repo,
    pub culprit: String,
    pub parent: String,
    /// The level whose submodule this is, and the path there.
    outer: Option<(Box<Level>, PathBuf)>,
}

impl Level {
    pub fn top(repo: &Repo, culprit: &str, parent: &str) -> Self {
        Self {
            repo: repo.clone(),
            culprit: culprit.into(),
            parent: parent.into(),
            outer: None,
        }
    }

    pub fn is_top(&self) -> bool {
        self.outer.is_none()
    }

    /// `path` of this level's repository, from the top of the project.
    pub fn path_from_top(&self, path: &Path) -> String {
        match &self.outer {
            Some((outer, own)) => outer.path_from_top(&own.join(path)),
            None => to_text(path),
        }
    }

    /// The commit of the project in which this level's culprit has these entries.
    pub fn with_entries(&self, entries: &[TreeEntry]) -> Result<String> {
        let own = if entries.is_empty() {
            self.culprit.clone()
        } else {
            self.repo.commit_with(&self.culprit, entries)?
        };
        match &self.outer {
            Some((outer, path)) => outer.with_entries(&[TreeEntry::submodule(path, &own)]),
            None => Ok(own),
        }
    }

    /// Searches the commits over which the culprit moves a submodule. Returns the result, and the
    /// level of the commit that it blames.
    pub fn search_submodule(
        &self,
        parts: &mut Parts,
        [old, new]: &[TreeEntry; 2],
    ) -> Result<(Report, Option<Self>)> {
        let repo = self.submodule_with(old, new)?;
        let (level, path) = (self.clone(), new.path.clone());
        let tested = move |commit: &str| {
            let entry = TreeEntry::submodule(&path, commit);
            level.with_entries(&[entry]).map(Tested::Id)
        };
        let report = parts.search_range(&repo, [&old.id, &new.id], tested)?;
        let inner = report.culprit.as_ref().and_then(|culprit| {
            Some(Self {
                repo,
                culprit: culprit.id.clone(),
                parent: culprit.parents.first()?.clone(),
                outer: Some((Box::new(self.clone()), new.path.clone())),
            })
        });
        Ok((report, inner))
    }

    /// The user's clone of a submodule, once it is clear that it has the history between the two.
    fn submodule_with(&self, old: &TreeEntry, new: &TreeEntry) -> Result<Repo> {
        let repo = self.repo.submodule(&new.path).context(
            "you have no clone of it. `git submodule update --init --recursive` fetches one",
        )?;
        let top = repo.top().unwrap_or(repo.common_dir()).to_string_lossy();
        let fetch = format!("git -C {} fetch", shell_words::quote(&top));
        for id in [&old.id, &new.id] {
            ensure!(
                repo.resolve(id).is_ok(),
                "your clone of it lacks {}. `{fetch} origin {id}` fetches that",
                short_id(id)
            );
        }
        ensure!(
            !repo.is_shallow() || repo.is_ancestor(&old.id, &new.id)?,
            "your clone of it is shallow. `{fetch} --unshallow` fetches the rest"
        );
        ensure!(
            !repo.is_ancestor(&new.id, &old.id)?,
            "the commit moves it back, from {} to {}, so no commit of it comes in",
            short_id(&old.id),
            short_id(&new.id)
        );
        Ok(repo)
    }
}
