//! `report`: the last search again, in any format.

use anyhow::{Result, ensure};

use super::bisect::{Typed, current_report};
use super::{Context, publish};
use crate::report::Format;

/// Prints the result, and writes the files that `--report` names. Those of `bisect.toml` are a
/// search's to write.
pub fn report(context: &mut Context, typed: &Typed, format: Option<Format>) -> Result<u8> {
    ensure!(
        !context.json || format.is_none_or(|format| format == Format::Json),
        "--json and --format ask for different formats; drop one, or write a file with --report"
    );
    context.json |= format == Some(Format::Json);
    publish::check_targets(&typed.flags)?;
    let report = current_report(context, typed)?;
    for path in typed.flags.report.iter().flatten() {
        publish::write_report(context, path, |format| format.render(&report))?;
    }
    context.json &= format != Some(Format::Text);
    match format {
        None | Some(Format::Text) => publish::print(context, &report),
        Some(format) => context.ui.print(&format.render(&report)),
    }
    Ok(0)
}
