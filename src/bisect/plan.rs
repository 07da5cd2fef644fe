//! From settings to a checked plan for the engine.

use anyhow::{Result, ensure};

use super::stored::Ends;
use crate::config::{self, Settings};
use crate::engine::bisect::{
    Commits, Measure, MinChange, Plan, Question, Scope, Steps, Watched, Weights, first_parent_line,
};
use crate::probe::{failed_before_tests, is_lasting, test_is_absent};
use crate::repo::Repo;

/// Below this, ruling a change out would take more runs than anyone has.
const RAREST_RATE: f64 = 1e-5;

pub struct Loaded {
    pub commits: Commits,
    pub plan: Plan,
    pub warnings: Vec<String>,
}

/// Refuses what `resume` is asked for before it is stored. The probe cannot change, so it gets no report.
pub fn check_resumed(settings: &Settings) -> Result<()> {
    ensure!(
        !settings.probe.each_test || settings.probe.junit.is_some(),
        "--each-test needs the report that the probe writes, and this search has none. Start another with \
         `git culprit run --each-test --junit PATH`"
    );
    plan(settings).map(drop)
}

/// The plan, with no weights yet.
pub fn plan(settings: &Settings) -> Result<Plan> {
    let question = Question {
        fix: settings.range.seeks_fix(),
        confidence: settings.certainty.confidence,
        confirm: settings.certainty.confirm(),
        measure: settings.probe.measuring.metric().map(|_| measure(settings)),
        min_rate: settings.certainty.min_rate,
        deterministic: settings.certainty.deterministic,
        old_rate: settings.knowledge.old_rate,
        new_rate: settings.knowledge.new_rate,
    };
    ensure!(
        question.min_rate >= RAREST_RATE,
        "--min-rate must be at least {RAREST_RATE}: with no floor, no number of runs shows that nothing changed"
    );
    let (rises, falls) = (
        question.new_rate.unwrap_or(1.0) > question.old_rate.unwrap_or(0.0),
        question.new_rate.unwrap_or(0.0) < question.old_rate.unwrap_or(1.0),
    );
    ensure!(
        question.fix || rises,
        "--new-rate must be above --old-rate. If the failure rate falls, add --find fix"
    );
    ensure!(
        !question.fix || falls,
        "with --find fix, --new-rate must be below --old-rate"
    );
    let scope = match (settings.range.descend, settings.range.first_parent) {
        (true, _) => Scope::Descend,
        (_, true) => Scope::Mainline,
        _ => Scope::Whole,
    };
    let watched = match &settings.probe.test[..] {
        _ if settings.probe.each_test => Watched::Failing,
        [] | [_] => Watched::Probe,
        several => Watched::Named(several.to_vec()),
    };
    ensure!(
        !settings.range.all_steps || watched == Watched::Probe,
        "--all-steps follows one test or one number. Name it with --test, or leave --all-steps out"
    );
    // In a search for a fix the old end should fail, and with --match the user says which failure counts.
    let tells_failures_apart = !question.fix && settings.probe.pattern.is_none();
    let mut known_rates = question.old_rate.iter().chain(&question.new_rate);
    let is_known_to_be_flaky = known_rates.any(|&rate| rate > 0.0 && rate < 1.0);
    Ok(Plan {
        is_before_tests: tells_failures_apart.then_some(failed_before_tests),
        lacks_test: question.seeks_a_break().then_some(test_is_absent),
        is_lasting: Some(is_lasting),
        older_bugs: Vec::new(),
        seeks_own_failure: false,
        stops_early: !settings.certainty.keep_going && !is_known_to_be_flaky,
        starts_at_failing_end: !settings.probe.test.is_empty(),
        steps: if settings.range.all_steps {
            Steps::AllLarge
        } else {
            Steps::One
        },
        question,
        scope,
        watched,
        stretch: None,
        seed: settings.state.seed.unwrap_or(0),
        switch_cost: settings.knowledge.build_cost,
        weights: Weights::default(),
    })
}

pub fn measure(settings: &Settings) -> Measure {
    let measuring = &settings.probe.measuring;
    Measure {
        higher_is_better: measuring.higher_is_better,
        min_change: match &measuring.min_change {
            config::MinChange::Relative(share) => MinChange::Share(*share),
            config::MinChange::Absolute(amount) => MinChange::Amount(amount.value),
        },
    }
}

/// The commits between the ends and the plan for them; with no old end, those to step back over.
pub fn load(repo: &Repo, settings: &Settings, ends: &Ends) -> Result<Loaded> {
    let mut plan = plan(settings)?;
    let mut warnings = Vec::new();
    if ends.old.is_empty() {
        let chain = repo.first_parents(&ends.new)?;
        let shallow = chain
            .last()
            .is_some_and(|last| repo.is_shallow_boundary(last));
        ensure!(
            chain.len() > 1 || shallow,
            "the bad commit has no parent, so there is nothing to search"
        );
        let chain: Vec<Vec<u8>> = chain.iter().map(hex::decode).collect::<Result<_, _>>()?;
        let (commits, weights) = first_parent_line(&chain);
        return Ok(Loaded {
            commits,
            plan: Plan {
                weights,
                scope: Scope::StepBack { shallow },
                ..plan
            },
            warnings,
        });
    }
    let commits = repo.range(&ends.old, &ends.new)?;
    let repo = repo.at_top();
    let touching = |pathspecs: &[String]| -> Result<Vec<bool>> {
        let mut ids = repo.touching(&ends.old, &ends.new, pathspecs, plan.scope != Scope::Whole)?;
        if plan.scope == Scope::Descend {
            ids.extend(repo.touching(&ends.old, &ends.new, pathspecs, false)?);
        }
        Ok(commits
            .indices()
            .map(|commit| ids.contains(commits.raw_id(commit)))
            .collect())
    };
    let pathspecs = &settings.range.path;
    if !pathspecs.is_empty() {
        plan.weights.on_paths = touching(pathspecs)?;
        if !plan.weights.on_paths.contains(&true) {
            return Err(NothingOnPaths(pathspecs.join(" ")).into());
        }
    }
    for prior in &settings.knowledge.prior {
        let touched = touching(std::slice::from_ref(&prior.pathspec))?;
        if !touched.contains(&true) {
            warnings.push(format!(
                "no commit in the range touches {}, so that --prior does nothing",
                prior.pathspec
            ));
        }
        plan.weights.factors.resize(commits.len(), 1.0);
        for (factor, _) in plan
            .weights
            .factors
            .iter_mut()
            .zip(touched)
            .filter(|(_, touched)| *touched)
        {
            *factor = (*factor * prior.weight).clamp(1e-6, 1e6);
        }
    }
    plan.weights.pool_trees = !settings.knowledge.reads_history && !settings.checkouts.no_checkout;
    Ok(Loaded {
        commits,
        plan,
        warnings,
    })
}

/// No commit of the range touches these paths. git gives this a status of its own.
#[derive(Debug, thiserror::Error)]
#[error(
    "No testable commit found: none in the range touches {0}. Check the paths, or leave them out."
)]
pub struct NothingOnPaths(String);
