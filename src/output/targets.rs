//! The files that results are written to.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use rustix::fs::Access;

use super::{Context, Format};
use crate::config::Settings;
use crate::sys::files::write_atomically;

/// Refuses an output file that could not be written, before any run is spent.
pub fn check_targets(settings: &Settings) -> Result<()> {
    for path in settings.output.report.iter() {
        Format::of_path(path)?;
    }
    let mut reports: Vec<PathBuf> = Vec::new();
    for path in settings.output.report.iter() {
        check_writable(path)?;
        reports.push(std::path::absolute(path)?);
    }
    for path in settings
        .output
        .events
        .iter()
        .chain(&settings.output.otlp_file)
    {
        check_writable(path)?;
        let absolute = std::path::absolute(path)?;
        ensure!(
            !reports.contains(&absolute) || absolute.starts_with("/dev"),
            "{} is named for two outputs; give each a file of its own",
            path.display()
        );
        reports.push(absolute);
    }
    Ok(())
}

/// Checks that `path`, and any folders that it needs, can be written. It changes nothing.
pub fn check_writable(path: &Path) -> Result<()> {
    let check = || {
        let path = std::path::absolute(path)?;
        let names_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        ensure!(
            !path.is_dir() && !names_folder,
            "it is a folder; name a file"
        );
        let existing = path
            .ancestors()
            .find(|place| place.exists())
            .unwrap_or(&path);
        ensure!(
            existing == path || existing.is_dir(),
            "{} is not a folder",
            existing.display()
        );
        rustix::fs::access(existing, Access::WRITE_OK)?;
        Ok(())
    };
    check().with_context(|| format!("cannot write {}", path.display()))
}

/// Writes every `--report` file of any kind of result, and warns of those that fail.
pub fn write_reports(
    context: &mut Context,
    settings: &Settings,
    render: impl Fn(Format) -> String,
) {
    for path in settings.output.report.iter() {
        if let Err(error) = write_report(context, path, &render) {
            context.ui.warn(&format!("{error:#}"));
        }
    }
}

pub fn write_report(
    context: &mut Context,
    path: &Path,
    render: impl Fn(Format) -> String,
) -> Result<()> {
    write_atomically(path, render(Format::of_path(path)?).as_bytes())?;
    context.ui.note(&format!("Wrote {}", path.display()));
    Ok(())
}
