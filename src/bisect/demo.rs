//! `demo`: a small repository with a flaky test or a slowdown, and the real search on it.

use anyhow::{Context as _, Result};

use super::finding::Explainer;
use super::project::Project;
use super::report::publish;
use super::start::search;
use crate::config::Options;
use crate::output::{Context, targets};
use crate::repo::{SampleCommit, create_sample};
use crate::sys::scratch::Scratch;
use crate::text::short_id;

const COMMITS: usize = 200;

const TEST: &str = include_str!("demo/test.sh");
const BENCH: &str = include_str!("demo/bench.sh");
const PAGER_SLOW: &str = include_str!("demo/pager-slow.sh");
const PAGER_BEFORE: &str = include_str!("demo/pager-before.sh");
const PAGER_AFTER: &str = include_str!("demo/pager-after.sh");

const CHORES: [&str; 5] = [
    "Reword",
    "Add an example to",
    "Fix a typo in",
    "Shorten",
    "Update",
];
const PAGES: [&str; 7] = [
    "install", "usage", "options", "themes", "faq", "support", "changes",
];

/// With `keep`, the repository is left in place to be looked at.
pub fn demo(
    context: &mut Context,
    flags: Options,
    keep: bool,
    slowdown: bool,
    explainer: Explainer,
) -> Result<u8> {
    let asked = flags.settings()?;
    targets::check_targets(&asked)?;
    let seed = asked.state.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let culprit = fastrand::Rng::with_seed(seed).usize(COMMITS / 8..COMMITS - COMMITS / 8);
    let scratch = Scratch::new()?;
    let project = if keep {
        let folder = tempfile::TempDir::with_prefix("git-culprit-demo-");
        folder
            .context("cannot make a temporary folder; set TMPDIR")?
            .keep()
    } else {
        scratch.path().to_owned()
    };
    let project = project.join("pager");
    let planted = if slowdown { PAGER_SLOW } else { PAGER_AFTER };
    let ids = create_sample(
        &project,
        (0..=COMMITS).map(|number| commit(number, culprit, planted)),
    )?;
    let (symptom, metric, script) = if slowdown {
        ("its benchmark is slower", " --metric time", "bench.sh")
    } else {
        ("its test fails about one run in four", "", "test.sh")
    };
    context.ui.note(&format!(
        "Made a repository of {COMMITS} commits. Since one of them, {symptom}.\n\
         Running: git culprit run --good {} --confidence 99.9%{metric} -- sh {script}",
        short_id(&ids[0])
    ));
    let own = Options::default()
        .with("good", [&ids[0]])
        .with("run", ["sh", script])
        .with("metric", slowdown.then_some("time"))
        .with("confidence", [0.999])
        // A stated cost makes the seed alone decide the search.
        .with("build-cost", [5])
        .with("seed", [seed])
        .with("work-dir", [project.with_file_name("work").display()]);
    let flags = flags.or(own).with_absolute_paths()?;
    std::env::set_current_dir(&project)?;
    let sample = Project::find(context, &flags)?;
    let mut finished = search(context, &sample, explainer, |_, _, options| Ok(options))?;
    let report = &mut finished.report;
    report.notes.push(format!(
        "The demo planted its bug in {}.",
        short_id(&ids[culprit])
    ));
    if keep {
        report
            .notes
            .push(format!("The repository is in {}", project.display()));
    } else {
        report.reproduce = None;
    }
    publish::publish(context, report, &sample.settings)?;
    Ok(finished.status)
}

fn commit(number: usize, culprit: usize, planted: &str) -> SampleCommit {
    let file = |name: &str, text: &str| (name.to_owned(), text.to_owned());
    let (subject, files) = match number {
        0 => (
            "Add the pager and its test".into(),
            vec![
                file("test.sh", TEST),
                file("bench.sh", BENCH),
                file("pager.sh", PAGER_BEFORE),
            ],
        ),
        _ if number == culprit => ("Tidy the pager".into(), vec![file("pager.sh", planted)]),
        _ => {
            let page = PAGES[number % PAGES.len()];
            let subject = format!("{} the {page} page", CHORES[number % CHORES.len()]);
            (
                subject,
                vec![file(
                    &format!("{page}.md"),
                    &format!("# {page}\n\nRevision {number}.\n"),
                )],
            )
        }
    };
    SampleCommit { subject, files }
}
