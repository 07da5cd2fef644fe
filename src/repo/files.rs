//! Single files, in a commit and in the user's tree.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::git::Git;
use super::repository::Repo;
use crate::sys::paths::{Canonical, without_dots};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileStatus {
    /// Not in the user's tree, whether or not it exists.
    Outside,
    Untracked,
    Tracked,
    Ignored,
    Absent,
}

impl Repo {
    /// The bytes of a file as a commit stores it. `path` is relative to the top.
    pub fn file_at(&self, commit: &str, path: impl AsRef<Path>) -> Result<Option<Vec<u8>>> {
        let path = without_dots(path.as_ref());
        if let Some(library) = self.libgit2() {
            let tree = library.revparse_single(commit)?.peel_to_tree()?;
            let entry = tree.get_path(&path).ok();
            let blob = entry.filter(|entry| entry.kind() == Some(git2::ObjectType::Blob));
            let blob = blob.map(|blob| library.find_blob(blob.id())).transpose()?;
            return Ok(blob.map(|blob| blob.content().to_vec()));
        }
        if path.as_os_str().is_empty() || path.is_absolute() || path.starts_with("..") {
            return Ok(None);
        }
        let entry = self.git.run(["ls-tree", "--full-tree", commit, "--"]);
        let entry = entry.literal().arg(&path).text()?;
        match entry.split_whitespace().collect::<Vec<_>>()[..] {
            [_, "blob", id, ..] => self.git.run(["cat-file", "blob", id]).bytes().map(Some),
            _ => Ok(None),
        }
    }

    /// The files, from the top, that `to` has and `from` lacks or has otherwise.
    pub fn files_changed(&self, from: &str, to: &str) -> Result<Vec<PathBuf>> {
        let names = ["diff-tree", "-r", "-z", "--name-only", "--diff-filter=d"];
        self.git.run(names).args([from, to]).paths()
    }

    /// The files that were renamed between two commits: each later path, with the earlier one.
    pub fn renames(&self, from: &str, to: &str) -> Result<HashMap<PathBuf, PathBuf>> {
        let list = [
            "diff-tree",
            "-r",
            "-z",
            "--name-status",
            "-M",
            "--diff-filter=R",
        ];
        let fields = self.git.run(list).args([from, to]).paths()?;
        let pair = |record: &[PathBuf]| (record[2].clone(), record[1].clone());
        Ok(fields.chunks_exact(3).map(pair).collect())
    }

    /// Whether a remote's branch or a tag holds the commit.
    pub fn is_published(&self, id: &str) -> Result<bool> {
        let own = ["rev-list", "-1", id, "--not", "--remotes", "--tags", "--"];
        Ok(self.git.run(own).text()?.is_empty())
    }

    /// How git sees a path, which is absolute or relative to the user's subfolder.
    pub fn file_status(&self, path: impl AsRef<Path>) -> Result<FileStatus> {
        let Some(path) = self.path_from_top(path.as_ref()) else {
            return Ok(FileStatus::Outside);
        };
        // A file in a submodule is that repository's to judge.
        let path = self.git.root().join(path);
        let folders = path.ancestors().skip(1);
        let folders = folders.take_while(|&folder| folder != self.git.root());
        let is_tracked = |git: &Git, path: &Path| -> Result<bool> {
            let listed = git.run(["ls-files", "-z", "--"]).literal().arg(path);
            Ok(!listed.bytes()?.is_empty())
        };
        let nested = Vec::from_iter(folders.filter_map(Git::of_tree));
        let git = match nested.last() {
            Some(outermost) if is_tracked(&self.git, outermost.root()).unwrap_or(false) => {
                &nested[0]
            }
            _ => &self.git,
        };

        let mut relative = OsString::from("./");
        relative.push(path.strip_prefix(git.root())?);
        let ignored = git.run(["check-ignore", "--quiet", "--"]).arg(&relative);
        Ok(if is_tracked(git, &path)? {
            FileStatus::Tracked
        } else if path.symlink_metadata().is_err() {
            FileStatus::Absent
        } else if ignored.answer()?.is_some() {
            FileStatus::Ignored
        } else {
            FileStatus::Untracked
        })
    }

    /// Makes a path that the user typed relative to the top; `None` if it is outside the tree.
    pub fn path_from_top(&self, path: &Path) -> Option<PathBuf> {
        let path = without_dots(&self.user_folder().join(path));
        // Links to folders are followed; the file itself may be a link, or not exist.
        let real = path.ancestors().skip(1).find_map(|folder| {
            let rest = path.strip_prefix(folder).ok()?;
            Some(folder.canonical().ok()?.join(rest))
        })?;
        let relative = real.strip_prefix(self.top()?).ok()?;
        (!relative.starts_with(".git")).then(|| relative.to_owned())
    }
}
