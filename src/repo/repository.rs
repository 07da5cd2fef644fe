//! Finding the user's repository, and choosing what reads it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::folders::entries;
use super::git::{self, Git};
use crate::sys::paths::Canonical;
use crate::sys::permissions::is_executable;

/// The user's repository. Commit ids are full and in lower-case hex.
#[derive(Clone, Debug)]
pub struct Repo {
    pub(super) git: Git,
    pub(super) prefix: PathBuf,
    pub(super) common_dir: PathBuf,
    pub(super) libgit2_reads: bool,
}

impl Repo {
    /// The repository that git would use in the current folder.
    pub fn discover() -> Result<Self> {
        Self::open(&std::env::current_dir().context("cannot read the current folder")?)
    }

    /// The repository that git would use in `folder`.
    pub fn open(folder: &Path) -> Result<Self> {
        git::check_version(folder)?;
        let ask = |question: &str| {
            git::discovering(folder)
                .args(["rev-parse", "--path-format=absolute", question])
                .path()
        };
        let git_dir = match ask("--git-dir") {
            Err(error) if error.to_string().contains("not a git repository") => bail!(
                "{} is not in a git repository. Go to one, or name it with -C",
                folder.display()
            ),
            git_dir => git_dir?,
        };
        let common_dir = ask("--git-common-dir")?;
        let top = ask("--show-toplevel").ok();
        let prefix = top
            .as_ref()
            .and_then(|top| Some(folder.canonical().ok()?.strip_prefix(top).ok()?.into()))
            .unwrap_or_default();
        Ok(Self {
            libgit2_reads: libgit2_reads_rightly(&git_dir, &common_dir),
            git: Git::new(git_dir, top),
            prefix,
            common_dir,
        })
    }

    /// The top of the user's tree; `None` in a bare repository.
    pub fn top(&self) -> Option<&Path> {
        self.git.tree()
    }

    /// The subfolder that the user stood in, relative to the top.
    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// The git folder that all worktrees of the repository share.
    pub fn common_dir(&self) -> &Path {
        &self.common_dir
    }

    /// The address of the remote that the current branch follows, else of `origin`, else of any.
    pub fn remote_url(&self) -> Option<String> {
        let url = |remote: &[&str]| self.git.run(["ls-remote", "--get-url"]).args(remote).text();
        url(&[]).ok().or_else(|| {
            let remotes = self.git.run(["remote"]).lines().ok()?;
            url(&[remotes.first()?]).ok()
        })
    }

    /// Whether the user has a hook for `event`, as a file or in git's configuration.
    pub fn has_hook(&self, event: &str) -> bool {
        // Our other calls turn the folder of hooks off.
        let ask = || git::discovering(self.git.root()).env("GIT_DIR", self.git.dir());
        let file = ask().args(["rev-parse", "--path-format=absolute", "--git-path"]);
        let file = file.arg(format!("hooks/{event}")).path();
        let defined = ask().args(["config", "--fixed-value", "--get-regexp"]);
        file.is_ok_and(|file| file.metadata().is_ok_and(|found| is_executable(&found)))
            || defined.args([git::HOOK_EVENTS, event]).done().is_ok()
    }

    /// libgit2's view, if it can be trusted. It is opened anew each time, so that it never holds
    /// on to memory or to refs that have moved.
    pub(super) fn libgit2(&self) -> Option<git2::Repository> {
        self.libgit2_reads
            .then(|| git2::Repository::open(self.git.dir()).ok())?
    }

    /// Where the user stood.
    pub(super) fn user_folder(&self) -> PathBuf {
        self.top().unwrap_or(self.git.dir()).join(&self.prefix)
    }
}

/// Whether libgit2 sees the same history as git. It cannot open some repositories at all
/// (reftable, SHA-256, another owner), and opens others only to misread them.
fn libgit2_reads_rightly(git_dir: &Path, common_dir: &Path) -> bool {
    const REDIRECTIONS: [&str; 7] = [
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_GRAFT_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_REPLACE_REF_BASE",
        "GIT_SHALLOW_FILE",
    ];
    let redirected = REDIRECTIONS
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    let grafted = ["shallow", "info/grafts"]
        .iter()
        .any(|file| common_dir.join(file).exists());
    !(redirected || grafted || is_partial_clone(common_dir))
        && git2::Repository::open(git_dir).is_ok_and(|library| {
            let replacements = library.references_glob("refs/replace/*");
            replacements.is_ok_and(|mut refs| refs.next().is_none())
        })
}

pub(super) fn is_partial_clone(common_dir: &Path) -> bool {
    entries(&common_dir.join("objects/pack"))
        .any(|file| file.extension().is_some_and(|end| end == "promisor"))
}
