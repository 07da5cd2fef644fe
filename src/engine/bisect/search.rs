//! The whole search: one stage, or one more for each merge that it goes into.

use std::sync::Arc;

use super::choice::Position;
use super::commits::{Commits, Index, Role};
use super::cost::Costs;
use super::evidence::{Evidence, Side};
use super::graph::{Graph, Kind, Node};
use super::posterior::{Model, Question};
use super::prior::Weights;
use super::run_history::Ledger;
use super::stage::{Finding, Stage};
use super::step_back::Ladder;
use super::worker_comparison::Oddity;
use crate::engine::search::{Observation, Outcome, Request, Search};

/// Which commits are suspects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    #[default]
    Whole,
    Mainline,
    /// The mainline, then the inside of each merge that is blamed.
    Descend,
    /// The rungs of a [`ladder`](super::ladder).
    Ladder {
        /// Whether the last rung is where a shallow clone ends.
        shallow: bool,
        /// Whether to tell failures apart by their signatures.
        same_failure: bool,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub question: Question,
    pub weights: Weights,
    pub scope: Scope,
    pub seed: u64,
    /// What a change of checkout costs, in runs, if it is not to be measured.
    pub switch_cost: Option<f64>,
}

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
    NoChange,
    Untestable,
}

pub struct Bisection {
    pub(super) commits: Arc<Commits>,
    pub(super) plan: Plan,
    /// Each stage after the first is inside the merge that the one before it blamed.
    pub(super) stages: Vec<Stage>,
    /// The first stage that has not blamed a merge to go into.
    pub(super) active: usize,
    pub(super) ledger: Ledger,
    pub(super) costs: Costs,
    pub(super) marks: Vec<(Index, Side)>,
    pub(super) skipped: Vec<Index>,
    /// Commits from before the range that turned out to behave like the new end.
    pub(super) strays: Vec<Index>,
    pub(super) dismissed: Vec<Oddity>,
    pub(super) ladder: Ladder,
    /// How many entries the ledger will have when the workers are next compared.
    pub(super) next_comparison: usize,
    rng: fastrand::Rng,
}

impl Bisection {
    pub fn new(commits: Arc<Commits>, plan: Plan) -> Self {
        let mut search = Self {
            stages: Vec::new(),
            active: 0,
            ledger: Ledger::default(),
            costs: Costs::new(plan.switch_cost),
            marks: Vec::new(),
            skipped: Vec::new(),
            strays: Vec::new(),
            dismissed: Vec::new(),
            ladder: Ladder::new(&commits),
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
    pub fn can_use(&self, commit: Index) -> bool {
        self.stages[..=self.active]
            .iter()
            .any(|stage| stage.evidence().graph.node(commit).is_some())
    }

    /// From here on, worker numbers stand for new workers.
    pub fn begin_invocation(&mut self) {
        self.ledger.invocation += 1;
    }

    /// Lets commits that were untestable be tried afresh.
    pub fn forget_skips(&mut self) {
        let skips = self
            .ledger
            .entries
            .iter_mut()
            .filter(|entry| entry.tally().runs() == 0);
        skips.for_each(|entry| entry.counts = false);
        self.rebuild();
    }

    /// Takes in results from a person or a file.
    pub fn take_told(&mut self, results: impl IntoIterator<Item = (Index, Outcome)>) {
        let skipped = self.skipped.len();
        for (commit, outcome) in results {
            self.skipped.retain(|&other| other != commit);
            self.ledger.add_told(commit, outcome);
            self.deliver(self.ledger.entries.len() - 1);
        }
        if self.skipped.len() < skipped {
            self.rebuild();
        }
        self.advance();
    }

    /// Records a certain mark. Returns false, and records nothing, if it would leave no suspect.
    pub fn mark(&mut self, commit: Index, side: Side) -> bool {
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
        let is_shallow = matches!(self.plan.scope, Scope::Ladder { shallow: true, .. });
        if is_shallow && self.needs_older_history() {
            return Some(Conclusion::CutShort(0));
        }
        let inside_merge = self.active > 0;
        let stage = &mut self.stages[self.active];
        let finding = stage.finding()?;
        let graph = &stage.evidence().graph;
        let in_range = |nodes: Vec<Node>| -> Vec<Index> {
            let suspects = nodes
                .into_iter()
                .filter(|&node| matches!(graph.kind(node), Kind::Suspect | Kind::Bystander));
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
        self.push_stage(match self.plan.scope {
            Scope::Whole => Graph::whole(&self.commits, &self.plan.weights),
            Scope::Ladder { .. } => {
                Graph::ladder(&self.commits, &self.plan.weights, self.ladder.rungs.clone())
            }
            Scope::Mainline | Scope::Descend => Graph::mainline(&self.commits, &self.plan.weights),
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
        let model = Model::new(
            &self.plan.question,
            share * (1.0 - self.plan.question.confidence),
        );
        let mut stage = Stage::new(model, Evidence::new(graph));
        stage.open_ended = matches!(self.plan.scope, Scope::Ladder { .. });
        for &(commit, side) in &self.marks {
            if let Some(node) = stage.evidence().graph.node(commit) {
                stage.evidence_mut().mark(node, side);
            }
        }
        bar(&mut stage, &self.skipped);
        self.stages.push(stage);
        (0..self.ledger.entries.len()).for_each(|entry| self.deliver_to(level, entry));
    }

    fn deliver(&mut self, entry: usize) {
        (0..self.stages.len()).for_each(|level| self.deliver_to(level, entry));
    }

    fn deliver_to(&mut self, level: usize, entry: usize) {
        let entry = &self.ledger.entries[entry];
        if !entry.counts {
            return;
        }
        let tally = entry.tally();
        let is_skip = tally.runs() == 0 || self.ladder.foreign.contains(&entry.commit);
        match self.stages[level].evidence().graph.node(entry.commit) {
            Some(node) if is_skip => self.stages[level].evidence_mut().add_skip(node),
            Some(node) => self.stages[level].evidence_mut().add_runs(node, tally),
            None => {
                if let Some(side) = self.side_of_merge(level, entry.commit) {
                    self.stages[level]
                        .evidence_mut()
                        .add_outside_runs(side, tally);
                }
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
                .filter(|&node| !outer.is_barred(node))?;
            let merge = outer.class_of(outer.graph.node(tip_commit(&pair[1]))?);
            let contains = outer.classes[merge].is_within(outer.site_index(node)?);
            Some(if contains { Side::New } else { Side::Old })
        })
    }

    /// Finds the active stage, going into a merge that has just been blamed.
    fn advance(&mut self) {
        self.active = 0;
        if self.mend_ladder() {
            return self.rebuild();
        }
        loop {
            let stage = &mut self.stages[self.active];
            stage.trust_untestable_boundaries();
            let Some(Finding::Culprit(node)) = stage.finding() else {
                return;
            };
            if stage.level_neighbours(node) {
                continue;
            }
            let graph = &stage.evidence().graph;
            let (commit, kind) = (graph.commit(node), graph.kind(node));
            if kind == Kind::Boundary {
                // Its branch never had the old behaviour, so runs there say nothing of the change.
                let branch = graph.stray_branch(node);
                stage.evidence_mut().acquit(node);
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

impl Search for Bisection {
    type Subject = Index;

    fn propose(&mut self, request: &Request<'_, Index>) -> Option<Index> {
        let runner = self.ledger.enrol(request.worker, request.machine);
        if self.is_dismissed(runner) {
            return None;
        }
        if self.conclusion().is_some() {
            return self.propose_check(request, runner);
        }
        let stage = &mut self.stages[self.active];
        let graph = &stage.evidence().graph;
        let current = request.current.and_then(|&commit| graph.node(commit));
        let repeatable = current.filter(|&node| !stage.evidence().is_untestable(node));
        if repeatable.is_some() && self.costs.needs_a_repeat() && !stage.model.steady {
            return request.current.copied();
        }
        let pending: Vec<Node> = request
            .pending
            .iter()
            .filter_map(|&commit| graph.node(commit))
            .collect();

        let position = Position {
            current,
            pending: &pending,
            switch_cost: self.costs.switch_cost(),
            affords_a_check: self.costs.affords_a_check(),
            has_signatures: self.ledger.has_signatures,
        };
        let node = stage.propose(&position, &mut self.rng)?;
        Some(stage.evidence().graph.commit(node))
    }

    fn observe(&mut self, &commit: &Index, observation: &Observation) {
        self.costs.observe(observation);
        let runner = self
            .ledger
            .enrol(observation.worker, observation.machine.as_deref());
        let dismissed = self.is_dismissed(runner);
        let checking =
            observation.machine.is_none() && self.wanting_a_run_alone().contains(&commit);
        let first = self.ledger.entries.len();
        for entry in self.ledger.add_run(commit, observation) {
            // If runs on their own do differ, mixing them in would make this commit look special.
            entry.counts = !dismissed && (!checking || entry.crowded);
        }
        (first..self.ledger.entries.len()).for_each(|entry| self.deliver(entry));
        self.compare_workers();
        self.advance();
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
