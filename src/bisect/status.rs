//! Looking at the stored search.

use anyhow::Result;

use super::by_hand::{prompt, standing};
use super::live_search::LiveSearch;
use super::project::Project;
use super::report::{Report, publish};
use super::result;
use super::stored::Stored;
use crate::config::Options;
use crate::output::Context;

pub(super) fn last_report(project: &Project, stored: &Stored) -> Result<Report> {
    result::last_report(&project.repo, stored)
}

/// The result of the last search, as it stands.
pub fn current_report(context: &mut Context, flags: &Options) -> Result<Report> {
    let project = Project::find(context, flags)?;
    last_report(&project, &project.read_current()?)
}

pub fn status(context: &mut Context, flags: &Options) -> Result<u8> {
    let project = Project::find(context, flags)?;
    let stored = project.read_current()?;
    if stored.is_finished() {
        publish::print(context, &last_report(&project, &stored)?);
    } else {
        print_standing(context, &project, &stored)?;
    }
    if !context.json && stored.runs().next().is_some() {
        context.ui.note(&format!(
            "\nThe output of each run is in {}",
            stored.dir.logs().display()
        ));
    }
    Ok(0)
}

fn print_standing(context: &mut Context, project: &Project, stored: &Stored) -> Result<()> {
    let mut live = if stored.begin.by_hand {
        LiveSearch::replay_for_a_person(&project.repo, stored)?
    } else {
        LiveSearch::replay(&project.repo, stored)?
    };
    let report = standing(project, stored, &mut live)?;
    publish::print(context, &report);
    if !context.json && stored.begin.by_hand && report.next.is_some() {
        let prompt = prompt(&report, stored, &mut live);
        context.ui.print(&format!("\n{prompt}"));
    }
    Ok(())
}
