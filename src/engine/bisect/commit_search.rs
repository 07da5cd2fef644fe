//! A whole search: one bisection, or several that share their runs and the allowed error.
//!
//! There are several where several tests are watched, and where a found step leads to a search for
//! another.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::bisection::Bisection;
use super::commits::{Commits, Index};
use super::evidence::Side;
use super::plan::{Plan, Scope, Stretch, Watched};
use super::stakes::Allowance;
use super::test_results::{Test, TestNames, TestResults};
use super::trial::{Pair, Trial};
use crate::engine::search::{Observation, Outcome};
use crate::engine::stats::Tally;

/// The signature of one test's failure, and the reason why it could not be judged.
const FAILED: &str = "the test fails";
const MISSING: &str = "the test is not in the report";

/// Why a part of the range is searched again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Its old end reverts the culprit, so a later commit may have brought the change back.
    Revert,
    EarlierStep,
    AllSteps,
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
    pub(super) tosses: BTreeSet<u64>,
    /// The runs at the failing end since one last showed a failing test that was not known.
    pub(super) runs_without_news: u64,
    /// The part that chose the last run.
    pub(super) busy: usize,
}

impl CommitSearch {
    pub fn new(commits: Arc<Commits>, plan: Plan) -> Self {
        let plan = Arc::new(plan);
        let whole = Bisection::new(Arc::clone(&commits), Arc::clone(&plan));
        let mut search = Self {
            names: TestNames::default(),
            parts: Vec::new(),
            overall: None,
            plan,
            commits,
            events: Vec::new(),
            tosses: BTreeSet::new(),
            runs_without_news: 0,
            busy: 0,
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
        match self.busy < self.parts.len() {
            true => &mut self.parts[self.busy].bisection,
            false => self.main(),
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
        let is_first = match &event {
            Event::Run { trial, .. } => trial
                .tossed()
                .is_some_and(|it| self.tosses.insert(it.toss.number)),
            _ => false,
        };
        if let Some(overall) = &mut self.overall {
            apply(overall, &event, None, None);
        }
        self.feed(0, &event, is_first);
        self.events.push(event);
        self.watch_new_tests();
        true
    }

    /// Adds a bisection of a part of the range, for these tests or else for the whole probe. It
    /// starts from all that is known.
    pub fn follow_up(&mut self, follow_up: FollowUp, tests: Vec<Test>) {
        let mut plan = Plan {
            stretch: Some(follow_up.stretch),
            stops_early: false,
            ..(*self.plan).clone()
        };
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
        let bisection = Bisection::new(Arc::clone(&self.commits), Arc::new(plan));
        let first = self.parts.len();
        self.parts.push(Part {
            tests,
            bisection,
            follow_up,
            needs_company,
        });
        let events = std::mem::take(&mut self.events);
        // Tosses from before it began are evidence for it, but no bet.
        events
            .iter()
            .for_each(|event| self.feed(first, event, false));
        self.events = events;
    }

    fn add_tests(&mut self, tests: Vec<Test>, needs_company: bool) {
        self.add_part(tests, (*self.plan).clone(), None, needs_company);
    }

    /// Gives an event to the parts from `first` on. A part whose tests now differ is split.
    fn feed(&mut self, first: usize, event: &Event, opens_toss: bool) {
        let Event::Run {
            trial,
            observation,
            tests,
            ..
        } = event
        else {
            return self.parts[first..]
                .iter_mut()
                .for_each(|part| apply(&mut part.bisection, event, None, None));
        };
        let is_alone = self.parts.len() == 1 && self.overall.is_none();
        let is_live = first == 0;
        let mut fed = Vec::new();
        for index in first..self.parts.len() {
            let part = &mut self.parts[index];
            // A verdict stands once its own blocks are in, while the others search on.
            let is_own = trial
                .tossed()
                .is_some_and(|it| part.bisection.stakes.running.contains_key(&it.pair));
            let is_due = is_alone || is_own || !is_live || part.bisection.is_open;
            if !is_due
                || trial.narrowed && part.needs_company
                || part.follow_up.is_some() && !part.bisection.can_use(trial.commit)
            {
                continue;
            }
            if part.tests.is_empty() || tests.count() == 0 {
                fed.push((index, None));
                continue;
            }
            for (index, tally) in self.split(index, tests) {
                // A narrowed run lacks the tests that were not asked for at the time.
                if tally.runs() > 0 || is_live || !trial.narrowed {
                    fed.push((
                        index,
                        Some(Observation {
                            outcomes: outcomes_of(tally),
                            ..(**observation).clone()
                        }),
                    ));
                }
            }
        }
        let allowance = opens_toss.then(|| self.allowance(trial));
        for (index, own) in fed {
            apply(
                &mut self.parts[index].bisection,
                event,
                own.as_ref(),
                allowance,
            );
        }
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
            copy.bisection.stakes.failures = 0;
            indices.push(self.parts.len());
            self.parts.push(copy);
        }
        let assign = |(index, ((passes, failures), tests)): (usize, (_, Vec<Test>))| {
            self.parts[index]
                .bisection
                .stakes
                .keep_share(tests.len() as f64 / all.len() as f64);
            self.parts[index].tests = tests;
            (index, Tally { passes, failures })
        };
        indices.into_iter().zip(groups).map(assign).collect()
    }

    /// What is left of the allowed error, divided among the parts that could bet on this toss.
    fn allowance(&mut self, trial: &Trial) -> Allowance {
        let (mut left, mut failures, mut bettors) = (1.0 - self.plan.question.confidence, 0, 0);
        for Part { bisection, .. } in &mut self.parts {
            left -= bisection.stakes.spent();
            failures += bisection.stakes.failures;
            let lead = bisection.stages[bisection.active]
                .lead()
                .zip(trial.tossed());
            let is_new = |pair: &Pair| !bisection.stakes.running.contains_key(pair);
            bettors += u32::from(lead.is_some_and(|(lead, it)| {
                lead.pairs
                    .iter()
                    .any(|pair| *pair == it.pair && is_new(pair))
            }));
        }
        Allowance {
            error: left.max(0.0) / f64::from(bettors.max(1)),
            failures,
        }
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
                let stakes = std::mem::take(&mut self.parts[index].bisection.stakes);
                let first = self.parts.len();
                self.add_tests(tests, true);
                self.parts[first].bisection.stakes = stakes.all_lost();
                self.parts.swap_remove(index);
            }
        }
    }

    /// A bisection of the whole range that has seen every run. The parts stop looking once they
    /// have concluded.
    pub(super) fn replayed_whole(&self) -> Bisection {
        self.overall.clone().unwrap_or_else(|| {
            let mut whole = Bisection::new(Arc::clone(&self.commits), Arc::clone(&self.plan));
            self.events
                .iter()
                .for_each(|event| apply(&mut whole, event, None, None));
            whole
        })
    }

    pub fn runs(&self) -> impl Iterator<Item = (Trial, &TestResults)> {
        self.events.iter().filter_map(|event| match event {
            Event::Run { trial, tests, .. } => Some((*trial, tests)),
            _ => None,
        })
    }
}

/// `own` stands in for the observation of a run.
fn apply(
    bisection: &mut Bisection,
    event: &Event,
    own: Option<&Observation>,
    allowance: Option<Allowance>,
) {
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
        } => {
            bisection.observe(*trial, own.unwrap_or(observation), *has_worker, allowance);
        }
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
