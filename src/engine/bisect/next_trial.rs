//! The next run of a search: what each bisection wants, and which of them gets its way.

use std::sync::Arc;

use super::bisection::Bisection;
use super::commit_search::{CommitSearch, Event, Part};
use super::commits::Index;
use super::plan::Watched;
use super::stage::{Choice, Failures, Origin, Position};
use super::tossing::Allowance;
use super::trial::{Bet, Purpose, Tossed, Trial};
use crate::engine::search::{Observation, Request, Search};

/// The failing end is run until this many runs in a row have shown no new failing test.
const RUNS_WITHOUT_NEWS: u64 = 2;

/// So many parts are asked for a commit each, and so many say what those commits would tell them.
const PARTS_ASKED: usize = 8;
const PARTS_HEARD: usize = 64;

/// A build is never taken to cost more runs than this. More repeats would hardly save another.
const DEAREST_BUILD: f64 = 300.0;

/// Which parts go first, so that a test which was flaky all along holds up no other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    InABlock,
    Confirming,
    Searching,
    Unclear,
}

impl Bisection {
    fn position(&mut self, request: &Request<'_, Trial>) -> Position {
        let machine = self.history.machine(request.machine);
        let worker = self.history.enrol(request.worker, request.machine);
        let signatures = &self.history.signatures;
        let failures = if signatures.is_empty() {
            Failures::Unnamed
        } else if signatures.iter().any(|it| self.plan.precedes_test(it)) {
            Failures::BeforeTests
        } else {
            Failures::Named
        };
        let graph = &self.stages[self.active].evidence().graph;
        let pending = request.pending.iter();
        // Without hints the search halves the range, and its moves get shorter by themselves.
        let growth = if graph.has_hints() {
            self.costs.growth()
        } else {
            None
        };
        let origin = request.current.zip(growth).map(|(built, growth)| Origin {
            commits: Arc::clone(&self.commits),
            commit: built.commit,
            growth,
        });
        let of_build = self.history.of_build(worker);
        let if_rare = of_build.runs() as f64 * self.plan.question.min_rate;
        Position {
            origin,
            worker: request.worker,
            machine,
            current: request.current.and_then(|trial| graph.node(trial.commit)),
            failures_of_build: (of_build.failures as f64).max(if_rare),
            pending: pending.filter_map(|it| graph.node(it.commit)).collect(),
            switch_cost: self.costs.switch_cost().min(DEAREST_BUILD),
            affords_a_check: self.costs.affords_a_check(),
            failures,
        }
    }

    /// `toss` is the number that a new toss would get.
    fn propose(&mut self, request: &Request<'_, Trial>, toss: u64) -> Option<Trial> {
        let worker = self.history.enrol(request.worker, request.machine);
        if self.is_dismissed(worker) {
            return None;
        }
        if let Some(trial) = self.continue_block(request, request.workers == 1) {
            return Some(trial);
        }
        let next = if self.conclusion().is_some() {
            let check = self.worker_check(request, worker);
            let check = check.or_else(|| self.old_end_to_check(request));
            check.map(|commit| Trial::new(commit, Purpose::Check))
        } else if request.machine.is_none()
            && let Some(&commit) = self.wanting_a_run_alone().first()
        {
            request
                .pending
                .is_empty()
                .then(|| Trial::new(commit, Purpose::Check))
        } else if let Some(end) = self.end_in_question() {
            request
                .pending
                .is_empty()
                .then(|| Trial::new(end, Purpose::Check))
        } else {
            self.next_while_open(request, toss)
        };
        next.or_else(|| self.continue_block(request, true))
    }

    fn next_while_open(&mut self, request: &Request<'_, Trial>, toss: u64) -> Option<Trial> {
        if self.has_given_up() {
            return None;
        }
        let position = self.position(request);
        let stage = &mut self.stages[self.active];
        let check = match position.current {
            Some(node)
                if self.costs.needs_a_repeat()
                    && !stage.model.steady
                    && !stage.evidence().is_untestable(node) =>
            {
                Some(node)
            }
            _ => stage.due_check(&position),
        };
        if let Some(node) = check {
            return Some(self.trial(Choice::of(node), Purpose::Check));
        }
        let pair = self.pair_to_confirm();
        if pair.is_none_or(|pair| self.leads_by_prior_alone(pair))
            && let Some(choice) = self.stages[self.active].explore(&position, &mut self.rng)
        {
            return Some(self.trial(choice, Purpose::Explore));
        }
        self.toss(pair?, toss, request)
    }

    fn trial(&mut self, choice: Choice, purpose: Purpose) -> Trial {
        Trial {
            fresh: choice.rebuilds,
            ..Trial::new(self.stage().evidence().graph.commit(choice.node), purpose)
        }
    }

    /// Adds what one run of each commit would tell this bisection, in nats.
    fn add_information(&mut self, sums: &mut [(Index, f64)], request: &Request<'_, Trial>) {
        let position = self.position(request);
        let evidence = self.stage().evidence();
        let (mut usable, mut nodes) = (Vec::new(), Vec::new());
        for (commit, sum) in sums {
            if let Some(node) = evidence.graph.node(*commit)
                && !evidence.is_untestable(node)
            {
                usable.push(sum);
                nodes.push(node);
            }
        }
        let gains = self.stage().information(&nodes, &position);
        for (sum, gain) in usable.into_iter().zip(gains) {
            *sum += gain;
        }
    }

    fn urgency(&mut self) -> Urgency {
        if self.stakes.unfinished().next().is_some() {
            Urgency::InABlock
        } else if self.is_unclear() {
            Urgency::Unclear
        } else if self.pair_to_confirm().is_some() {
            Urgency::Confirming
        } else {
            Urgency::Searching
        }
    }
}

impl CommitSearch {
    /// Whether the failing end must be run to learn which tests fail there.
    pub(super) fn is_listing_tests(&mut self) -> bool {
        if self.plan.watched != Watched::Failing {
            return false;
        }
        let question = &self.plan.question;
        let enough = if question.deterministic {
            u64::from(self.parts.is_empty())
        } else if self.parts.is_empty() {
            // Enough that a failure at the lowest rate of interest would have shown.
            let runs = (1.0 - question.confidence).ln() / (-question.min_rate).ln_1p();
            runs.ceil().max(1.0) as u64
        } else {
            RUNS_WITHOUT_NEWS
        };
        let end = self.failing_end();
        let is_testable = self.main().is_testable(end);
        let has_moved_on = self.runs().any(|(it, _)| it.purpose != Purpose::Check);
        self.runs_without_news < enough && is_testable && (!has_moved_on || self.parts.is_empty())
    }

    /// The names of the tests that have no verdict yet.
    pub fn open_tests(&self) -> Vec<String> {
        let open = self.parts.iter().filter(|part| part.bisection.is_open);
        let tests = open.flat_map(|part| &part.tests);
        tests.map(|&test| self.names.name(test).into()).collect()
    }

    /// The wish of the most urgent parts that have one.
    fn wish(&mut self, request: &Request<'_, Trial>) -> Option<Trial> {
        let pending = request.pending.iter().filter_map(Trial::tossed);
        let toss = pending.fold(self.last_toss, |last, it| last.max(it.toss.number)) + 1;
        if !self.watches_tests() && self.parts.len() == 1 {
            return self.main().propose(request, toss);
        }
        let mut open = Vec::new();
        for (index, part) in self.parts.iter_mut().enumerate() {
            if part.bisection.is_open {
                open.push((part.bisection.urgency(), index));
            }
        }
        open.sort_unstable();
        for group in open.chunk_by(|a, b| a.0 == b.0) {
            let parts = Vec::from_iter(group.iter().map(|&(_, index)| index));
            if let Some((index, trial)) = self.choose_among(&parts, request, toss) {
                self.busy = index;
                return Some(trial);
            }
        }
        None
    }

    /// Of several parts' wishes, a toss or a check goes first, and then a repeat. Else the commit
    /// that tells all of them the most.
    fn choose_among(
        &mut self,
        parts: &[usize],
        request: &Request<'_, Trial>,
        toss: u64,
    ) -> Option<(usize, Trial)> {
        let mut wishes = Vec::new();
        for &index in parts {
            let bisection = &mut self.parts[index].bisection;
            let Some(trial) = bisection.propose(request, toss) else {
                continue;
            };
            let is_repeat = request.current.is_some_and(|it| it.commit == trial.commit);
            let saves_a_build = is_repeat && !trial.fresh && bisection.costs.switch_cost() > 1.0;
            if trial.purpose != Purpose::Explore || saves_a_build {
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
        let mut sums = Vec::from_iter(wishes.iter().map(|(_, trial)| (trial.commit, 0.0)));
        for &index in parts.iter().take(PARTS_HEARD) {
            (self.parts[index].bisection).add_information(&mut sums, request);
        }
        let best = (0..sums.len()).max_by(|&a, &b| sums[a].1.total_cmp(&sums[b].1))?;
        Some(wishes.swap_remove(best))
    }

    /// The bets of all parts on one run. Those that have the same commit in the lead share a toss.
    fn bets_on(&mut self, tossed: &Tossed, request: &Request<'_, Trial>) -> Vec<Bet> {
        let is_first_run = tossed.toss.number > self.last_toss;
        let mut bettors = Vec::new();
        for (index, Part { bisection, .. }) in self.parts.iter_mut().enumerate() {
            if !is_first_run || bisection.leads_with(tossed.pair) {
                bettors.push(index);
            }
        }
        let mut allowance = self.allowance(request.pending);
        let stakes = bettors.iter().map(|&it| &self.parts[it].bisection.stakes);
        let newcomers = stakes.filter(|it| !it.running.contains_key(&tossed.pair));
        allowance.left /= newcomers.count().max(1) as f64;
        let mut bets = Vec::new();
        for index in bettors {
            let Part {
                bisection, tests, ..
            } = &mut self.parts[index];
            let bet = if is_first_run {
                bisection.bet_on_toss(tossed, request, allowance)
            } else {
                bisection.bet_on_block(tossed)
            };
            let name = tests.first().map(|&test| self.names.name(test).to_owned());
            let tests = name.map(|name| (name, tests.len()));
            bets.extend(bet.map(|bet| Bet { tests, ..bet }));
        }
        bets
    }

    /// The share of the allowed error that would be lost if every experiment ended now.
    pub fn lost_share(&self) -> f64 {
        let lost_in = |part: &Part| {
            let mut stakes = part.bisection.stakes.clone();
            stakes.give_up_all();
            stakes.spent()
        };
        self.forfeit + self.parts.iter().map(lost_in).sum::<f64>()
    }

    /// What is left of the allowed error, once the experiments that have no future have ended.
    fn allowance(&mut self, pending: &[Trial]) -> Allowance {
        let mut allowance = Allowance {
            left: 0.0,
            unwon: 0,
        };
        // The journal does not say when an experiment was given up. If a resumed search would go on
        // with one whose stake has since been used again, too much is staked, and all begin anew.
        for all in [false, true] {
            (allowance.left, allowance.unwon) = (1.0 - self.forfeit, 0);
            for Part { bisection, .. } in &mut self.parts {
                bisection.give_up_idle_experiments(pending, all);
                allowance.left -= bisection.stakes.spent();
                allowance.unwon += bisection.stakes.unwon;
            }
            if allowance.left >= 0.0 {
                break;
            }
        }
        allowance.left = allowance.left.max(0.0);
        allowance
    }
}

impl Search for CommitSearch {
    type Subject = Trial;

    fn propose(&mut self, request: &Request<'_, Trial>) -> Option<Trial> {
        if self.plan.starts_at_failing_end && self.runs().next().is_none() && self.is_open() {
            let first = Trial::new(self.failing_end(), Purpose::Check);
            return request.pending.is_empty().then_some(first);
        }
        if self.is_listing_tests() {
            let listing = Trial::new(self.failing_end(), Purpose::Check);
            return (request.pending.len() <= RUNS_WITHOUT_NEWS as usize).then_some(listing);
        }
        self.allowance(request.pending);
        let mut trial = self.wish(request)?;
        if let Purpose::Confirm(tossed) = &mut trial.purpose {
            tossed.bets = self.bets_on(tossed, request);
        }
        let mut open = self.parts.iter().filter(|part| part.bisection.is_open);
        trial.narrowed = self.watches_tests() && !open.any(|part| part.needs_company);
        Some(trial)
    }

    fn observe(&mut self, trial: &Trial, observation: &Observation) {
        let tests = self.names.results(&observation.tests);
        self.take(Event::run(trial.clone(), observation, tests, true));
    }
}
