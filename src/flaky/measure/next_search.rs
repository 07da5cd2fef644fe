//! The search to run after `flaky`, and what it should cost.

use anyhow::{Result, ensure};

use super::inquiry::{Measuring, stress_of};
use super::result::{Flakiness, SearchCost, Verdict};
use crate::config::{Options, Settings};
use crate::engine::flaky::conditions::Condition;
use crate::engine::flaky::rate::{any_failed, search_runs};
use crate::engine::stats::Tally;
use crate::flaky::next_command::NextCommand;
use crate::probe::Stress;
use crate::repo::Repo;
use crate::workers::session::HANG;

/// The cost is given for so many commits where the range is not known.
const TYPICAL_RANGE: u64 = 100;

/// The flags of `flaky` that the search needs too.
const CARRIED: [&str; 11] = [
    "good",
    "confidence",
    "min-rate",
    "Probe",
    "-run",
    "Checkouts",
    "Judging",
    "Running",
    "config",
    "state-dir",
    "work-dir",
];

pub struct NextSearch {
    options: Options,
    /// Empty if `bisect.toml` has it.
    probe: Vec<String>,
    commits: u64,
}

impl NextSearch {
    /// Checks `--good` before any run is spent.
    pub fn new(
        flags: &Options,
        settings: &Settings,
        repo: Option<&Repo>,
        commit: Option<&str>,
    ) -> Result<Self> {
        let mut commits = TYPICAL_RANGE;
        if let Some((repo, good)) = repo.zip(settings.range.good.first()) {
            let range = format!("{}..{}", repo.resolve(good)?, commit.unwrap_or("HEAD"));
            commits = repo.list(&range)?.len() as u64;
            ensure!(
                commits > 0 || !flags.has("good"),
                "--good {good} is not older than the commit under test"
            );
        }
        Ok(Self {
            options: flags.only(&CARRIED).with("bad", commit),
            probe: if flags.has("run") {
                settings.probe.run.clone()
            } else {
                Vec::new()
            },
            commits: commits.max(1),
        })
    }

    pub fn add_to(self, result: &mut Flakiness, stored: &Measuring, settings: &Settings) {
        if !matches!(result.verdict, Verdict::Flaky | Verdict::Fails) {
            return;
        }
        let search = &stored.search;
        let fastest = search.fastest();
        // A seed that fails here may pass at another commit with the bug, so it is varied.
        let variables = match &result.seed {
            Some(seed) => vec![seed.variable.clone()],
            None if *fastest == Condition::Seeds => search.question().seed_variables.clone(),
            None => settings.provoking.seed_env.clone(),
        };
        let mut options = self.options.with("seed-env", variables);
        options = options.with("stress", stress_of(fastest).map(Stress::name));

        if result.signatures.iter().any(|kind| kind.signature == HANG) {
            options = options.with("on-timeout", ["fail"]);
        }

        let mut tally = search.results(fastest).tally;
        if let Some(test) = result.tests.first() {
            options = options.with("test", [&test.name]);
            tally = stored
                .runs
                .iter()
                .filter(|run| run.subject.condition == *fastest)
                .flat_map(|run| &run.observation.tests)
                .filter(|own| own.name == test.name)
                .filter_map(|own| any_failed(&own.outcomes).map(Tally::of))
                .sum();
        }
        let rate = (tally.failures as f64).max(0.5) / tally.runs().max(1) as f64;
        // The search must not give up on a failure that is a little rarer than it seemed here.
        if rate < 1.5 * settings.certainty.min_rate {
            let half = format!("{:.0e}", rate / 2.0).parse::<f64>();
            options = options.with("min-rate", half);
        }
        let runs = search_runs(rate, self.commits);
        let workers = settings.running.jobs() as f64;
        result.next = Some(NextCommand::new(&options, &self.probe));
        result.next_cost = Some(SearchCost {
            commits: self.commits,
            runs: runs.ceil() as u64,
            seconds: runs * search.results(fastest).seconds_per_run() / workers,
        });
    }
}
