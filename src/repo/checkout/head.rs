//! Where HEAD is in a tree of the user's and in its submodules, and moving it without force.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::submodules;
use super::untestable::Untestable;
use crate::repo::git::{Git, GitError};
use crate::text::short_id;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub commit: String,
    /// The full name of the branch, unless HEAD is detached.
    pub branch: Option<String>,
}

impl Head {
    pub fn of(git: &Git) -> Result<Self> {
        let commit = git.object_id("HEAD");
        Ok(Self {
            commit: commit.context("the current branch has no commits yet")?,
            branch: git.run(["symbolic-ref", "--quiet", "HEAD"]).answer()?,
        })
    }

    pub fn name(&self) -> &str {
        match &self.branch {
            Some(branch) => branch.strip_prefix("refs/heads/").unwrap_or(branch),
            None => short_id(&self.commit),
        }
    }

    /// The same place today: the branch may have moved, or been deleted.
    pub fn today(&self, git: &Git) -> Self {
        let tip = self.branch.as_ref().and_then(|name| git.object_id(name));
        Self {
            branch: self.branch.clone().filter(|_| tip.is_some()),
            commit: tip.unwrap_or_else(|| self.commit.clone()),
        }
    }

    /// Checks this out, carrying edits along. Fails rather than overwrite any file of the user's.
    pub fn check_out(&self, git: &Git) -> Result<()> {
        let checkout = git.run_here(["checkout", "--quiet", "--no-overwrite-ignore"]);
        match self.branch {
            Some(_) => checkout.args(["--ignore-other-worktrees", self.name(), "--"]),
            None => checkout.args(["--detach", &self.commit, "--"]),
        }
        .done()
    }

    /// Points HEAD here, and touches no file.
    pub fn point(&self, git: &Git) -> Result<()> {
        match &self.branch {
            Some(branch) => git.run(["symbolic-ref", "HEAD", branch]),
            None => git.run(["update-ref", "--no-deref", "HEAD", &self.commit]),
        }
        .done()
    }

    pub fn detached(commit: &str) -> Self {
        Self {
            commit: commit.to_owned(),
            branch: None,
        }
    }
}

/// Where the user left a tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StartingPoint {
    pub head: Head,
    /// By path from the top, each before those nested in it.
    submodules: Vec<(PathBuf, Head)>,
}

impl StartingPoint {
    pub fn of(git: &Git) -> Result<Self> {
        let mut home = Self {
            head: Head::of(git)?,
            submodules: Vec::new(),
        };
        home.note_submodules(git, git.root())?;
        Ok(home)
    }

    fn note_submodules(&mut self, parent: &Git, top: &Path) -> Result<()> {
        for submodule in submodules::list(parent)? {
            if let Some(git) = Git::of_tree(&parent.root().join(&submodule.path)) {
                let path = git.root().strip_prefix(top)?.to_owned();
                self.submodules.push((path, Head::of(&git)?));
                self.note_submodules(&git, top)?;
            }
        }
        Ok(())
    }

    pub fn submodule_paths(&self) -> impl Iterator<Item = &Path> {
        self.submodules.iter().map(|(path, _)| path.as_path())
    }

    pub fn restore_submodules(&self, top: &Git) -> Result<()> {
        for (path, head) in &self.submodules {
            if let Some(git) = Git::of_tree(&top.root().join(path)) {
                let restored = head.today(&git).check_out(&git);
                restored
                    .with_context(|| format!("cannot restore the submodule {}", path.display()))?;
            }
        }
        Ok(())
    }
}

/// Moves each submodule that the user has set up to the commit that the index names.
pub fn follow_submodules(parent: &Git) -> Result<()> {
    for submodule in submodules::list(parent)? {
        let Some(git) = Git::of_tree(&parent.root().join(&submodule.path)) else {
            continue;
        };
        let commit = &submodule.commit;
        if git.object_id("HEAD").as_ref() != Some(commit) {
            submodules::obtain(&git, commit, || submodule.url(parent));
            match Head::detached(commit).check_out(&git) {
                Err(error) if GitError::is_refusal(&error) => bail!(Untestable(format!(
                    "the submodule {} cannot move to {} ({error})",
                    submodule.path.display(),
                    short_id(commit)
                ))),
                moved => moved?,
            }
        }
        follow_submodules(&git)?;
    }
    Ok(())
}
