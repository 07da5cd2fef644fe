//! The search for one step in one series of results: a stage, and one more for each merge that
//! it goes into.

use std::sync::Arc;

use super::build_comparison::BuildComparison;
use super::commits::{Commits, Index, Role};
use super::cost::Costs;
use super::evidence::{Evidence, Side};
use super::failure_kinds::FailureKinds;
use super::graph::{Graph, Kind, Node};
use super::plan::{Confirm, Plan, Scope};
use super::posterior::Model;
use super::run_history::RunHistory;
use super::stage::{Finding, Stage};
use super::stakes::{Allowance, Stakes};
use super::strides::Strides;
use super::trial::{Pair, Trial};
use super::trust::Trust;
use super::warning::Warning;
use super::worker_comparison::OddWorker;
use crate::engine::search::{Measurement, Observation, Outcome};
use crate::engine::stats::Tally;

#[derive(Clone, Debug, PartialEq)]
pub enum Conclusion {
    Found(Index),
    /// Untestable commits keep these from being told apart.
    Ambiguous(Vec<Index>),
    /// Nothing changed where tests could be run. These lie beyond, behind an untestable end.
    Hidden(Vec<Index>),
    MergeBaseBad(Index),
    /// The change is at or before this commit, whose parents a shallow clone does not have.
    CutShort(Index),
    /// The test has never passed: before this commit it fails as at the old end, where it is missing.
    NeverPassed(Index),
    NoChange,
    /// Both ends have failed in the same way in their few runs, so the search stops early.
    AlwaysFails,
    /// Neither end has the test, nor has any other commit that was tried. This is the reason
    /// given at the new end.
    NoTestRan(String),
    Untestable,
}

#[derive(Clone)]
pub struct Bisection {
    pub(super) commits: Arc<Commits>,
    pub(super) plan: Arc<Plan>,
    /// Each stage after the first is inside the merge that the one before it blamed.
    pub(super) stages: Vec<Stage>,
    /// The first stage that has not blamed a merge to go into.
    pub(super) active: usize,
    pub(super) history: RunHistory,
    pub(super) costs: Costs,
    pub(super) marks: Vec<(Index, Side)>,
    pub(super) skipped: Vec<Index>,
    /// Commits from before the range that turned out to behave like the new end.
    pub(super) strays: Vec<Index>,
    pub(super) dismissed: Vec<OddWorker>,
    pub(super) strides: Strides,
    /// Whether it has no conclusion yet.
    pub is_open: bool,
    /// Whether its likeliest answer is taken for the conclusion.
    pub(super) is_settled: bool,
    pub(super) stakes: Stakes,
    /// How many experiments had been given up when this command began.
    pub(super) failures_before: u32,
    pub(super) trust: Trust,
    pub(super) refuted: Option<Warning>,
    pub(super) builds: BuildComparison,
    pub(super) kinds: FailureKinds,
    /// How many entries the history will have when the workers are next compared.
    pub(super) next_comparison: usize,
    pub(super) rng: fastrand::Rng,
}

impl Bisection {
    pub fn new(commits: Arc<Commits>, plan: Arc<Plan>) -> Self {
        let mut search = Self {
            stages: Vec::new(),
            active: 0,
            history: RunHistory::new(plan.lacks_test),
            costs: Costs::new(plan.switch_cost),
            marks: Vec::new(),
            skipped: Vec::new(),
            strays: Vec::new(),
            dismissed: Vec::new(),
            strides: Strides::new(&commits),
            is_open: true,
            is_settled: false,
            stakes: Stakes::default(),
            failures_before: 0,
            trust: Trust::at_first(&plan),
            refuted: None,
            builds: BuildComparison::default(),
            kinds: FailureKinds::default(),
            next_comparison: 0,
            rng: fastrand::Rng::with_seed(plan.seed),
            commits,
            plan,
        };
        search.rebuild();
        search
    }

    pub fn commits(&self) -> &Arc<Commits> {
        &self.commits
    }

    /// Whether a result on this commit would count.
    pub(super) fn can_use(&self, commit: Index) -> bool {
        self.stages[..=self.active]
            .iter()
            .any(|stage| stage.evidence().graph.node(commit).is_some())
    }

    /// From here on, worker numbers stand for new workers.
    pub fn begin_invocation(&mut self) {
        self.history.invocation += 1;
        self.failures_before = self.stakes.failures;
    }

    /// Lets commits that were untestable be tried afresh.
    pub fn forget_skips(&mut self) {
        self.history.leave_out(|entry| entry.tally().runs() == 0);
        self.rebuild();
    }

    /// Takes in passes and failures from before the search.
    pub fn take_past(&mut self, results: &[(Index, bool)]) {
        for &(commit, failed) in results {
            *self.history.past.entry(commit).or_default() += Tally::of(failed);
        }
        self.rebuild();
    }

    /// Takes in numbers from before the search. They are compared only with each other.
    pub fn take_past_values(&mut self, values: &[(Index, f64)]) {
        for &(commit, value) in values {
            let observation = Observation {
                measurement: Some(Measurement {
                    value,
                    unit: String::new(),
                }),
                machine: Some(String::new()),
                ..Observation::of(Outcome::Pass)
            };
            self.history.add(commit, &observation, None, |_| true);
        }
        self.rebuild();
    }

    /// Takes in a run. One by a person, or from a file, has no worker. `allowance` is given with
    /// the first run of a toss.
    pub fn observe(
        &mut self,
        trial: Trial,
        observation: &Observation,
        has_worker: bool,
        allowance: Option<Allowance>,
    ) {
        let commit = trial.commit;
        self.costs.observe(observation);
        let machine = observation.machine.as_deref();
        let worker = has_worker.then(|| self.history.enrol(observation.worker, machine));
        let dismissed = worker.is_some_and(|worker| self.is_dismissed(worker));
        if let Some(tossed) = trial.tossed().filter(|_| !dismissed) {
            self.bet_on(tossed, observation, allowance);
        }
        let is_alone_on_purpose = has_worker
            && machine.is_none()
            && trial.tossed().is_none()
            && self.wanting_a_run_alone().contains(&commit);
        let first = self.history.entries().len();
        // If runs on their own do differ, mixing them in would make this commit look special.
        let counts = |crowded| !dismissed && (!is_alone_on_purpose || crowded);
        self.history.add(commit, observation, worker, counts);
        let failed = observation
            .outcomes
            .first()
            .and_then(|outcome| self.kinds.failed(outcome));
        if let Some(failed) = failed.filter(|_| has_worker && !dismissed) {
            self.builds.add(commit, observation.build, failed);
        }
        let was_skipped = !has_worker && self.skipped.contains(&commit);
        self.skipped
            .retain(|&other| !was_skipped || other != commit);
        if self.revise_failure_kinds() || was_skipped {
            self.rebuild();
        } else {
            (first..self.history.entries().len()).for_each(|entry| self.deliver(entry));
        }
        self.compare_workers();
        self.advance();
        if self.review_experiments() {
            self.rebuild();
        }
    }

    /// Returns whether some runs now count as something else.
    fn revise_failure_kinds(&mut self) -> bool {
        let stage = &self.stages[0];
        let tells_kinds = self.plan.is_before_tests.or(self.plan.lacks_test).is_some();
        if !tells_kinds || stage.open_ended || self.history.signatures.len() < 2 {
            return false;
        }
        let is_before_tests = |signature: &str| self.plan.precedes_test(signature);
        let kinds = FailureKinds::of(
            &self.history,
            &self.ends(Side::Old),
            tip_commit(stage),
            is_before_tests,
        );
        std::mem::replace(&mut self.kinds, kinds) != self.kinds
    }

    pub fn ends(&self, side: Side) -> Vec<Index> {
        let stage = &self.stages[0];
        let graph = &stage.evidence().graph;
        stage
            .ends(side)
            .iter()
            .map(|&end| graph.commit(end))
            .collect()
    }

    /// Whether these parents have only ever failed as the old end does. Then the test is no older
    /// than its failure, and there is nobody to blame.
    pub(super) fn failure_is_as_old_as_test(&self, pairs: &[Pair]) -> bool {
        let lacks_test = |pair: &Pair| {
            self.history.at(pair.parent).is_some_and(|runs| {
                runs.tally.passes == 0
                    && !runs.signatures.is_empty()
                    && runs.signatures.is_subset(&self.kinds.of_old_end)
            })
        };
        !pairs.is_empty() && pairs.iter().all(lacks_test)
    }

    /// Records a certain mark. Returns false, and records nothing, if it would leave no suspect.
    pub fn mark(&mut self, commit: Index, side: Side) -> bool {
        if self.marks.last() == Some(&(commit, side)) {
            return true;
        }
        for stage in &mut self.stages[..=self.active] {
            if let Some(node) = stage.evidence().graph.node(commit)
                && !stage.evidence_mut().mark(node, side)
            {
                self.rebuild();
                return false;
            }
        }
        self.stages.truncate(self.active + 1);
        self.marks.push((commit, side));
        self.advance();
        true
    }

    /// These commits stay suspects, but are never run.
    pub fn skip(&mut self, commits: &[Index]) {
        self.skipped.extend(commits);
        self.stages.iter_mut().for_each(|stage| bar(stage, commits));
        self.advance();
    }

    pub fn conclusion(&mut self) -> Option<Conclusion> {
        let is_shallow = matches!(self.plan.scope, Scope::StepBack { shallow: true, .. });
        if is_shallow && self.needs_older_history() {
            return Some(Conclusion::CutShort(0));
        }
        if self.plan.stops_early && self.ends_fail_alike() {
            // Stepping back has found the commit below which the failure is of another kind.
            let first_with_test = self.strides.forms.first().map(|below| below + 1);
            return Some(first_with_test.map_or(Conclusion::AlwaysFails, Conclusion::NeverPassed));
        }
        if self.plan.stops_early
            && let Some(reason) = self.ends_lack_test()
        {
            return Some(Conclusion::NoTestRan(reason));
        }
        let inside_merge = self.active > 0;
        let stage = &mut self.stages[self.active];
        let finding = stage.finding()?;
        let graph = &stage.evidence().graph;
        let in_range = |nodes: Vec<Node>| -> Vec<Index> {
            let suspects = nodes
                .into_iter()
                .filter(|&node| matches!(graph.kind(node), Kind::Suspect | Kind::OffPaths));
            suspects.map(|node| graph.commit(node)).collect()
        };
        let conclusion = match finding {
            Finding::Culprit(node) if graph.kind(node) == Kind::MergeBase => {
                Conclusion::MergeBaseBad(graph.commit(node))
            }
            Finding::Culprit(node) => Conclusion::Found(graph.commit(node)),
            Finding::Among(nodes) => Conclusion::Ambiguous(in_range(nodes)),
            _ if inside_merge => Conclusion::Ambiguous(in_range(graph.nodes().collect())),
            Finding::Hidden(nodes) => Conclusion::Hidden(in_range(nodes)),
            Finding::NoChange => Conclusion::NoChange,
            Finding::Untestable => Conclusion::Untestable,
        };
        if let Conclusion::Found(commit) = conclusion {
            let parents = self.commits.parents(commit).iter().take(1);
            let pairs = Vec::from_iter(parents.map(|&parent| Pair { commit, parent }));
            if self.failure_is_as_old_as_test(&pairs) {
                return Some(Conclusion::NeverPassed(commit));
            }
        }
        let named = match &conclusion {
            Conclusion::Found(commit) => std::slice::from_ref(commit),
            Conclusion::Ambiguous(commits) => commits,
            _ => &[],
        };
        let cut = named
            .iter()
            .find(|&&commit| self.commits.role(commit) == Role::Shallow);
        Some(
            cut.map(|&commit| Conclusion::CutShort(commit))
                .unwrap_or(conclusion),
        )
    }

    /// Whether the oldest commit at hand looks like the newest. That blames nobody, so it takes
    /// less proof than `no-change`.
    fn needs_older_history(&mut self) -> bool {
        let stage = &mut self.stages[0];
        let flat = matches!(
            stage.finding(),
            Some(Finding::NoChange | Finding::Hidden(_))
        );
        let (model, evidence, posterior) = stage.view();
        if model.measure.is_some() {
            return flat || evidence.graph.len() == 1;
        }
        let fails_there_too =
            evidence.tally(0).failures > 0 && posterior.no_change.probability > 0.8;
        evidence.graph.len() == 1
            || if model.fix {
                flat
            } else {
                fails_there_too || flat && evidence.total.failures > 0
            }
    }

    /// The merges that were gone into, outermost first.
    pub fn merges(&self) -> Vec<Index> {
        self.stages[1..=self.active]
            .iter()
            .map(tip_commit)
            .collect()
    }

    pub(super) fn rebuild(&mut self) {
        self.stages.clear();
        self.strays.clear();
        let (commits, weights) = (&self.commits, &self.plan.weights);
        self.push_stage(match (self.plan.scope, self.plan.stretch) {
            (Scope::StepBack { .. }, _) => {
                Graph::strides(commits, weights, self.strides.stops.clone())
            }
            (scope, Some(stretch)) => {
                Graph::stretch(commits, weights, stretch, scope != Scope::Whole)
            }
            (Scope::Whole, None) => Graph::whole(commits, weights),
            (Scope::Mainline | Scope::Descend, None) => Graph::mainline(commits, weights),
        });
        self.advance();
    }

    /// Adds a stage, and tells it all that is known.
    fn push_stage(&mut self, graph: Graph) {
        let level = self.stages.len();
        // Halving the risk at each level keeps the sum within the whole, however deep merges nest.
        let share = if self.plan.scope == Scope::Descend {
            0.5_f64.powi(level as i32 + 1)
        } else {
            1.0
        };
        let mut model = Model::new(
            &self.plan.question,
            share * (1.0 - self.plan.question.confidence),
        );
        model.trust = self.trust.power;
        model.ignores_small_changes = self.plan.stretch.is_some() && level == 0;
        let mut stage = Stage::new(model, Evidence::new(graph));
        stage.open_ended = matches!(self.plan.scope, Scope::StepBack { .. });
        stage.is_settled = self.is_settled;
        stage.confirms = self.plan.question.confirm != Confirm::Off && !stage.open_ended;
        for &(commit, side) in &self.marks {
            if let Some(node) = stage.evidence().graph.node(commit) {
                stage.evidence_mut().mark(node, side);
            }
        }
        bar(&mut stage, &self.skipped);
        let evidence = stage.evidence();
        let past = self
            .history
            .past
            .iter()
            .filter_map(|(&commit, &tally)| Some((evidence.graph.node(commit)?, tally)));
        let past = Vec::from_iter(past.filter(|&(node, _)| !evidence.is_barred(node)));
        if !past.is_empty() {
            stage.evidence_mut().add_past(&past);
        }
        self.stages.push(stage);
        (0..self.history.entries().len()).for_each(|entry| self.deliver_to(level, entry));
    }

    fn deliver(&mut self, entry: usize) {
        (0..self.stages.len()).for_each(|level| self.deliver_to(level, entry));
    }

    fn deliver_to(&mut self, level: usize, index: usize) {
        let entry = &self.history.entries()[index];
        if !entry.counts || !self.trust.counts(index, entry) {
            return;
        }
        let failed = self
            .kinds
            .failed(&entry.outcome)
            .filter(|_| !self.strides.foreign.contains(&entry.commit));
        let at = match self.stages[level].evidence().graph.node(entry.commit) {
            Some(node) => Ok(node),
            None => match self.side_of_merge(level, entry.commit) {
                Some(side) => Err(side),
                None => return,
            },
        };
        let evidence = self.stages[level].evidence_mut();
        match (at, failed.map(Tally::of)) {
            (Ok(node), Some(tally)) => evidence.add_runs(node, tally),
            (Ok(node), None) => evidence.add_skip(node),
            (Err(side), tally) => evidence.add_outside_runs(side, tally.unwrap_or_default()),
        }
        // A number outside the merge has its own level, by all the commits in between.
        if let Some((node, value)) = at.ok().zip(entry.value) {
            evidence.add_value(node, value, entry.machine);
        }
    }

    /// The side of the merge at `level` that a commit of an outer stage is on. Its runs then teach
    /// the inner stage the rates.
    fn side_of_merge(&self, level: usize, commit: Index) -> Option<Side> {
        self.stages[..=level].windows(2).rev().find_map(|pair| {
            let outer = pair[0].evidence();
            let node = outer
                .graph
                .node(commit)
                .filter(|&node| !outer.is_barred(node))?;
            let merge = outer.class_of(outer.graph.node(tip_commit(&pair[1]))?);
            let contains = outer.classes[merge].is_within(outer.site_index(node)?);
            Some(if contains { Side::New } else { Side::Old })
        })
    }

    fn advance(&mut self) {
        self.find_active_stage();
        self.is_open = self.conclusion().is_none();
    }

    /// Goes into a merge that has just been blamed.
    fn find_active_stage(&mut self) {
        self.active = 0;
        if self.revise_strides() {
            return self.rebuild();
        }
        loop {
            self.stages[self.active].trust_untestable_boundaries();
            let lead = self.stages[self.active].lead().filter(|lead| {
                lead.pairs.iter().all(|&pair| self.stakes.is_won(pair))
                    || lead.probability > self.plan.question.confidence
                        && self.failure_is_as_old_as_test(&lead.pairs)
            });
            let stage = &mut self.stages[self.active];
            lead.into_iter().for_each(|lead| stage.accept(lead));
            let Some(Finding::Culprit(node)) = stage.finding() else {
                return;
            };
            if stage.confirmed_pairs().is_empty() && stage.level_neighbours(node) {
                continue;
            }
            let graph = &stage.evidence().graph;
            let (commit, kind) = (graph.commit(node), graph.kind(node));
            let is_imported =
                self.commits.role(commit) == Role::InRange && graph.is_imported_root(node);
            if kind == Kind::Boundary || is_imported {
                // Its branch never had the old behaviour, so runs there say nothing of the change.
                let branch = graph.stray_branch(node);
                stage
                    .evidence_mut()
                    .reweigh(&[&branch[..], &[node]].concat(), 0.0);
                stage.evidence_mut().bar(&branch);
                self.strays.push(commit);
                continue;
            }
            let is_new_merge = self.commits.parents(commit).len() > 1
                && (self.active == 0 || commit != tip_commit(stage));
            if self.plan.scope != Scope::Descend || !is_new_merge {
                return;
            }
            self.active += 1;
            if self.stages.get(self.active).map(tip_commit) != Some(commit) {
                self.stages.truncate(self.active);
                self.push_stage(Graph::inside_merge(
                    &self.commits,
                    &self.plan.weights,
                    commit,
                ));
            }
        }
    }
}

fn tip_commit(stage: &Stage) -> Index {
    let graph = &stage.evidence().graph;
    graph.commit(graph.tip())
}

fn bar(stage: &mut Stage, commits: &[Index]) {
    let graph = &stage.evidence().graph;
    let nodes: Vec<Node> = commits
        .iter()
        .filter_map(|&commit| graph.node(commit))
        .collect();
    if !nodes.is_empty() {
        stage.evidence_mut().bar(&nodes);
    }
}
