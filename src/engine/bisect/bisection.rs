//! The search for one step in one series of results: a stage, and one more for each merge that
//! it goes into.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::commits::{Commits, Index, Role};
use super::cost::{Costs, FAR};
use super::failure_kinds::FailureKinds;
use super::model::{Evidence, Forecast, Graph, Kind, MachineRun, Model, Node, Place, Side};
use super::plan::{Confirm, Plan, Scope};
use super::run_history::RunHistory;
use super::stage::{Finding, Proof, Stage};
use super::stakes::Stakes;
use super::strides::Strides;
use super::trial::{Bet, Purpose, Trial};
use super::warning::Warning;
use crate::engine::confirm::Guess;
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
    /// No test ran at the new end, for this reason, nor at any other commit that was tried.
    NoTestRan(String),
    Untestable,
}

#[derive(Clone)]
pub struct Bisection {
    pub(super) commits: Arc<Commits>,
    pub(super) plan: Arc<Plan>,
    /// A factor for each commit, guessed from the failure of its tests; empty if there is none.
    hints: Arc<[f64]>,
    proof: Proof,
    /// Set where it begins after a change that may have come and gone. It is what a commit reads
    /// without that change, and with it.
    pub(super) earlier_change: Option<Guess>,

    // What it has been told. The stages can be made again from these.
    pub(super) history: RunHistory,
    pub(super) marks: Vec<(Index, Side)>,
    pub(super) skipped: Vec<Index>,
    pub(super) kinds: FailureKinds,
    pub(super) strides: Strides,
    /// The workers whose runs are left out, each with the reason.
    pub(super) dismissed: BTreeMap<usize, Warning>,

    /// Each stage after the first is inside the merge that the one before it blamed.
    pub(super) stages: Vec<Stage>,
    /// The first stage that has not blamed a merge to go into.
    pub(super) active: usize,
    /// Commits from before the range that turned out to behave like the new end.
    pub(super) strays: Vec<Index>,
    /// Whether it has no conclusion yet.
    pub is_open: bool,

    pub(super) stakes: Stakes,
    /// For each toss whose block is in progress, what its next run should show.
    pub(super) forecasts: BTreeMap<u64, Forecast>,
    /// How many experiments had not been won when this command began.
    pub(super) unwon_before: u32,
    /// The first commit to lose a bet that looked sure, by contradicting its own earlier runs.
    pub(super) upset: Option<Index>,

    pub(super) costs: Costs,
    pub(super) rng: fastrand::Rng,
}

impl Bisection {
    pub fn new(commits: Arc<Commits>, plan: Arc<Plan>, hints: Arc<[f64]>) -> Self {
        let steps_back = matches!(plan.scope, Scope::StepBack { .. });
        let mut search = Self {
            hints,
            earlier_change: None,
            proof: if plan.question.confirm == Confirm::Off || steps_back {
                Proof::Rule
            } else {
                Proof::Coin
            },
            history: RunHistory::new(plan.lacks_test),
            marks: Vec::new(),
            skipped: Vec::new(),
            kinds: FailureKinds::default(),
            strides: Strides::new(&commits),
            dismissed: BTreeMap::new(),
            stages: Vec::new(),
            active: 0,
            strays: Vec::new(),
            is_open: true,
            stakes: Stakes::new(1.0 - plan.question.confidence),
            forecasts: BTreeMap::new(),
            unwon_before: 0,
            upset: None,
            costs: Costs::new(plan.switch_cost),
            rng: fastrand::Rng::with_seed(plan.seed),
            commits,
            plan,
        };
        search.rebuild();
        search
    }

    /// The stage that is being searched.
    pub(super) fn stage(&mut self) -> &mut Stage {
        &mut self.stages[self.active]
    }

    /// Whether a result on this commit would count.
    pub(super) fn can_use(&self, commit: Index) -> bool {
        let mut stages = self.stages[..=self.active].iter();
        stages.any(|stage| stage.evidence().graph.node(commit).is_some())
    }

    /// Whether a result on this commit would count, and it is not known to be untestable.
    pub(super) fn is_testable(&self, commit: Index) -> bool {
        self.stages[..=self.active].iter().any(|stage| {
            let node = stage.evidence().graph.node(commit);
            node.is_some_and(|node| !stage.evidence().is_untestable(node))
        })
    }

    pub fn ends(&self, side: Side) -> Vec<Index> {
        let (stage, graph) = (&self.stages[0], &self.stages[0].evidence().graph);
        (stage.ends(side).iter().map(|&end| graph.commit(end))).collect()
    }

    /// Those of a commit's parents that the active stage compares it with.
    pub(super) fn parents_in_stage(&self, commit: Index) -> Vec<Index> {
        let graph = &self.stages[self.active].evidence().graph;
        let parents = graph
            .node(commit)
            .into_iter()
            .flat_map(|it| graph.parents(it));
        parents.map(|parent| graph.commit(parent)).collect()
    }

    /// The merges that were gone into, outermost first.
    pub fn merges(&self) -> Vec<Index> {
        let inner = self.stages[1..=self.active].iter();
        inner.map(tip_commit).collect()
    }

    /// From here on, worker numbers stand for new workers.
    pub fn begin_invocation(&mut self) {
        self.history.invocation += 1;
        self.unwon_before = self.stakes.unwon;
    }

    pub(super) fn set_hints(&mut self, hints: Arc<[f64]>) {
        self.hints = hints;
        self.rebuild();
    }

    pub(super) fn begin_after(&mut self, change: Guess) {
        self.earlier_change = Some(change);
        self.advance();
    }

    /// From here on, the likeliest answer is the conclusion.
    pub(super) fn settle(&mut self) {
        self.proof = Proof::Likeliest;
        self.rebuild();
    }

    pub(super) fn is_settled(&self) -> bool {
        self.proof == Proof::Likeliest
    }

    /// Lets commits that were untestable be tried afresh.
    pub fn forget_skips(&mut self) {
        self.history.leave_out(|result| result.tally().runs() == 0);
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
            let unit = String::new();
            let observation = Observation {
                measurement: Some(Measurement { value, unit }),
                machine: Some(String::new()),
                ..Observation::of(Outcome::Pass)
            };
            let trial = Trial::new(commit, Purpose::Explore);
            self.history.add(&trial, &observation, None, |_| true);
        }
        self.rebuild();
    }

    /// Records a certain mark. Returns false, and records nothing, if it would leave no suspect.
    pub fn mark(&mut self, commit: Index, side: Side) -> bool {
        if self.marks.last() == Some(&(commit, side)) {
            return true;
        }
        // That the earlier change is still there leaves no suspect, and is an answer too.
        let is_answer = self.end_in_question() == Some(commit);
        for stage in &mut self.stages[..=self.active] {
            if let Some(node) = stage.evidence().graph.node(commit)
                && !stage.evidence_mut().mark(node, side)
                && !is_answer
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
        for stage in &mut self.stages {
            bar(stage, commits);
        }
        self.advance();
    }

    /// Takes in a run, and what this bisection had bet on it. One by a person has no worker.
    pub fn observe(
        &mut self,
        trial: &Trial,
        observation: &Observation,
        has_worker: bool,
        bet: Option<&Bet>,
    ) {
        if let Some((tossed, bet)) = trial.tossed().zip(bet) {
            self.settle_bet(tossed, bet, observation);
        }
        let machine = observation.machine.as_deref();
        let worker = has_worker.then(|| self.history.enrol(observation.worker, machine));
        let built = worker.and_then(|worker| self.history.built_by(worker));
        let distance = built.map(|built| self.commits.distance(built, trial.commit, FAR));
        self.costs
            .observe(observation, trial.tossed().is_some(), distance);
        let is_dismissed = worker.is_some_and(|worker| self.is_dismissed(worker));
        let is_meant_alone = has_worker
            && machine.is_none()
            && trial.tossed().is_none()
            && self.wanting_a_run_alone().contains(&trial.commit);
        let first = self.history.results().len();
        // If runs on their own do differ, mixing them in would make this commit look special.
        self.history.add(trial, observation, worker, |was_crowded| {
            !is_dismissed && (!is_meant_alone || was_crowded)
        });
        // A person's result for a commit takes back their `skip`.
        let is_unskipped = !has_worker && self.skipped.contains(&trial.commit);
        if is_unskipped {
            self.skipped.retain(|&other| other != trial.commit);
        }
        let has_new_workers =
            self.history.has_several_workers() != self.stages[0].model.has_several_workers;
        if self.revise_failure_kinds() || is_unskipped || has_new_workers {
            self.rebuild();
        } else {
            for level in 0..self.stages.len() {
                self.deliver(level, first);
            }
            self.advance();
        }
        if worker.is_some_and(|worker| self.dismiss_if_bad(worker)) {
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
        let old_ends = self.ends(Side::Old);
        let kinds = FailureKinds::of(
            &self.history,
            &self.commits,
            &self.plan,
            &old_ends,
            tip_commit(stage),
        );
        std::mem::replace(&mut self.kinds, kinds) != self.kinds
    }

    /// Makes the stages again from all that is known.
    fn rebuild(&mut self) {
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
    fn push_stage(&mut self, mut graph: Graph) {
        let level = self.stages.len();
        let mut risk = 1.0 - self.plan.question.confidence;
        if self.plan.scope == Scope::Descend {
            // Halving the risk at each level keeps the sum within the whole, however deep merges nest.
            risk *= 0.5_f64.powi(level as i32 + 1);
        }
        let mut model = Model::new(
            &self.plan.question,
            risk,
            self.history.has_several_workers(),
        );
        model.ignores_small_changes = self.plan.stretch.is_some() && level == 0;
        model.stops_early = self.plan.stops_early;
        graph.add_hints(&self.hints, level > 0);
        let evidence = Evidence::new(graph, &model);
        let mut stage = Stage::new(model, evidence, self.proof);
        stage.open_ended = matches!(self.plan.scope, Scope::StepBack { .. });
        for &(commit, side) in &self.marks {
            if let Some(node) = stage.evidence().graph.node(commit) {
                stage.evidence_mut().mark(node, side);
            }
        }
        bar(&mut stage, &self.skipped);
        let mut past = Vec::new();
        for (&commit, &tally) in &self.history.past {
            if let Some(node) = stage.evidence().graph.node(commit)
                && !stage.evidence().is_barred(node)
            {
                past.push((node, tally));
            }
        }
        if !past.is_empty() {
            stage.evidence_mut().add_past(&past);
        }
        self.stages.push(stage);
        self.deliver(level, 0);
    }

    /// Gives one stage the results from `first` on.
    fn deliver(&mut self, level: usize, first: usize) {
        for (index, result) in self.history.results().iter().enumerate().skip(first) {
            let node = self.stages[level].evidence().graph.node(result.commit);
            let outside = || self.side_of_merge(level, result.commit).map(Place::Outside);
            let place = node.map(Place::At).or_else(outside);
            let (Some(place), true) = (place, result.counts) else {
                continue;
            };
            let evidence = self.stages[level].evidence_mut();
            match self.kinds.failed(&result.outcome) {
                Some(failed) if !self.strides.foreign.contains(&result.commit) => {
                    let run = MachineRun {
                        worker: result
                            .worker
                            .map_or(0, |it| self.history.workers[it].worker),
                        is_new_build: result.build == index,
                        failed,
                    };
                    evidence.add_run(place, run);
                }
                _ => {
                    let is_lasting = self.plan.is_lasting_skip(&result.outcome);
                    node.into_iter()
                        .for_each(|node| evidence.add_skip(node, is_lasting));
                }
            }
            // A number outside the merge has its own level, by all the commits in between.
            if let Some((node, value)) = node.zip(result.value) {
                evidence.add_value(node, value, result.machine);
            }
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
                .filter(|&it| !outer.is_barred(it))?;
            let merge = outer.class_of(outer.graph.node(tip_commit(&pair[1]))?);
            let contains = outer.classes[merge].is_within(outer.site_index(node)?);
            Some(if contains { Side::New } else { Side::Old })
        })
    }

    /// Works out where the bisection stands, after anything has changed.
    fn advance(&mut self) {
        self.active = 0;
        if self.revise_strides() {
            return self.rebuild();
        }
        while self.act_on_finding() {}
        self.is_open = self.conclusion().is_none();
    }

    /// Follows up what the active stage has found. Returns whether that may lead to more.
    fn act_on_finding(&mut self) -> bool {
        self.stage().trust_untestable_boundaries();
        let old_ends = self.ends(Side::Old);
        let is_young = old_ends.iter().all(|&end| self.history.lacks_test(end));
        self.stage().pass_over_untestable_stretch(is_young);
        if let Some(lead) = self.stage().lead() {
            let is_won = lead.pairs.iter().all(|&pair| self.stakes.is_won(pair));
            // This blames nobody, and so needs no coin.
            let never_passed = lead.probability > self.plan.question.confidence
                && self.has_nothing_to_win(&lead.pairs);
            if is_won || never_passed {
                self.stage().accept(lead);
            }
        }
        if self.stage().level_prior() {
            return true;
        }
        let Some(Finding::Culprit(node)) = self.stage().finding() else {
            return false;
        };
        let stage = &mut self.stages[self.active];
        let graph = &stage.evidence().graph;
        let commit = graph.commit(node);
        let is_imported =
            self.commits.role(commit) == Role::InRange && graph.is_imported_root(node);
        if graph.kind(node) == Kind::Boundary || is_imported {
            // Its branch never had the old behaviour, so runs there say nothing of the change.
            let branch = graph.stray_branch(node);
            let evidence = stage.evidence_mut();
            evidence.reweigh(&[&branch[..], &[node]].concat(), 0.0);
            evidence.bar(&branch);
            self.strays.push(commit);
            return true;
        }
        let is_new_merge = self.commits.parents(commit).len() > 1
            && (self.active == 0 || commit != tip_commit(stage));
        if self.plan.scope != Scope::Descend || !is_new_merge {
            return false;
        }
        self.active += 1;
        if self.stages.get(self.active).map(tip_commit) != Some(commit) {
            self.stages.truncate(self.active);
            let inside = Graph::inside_merge(&self.commits, &self.plan.weights, commit);
            self.push_stage(inside);
        }
        true
    }
}

fn tip_commit(stage: &Stage) -> Index {
    let graph = &stage.evidence().graph;
    graph.commit(graph.tip())
}

fn bar(stage: &mut Stage, commits: &[Index]) {
    let graph = &stage.evidence().graph;
    let nodes: Vec<Node> = commits.iter().filter_map(|&it| graph.node(it)).collect();
    if !nodes.is_empty() {
        stage.evidence_mut().bar(&nodes);
    }
}
