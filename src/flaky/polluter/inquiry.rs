//! The run that each order stands for.

use super::order::Tests;
use super::runner::TestRunner;
use crate::engine::flaky::order::Order;
use crate::engine::flaky::polluter::{OrderToRun, PolluterSearch, Suite};
use crate::engine::search::Observation;
use crate::flaky::session::Inquiry;
use crate::probe::{Input, Job};
use crate::text::count;

pub struct OrderInquiry {
    pub runner: TestRunner,
    pub tests: Tests,
    pub suite: Suite,
    /// The commit of which each run gets a clean checkout; `None` for the user's tree.
    pub commit: Option<String>,
}

impl OrderInquiry {
    /// The tests before the victim.
    pub fn names(&self, order: &Order) -> Vec<&str> {
        let tests = order.tests(self.suite.count).into_iter();
        tests.map(|test| &*self.tests.others[test]).collect()
    }

    pub fn with_victim(&self, order: &Order) -> Vec<&str> {
        let mut names = self.names(order);
        names.push(&self.tests.victim);
        names
    }
}

impl Inquiry for OrderInquiry {
    type Search = PolluterSearch;

    const FOLDER: &str = "polluters";

    fn search(&self, seed: u64) -> PolluterSearch {
        PolluterSearch::new(Suite {
            seed,
            ..self.suite.clone()
        })
    }

    fn job(&self, subject: &OrderToRun) -> Job {
        Job {
            commit: self.commit.clone(),
            fresh: self.commit.is_some(),
            input: Some(Input::File(
                self.runner.input(&self.with_victim(&subject.order)),
            )),
            env: self.runner.env(),
            ..Job::default()
        }
    }

    fn judge(&self, seen: &mut Observation) {
        let run = seen.log.as_ref().and_then(|log| log.strip_suffix(".log"));
        if let Some(outcome) = run.and_then(|run| self.runner.outcome(run, seen.status)) {
            seen.outcomes = vec![outcome];
        }
    }

    fn activity(&self, search: &PolluterSearch, _: &[OrderToRun]) -> String {
        let doing = match search.suspects() {
            Some(suspects) => format!("{} left", count(suspects.kept.len(), "suspect")),
            None if search.alone().runs() == 0 => "running the victim alone".into(),
            None => "trying orders".into(),
        };
        match search.found().len() {
            0 => doing,
            found => format!("{found} found, {doing}"),
        }
    }
}
