//! The next run of a search: what each bisection wants, and which of them gets its way.

use super::bisection::Bisection;
use super::choice::Position;
use super::commit_search::{CommitSearch, Event};
use super::commits::Index;
use super::graph::Node;
use super::plan::Watched;
use super::trial::{Purpose, Trial};
use crate::engine::search::{Observation, Request, Search};

/// The failing end is run until this many runs in a row have shown no new failing test.
const RUNS_WITHOUT_NEWS: u64 = 2;

/// So many parts are asked for a commit each. All open parts then say what those would tell them.
const PARTS_ASKED: usize = 8;

impl Bisection {
    /// Calls `act` on the active stage's view of where the worker stands.
    fn standing_at<T>(
        &mut self,
        request: &Request<'_, Trial>,
        act: impl FnOnce(&mut Self, &Position) -> T,
    ) -> T {
        let machine = self.history.machine(request.machine);
        let is_build_spent = self.is_build_spent(request);
        let graph = &self.stages[self.active].evidence().graph;
        let node = |trial: &Trial| graph.node(trial.commit);
        let pending: Vec<Node> = request.pending.iter().filter_map(node).collect();
        let signatures = &self.history.signatures;
        let position = Position {
            current: request.current.and_then(node).filter(|_| !is_build_spent),
            pending: &pending,
            switch_cost: match self.trust.runs_per_build {
                // Every run that counts needs a build.
                Some(1) => 0.0,
                _ => self.costs.switch_cost(),
            },
            affords_a_check: self.costs.affords_a_check(),
            has_signatures: !signatures.is_empty(),
            has_early_failure: signatures.iter().any(|it| self.plan.precedes_test(it)),
            machine,
        };
        act(self, &position)
    }

    /// Whether more runs of the worker's build would tell nothing new.
    fn is_build_spent(&self, request: &Request<'_, Trial>) -> bool {
        self.trust.runs_per_build.is_some_and(|most| {
            let is_own = |worker: usize| self.history.workers[worker].worker == request.worker;
            let last = self
                .history
                .entries()
                .iter()
                .rfind(|entry| entry.worker.is_some_and(is_own));
            last.is_some_and(|last| last.runs_of_build >= most)
        })
    }

    fn propose(&mut self, request: &Request<'_, Trial>, toss: u64) -> Option<Trial> {
        let worker = self.history.enrol(request.worker, request.machine);
        if self.is_dismissed(worker) {
            return None;
        }
        let check = |commit| Trial::new(commit, Purpose::Check);
        if let Some(trial) = self.continue_block(request, request.workers == 1) {
            return Some(trial);
        }
        if self.conclusion().is_some() {
            let commit = self
                .propose_check(request, worker)
                .or_else(|| self.old_end_to_check(request));
            return commit.map(check);
        }
        let next = self.standing_at(request, |this, position| {
            this.next_while_open(position, toss)
        });
        // Once results follow the build, none is built on top of another.
        let distrusts_builds = self.disagreeing_builds().is_some();
        let is_spent = self.is_build_spent(request);
        let next = next.map(|trial| {
            let moves = request
                .current
                .is_none_or(|current| current.commit != trial.commit);
            Trial {
                fresh: trial.fresh
                    || trial.tossed().is_none() && if moves { distrusts_builds } else { is_spent },
                ..trial
            }
        });
        next.or_else(|| self.continue_block(request, true))
    }

    fn next_while_open(&mut self, position: &Position, toss: u64) -> Option<Trial> {
        if self.has_given_up() {
            return None;
        }
        let stage = &mut self.stages[self.active];
        let repeatable = position
            .current
            .filter(|&node| !stage.evidence().is_untestable(node));
        let repeat = repeatable.filter(|_| self.costs.needs_a_repeat() && !stage.model.steady);
        if let Some(node) = repeat.or_else(|| stage.due_check(position)) {
            return Some(Trial::new(
                stage.evidence().graph.commit(node),
                Purpose::Check,
            ));
        }
        if let Some(&pair) = self.pairs_to_confirm().first() {
            return self.toss(pair, toss, position);
        }
        let stage = &mut self.stages[self.active];
        let node = stage.explore(position, &mut self.rng)?;
        Some(Trial::new(
            stage.evidence().graph.commit(node),
            Purpose::Explore,
        ))
    }

    /// What one run of each commit would tell this bisection, in nats.
    fn information(&mut self, commits: &[Index], request: &Request<'_, Trial>) -> Vec<f64> {
        self.standing_at(request, |this, position| {
            let stage = &mut this.stages[this.active];
            let evidence = stage.evidence();
            let usable = |&commit: &Index| {
                evidence
                    .graph
                    .node(commit)
                    .filter(|&node| !evidence.is_untestable(node))
            };
            let nodes: Vec<Option<Node>> = commits.iter().map(usable).collect();
            let known = Vec::from_iter(nodes.iter().flatten().copied());
            let mut gains = stage.information(&known, position).into_iter();
            nodes
                .iter()
                .map(|node| node.and_then(|_| gains.next()).unwrap_or(0.0))
                .collect()
        })
    }
}

impl CommitSearch {
    /// Whether the failing end must be run to learn which tests fail there.
    pub fn is_listing_tests(&mut self) -> bool {
        let question = &self.plan.question;
        let enough = match (question.deterministic, self.parts.is_empty()) {
            (true, true) => 1,
            (true, false) => 0,
            (false, false) => RUNS_WITHOUT_NEWS,
            // Enough that a failure at the lowest rate of interest would have shown.
            (false, true) => ((1.0 - question.confidence).ln() / (-question.min_rate).ln_1p())
                .ceil()
                .max(1.0) as u64,
        };
        let end = self.failing_end();
        let evidence = self.main().stages[0].evidence();
        let is_testable = evidence
            .graph
            .node(end)
            .is_some_and(|node| !evidence.is_untestable(node));
        let has_moved_on = self
            .runs()
            .any(|(trial, _)| trial.purpose != Purpose::Check);
        self.plan.watched == Watched::Failing
            && self.runs_without_news < enough
            && is_testable
            && (!has_moved_on || self.parts.is_empty())
    }

    /// The names of the tests that have no verdict yet.
    pub fn open_tests(&self) -> Vec<String> {
        let open = self.parts.iter().filter(|part| part.bisection.is_open);
        let names = self.names.all();
        open.flat_map(|part| &part.tests)
            .map(|&test| names[test as usize].clone())
            .collect()
    }

    /// Of several parts' wishes, a toss or a check goes first, and then a repeat. Else the commit
    /// that tells all open parts the most.
    fn choose_among(
        &mut self,
        open: &[usize],
        request: &Request<'_, Trial>,
        toss: u64,
    ) -> Option<(usize, Trial)> {
        let mut wishes = Vec::new();
        for &index in open {
            let Some(trial) = self.parts[index].bisection.propose(request, toss) else {
                continue;
            };
            let is_repeat = request
                .current
                .is_some_and(|current| current.commit == trial.commit);
            if trial.purpose != Purpose::Explore
                || is_repeat && self.parts[index].bisection.costs.switch_cost() > 1.0
            {
                return Some((index, trial));
            }
            wishes.push((index, trial));
            if wishes.len() == PARTS_ASKED {
                break;
            }
        }
        if wishes.len() < 2 {
            return wishes.pop();
        }
        let commits: Vec<Index> = wishes.iter().map(|(_, trial)| trial.commit).collect();
        let mut sums = vec![0.0; commits.len()];
        for &index in open.iter().take(8 * PARTS_ASKED) {
            let gains = self.parts[index].bisection.information(&commits, request);
            sums.iter_mut()
                .zip(gains)
                .for_each(|(sum, gain)| *sum += gain);
        }
        let best = wishes
            .into_iter()
            .zip(sums)
            .max_by(|a, b| a.1.total_cmp(&b.1));
        best.map(|(wish, _)| wish)
    }
}

impl Search for CommitSearch {
    type Subject = Trial;

    fn propose(&mut self, request: &Request<'_, Trial>) -> Option<Trial> {
        let pending = request
            .pending
            .iter()
            .filter_map(|trial| Some(trial.tossed()?.toss.number));
        let toss = pending
            .chain(self.tosses.last().copied())
            .max()
            .map_or(1, |last| last + 1);
        if self.plan.starts_at_failing_end && self.runs().next().is_none() && self.is_open() {
            let end = self.failing_end();
            return request
                .pending
                .is_empty()
                .then(|| Trial::new(end, Purpose::Check));
        }
        if self.is_listing_tests() {
            let end = self.failing_end();
            return (request.pending.len() <= RUNS_WITHOUT_NEWS as usize)
                .then(|| Trial::new(end, Purpose::Check));
        }
        if !self.watches_tests() && self.parts.len() == 1 {
            return self.main().propose(request, toss);
        }
        // Blocks are finished first. Then come the parts that are nearest to a culprit, so that a
        // test which was flaky all along holds up no other.
        let mut open = Vec::new();
        for (index, part) in self
            .parts
            .iter_mut()
            .enumerate()
            .filter(|(_, part)| part.bisection.is_open)
        {
            let search = &mut part.bisection;
            let has_block = search.stakes.unfinished().next().is_some();
            let rank = match has_block {
                true => 0,
                false if search.is_unclear() => 3,
                false => 2 - u8::from(search.is_confirming()),
            };
            open.push((rank, index));
        }
        open.sort_unstable();
        let (index, trial) = open.chunk_by(|a, b| a.0 == b.0).find_map(|group| {
            self.choose_among(
                &Vec::from_iter(group.iter().map(|&(_, index)| index)),
                request,
                toss,
            )
        })?;
        self.busy = index;
        let needs_all = self
            .parts
            .iter()
            .any(|part| part.needs_company && part.bisection.is_open);
        Some(Trial {
            narrowed: self.watches_tests() && !needs_all,
            ..trial
        })
    }

    fn observe(&mut self, &trial: &Trial, observation: &Observation) {
        let tests = self.names.results(&observation.tests);
        self.take(Event::run(trial, observation, tests, true));
    }
}
