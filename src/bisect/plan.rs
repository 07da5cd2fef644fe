//! From options to a checked plan for the engine.

use anyhow::{Result, ensure};

use super::stored::Ends;
use crate::config::{Find, Options};
use crate::engine::bisect::{Commits, Plan, Question, Scope, Weights, ladder};
use crate::repo::Repo;

/// Below this, ruling a change out would take more runs than anyone has.
const RAREST_RATE: f64 = 1e-5;

pub struct Loaded {
    pub commits: Commits,
    pub plan: Plan,
    pub warnings: Vec<String>,
}

/// The plan, with no weights yet.
pub fn plan(options: &Options) -> Result<Plan> {
    let question = Question {
        fix: options.find == Some(Find::Fix),
        confidence: options.confidence()?,
        min_rate: options.min_rate(),
        deterministic: options.deterministic == Some(true),
        old_rate: options.old_rate.map(|rate| rate.0),
        new_rate: options.new_rate.map(|rate| rate.0),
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
    ensure!(
        options
            .build_cost
            .is_none_or(|cost| (0.0..=1e9).contains(&cost)),
        "--build-cost must be a number of runs from 0 to 1000000000"
    );
    let scope = match (options.descend, options.first_parent) {
        (Some(true), _) => Scope::Descend,
        (_, Some(true)) => Scope::Mainline,
        _ => Scope::Whole,
    };
    Ok(Plan {
        question,
        scope,
        seed: options.seed.unwrap_or(0),
        switch_cost: options.build_cost,
        weights: Weights::default(),
    })
}

/// The commits between the ends and the plan for them; with no old end, those to look back over.
pub fn load(repo: &Repo, options: &Options, ends: &Ends) -> Result<Loaded> {
    let mut plan = plan(options)?;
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
        let (commits, weights) = ladder(&chain);
        return Ok(Loaded {
            commits,
            plan: Plan {
                weights,
                scope: Scope::Ladder {
                    shallow,
                    same_failure: !plan.question.fix && options.pattern.is_none(),
                },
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
    if let Some(pathspecs) = options
        .path
        .as_ref()
        .filter(|pathspecs| !pathspecs.is_empty())
    {
        plan.weights.on_paths = touching(pathspecs)?;
        if !plan.weights.on_paths.contains(&true) {
            return Err(NothingOnPaths(pathspecs.join(" ")).into());
        }
    }
    for prior in options.prior.iter().flatten() {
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
    plan.weights.pool_trees =
        options.reads_history != Some(true) && options.no_checkout != Some(true);
    Ok(Loaded {
        commits,
        plan,
        warnings,
    })
}

/// No commit of the range touches these paths. git gives this a status of its own.
#[derive(Debug)]
pub struct NothingOnPaths(String);

impl std::fmt::Display for NothingOnPaths {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            formatter,
            "No testable commit found: none in the range touches {}. Check the paths, or leave them out.",
            self.0
        )
    }
}

impl std::error::Error for NothingOnPaths {}
