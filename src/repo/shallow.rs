//! Clones whose history is cut short.

use anyhow::{Context, Result};

use super::repository::Repo;

impl Repo {
    /// Whether the commit has parents that this clone lacks.
    pub fn is_shallow_boundary(&self, id: &str) -> bool {
        // A root commit is listed too when the depth reached exactly that far.
        self.shallow_commits().iter().any(|listed| listed == id) && {
            let commit = self.git.run(["cat-file", "commit", id]).lines();
            let commit = commit.unwrap_or_default();
            commit.get(1).is_none_or(|line| line.starts_with("parent "))
        }
    }

    /// The command that fetches the rest of the history.
    pub fn deepen_command(&self) -> String {
        format!("git {}", shell_words::join(self.deepen_arguments()))
    }

    pub fn deepen(&self) -> Result<()> {
        let fetch = self.git.run(self.deepen_arguments());
        let fetched = fetch.args(["--quiet", "--no-write-fetch-head"]).done();
        fetched.with_context(|| format!("`{}` failed", self.deepen_command()))
    }

    pub fn is_shallow(&self) -> bool {
        !self.shallow_commits().is_empty()
    }

    pub(super) fn shallow_commits(&self) -> Vec<String> {
        let list = std::fs::read_to_string(self.common_dir.join("shallow")).unwrap_or_default();
        list.lines().map(str::to_owned).collect()
    }

    fn deepen_arguments(&self) -> Vec<String> {
        let remotes = self.git.run(["remote"]).lines().unwrap_or_default();
        let has_origin = remotes.iter().any(|remote| remote == "origin");
        let remote = remotes.into_iter().next().filter(|_| !has_origin);
        let fetch = ["fetch", "--unshallow"].map(str::to_owned);
        fetch.into_iter().chain(remote).collect()
    }
}
