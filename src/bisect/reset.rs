//! `reset`: dropping stored searches, and freeing what they used.

use anyhow::Result;

use super::project::Project;
use super::stored::Stored;
use crate::config::Options;
use crate::output::{Context, SCHEMA};
use crate::text::count;

/// Drops the current search, or `all` of them, and frees the worktrees.
pub fn reset(context: &mut Context, flags: &Options, all: bool) -> Result<u8> {
    let project = Project::find(context, flags)?;
    let searches = if all {
        project.store.searches()
    } else {
        project.store.current().into_iter().collect()
    };
    let _lock = if searches.is_empty() {
        None
    } else {
        Some(project.store.lock()?)
    };
    if let Some(home) = project.repo.return_home()? {
        context.ui.note(&format!("Back on {home}."));
    }
    let mut work_dirs = vec![None, project.settings.state.work_dir.clone()];
    let here = project
        .store
        .searches()
        .into_iter()
        .filter_map(|dir| Stored::read(dir).ok());
    work_dirs.extend(
        here.filter(|stored| stored.begin.home == project.repo.common_dir())
            .map(|stored| stored.settings.state.work_dir),
    );
    work_dirs.sort();
    work_dirs.dedup();
    let worktrees = work_dirs
        .iter()
        .map(|dir| project.repo.remove_worktrees(dir.as_deref()))
        .sum::<Result<usize>>()?;
    searches
        .iter()
        .try_for_each(|search| project.store.remove(search))?;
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
