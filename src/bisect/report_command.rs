//! `report`: the last search again, in any format.

use anyhow::{Result, ensure};

use super::project::Place;
use super::question::last_report;
use super::status::current_report;
use super::stored::Stored;
use crate::config::Options;
use crate::output::{Context, Format, Render, targets};

/// Prints the result, and writes the files that `--report` names. Those of `bisect.toml` are a
/// search's to write.
pub fn report(context: &mut Context, flags: &Options, format: Option<Format>) -> Result<u8> {
    ensure!(
        !context.json || format.is_none_or(|format| format == Format::Json),
        "--json and --format ask for different formats; drop one, or write a file with --report"
    );
    context.json |= format == Some(Format::Json);
    let typed = flags.settings()?;
    targets::check_targets(&typed)?;
    let place = Place::find(context, flags)?;
    let report = match place.chosen_question()? {
        Some(dir) => last_report(&place, &Stored::read(dir)?)?,
        None => current_report(context, flags)?,
    };
    for path in &typed.output.report {
        context.write_report(&report, path, Format::of_path(path)?)?;
    }
    context.json &= format != Some(Format::Text);
    match format {
        None | Some(Format::Text) => context.print_result(&report),
        Some(format) => context.ui.print(&report.render(format)),
    }
    Ok(0)
}
