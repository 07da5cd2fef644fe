//! What a search has concluded, and how far it has come, as plain values.
//!
//! Results, stored verdicts and the progress display are made from these alone, so nothing outside
//! the engine depends on how a search works.

use std::collections::{BTreeMap, BTreeSet};

use super::bisection::{Bisection, Conclusion};
use super::commit_search::{CommitSearch, FollowUp, Reason};
use super::commits::Index;
use super::doubts::DoubtfulEnd;
use super::plan::Steps;
use super::summary::Record;
use super::test_results::Test;
use super::tossing::Confirmation;
use super::warning::Warning;
use crate::engine::stats::Tally;

/// A chart of the range in a report is too narrow to show more slices.
const RESULT_SLICES: usize = 200;

/// The same, for one line of a terminal.
const OUTLOOK_SLICES: usize = 60;

/// All that a search has to say, whether it has ended or not.
pub struct Findings {
    /// What the search as a whole comes to; `None` while it is open.
    pub conclusion: Option<Conclusion>,
    /// Whether so many commits have lost to their parents that more runs are unlikely to help.
    pub has_given_up: bool,
    /// How many commits could be blamed at the start.
    pub suspects: usize,
    /// Every commit that may be the culprit, with its probability.
    pub chances: Vec<(Index, f64)>,
    /// The probability in equal slices of the range, oldest first.
    pub profile: Vec<f64>,
    /// The runs before and after the likeliest change.
    pub tallies: (Tally, Tally),
    /// The merges that were gone into, outermost first.
    pub merges: Vec<Index>,
    /// The commits that are named, oldest first.
    pub culprits: Vec<Named>,
    /// The one of them to look at first.
    pub foremost: Option<Index>,
    /// A verdict for each test, where several are judged.
    pub tests: Option<Vec<TestFinding>>,
    /// What the probe did at each tested, marked or skipped commit.
    pub records: BTreeMap<Index, Record>,
    /// What the first bisection came to, before any search that followed from it.
    pub first_conclusion: Option<Conclusion>,
    /// The searches that followed from it, each with what it came to.
    pub follow_ups: Vec<(FollowUp, Option<Conclusion>)>,
    /// What the search has decided on its own.
    pub notices: Vec<Warning>,
    /// Reasons to doubt the result.
    pub doubts: Vec<Warning>,
    /// Ends that behave against their labels, where no change explains that.
    pub doubtful_ends: Vec<DoubtfulEnd>,
    /// Whether the number seems to move a little at many commits.
    pub creeps: bool,
    /// In a search for all steps, a change that is undone within so many commits can be missed.
    pub shortest_stretch: usize,
}

/// A commit that is blamed, and the evidence against it.
pub struct Named {
    pub commit: Index,
    /// Whether the change is one for the better.
    pub fix: bool,
    /// The tests that change here. Empty unless several are judged.
    pub tests: Vec<Test>,
    pub confirmation: Option<Confirmation>,
    /// The runs before and after it.
    pub tallies: (Tally, Tally),
}

/// The verdict of tests whose results have all been the same.
pub struct TestFinding {
    pub tests: Vec<Test>,
    pub conclusion: Option<Conclusion>,
    /// Every commit that may be their culprit. Empty if one is named.
    pub chances: Vec<(Index, f64)>,
    /// Their runs on all commits together.
    pub total: Tally,
}

/// Where a running search stands.
pub struct Outlook {
    /// The fewest commits that hold the confidence.
    pub suspects_left: usize,
    pub profile: Vec<f64>,
    /// The likeliest commit and its probability.
    pub leader: (Index, f64),
    /// While the leader is put to the coin, how many tosses it has had.
    pub tosses: Option<u64>,
    /// The runs before and after the likeliest change; `None` where several changes are sought.
    pub tallies: Option<(Tally, Tally)>,
    /// The numbers on those two sides.
    pub values: [Vec<f64>; 2],
    /// Where several tests are judged: how many have a verdict, and how many there are.
    pub tests: Option<(usize, usize)>,
    pub oldest_tested: Option<Index>,
    pub seconds_left: Option<f64>,
}

impl CommitSearch {
    pub fn findings(&mut self) -> Findings {
        let culprits = self.named();
        let mut follow_ups = Vec::new();
        for part in &mut self.parts {
            follow_ups.extend(part.follow_up.map(|it| (it, part.bisection.conclusion())));
        }
        let tests = self.watches_tests().then(|| self.test_findings());
        Findings {
            conclusion: self.conclusion(),
            has_given_up: self.parts.iter().any(|it| it.bisection.has_given_up()),
            suspects: self.suspects(),
            chances: self.foremost().probabilities().collect(),
            profile: self.foremost().profile(RESULT_SLICES),
            tallies: self.foremost().shown_tallies(),
            merges: self.foremost().merges(),
            foremost: self.first_to_look_at().map(|it| it.commit),
            tests,
            records: self.records(),
            first_conclusion: self.main().conclusion(),
            notices: self.notices(),
            doubts: self.doubts(culprits.len()),
            doubtful_ends: self.doubtful_ends(),
            creeps: self.main().creeps(),
            shortest_stretch: self.shortest_stretch(),
            culprits,
            follow_ups,
        }
    }

    pub fn outlook(&mut self, workers: usize) -> Outlook {
        let is_single = self.parts.len() == 1 && !self.watches_tests();
        let mut tests = None;
        if self.watches_tests() {
            let all: usize = self.deciding_parts().iter().map(|it| it.1.len()).sum();
            tests = Some((all.saturating_sub(self.open_tests().len()), all));
        }
        let suspects_left = self.suspects_left();
        let busy = self.busy();
        let mut outlook = Outlook {
            suspects_left,
            profile: busy.profile(OUTLOOK_SLICES),
            leader: busy.leader(),
            tosses: busy.tosses_so_far(),
            tallies: None,
            values: Default::default(),
            tests,
            oldest_tested: busy.oldest_tested(),
            seconds_left: None,
        };
        if is_single {
            outlook.tallies = Some(busy.shown_tallies());
            outlook.values = busy.values();
            outlook.seconds_left = busy.seconds_left(workers);
        }
        outlook
    }

    /// How many commits could be blamed at the start.
    pub fn suspects(&mut self) -> usize {
        self.main().suspects()
    }

    /// The verdicts of the watched tests that are not among `known`.
    pub fn new_verdicts(&mut self, known: &BTreeSet<Test>) -> Vec<TestFinding> {
        let mut verdicts = Vec::new();
        for (part, mut tests) in self.deciding_parts() {
            tests.retain(|test| !known.contains(test));
            let bisection = &mut self.parts[part].bisection;
            if !tests.is_empty() && !bisection.is_open {
                verdicts.push(test_finding(bisection, tests));
            }
        }
        verdicts
    }

    /// The ends that behave against their labels. Once a change is found, an end that has shown
    /// nothing yet was merely unlucky.
    pub fn doubtful_ends(&mut self) -> Vec<DoubtfulEnd> {
        let is_explained = matches!(
            self.main().conclusion(),
            Some(Conclusion::Found(_) | Conclusion::Ambiguous(_) | Conclusion::NeverPassed(_))
        );
        if is_explained || self.watches_tests() || self.parts.len() > 1 {
            return Vec::new();
        }
        self.main().doubtful_ends()
    }

    /// A commit whose runs contradict each other, as when they follow its builds, or when it
    /// looked guilty and then did no worse than its parent. This is asked after every run.
    pub fn contradiction(&self) -> Option<Index> {
        self.contradiction
    }

    /// Whether the step that was asked for is found, and only one before it is still sought.
    pub fn seeks_earlier_step(&self) -> bool {
        self.has_follow_up(Reason::EarlierStep)
    }

    fn has_follow_up(&self, reason: Reason) -> bool {
        let mut follow_ups = self.parts.iter().filter_map(|part| part.follow_up);
        follow_ups.any(|it| it.reason == reason)
    }

    /// Once stepping back has ended, the newest commit from before every change that it found.
    pub fn commit_before_changes(&mut self) -> Option<Index> {
        let before_change = self.parts.iter_mut().filter_map(|part| {
            let oldest_suspect = match part.bisection.conclusion()? {
                Conclusion::Found(stop) => stop,
                Conclusion::Ambiguous(stops) => *stops.first()?,
                _ => return None,
            };
            part.bisection.stop_below(oldest_suspect)
        });
        before_change.min()
    }

    /// Takes each bisection's likeliest answer for its conclusion, with no further proof, inside
    /// merges too. This is for a search that another release has finished by its own rules.
    pub fn settle(&mut self) {
        for part in &mut self.parts {
            part.bisection.settle();
        }
    }

    fn named(&mut self) -> Vec<Named> {
        let mut named = Vec::new();
        for blamed in self.blamed() {
            let bisection = &mut self.parts[blamed.part].bisection;
            named.push(Named {
                commit: blamed.commit,
                fix: blamed.fix,
                tests: blamed.tests,
                confirmation: bisection.confirmation(),
                tallies: bisection.shown_tallies(),
            });
        }
        named
    }

    fn test_findings(&mut self) -> Vec<TestFinding> {
        let parts = self.deciding_parts().into_iter();
        parts
            .map(|(part, tests)| test_finding(&mut self.parts[part].bisection, tests))
            .collect()
    }

    fn doubts(&mut self, culprits: usize) -> Vec<Warning> {
        if self.watches_tests() {
            return Vec::new();
        }
        let mut doubts = self.foremost().doubts();
        if culprits > 1 || self.plan.steps != Steps::One {
            doubts.retain(|doubt| !matches!(doubt, Warning::SecondStep { .. }));
        }
        // A search for the new end's own failure says more than this guess.
        if self.has_follow_up(Reason::OtherFailure) || self.has_follow_up(Reason::OwnFailure) {
            doubts.retain(|doubt| !matches!(doubt, Warning::OtherFailure { .. }));
        }
        doubts
    }
}

fn test_finding(bisection: &mut Bisection, tests: Vec<Test>) -> TestFinding {
    let conclusion = bisection.conclusion();
    TestFinding {
        tests,
        chances: match conclusion {
            Some(Conclusion::Found(_)) => Vec::new(),
            _ => bisection.probabilities().collect(),
        },
        conclusion,
        total: bisection.records().values().map(|it| it.tally).sum(),
    }
}
