//! Handing a result over: to standard output, to report files, and to GitHub Actions.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use rustix::fs::Access;

use super::Context;
use crate::config::Options;
use crate::journal::write_atomically;
use crate::report::{Format, Report, github, json, markdown, text};

/// Refuses an output file that could not be written, before any run is spent.
pub fn check_targets(options: &Options) -> Result<()> {
    for path in options.report.iter().flatten() {
        Format::of_path(path)?;
    }
    let mut reports: Vec<PathBuf> = Vec::new();
    for path in options.report.iter().flatten() {
        check_writable(path)?;
        reports.push(std::path::absolute(path)?);
    }
    for path in options.events.iter().chain(&options.otlp_file) {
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

/// Prints the result of a search and writes its reports. A file that cannot be written costs a
/// warning: the verdict and its exit status stand.
pub fn publish(context: &mut Context, report: &Report, options: &Options) -> Result<()> {
    print(context, report);
    write_reports(context, options, |format| format.render(report));
    if std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        tell_github(context, report);
    }
    Ok(())
}

/// Prints the result as text, or as JSON if that was asked for.
pub fn print(context: &mut Context, report: &Report) {
    if context.json {
        context.ui.print(&json::render(report));
    } else {
        context.ui.print_lines(&text::lines(report));
    }
}

/// Writes every `--report` file of any kind of result, and warns of those that fail.
pub fn write_reports(context: &mut Context, options: &Options, render: impl Fn(Format) -> String) {
    for path in options.report.iter().flatten() {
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

fn tell_github(context: &mut Context, report: &Report) {
    let files = [
        ("GITHUB_STEP_SUMMARY", markdown::render(report) + "\n"),
        ("GITHUB_OUTPUT", github::outputs(report)),
    ];
    for (variable, content) in files {
        let Some(path) = std::env::var_os(variable).filter(|path| !path.is_empty()) else {
            continue;
        };
        let file = File::options().create(true).append(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all(content.as_bytes())) {
            context
                .ui
                .warn(&format!("cannot write to {variable}: {error}"));
        }
    }
    // The runner reads commands from both streams.
    let annotation = github::annotation(report);
    if context.json {
        context.ui.print_aside(&annotation);
    } else {
        context.ui.print(&annotation);
    }
}
