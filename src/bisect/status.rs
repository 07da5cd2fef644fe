//! Looking at the stored search.

use anyhow::Result;

use super::by_hand::{prompt, standing};
use super::project::Project;
use super::report::{Report, publish};
use super::result::assemble;
use super::session::Session;
use super::stored::Stored;
use crate::config::Options;
use crate::output::Context;

pub(super) fn last_report(project: &Project, stored: &Stored) -> Result<Report> {
    assemble(
        &project.repo,
        stored,
        &mut Session::replay(&project.repo, stored, false)?,
    )
}

/// The result of the last search, as it stands.
pub fn current_report(context: &mut Context, flags: &Options) -> Result<Report> {
    let project = Project::find(context, flags)?;
    last_report(&project, &project.read_current()?)
}

pub fn status(context: &mut Context, flags: &Options) -> Result<u8> {
    let project = Project::find(context, flags)?;
    let stored = project.read_current()?;
    let mut session = Session::replay(&project.repo, &stored, stored.begin.by_hand)?;
    let report = standing(&project, &stored, &mut session)?;
    publish::print(context, &report);
    if context.json {
        return Ok(0);
    }
    if stored.begin.by_hand && report.next.is_some() {
        context
            .ui
            .print(&format!("\n{}", prompt(&report, &stored, &mut session)));
    }
    if stored.runs().next().is_some() {
        context.ui.note(&format!(
            "\nThe output of each run is in {}",
            stored.dir.logs().display()
        ));
    }
    Ok(0)
}
