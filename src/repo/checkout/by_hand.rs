//! Checkouts for a search by hand. Like git's, they carry edits along, and HEAD stays where it was
//! put until the search ends.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::head::{Head, StartingPoint, follow_submodules};
use super::recovery::{load, save};
use crate::repo::repository::Repo;
use crate::sys::files::remove_all;
use crate::text::short_id;

impl Repo {
    /// Checks out a commit in the user's tree. The first call notes where to return to.
    pub fn switch_by_hand(&self, commit: &str) -> Result<()> {
        self.top()
            .context("a bare repository has no tree to check out in. Add --no-checkout")?;
        let here = StartingPoint::of(&self.git)?;
        // On a branch, the user has come back by themselves, and that is home now.
        if here.head.branch.is_some() || !self.starting_point_file().exists() {
            save(&self.starting_point_file(), &here)?;
        }
        save(&self.asked_file(), &commit)?;
        let switched = Head::detached(commit).check_out(&self.git);
        switched
            .and_then(|()| follow_submodules(&self.git))
            .with_context(|| format!("cannot check out {}", short_id(commit)))
    }

    /// Ends a search by hand. Returns the name of the place that HEAD went back to, if it moved.
    pub fn return_home(&self) -> Result<Option<String>> {
        let Some(home) = load::<StartingPoint>(&self.starting_point_file())? else {
            return Ok(None);
        };
        let head = home.head.today(&self.git);
        let is_away = Head::of(&self.git)?.branch.is_none();
        if is_away {
            let returned = head.check_out(&self.git);
            returned.with_context(|| format!("cannot return to {}", head.name()))?;
            home.restore_submodules(&self.git)?;
        }
        remove_all(&self.starting_point_file())?;
        remove_all(&self.asked_file())?;
        Ok(is_away.then(|| head.name().to_owned()))
    }

    /// The commit that the user was at, while HEAD is the one that a search by hand has asked for.
    pub fn home_by_hand(&self) -> Option<String> {
        let asked = load::<String>(&self.asked_file()).ok()??;
        let head = Head::of(&self.git).ok()?;
        self.home().filter(|_| head.commit == asked)
    }

    /// The new end of a search by hand or of a `git bisect`, while HEAD is the commit that it has asked for.
    pub fn end_of_search_in_tree(&self) -> Option<String> {
        let (head, asked) = (
            Head::of(&self.git).ok()?,
            self.git.object_id("BISECT_EXPECTED_REV"),
        );
        if head.branch.is_none() && asked == Some(head.commit) {
            return self.bisect_session().ok()??.bad;
        }
        self.home_by_hand()
    }

    /// Where a search by hand began, unless HEAD is on a branch again.
    fn home(&self) -> Option<String> {
        let home = load::<StartingPoint>(&self.starting_point_file()).ok()??;
        let is_away = Head::of(&self.git).ok()?.branch.is_none();
        is_away.then(|| home.head.today(&self.git).commit)
    }

    /// Whether the tree shows the commit that some search has asked for, and not the user's own work.
    pub fn is_mid_search(&self) -> bool {
        self.is_bisecting() || self.home_by_hand().is_some()
    }

    /// A warning if HEAD is a commit that was made during a search by hand, and that no ref holds.
    pub fn about_leaving_head(&self) -> Option<String> {
        let own = [
            "rev-list",
            "-1",
            "HEAD",
            "--not",
            "--branches",
            "--tags",
            "--remotes",
            &self.home()?,
            "--",
        ];
        let id = self.git.run(own).text().ok().filter(|id| !id.is_empty())?;
        Some(format!(
            "no branch holds the commit {0}, which is left behind. `git branch NAME {0}` keeps it",
            short_id(&id)
        ))
    }

    fn asked_file(&self) -> PathBuf {
        self.tree_state().join("asked.json")
    }

    fn starting_point_file(&self) -> PathBuf {
        self.tree_state().join("by-hand.json")
    }
}
