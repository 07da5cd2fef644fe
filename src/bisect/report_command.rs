//! `report`: the last search again, in any format.

use anyhow::{Result, ensure};

use super::report::publish;
use super::{Typed, current_report};
use crate::output::{Context, Format, targets};

/// Prints the result, and writes the files that `--report` names. Those of `bisect.toml` are a
/// search's to write.
pub fn report(context: &mut Context, typed: &Typed, format: Option<Format>) -> Result<u8> {
    ensure!(
        !context.json || format.is_none_or(|format| format == Format::Json),
        "--json and --format ask for different formats; drop one, or write a file with --report"
    );
    context.json |= format == Some(Format::Json);
    targets::check_targets(&typed.flags)?;
    let report = current_report(context, typed)?;
    for path in typed.flags.report.iter().flatten() {
        targets::write_report(context, path, |format| report.render(format))?;
    }
    context.json &= format != Some(Format::Text);
    match format {
        None | Some(Format::Text) => publish::print(context, &report),
        Some(format) => context.ui.print(&report.render(format)),
    }
    Ok(0)
}
