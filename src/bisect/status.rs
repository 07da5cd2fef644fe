//! Looking at the stored search, and dropping it: `status` and `reset`.

use anyhow::Result;

use super::by_hand::{prompt, standing};
use super::project::{Place, Typed};
use super::report::{Report, publish};
use super::result::assemble;
use super::session::Session;
use super::stored::Stored;
use crate::output::{Context, SCHEMA};
use crate::text::count;

pub(super) fn last_report(place: &Place, stored: &Stored) -> Result<Report> {
    assemble(
        &place.repo,
        stored,
        &mut Session::replay(&place.repo, stored, false)?,
    )
}

/// The result of the last search, as it stands.
pub fn current_report(context: &mut Context, typed: &Typed) -> Result<Report> {
    let place = Place::find(context, typed)?;
    last_report(&place, &place.read_current()?)
}

pub fn status(context: &mut Context, typed: &Typed) -> Result<u8> {
    let place = Place::find(context, typed)?;
    let stored = place.read_current()?;
    let mut session = Session::replay(&place.repo, &stored, stored.begin.by_hand)?;
    let report = standing(&place, &stored, &mut session)?;
    publish::print(context, &report);
    if context.json {
        return Ok(0);
    }
    if stored.begin.by_hand && report.next.is_some() {
        context.ui.print(&format!(
            "\n{}",
            prompt(&report, &stored, session.search.suspects_left())
        ));
    }
    if stored.runs().next().is_some() {
        context.ui.note(&format!(
            "\nThe output of each run is in {}",
            stored.dir.logs().display()
        ));
    }
    Ok(0)
}

/// Drops the current search, or `all` of them, and frees the worktrees.
pub fn reset(context: &mut Context, typed: &Typed, all: bool) -> Result<u8> {
    let place = Place::find(context, typed)?;
    let searches = if all {
        place.store.searches()
    } else {
        place.store.current().into_iter().collect()
    };
    let _lock = if searches.is_empty() {
        None
    } else {
        Some(place.store.lock()?)
    };
    if let Some(home) = place.repo.return_home()? {
        context.ui.note(&format!("Back on {home}."));
    }
    let mut work_dirs = vec![None, place.options.work_dir.clone()];
    let here = place
        .store
        .searches()
        .into_iter()
        .filter_map(|dir| Stored::read(dir).ok());
    work_dirs.extend(
        here.filter(|stored| stored.begin.home == place.repo.common_dir())
            .map(|stored| stored.begin.options.work_dir),
    );
    work_dirs.sort();
    work_dirs.dedup();
    let worktrees = work_dirs
        .iter()
        .map(|dir| place.repo.remove_worktrees(dir.as_deref()))
        .sum::<Result<usize>>()?;
    searches
        .iter()
        .try_for_each(|search| place.store.remove(search))?;
    if context.json {
        let result = serde_json::json!({ "schema": SCHEMA, "searches": searches.len(), "worktrees": worktrees });
        context.ui.print(&format!("{result}\n"));
    } else {
        let dropped = if searches.len() == 1 {
            "the search".into()
        } else {
            format!("{} searches", searches.len())
        };
        context.ui.note(&format!(
            "Dropped {dropped} and {}.",
            count(worktrees, "worktree")
        ));
    }
    Ok(0)
}
