//! `reset`: dropping stored searches, and freeing what they used.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::project::{Place, resolving_folder};
use super::stored::Stored;
use crate::config::{Options, Settings};
use crate::journal::{SearchDir, Store};
use crate::output::{Context, SCHEMA, json};
use crate::repo::Repo;
use crate::repo::transfer::remove_mirrors;
use crate::sys::files::remove_all;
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
    let place = Place::find(context, flags)?;
    let searches = if all {
        place.store.searches()
    } else {
        Vec::from_iter(place.chosen()?)
    };
    // Outside a repository, reductions are stored in the cache.
    let cache = Store::new(
        place
            .settings
            .state
            .state_dir
            .clone()
            .unwrap_or_else(cache_dir),
    );
    let _lock = (!searches.is_empty())
        .then(|| place.store.lock())
        .transpose()?;
    match &place.repo {
        Ok(repo) => {
            free_checkouts(context, &place, repo, &searches, &mut dropped)?;
            drop_others(&place.store, all, &mut dropped)?;
        }
        Err(error) if searches.is_empty() && cache.nested().is_empty() => bail!("{error:#}"),
        Err(_) => {
            if let Ok(copy) = Repo::open_copy(&Place::copy_folder()?) {
                free_checkouts(context, &place, &copy, &searches, &mut dropped)?;
            }
            drop_others(&cache, all, &mut dropped)?;
        }
    }
    dropped.searches = searches.len();
    for search in &searches {
        place.store.remove(search)?;
    }
    if place.repo.is_err() && place.store.searches().is_empty() {
        remove_all(&Place::copy_folder()?)?;
    }
    dropped.tell(context);
    Ok(0)
}

/// Gives the user's tree back, and removes the worktrees and the copies that `ending` searches sent
/// to other machines.
fn free_checkouts(
    context: &mut Context,
    place: &Place,
    repo: &Repo,
    ending: &[SearchDir],
    dropped: &mut Dropped,
) -> Result<()> {
    let staying = place.store.current().filter(|dir| !ending.contains(dir));
    if !staying.is_some_and(|dir| Stored::read(dir).is_ok_and(|it| it.begin.by_hand)) {
        super::by_hand::come_home(context, repo)?;
    }
    let stored = place.store.searches().into_iter().flat_map(Stored::read);
    let (ours, others): (Vec<_>, Vec<_>) =
        stored.partition(|stored| stored.begin.home == place.home());
    for former in others
        .iter()
        .map(|stored| &stored.begin.home)
        .filter(|home| !home.exists())
    {
        dropped.worktrees += repo.remove_former_worktrees(former)?;
    }
    let ending = ours.iter().filter(|stored| ending.contains(&stored.dir));
    remove_remote_copies(context, repo, ending.map(|stored| &stored.settings));
    let used = ours.iter().map(|stored| &stored.settings);
    let used = used.chain([&place.settings]);
    let work_dirs = used.map(|settings| settings.state.work_dir.as_deref());
    let resolving = resolving_folder();
    for work_dir in BTreeSet::from_iter(work_dirs.chain([None, Some(&*resolving)])) {
        dropped.worktrees += repo.remove_worktrees(work_dir)?;
        dropped.worktrees += remove_mirrors(&repo.mirror_names(), work_dir)?;
    }
    Ok(())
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
            return context.ui.print(&json::line(&result));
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
