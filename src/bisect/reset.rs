//! `reset`: dropping stored searches, and freeing what they used.

use std::collections::BTreeSet;

use anyhow::Result;

use super::project::Project;
use super::stored::Stored;
use crate::config::{Options, Settings};
use crate::journal::Store;
use crate::output::{Context, SCHEMA};
use crate::repo::Repo;
use crate::repo::transfer::remove_mirrors;
use crate::sys::machine::cache_dir;
use crate::sys::scratch;
use crate::text::count;
use crate::workers::launched::forget;

#[derive(Default)]
struct Dropped {
    searches: usize,
    worktrees: usize,
    /// Reductions, and the runs of `flaky` and `polluter`.
    others: usize,
    unfinished_kept: usize,
}

/// Drops the current search, or `all` of them, and frees the worktrees and the workers' copies.
pub fn reset(context: &mut Context, flags: &Options, all: bool) -> Result<u8> {
    let mut dropped = Dropped::default();
    scratch::remove_abandoned();
    if Repo::discover().is_ok() {
        let project = Project::find(context, flags)?;
        reset_project(context, &project, all, &mut dropped)?;
        drop_others(&project.store, all, &mut dropped)?;
    } else {
        // Outside a repository, reductions are stored in the cache.
        let store = Store::new(flags.settings()?.state.state_dir.unwrap_or_else(cache_dir));
        if store.nested().is_empty() {
            Repo::discover()?;
        }
        drop_others(&store, all, &mut dropped)?;
    }
    dropped.tell(context);
    Ok(0)
}

fn reset_project(
    context: &mut Context,
    project: &Project,
    all: bool,
    dropped: &mut Dropped,
) -> Result<()> {
    let Project { repo, store, .. } = project;
    let searches = match all {
        true => store.searches(),
        false => project.chosen()?.into_iter().collect(),
    };
    let _lock = (!searches.is_empty()).then(|| store.lock()).transpose()?;
    if let Some(place) = repo.return_home()? {
        context.ui.note(&format!("Back on {place}."));
    }
    let stored = store.searches().into_iter().flat_map(Stored::read);
    let ours = stored.filter(|stored| stored.begin.home == repo.common_dir());
    let ours: Vec<Stored> = ours.collect();
    let ending = ours.iter().filter(|stored| searches.contains(&stored.dir));
    remove_remote_copies(context, repo, ending.map(|stored| &stored.settings));
    let used = ours.iter().map(|stored| &stored.settings);
    let used = used.chain([&project.settings]);
    let work_dirs = used.map(|settings| settings.state.work_dir.as_deref());
    for work_dir in work_dirs.chain([None]).collect::<BTreeSet<_>>() {
        dropped.worktrees += repo.remove_worktrees(work_dir)?;
        dropped.worktrees += remove_mirrors(&repo.mirror_names(), work_dir)?;
    }
    dropped.searches = searches.len();
    searches.iter().try_for_each(|search| store.remove(search))
}

/// Starts a worker through each launcher that was `used`. One that cannot be reached costs a warning.
fn remove_remote_copies<'a>(
    context: &mut Context,
    repo: &Repo,
    used: impl Iterator<Item = &'a Settings>,
) {
    let places = used.flat_map(|settings| {
        let program = settings.running.worker_program.as_deref();
        let work_dir = settings.state.work_dir.as_deref();
        let launchers = settings.running.launcher.iter();
        launchers.map(move |launcher| (launcher, program, work_dir))
    });
    for (launcher, program, work_dir) in places.collect::<BTreeSet<_>>() {
        let doing = format!("Removing the copies of the repository behind `{launcher}`");
        context.ui.activity(&doing);
        if let Err(error) = forget(launcher, program, &repo.mirror_names(), work_dir) {
            context.ui.warn(&format!(
                "the copies of the repository behind `{launcher}` stay. To free the space, delete \
                 `workers` in that machine's cache folder or --work-dir. The cause: {error:#}"
            ));
        }
    }
}

/// The same command would go on with an unfinished one, so only `all` drops those.
fn drop_others(store: &Store, all: bool, dropped: &mut Dropped) -> Result<()> {
    for other in store.nested() {
        if !all
            && other
                .current()
                .is_some_and(|dir| !dir.finished_mark().exists())
        {
            dropped.unfinished_kept += 1;
        } else {
            dropped.others += usize::from(other.remove_whole()?);
        }
    }
    Ok(())
}

impl Dropped {
    fn tell(&self, context: &mut Context) {
        if context.json {
            let result = serde_json::json!({
                "schema": SCHEMA,
                "searches": self.searches,
                "worktrees": self.worktrees,
                "others": self.others,
            });
            return context.ui.print(&format!("{result}\n"));
        }
        let mut what = match self.searches {
            1 => "the search".into(),
            searches => format!("{searches} searches"),
        };
        if self.others > 0 {
            what += &format!(", the runs of {}", count(self.others, "other command"));
        }
        let mut note = format!("Dropped {what} and {}.", count(self.worktrees, "worktree"));
        if self.unfinished_kept > 0 {
            let kept = count(self.unfinished_kept, "unfinished command");
            note += &format!(" Kept the runs of {kept}, which `git culprit reset --all` drops.");
        }
        context.ui.note(&note);
    }
}
