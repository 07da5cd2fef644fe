//! The findings of a search that journal 1 or 2 holds as finished. Those stored the verdict, but
//! not whom it was about.
//!
//! The verdict stands, whatever today's engine would ask for. Its culprit is the commit that won
//! the experiment by coin, or else the likeliest.

use std::collections::BTreeSet;

use anyhow::Result;

use super::live_search::LiveSearch;
use super::plan;
use super::report::Verdict;
use super::stored::Stored;
use crate::engine::bisect::{Confirm, Confirmation, Findings, Named, Watched};
use crate::engine::stats::Tally;
use crate::repo::Repo;

/// A bisection stops looking at runs once it is sure. At this confidence it reads them all.
const NEVER_SURE: f64 = 1.0 - 1e-12;

/// How much likelier the commit of the last toss is taken to be. The search ended when it won, so
/// this outweighs any doubt that another model may have.
const WINNER_WEIGHT: f64 = 1e3;

pub fn findings(repo: &Repo, stored: &Stored, verdict: Verdict) -> Result<(LiveSearch, Findings)> {
    let mut loaded = plan::load(repo, &stored.settings, &stored.ends())?;
    let (commits, plan) = (&loaded.commits, &mut loaded.plan);
    (plan.question.confirm, plan.question.confidence) = (Confirm::Off, NEVER_SURE);
    let last_tossed = stored.tosses().last().map(|toss| &toss.commit);
    if verdict == Verdict::Found
        && plan.watched == Watched::Probe
        && !stored.has_follow_ups()
        && let Some(winner) = commits
            .indices()
            .find(|&it| Some(&commits.id(it)) == last_tossed)
    {
        plan.weights.factors.resize(commits.len(), 1.0);
        plan.weights.factors[winner as usize] *= WINNER_WEIGHT;
    }
    let mut live = LiveSearch::replay_on(loaded, stored)?;
    live.search.settle();
    let mut findings = live.search.findings();
    for named in &mut findings.culprits {
        named.confirmation = experiment(&live, named);
    }
    Ok((live, findings))
}

/// The runs that a coin dealt to this commit and to its parents, if there are any.
fn experiment(live: &LiveSearch, named: &Named) -> Option<Confirmation> {
    let mut experiment = Confirmation {
        own_builds: true,
        tosses: 0,
        commit: Tally::default(),
        parents: Tally::default(),
    };
    let mut begun = BTreeSet::new();
    for (trial, tally) in live.tallies_by_run(named.tests.first().copied()) {
        let Some(tossed) = trial.tossed().filter(|it| it.pair.commit == named.commit) else {
            continue;
        };
        experiment.own_builds &= tossed.own_build;
        let is_warm_up = begun.insert(tossed.toss.number) && tossed.toss.warm_up;
        if is_warm_up {
            continue;
        }
        if trial.commit == named.commit {
            experiment.commit += tally;
        } else {
            experiment.parents += tally;
        }
    }
    experiment.tosses = begun.len() as u64;
    (experiment.tosses > 0).then_some(experiment)
}
