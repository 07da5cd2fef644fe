//! Handing a result over: to standard output, to report files, and to GitHub Actions.

use std::fs::File;
use std::io::Write;

use anyhow::Result;

use super::github;
use super::model::Report;
use crate::config::Settings;
use crate::output::{Context, Format, Render};

/// Prints the result of a search and writes its reports. A file that cannot be written costs a
/// warning: the verdict and its exit status stand.
pub fn publish(context: &mut Context, report: &Report, settings: &Settings) -> Result<()> {
    context.publish(report, &settings.output.report);
    if std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        tell_github(context, report);
    }
    Ok(())
}

/// Prints the result as text, or as JSON if that was asked for.
pub fn print(context: &mut Context, report: &Report) {
    context.print_result(report);
}

fn tell_github(context: &mut Context, report: &Report) {
    let files = [
        (
            "GITHUB_STEP_SUMMARY",
            report.render(Format::Markdown) + "\n",
        ),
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
    let annotations = github::annotations(report);
    if context.json {
        context.ui.print_aside(&annotations);
    } else {
        context.ui.print(&annotations);
    }
}
