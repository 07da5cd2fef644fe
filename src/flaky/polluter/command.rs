//! `git culprit polluter`.

use std::path::Path;

use anyhow::{Context as _, Result, bail};

use super::inquiry::{Hangs, OrderInquiry};
use super::order::{OrderFile, Tests};
use super::pytest::Listing;
use super::reproduce::Commands;
use super::runner::TestRunner;
use super::summary::summarize;
use crate::config::{Options, Settings};
use crate::engine::flaky::polluter::{PolluterSearch, Stop, Suite};
use crate::flaky::next_command::edited_files;
use crate::output::{Context, targets};
use crate::repo::Repo;
use crate::workers::driver::Ending;
use crate::workers::probe_setup::ProbeSetup;
use crate::workers::session::{Fingerprint, Identity, StoredSearch, resolve_options};

/// The probe of `bisect.toml` tests commits, and is no runner unless `--probe` says so.
const OF_THE_PROBE: [&str; 5] = ["run", "build", "match", "test", "junit"];
const NOT_USED: [&str; 4] = ["Provoking", "clean", "jobs", "launcher"];

const LEFT_IN_TREE: &str = "A test has left something behind that makes the victim \
    fail, so the search went on in clean checkouts, as with --clean. `git status --ignored` may \
    show what to remove.";

pub fn search(
    context: &mut Context,
    flags: &Options,
    order: Option<&Path>,
    all: bool,
) -> Result<u8> {
    let repo = Repo::discover().ok();
    let repo = repo.as_ref();
    let mut ignored = NOT_USED.to_vec();
    if !flags.has("probe") {
        ignored.extend(OF_THE_PROBE);
    }
    let (options, mut settings) = resolve_options(context, flags, repo, &ignored)?;
    targets::check_targets_with(&settings, &[], order.as_slice())?;
    let file = order.map(OrderFile::read).transpose()?;
    let runner = TestRunner::of(&settings)?;
    let (tests, listing) = list_tests(context, &settings, &runner, file.as_ref())?;
    let head = repo.and_then(|repo| repo.resolve("HEAD").ok());
    let fingerprint = Fingerprint::default()
        .with(head.as_deref().unwrap_or_default())
        .with(serde_json::to_vec(&(
            &tests.victim,
            &tests.others,
            tests.before,
        ))?)
        .with(serde_json::to_vec(&(
            &settings.probe.pattern,
            file.is_some(),
        ))?);
    if listing.is_some() {
        // The plugin judges the victim.
        (settings.probe.junit, settings.probe.pattern) = (None, None);
    }
    if settings.probe.junit.is_none() {
        settings.probe.test.clear();
    }
    let mut suite = Suite {
        passes_alone: false,
        count: tests.others.len(),
        before: tests.before,
        order_is_given: file.is_some(),
        all,
        confidence: settings.certainty.confidence,
        min_rate: settings.certainty.min_rate,
        deterministic: settings.certainty.deterministic,
        seed: 0,
    };
    let hangs = if options.has("on-timeout") || options.has("match") {
        Hangs::AsOptionsSay
    } else if listing.is_some() && settings.judging.timeout.is_none() {
        Hangs::ByTimeAlone
    } else {
        Hangs::AtTimeout
    };
    let mut inquiry = OrderInquiry {
        runner,
        tests,
        hangs,
        commit: None,
    };
    let (mut stored, mut ending) =
        run(context, &settings, repo, &mut inquiry, &suite, &fingerprint)?;
    // A checkout stands in for the user's tree only if that has no edits.
    if stored.search.stop() == Some(Stop::BrokenForGood)
        && !flags.has("clean")
        && head.is_some()
        && edited_files(repo).is_empty()
    {
        context
            .ui
            .note("The victim now fails alone too. Going on in clean checkouts.");
        stored.folder.leave(&ending)?;
        (settings.checkouts.clean, settings.budget) = (true, stored.session.budget_left());
        suite.passes_alone = true;
        inquiry.tests.warnings.push(LEFT_IN_TREE.into());
        (stored, ending) = run(context, &settings, repo, &mut inquiry, &suite, &fingerprint)?;
    }

    let mut result = summarize(&inquiry, &stored, &ending);
    if let Some(order) = stored.search.shortest_failing_order() {
        let commands = Commands {
            flags,
            settings: &settings,
            runner: &inquiry.runner,
            tests: inquiry.with_victim(&order),
        };
        let folder = stored.session.dir.path();
        result.reproduce = Some(commands.reproduce(listing.as_ref(), folder, context.signal)?);
        result.next = Some(commands.next(result.hangs, inquiry.victims_limit(&stored.search)));
    }
    context.publish(&result, &settings.output.report);
    stored.folder.leave(&ending)?;
    Ok(ending.exit_status(result.verdict.exit_status()))
}

/// Also returns what pytest has said of them, if it is the runner.
fn list_tests(
    context: &mut Context,
    settings: &Settings,
    runner: &TestRunner,
    file: Option<&OrderFile>,
) -> Result<(Tests, Option<Listing>)> {
    let [victim] = &settings.probe.test[..] else {
        bail!("name one victim with --test: the test that fails in some orders");
    };
    match (runner.pytest(), file) {
        (Some(pytest), _) => {
            context.ui.activity("Collecting the tests");
            let listing = pytest.list(&settings.probe.run, false, context.signal)?;
            Ok((Tests::of_pytest(victim, &listing, file)?, Some(listing)))
        }
        (None, Some(file)) => Ok((Tests::of_file(victim, file)?, None)),
        (None, None) => bail!(
            "only pytest can be asked for its tests. For another runner, list them in --order FILE, \
             and have it run those in the file that it gets as {{}} or CULPRIT_INPUT"
        ),
    }
}

/// Opens the search and makes its runs, in the user's tree or in clean checkouts.
fn run(
    context: &mut Context,
    settings: &Settings,
    repo: Option<&Repo>,
    inquiry: &mut OrderInquiry,
    suite: &Suite,
    fingerprint: &Fingerprint,
) -> Result<(StoredSearch<PolluterSearch>, Ending)> {
    if settings.checkouts.clean {
        inquiry.commit = Some(
            repo.context("--clean needs a git repository")?
                .resolve("HEAD")?,
        );
    }
    let checked_out = inquiry.commit.as_ref().and(repo);
    let setup = ProbeSetup::new(settings, checked_out, None)?;
    let identity = Identity {
        repo,
        kind: "polluters",
        fingerprint: fingerprint.clone().with(setup.fingerprint()),
        tests_own_tree: checked_out.is_none(),
    };
    let mut stored = StoredSearch::open(context, settings, identity, |seed| {
        PolluterSearch::new(Suite { seed, ..*suite })
    })?;
    // A long order takes far longer than the victim alone, and the plugin tells that from a hang.
    stored.session.watches_for_hangs &= inquiry.hangs != Hangs::ByTimeAlone;
    let workers = setup.start(settings, checked_out, &stored.session.dir.logs())?;
    let ending = stored.drive(context, workers, inquiry)?;
    Ok((stored, ending))
}
