//! Commits that we make ourselves, so that a search can test what is not a commit: a line of a list,
//! or a project with another lock file or another commit of a submodule.
//!
//! No ref points at them and no index is changed. Their author and date are fixed, so the same
//! content always gets the same id.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::git::{Call, Git};
use super::repository::Repo;
use crate::sys::files::remove_all;
use crate::sys::paths::{self, Canonical};
use crate::sys::permissions::create_private_folder;
use crate::sys::scratch::Scratch;

const FILE_MODE: &str = "100644";
const SUBMODULE_MODE: &str = "160000";

/// What a commit has at one path.
#[derive(Clone, Debug, PartialEq)]
pub struct TreeEntry {
    pub path: PathBuf,
    /// All zeros where the commit has nothing.
    mode: String,
    pub id: String,
}

impl TreeEntry {
    pub fn submodule(path: &Path, commit: &str) -> Self {
        Self {
            path: path.into(),
            mode: SUBMODULE_MODE.into(),
            id: commit.into(),
        }
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE_MODE
    }
}

impl Repo {
    /// Makes a repository at `folder` with a line of `length` commits that mean nothing.
    pub fn create_line(folder: &Path, length: usize) -> Result<Self> {
        remove_all(folder)?;
        create_private_folder(folder)?;
        let repo = Self::own(folder.canonical()?, None);
        repo.git.run(["init", "--quiet", "--template="]).done()?;
        let mut stream = String::new();
        for number in 0..length {
            // The trees differ, since commits with one tree would share their runs.
            write!(
                stream,
                "commit refs/heads/line\ncommitter <> {number} +0000\ndata 0\n\
                 M {FILE_MODE} inline number\ndata <<END\n{number}\nEND\n"
            )?;
        }
        let import = repo.git.run(["fast-import", "--quiet"]);
        import.input(stream).done()?;
        Ok(repo)
    }

    /// The repository that [`Self::create_line`] made, and its commits, oldest first.
    pub fn open_line(folder: &Path) -> Result<(Self, Vec<String>)> {
        let repo = Self::own(folder.canonical()?, None);
        let list = repo.git.run(["rev-list", "--reverse", "refs/heads/line"]);
        Ok((repo, list.lines()?))
    }

    /// Makes `copy` a repository whose HEAD and tree hold the files of `folder`, which is none.
    pub fn create_copy(folder: &Path, copy: &Path, left_out: &[String]) -> Result<Self> {
        create_private_folder(copy)?;
        let repo = Self::open_copy(copy)?;
        repo.git.run(["init", "--quiet", "--template="]).done()?;
        let original = Self::own(repo.common_dir.clone(), Some(folder.into()));
        let commit = original.snapshot(left_out)?;
        let checkout = ["checkout", "--quiet", "--force", "--detach", &commit];
        repo.git.run(checkout).done()?;
        Ok(repo)
    }

    /// The repository that [`Self::create_copy`] made.
    pub fn open_copy(copy: &Path) -> Result<Self> {
        let top = copy.canonical()?;
        Ok(Self::own(top.join(".git"), Some(top)))
    }

    /// The user's clone of the submodule at `path`, if they have one.
    pub fn submodule(&self, path: &Path) -> Option<Self> {
        let git = Git::of_tree(&self.top()?.join(path))?;
        let ask = git.run(["rev-parse", "--path-format=absolute", "--git-common-dir"]);
        Some(Self {
            common_dir: ask.path().ok()?,
            ..Self::own(git.dir().into(), git.tree().map(Into::into))
        })
    }

    /// A repository that the user's `GIT_DIR` and the like do not speak of.
    fn own(git_dir: PathBuf, top: Option<PathBuf>) -> Self {
        Self {
            git: Git::new(git_dir.clone(), top),
            prefix: PathBuf::new(),
            common_dir: git_dir,
            libgit2_reads: false,
        }
    }

    /// The old and the new entry of each path that both commits have, and that differs.
    pub fn modified_entries(&self, from: &str, to: &str) -> Result<Vec<[TreeEntry; 2]>> {
        let diff = self.git.run(["diff-tree", "-r", "-z", "--diff-filter=M"]);
        let records = diff
            .args(["--ignore-submodules=none", from, to])
            .records()?;
        let mut modified = Vec::new();
        for pair in records.chunks_exact(2) {
            let fields = String::from_utf8_lossy(&pair[0]);
            let fields: Vec<&str> = fields.trim_start_matches(':').split(' ').collect();
            modified.push([0, 1].map(|side| TreeEntry {
                path: paths::from_bytes(&pair[1]),
                mode: fields[side].into(),
                id: fields[side + 2].into(),
            }));
        }
        Ok(modified)
    }

    /// Stores `text`, to be given to [`Self::commit_with`] as the file at `path`.
    pub fn store_file(&self, path: &Path, text: &str) -> Result<TreeEntry> {
        let store = self.git.run(["hash-object", "-w", "--stdin"]);
        Ok(TreeEntry {
            path: path.into(),
            mode: FILE_MODE.into(),
            id: store.input(text).text()?,
        })
    }

    /// A child of `base` that has these entries, and is otherwise the same.
    pub fn commit_with(&self, base: &str, entries: &[TreeEntry]) -> Result<String> {
        let index = Scratch::new()?;
        self.with_index(&index, ["read-tree", base]).done()?;
        let mut input = Vec::new();
        for TreeEntry { path, mode, id } in entries {
            input.extend(format!("{mode} {id}\t").bytes());
            input.extend(paths::to_bytes(path).iter());
            input.push(0);
        }
        let update = self.with_index(&index, ["update-index", "-z", "--index-info"]);
        update.input(input).done()?;
        self.commit_index(&index, Some(base))
    }

    /// A child of HEAD with the files of the tree as they are now, less those that git ignores.
    /// `left_out` holds more patterns to ignore.
    pub fn snapshot(&self, left_out: &[String]) -> Result<String> {
        let (index, head) = (Scratch::new()?, self.git.object_id("HEAD"));
        // The user's index knows which files are unchanged, and which a sparse checkout leaves out.
        let _ = std::fs::copy(self.git.dir().join("index"), index.path().join("index"));
        self.with_index(&index, ["add", "--update"]).done()?;
        let exclusions = left_out
            .iter()
            .map(|pattern| format!("--exclude={pattern}"));
        let untracked = ["ls-files", "-z", "--others", "--exclude-standard"];
        let untracked = self.with_index(&index, untracked).args(exclusions);
        let add = self.with_index(&index, ["update-index", "--add", "-z", "--stdin"]);
        add.input(untracked.bytes()?).done()?;
        self.commit_index(&index, head.as_deref())
    }

    fn with_index<const N: usize>(&self, folder: &Scratch, arguments: [&str; N]) -> Call {
        let call = self.git.run(["-c", "core.splitIndex=false"]);
        let index = folder.path().join("index");
        call.args(arguments).env("GIT_INDEX_FILE", index)
    }

    fn commit_index(&self, index: &Scratch, parent: Option<&str>) -> Result<String> {
        // A partial clone lacks the files that nothing has needed yet.
        let tree = self.with_index(index, ["write-tree", "--missing-ok"]);
        let mut commit = self.git.run(["commit-tree", "--no-gpg-sign", "-m", ""]);
        for role in ["AUTHOR", "COMMITTER"] {
            commit = commit
                .env(&format!("GIT_{role}_NAME"), "git-culprit")
                .env(&format!("GIT_{role}_EMAIL"), "git-culprit@invalid")
                .env(&format!("GIT_{role}_DATE"), "1700000000 +0000");
        }
        let parent = parent.into_iter().flat_map(|id| ["-p", id]);
        let commit = commit.args(parent).arg(tree.text()?).text();
        commit.context("cannot store a commit to test")
    }
}
