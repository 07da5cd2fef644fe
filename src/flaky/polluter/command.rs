//! `git culprit polluter`.

use std::path::Path;

use anyhow::{Context as _, Result, bail};

use super::inquiry::OrderInquiry;
use super::order::{OrderFile, Tests};
use super::reproduce::Commands;
use super::runner::TestRunner;
use super::summary::summarize;
use crate::config::Options;
use crate::engine::flaky::polluter::Suite;
use crate::flaky::session::{self, Session};
use crate::output::{Context, targets};
use crate::reduce::Fingerprint;
use crate::repo::Repo;
use crate::workers::probe_setup::ProbeSetup;

/// The probe of `bisect.toml` tests commits, and is no runner unless `--probe` says so.
const OF_THE_PROBE: [&str; 5] = ["run", "build", "match", "test", "junit"];
const NOT_USED: [&str; 4] = ["Provoking", "clean", "jobs", "launcher"];

pub fn search(
    context: &mut Context,
    flags: &Options,
    order: Option<&Path>,
    all: bool,
) -> Result<u8> {
    let repo = Repo::discover().ok();
    let repo = repo.as_ref();
    let of_probe = OF_THE_PROBE.into_iter().filter(|_| !flags.has("probe"));
    let ignored = Vec::from_iter(of_probe.chain(NOT_USED));
    let mut settings = session::settings(context, flags, repo, &ignored)?;
    targets::check_targets_with(&settings, &[], order.as_slice())?;
    let [victim] = &settings.probe.test[..] else {
        bail!("name one victim with --test: the test that fails in some orders");
    };
    let head = || {
        repo.context("--clean needs a git repository")?
            .resolve("HEAD")
    };
    let commit = settings.checkouts.clean.then(head).transpose()?;
    let file = order.map(OrderFile::read).transpose()?;
    let runner = TestRunner::of(&settings)?;
    let listing = runner.pytest().map(|pytest| {
        context.ui.activity("Collecting the tests");
        pytest.list(&settings.probe.run, false, context.signal)
    });
    let listing = listing.transpose()?;
    let tests = match (&listing, &file) {
        (Some(listing), _) => Tests::of_pytest(victim, listing, file.as_ref())?,
        (None, Some(file)) => Tests::of_file(victim, file)?,
        (None, None) => bail!(
            "only pytest can be asked for its tests. For another runner, list them in --order FILE, \
             and have it run those in the file that it gets as {{}} or CULPRIT_INPUT"
        ),
    };
    let fingerprint = Fingerprint::default()
        .with(
            repo.and_then(|repo| repo.resolve("HEAD").ok())
                .unwrap_or_default(),
        )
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
    let inquiry = OrderInquiry {
        suite: Suite {
            count: tests.others.len(),
            before: tests.before,
            order_is_given: file.is_some(),
            all,
            confidence: settings.certainty.confidence,
            min_rate: settings.certainty.min_rate,
            deterministic: settings.certainty.deterministic,
            seed: 0,
        },
        runner,
        tests,
        commit,
    };
    let checks_out = inquiry.commit.is_some();
    let session = Session {
        settings: &settings,
        repo,
        setup: &ProbeSetup::new(&settings, repo.filter(|_| checks_out), None)?,
        checks_out,
        fingerprint,
    };
    let mut stored = session.open(context, &inquiry)?;
    let ending = session.run(context, &inquiry, &mut stored)?;

    let mut result = summarize(&inquiry, &stored, &ending);
    if let Some(order) = stored.search.shortest_failing_order() {
        let commands = Commands {
            flags,
            settings: &settings,
            runner: &inquiry.runner,
            tests: inquiry.with_victim(&order),
        };
        let folder = stored.store.dir.path();
        result.reproduce = Some(commands.reproduce(listing.as_ref(), folder, context.signal)?);
        result.next = Some(commands.next());
    }
    context.publish(&result, &settings.output.report);
    stored.leave(&ending, result.verdict.exit_status())
}
