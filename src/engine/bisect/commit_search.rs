//! A whole search: one bisection, or several that share their runs and the allowed error.
//!
//! There are several where several tests are watched, and where a found step leads to a search for
//! another.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::bisection::Bisection;
use super::commits::{Commits, Index};
use super::model::Side;
use super::plan::{Plan, Scope, Stretch, Watched};
use super::test_results::{Test, TestNames, TestResults};
use super::trial::{Bet, Trial};
use super::warning::Warning;
use crate::engine::search::{Observation, Outcome};
use crate::engine::stats::Tally;

/// The signature of one test's failure, and the reason why it could not be judged.
const FAILED: &str = "the test fails";
const MISSING: &str = "the test is not in the report";

/// Why a part of the range is searched again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The culprit's change is gone by its old end.
    Undone,
    /// Its old end is the culprit, which fails in another way than the new end.
    OtherFailure,
    /// The last search has named nobody, and ended at a failure that is not the new end's either.
    OwnFailure,
    EarlierStep,
    AllSteps,
}

impl Reason {
    /// Whether a commit that is found is named in place of the culprit, and not beside it.
    pub fn replaces_culprit(self) -> bool {
        matches!(self, Self::Undone | Self::OtherFailure | Self::OwnFailure)
    }
}

/// A further bisection, of a part of the range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FollowUp {
    pub reason: Reason,
    pub stretch: Stretch,
    pub fix: bool,
    pub min_rate: f64,
}

/// Something that a search learns.
#[derive(Clone)]
pub enum Event {
    /// A new command has begun, and worker numbers stand for new workers.
    Invocation,
    /// Commits that were untestable may be tried afresh.
    ForgetSkips,
    /// Whether each of these commits failed, before the search.
    Past(Vec<(Index, bool)>),
    PastValues(Vec<(Index, f64)>),
    /// These commits stay suspects, but are never run.
    Skip(Vec<Index>),
    Mark(Index, Side),
    Run {
        trial: Trial,
        observation: Box<Observation>,
        tests: TestResults,
        /// False for a result from a person or a file.
        has_worker: bool,
    },
}

impl Event {
    /// Keeps of the observation only what a bisection reads.
    pub fn run(
        trial: Trial,
        observation: &Observation,
        tests: TestResults,
        has_worker: bool,
    ) -> Self {
        let observation = Observation {
            outcomes: observation.outcomes.clone(),
            measurement: observation.measurement.clone(),
            machine: observation.machine.clone(),
            tests: Vec::new(),
            failed_cases: Vec::new(),
            broken_parts: Vec::new(),
            conditions: Vec::new(),
            test_ids: BTreeMap::new(),
            warnings: Vec::new(),
            log: None,
            ..*observation
        };
        Self::Run {
            trial,
            observation: observation.into(),
            tests,
            has_worker,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Feeding {
    Live,
    /// To a part that began later. Tosses from before that are evidence for it, but no bet.
    Replayed,
}

/// One bisection, and what it follows.
#[derive(Clone)]
pub struct Part {
    /// Tests whose results have been the same so far. Empty if it follows the probe as a whole.
    pub tests: Vec<Test>,
    pub bisection: Bisection,
    pub follow_up: Option<FollowUp>,
    /// Whether its tests fail only beside others, so that a narrowed run does not count for them.
    pub needs_company: bool,
}

pub struct CommitSearch {
    pub names: TestNames,
    /// With [`Watched::Failing`], empty until a test has failed.
    pub parts: Vec<Part>,
    /// Follows the probe as a whole while several tests are watched, and is never asked for a run.
    pub(super) overall: Option<Bisection>,
    pub(super) plan: Arc<Plan>,
    commits: Arc<Commits>,
    pub(super) events: Vec<Event>,
    /// The highest number of a toss that has had a run.
    pub(super) last_toss: u64,
    /// The first commit whose runs contradicted each other.
    pub(super) contradiction: Option<Index>,
    /// The runs at the failing end since one last showed a failing test that was not known.
    pub(super) runs_without_news: u64,
    /// The part that chose the last run.
    pub(super) busy: usize,
    /// The share of the allowed error that was lost in runs which have since been dropped.
    pub forfeit: f64,
}

impl CommitSearch {
    pub fn new(commits: Arc<Commits>, plan: Plan) -> Self {
        let plan = Arc::new(plan);
        let hints = plan.weights.hints[..].into();
        let whole = Bisection::new(Arc::clone(&commits), Arc::clone(&plan), hints);
        let mut search = Self {
            names: TestNames::default(),
            parts: Vec::new(),
            overall: None,
            plan,
            commits,
            events: Vec::new(),
            last_toss: 0,
            contradiction: None,
            runs_without_news: 0,
            busy: 0,
            forfeit: 0.0,
        };
        match search.plan.watched {
            Watched::Probe => search.parts.push(Part {
                tests: Vec::new(),
                bisection: whole,
                follow_up: None,
                needs_company: false,
            }),
            _ => search.overall = Some(whole),
        }
        search
    }

    pub fn commits(&self) -> &Arc<Commits> {
        &self.commits
    }

    /// The bisection of the whole range that follows the probe as a whole.
    pub fn main(&mut self) -> &mut Bisection {
        match &mut self.overall {
            Some(overall) => overall,
            None => &mut self.parts[0].bisection,
        }
    }

    /// The bisection that chose the last run.
    pub fn busy(&mut self) -> &mut Bisection {
        if self.busy < self.parts.len() {
            &mut self.parts[self.busy].bisection
        } else {
            self.main()
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Whether a result on this commit would count.
    pub fn can_use(&self, commit: Index) -> bool {
        let parts = self.parts.iter().map(|part| &part.bisection);
        parts.chain(&self.overall).any(|it| it.can_use(commit))
    }

    pub fn watches_tests(&self) -> bool {
        self.overall.is_some()
    }

    /// Returns false, and takes nothing in, for a mark that would leave no suspect.
    pub fn take(&mut self, event: Event) -> bool {
        if let Event::Mark(commit, side) = event
            && !self.main().mark(commit, side)
        {
            return false;
        }
        if let Some(overall) = &mut self.overall {
            apply(overall, &event);
        }
        self.feed(0, &event, Feeding::Live);
        if let Event::Run { trial, .. } = &event {
            let toss = trial.tossed().map_or(0, |tossed| tossed.toss.number);
            self.last_toss = self.last_toss.max(toss);
            self.contradiction = self.contradiction.or_else(|| self.find_contradiction());
        }
        self.events.push(event);
        self.watch_new_tests();
        true
    }

    fn find_contradiction(&mut self) -> Option<Index> {
        match self.busy().builds_that_disagree() {
            Some(Warning::FollowsBuilds { commit, .. }) => Some(commit),
            _ => self.parts.iter().find_map(|part| part.bisection.upset),
        }
    }

    /// Adds a bisection of a part of the range, for these tests or else for the whole probe. It
    /// starts from all that is known.
    pub fn follow_up(&mut self, follow_up: FollowUp, tests: Vec<Test>) {
        let mut plan = Plan {
            stretch: Some(follow_up.stretch),
            stops_early: false,
            seeks_own_failure: follow_up.reason == Reason::OwnFailure,
            ..(*self.plan).clone()
        };
        if follow_up.reason.replaces_culprit() {
            // Bugs on two branches would each be found again after the other.
            let earlier = self.parts.iter().filter_map(|it| it.follow_up);
            let after_bugs = earlier
                .chain([follow_up])
                .filter(|it| it.reason.replaces_culprit());
            plan.older_bugs = after_bugs.filter_map(|it| it.stretch.old).collect();
        }
        // A branch that forked before another step would look like a step here. The mainline cannot.
        if follow_up.reason == Reason::AllSteps && plan.scope == Scope::Whole {
            plan.scope = Scope::Descend;
        }
        let question = &mut plan.question;
        (question.fix, question.min_rate) = (follow_up.fix, follow_up.min_rate);
        (question.old_rate, question.new_rate) = (None, None);
        self.add_part(tests, plan, Some(follow_up), false);
    }

    fn add_part(
        &mut self,
        tests: Vec<Test>,
        mut plan: Plan,
        follow_up: Option<FollowUp>,
        needs_company: bool,
    ) {
        if !tests.is_empty() {
            plan.lacks_test = Some(|reason| reason == MISSING);
        }
        if plan.question.fix {
            (plan.is_before_tests, plan.lacks_test) = (None, None);
        }
        let hints = self.hints_for(&tests);
        let mut bisection = Bisection::new(Arc::clone(&self.commits), Arc::new(plan), hints);
        if follow_up.is_some_and(|it| it.reason.replaces_culprit())
            && let Some(change) = self.change_found_for(&tests)
        {
            bisection.begin_after(change);
        }
        let first = self.parts.len();
        self.parts.push(Part {
            tests,
            bisection,
            follow_up,
            needs_company,
        });
        let events = std::mem::take(&mut self.events);
        for event in &events {
            self.feed(first, event, Feeding::Replayed);
        }
        self.events = events;
    }

    fn add_tests(&mut self, tests: Vec<Test>, needs_company: bool) {
        self.add_part(tests, (*self.plan).clone(), None, needs_company);
    }

    /// The mean of the tests' own hints, or else those of the probe.
    fn hints_for(&self, tests: &[Test]) -> Arc<[f64]> {
        let weights = &self.plan.weights;
        let names = tests.iter().map(|&test| self.names.name(test));
        let own = Vec::from_iter(names.filter_map(|name| weights.hints_by_test.get(name)));
        let Some(first) = own.first() else {
            return weights.hints[..].into();
        };
        let mut mean = vec![0.0; first.len()];
        for hints in own.iter().copied() {
            let total: f64 = hints.iter().sum();
            for (mean, hint) in mean.iter_mut().zip(hints) {
                *mean += hint / total * first.len() as f64;
            }
        }
        mean.into()
    }

    /// Gives an event to the parts from `first` on. A part whose tests now differ is split.
    fn feed(&mut self, first: usize, event: &Event, feeding: Feeding) {
        let Event::Run {
            trial,
            observation,
            tests,
            has_worker,
        } = event
        else {
            for part in &mut self.parts[first..] {
                apply(&mut part.bisection, event);
            }
            return;
        };
        for index in first..self.parts.len() {
            let bet = match feeding {
                Feeding::Live => self.bet_of(index, trial),
                Feeding::Replayed => None,
            };
            if bet.is_none() && !self.takes(index, trial, feeding) {
                continue;
            }
            let part = &mut self.parts[index];
            if part.tests.is_empty() || tests.count() == 0 {
                part.bisection.observe(trial, observation, *has_worker, bet);
                continue;
            }
            for (index, tally) in self.split(index, tests) {
                // A narrowed run lacks the tests that were not asked for at the time.
                if tally.runs() == 0 && feeding == Feeding::Replayed && trial.narrowed {
                    continue;
                }
                let own = Observation {
                    outcomes: outcomes_of(tally),
                    ..(**observation).clone()
                };
                let part = &mut self.parts[index];
                let bet = bet.map(|bet| bet.share_of(part.tests.len()));
                part.bisection
                    .observe(trial, &own, *has_worker, bet.as_ref());
            }
        }
    }

    /// What a part has bet on a run. A verdict stands once its own blocks are in.
    fn bet_of<'a>(&self, index: usize, trial: &'a Trial) -> Option<&'a Bet> {
        let (part, tossed) = (&self.parts[index], trial.tossed()?);
        let bisection = &part.bisection;
        // Neighbouring stretches share an end, and a stake must not count in both.
        let has_pair =
            bisection.can_use(tossed.pair.commit) && bisection.can_use(tossed.pair.parent);
        let is_due =
            bisection.is_open && has_pair || bisection.stakes.running.contains_key(&tossed.pair);
        tossed.bets.iter().find(|bet| {
            let is_own = match &bet.tests {
                Some((name, _)) => self
                    .names
                    .find(name)
                    .is_some_and(|it| part.tests.contains(&it)),
                None => part.tests.is_empty(),
            };
            is_due && is_own && bet.fix == bisection.plan.question.fix
        })
    }

    /// Whether a run is evidence for a part. One that has concluded takes no more, unless it is
    /// the whole search.
    fn takes(&self, index: usize, trial: &Trial, feeding: Feeding) -> bool {
        let part = &self.parts[index];
        let is_alone = self.parts.len() == 1 && self.overall.is_none();
        (is_alone || part.bisection.is_open || feeding == Feeding::Replayed)
            && !(trial.narrowed && part.needs_company)
            && (part.follow_up.is_none() || part.bisection.can_use(trial.commit))
    }

    /// The parts that the tests of one part fall into by these results, each with its result.
    fn split(&mut self, index: usize, results: &TestResults) -> Vec<(usize, Tally)> {
        let mut groups: BTreeMap<(u64, u64), Vec<Test>> = BTreeMap::new();
        let all = std::mem::take(&mut self.parts[index].tests);
        for &test in &all {
            let Tally { passes, failures } = results.of(test);
            groups.entry((passes, failures)).or_default().push(test);
        }
        let mut indices = vec![index];
        for _ in 1..groups.len() {
            let mut copy = self.parts[index].clone();
            copy.bisection.stakes.unwon = 0;
            indices.push(self.parts.len());
            self.parts.push(copy);
        }
        let has_new_hints = groups.len() > 1 && !self.plan.weights.hints_by_test.is_empty();
        let mut tallies = Vec::new();
        for (index, ((passes, failures), tests)) in indices.into_iter().zip(groups) {
            if has_new_hints {
                let hints = self.hints_for(&tests);
                self.parts[index].bisection.set_hints(hints);
            }
            let part = &mut self.parts[index];
            part.bisection
                .stakes
                .keep_share(tests.len() as f64 / all.len() as f64);
            part.tests = tests;
            tallies.push((index, Tally { passes, failures }));
        }
        tallies
    }

    /// The end at which the watched tests fail.
    pub fn failing_end(&mut self) -> Index {
        let side = if self.plan.question.fix {
            Side::Old
        } else {
            Side::New
        };
        self.main().ends(side).first().copied().unwrap_or(0)
    }

    /// Looks at the last event for tests that need a part, or a new one.
    fn watch_new_tests(&mut self) {
        if !self.watches_tests() {
            return;
        }
        let end = self.failing_end();
        let mut wanted: BTreeSet<Test> = match (&self.plan.watched, self.events.last()) {
            (Watched::Named(names), _) => {
                names.iter().map(|name| self.names.number(name)).collect()
            }
            (_, Some(Event::Run { trial, tests, .. })) if trial.commit == end => {
                self.runs_without_news += 1;
                tests.failed.iter().copied().collect()
            }
            _ => BTreeSet::new(),
        };
        self.parts
            .iter()
            .flat_map(|part| &part.tests)
            .for_each(|test| _ = wanted.remove(test));
        if !wanted.is_empty() {
            self.runs_without_news = 0;
            self.add_tests(wanted.into_iter().collect(), false);
        }
        if matches!(self.events.last(), Some(Event::Run { trial, .. }) if trial.commit == end && trial.narrowed)
        {
            self.restart_tests_that_need_company(end);
        }
    }

    /// Finds the tests that fail at the end in the whole suite, and have stopped since runs were
    /// narrowed. They start again from the runs of the whole suite.
    fn restart_tests_that_need_company(&mut self, end: Index) {
        const BY_CHANCE: f64 = 0.1;
        for index in 0..self.parts.len() {
            let part = &self.parts[index];
            let Some(&test) = part
                .tests
                .first()
                .filter(|_| !part.needs_company && part.follow_up.is_none())
            else {
                continue;
            };
            let mut runs = [Tally::default(); 2];
            for (trial, tests) in self.runs().filter(|(trial, _)| trial.commit == end) {
                runs[usize::from(trial.narrowed)] += tests.of(test);
            }
            let [whole, narrowed] = runs;
            let rate = whole.failures as f64 / (whole.runs() as f64 + 0.25);
            if narrowed.failures == 0 && narrowed.ln_likelihood(rate) < BY_CHANCE.ln() {
                let tests = std::mem::take(&mut self.parts[index].tests);
                let mut stakes = self.parts[index].bisection.stakes.clone();
                stakes.give_up_all();
                let first = self.parts.len();
                self.add_tests(tests, true);
                self.parts[first].bisection.stakes = stakes;
                self.parts.swap_remove(index);
            }
        }
    }

    /// A bisection of the whole range that has seen every run. The parts stop looking once they
    /// have concluded.
    pub(super) fn replayed_whole(&self) -> Bisection {
        self.overall.clone().unwrap_or_else(|| {
            let mut whole = Bisection::new(self.commits.clone(), self.plan.clone(), Arc::default());
            for event in &self.events {
                apply(&mut whole, event);
            }
            whole
        })
    }

    pub fn runs(&self) -> impl Iterator<Item = (&Trial, &TestResults)> {
        self.events.iter().filter_map(|event| match event {
            Event::Run { trial, tests, .. } => Some((trial, tests)),
            _ => None,
        })
    }
}

/// Gives an event to a bisection that bets nothing on it.
fn apply(bisection: &mut Bisection, event: &Event) {
    match event {
        Event::Invocation => bisection.begin_invocation(),
        Event::ForgetSkips => bisection.forget_skips(),
        Event::Past(results) => bisection.take_past(results),
        Event::PastValues(values) => bisection.take_past_values(values),
        Event::Skip(commits) => bisection.skip(commits),
        // A mark that does not fit a part of the range is about another step.
        Event::Mark(commit, side) => _ = bisection.mark(*commit, *side),
        Event::Run {
            trial,
            observation,
            has_worker,
            ..
        } => bisection.observe(trial, observation, *has_worker, None),
    }
}

fn outcomes_of(tally: Tally) -> Vec<Outcome> {
    let failures = (0..tally.failures).map(|_| Outcome::Fail {
        signature: FAILED.into(),
    });
    let passes = (0..tally.passes).map(|_| Outcome::Pass);
    let missing = (tally.runs() == 0).then(|| Outcome::Untestable {
        reason: MISSING.into(),
    });
    failures.chain(passes).chain(missing).collect()
}
