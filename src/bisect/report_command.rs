//! `report`: the last search again, in any format.

use anyhow::{Result, ensure};

use super::report::publish;
use super::status::current_report;
use crate::config::Options;
use crate::output::{Context, Format, targets};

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
    let report = current_report(context, flags)?;
    for path in &typed.output.report {
        targets::write_report(context, path, |format| report.render(format))?;
    }
    context.json &= format != Some(Format::Text);
    match format {
        None | Some(Format::Text) => publish::print(context, &report),
        Some(format) => context.ui.print(&report.render(format)),
    }
    Ok(0)
}
