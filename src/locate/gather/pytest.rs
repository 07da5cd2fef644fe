//! One run of pytest, in which pytest-cov records a context for each test.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::tools::{ToolRunner, with_options};
use crate::locate::Spectrum;
use crate::locate::coverage::CoverageOwner;
use crate::locate::inputs::{read_coverage, read_outcomes};
use crate::probe::End;

/// Stands in for the project's own, which could turn contexts off or demand a percentage.
const SETTINGS: &str = "[report]\nignore_errors = True\n[json]\nshow_contexts = True\n";

pub fn gather(tools: &mut ToolRunner, words: &[String]) -> Result<Spectrum> {
    let [settings, coverage, junit, data] =
        ["coveragerc", "coverage.json", "junit.xml", "data"].map(|name| tools.file(name));
    std::fs::write(&settings, SETTINGS)?;
    let mut options = vec![
        format!("--cov-config={settings}"),
        "--cov-context=test".into(),
        format!("--cov-report=json:{coverage}"),
        format!("--junitxml={junit}"),
    ];
    if !words
        .iter()
        .any(|word| word == "--cov" || word.starts_with("--cov="))
    {
        options.push("--cov=.".into());
    }
    tools.context.ui.note(&format!(
        "Running {} with coverage",
        shell_words::join(words)
    ));
    // The tracer that Python 3.14 brings sees each line only once, so in only one test.
    let env = [
        ("COVERAGE_FILE", data.as_str()),
        ("COVERAGE_CORE", "ctrace"),
    ];
    let mut words = with_options(words, options);
    words.retain(|word| word != "--no-cov");
    let output = tools.run(&words, &env, tools.tests.timeout)?;
    match &output.end {
        End::NotStarted { reason, .. } => {
            bail!("{reason}. Install it with `pip install pytest pytest-cov`")
        }
        End::TimedOut => bail!(
            "pytest did not finish within --timeout. To fail only the tests that hang, \
             `pip install pytest-timeout` and give pytest a --timeout of its own"
        ),
        _ if output.printed("No module named pytest") => {
            bail!("pytest is missing. Install it with `pip install pytest pytest-cov`")
        }
        _ if output.printed("unrecognized arguments") && output.printed("--cov-context") => {
            bail!("pytest-cov is missing. Install it beside pytest with `pip install pytest-cov`")
        }
        End::Exited(0 | 1) if Path::new(&junit).exists() => {}
        _ => bail!("pytest did not run the tests:{}", output.tail()),
    }
    let mut spectrum = Spectrum::new(read_outcomes(&[junit.into()].into())?);
    ensure!(
        Path::new(&coverage).exists(),
        "pytest measured no coverage. Take --no-cov out of its `addopts`, and name the code under \
         test with --cov=PACKAGE:{}",
        output.tail()
    );
    read_coverage(
        Path::new(&coverage),
        CoverageOwner::File(""),
        &mut spectrum,
        tools.context.signal,
    )?;
    Ok(spectrum)
}
