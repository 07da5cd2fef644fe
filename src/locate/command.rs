//! `locate`: from coverage or logs to a ranking, and from that to reports.

use std::path::{Path, PathBuf};

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};

use super::render::View;
use super::sources::Sources;
use super::{Formula, Ranking, gather, inputs, log_folder};
use crate::config::Settings;
use crate::output::{Context, Format, targets};
use crate::repo::Repo;

/// Where the evidence comes from.
pub enum Evidence {
    Results {
        coverage: Vec<PathBuf>,
        junit: Vec<PathBuf>,
    },
    Command {
        words: Vec<String>,
        timeout: Option<Duration>,
    },
    Logs(PathBuf),
}

pub struct Request {
    pub evidence: Evidence,
    pub formula: Formula,
    pub commit: Option<String>,
    pub include_tests: bool,
    pub top: Option<usize>,
    /// Names the reports.
    pub settings: Settings,
}

pub fn locate(context: &mut Context, request: &Request) -> Result<u8> {
    targets::check_targets(&request.settings)?;
    let ranked = rank(context, request);
    if let Some(status) = context.interrupted() {
        context.ui.note("Interrupted.");
        return Ok(status);
    }
    let (ranking, sources) = ranked?;
    for warning in &ranking.warnings {
        context.ui.warn(warning);
    }
    let view = View {
        ranking: &ranking,
        sources: &sources.texts,
        of_logs: matches!(request.evidence, Evidence::Logs(_)),
        commit: request.commit.as_deref(),
        top: request.top,
    };
    if context.json {
        context.ui.print(&view.render(Format::Json));
    } else {
        context.ui.print_lines(&view.lines());
    }
    targets::write_reports(context, &request.settings, |format| view.render(format));
    Ok(0)
}

fn rank(context: &mut Context, request: &Request) -> Result<(Ranking, Sources)> {
    let here = std::env::current_dir().context("cannot read the current folder")?;
    let repo = Repo::discover();
    let top = repo.as_ref().ok().and_then(Repo::top).map(Path::to_owned);
    let commit = match &request.commit {
        Some(revision) => {
            let repo = repo?;
            Some((repo.resolve(revision)?, repo))
        }
        None => None,
    };
    let mut spectrum = match &request.evidence {
        Evidence::Logs(folder) => {
            let logs = log_folder::read_folder(folder, context.signal)?;
            return Ok((logs.rank(request.formula), Sources::default()));
        }
        Evidence::Results { coverage, junit } => inputs::read(coverage, junit, context.signal)?,
        Evidence::Command { words, timeout } => {
            let tests = gather::Tests {
                words,
                dir: &here,
                env: &[],
                timeout: *timeout,
                deadline: None,
            };
            tests.gather(context)?
        }
    };
    spectrum.outcomes.check()?;
    spectrum.check()?;
    let sources = Sources::find(&mut spectrum, &here, top.as_deref());
    ensure!(
        request.include_tests || sources.leave_out_tests(&mut spectrum),
        "the coverage holds only test code. Measure the code under test, not an installed copy \
         (for pytest: --cov=PACKAGE), or rank the tests too with --include-tests"
    );
    if let Some((id, repo)) = &commit {
        ensure!(
            sources.keep_to_commit(&mut spectrum, repo, id)?,
            "no test runs a line that {} touched and that is still there. Leave out --commit to \
             rank every line, or find what matters in it with `git culprit reduce commit`",
            crate::text::short_id(id)
        );
    }
    let unread = sources.warning(&spectrum);
    let mut ranking = spectrum.rank(request.formula, &sources.texts);
    ranking.warnings.extend(unread);
    Ok((ranking, sources))
}
