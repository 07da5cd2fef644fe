//! The run that each order stands for, and what it shows of the victim.

use anyhow::Result;

use super::order::Tests;
use super::runner::TestRunner;
use crate::engine::flaky::order::Order;
use crate::engine::flaky::polluter::{OrderToRun, PolluterSearch};
use crate::engine::search::Observation;
use crate::output::ui::Ui;
use crate::probe::{Input, Job};
use crate::text::count;
use crate::workers::session::{Inquiry, Totals, count_hang, hang_seconds};

/// How a victim that does not end is found out.
#[derive(Clone, Copy, PartialEq)]
pub enum Hangs {
    /// `--on-timeout` or `--match` says what a timeout means.
    AsOptionsSay,
    /// A run that reaches `--timeout` is a failure, if the victim passes alone.
    AtTimeout,
    /// There is no `--timeout`, so pytest ends a victim that takes far longer than it does alone.
    ByTimeAlone,
}

pub struct OrderInquiry {
    pub runner: TestRunner,
    pub tests: Tests,
    pub hangs: Hangs,
    /// The commit of which each run gets a clean checkout; `None` for the user's tree.
    pub commit: Option<String>,
}

impl OrderInquiry {
    /// The tests before the victim.
    pub fn names(&self, order: &Order) -> Vec<&str> {
        let tests = order.tests(self.tests.others.len()).into_iter();
        tests.map(|test| &*self.tests.others[test]).collect()
    }

    pub fn with_victim(&self, order: &Order) -> Vec<&str> {
        let mut names = self.names(order);
        names.push(&self.tests.victim);
        names
    }

    /// After so many seconds pytest ends the victim.
    pub fn victims_limit(&self, search: &PolluterSearch) -> Option<f64> {
        let is_known = self.hangs == Hangs::ByTimeAlone && search.alone().passes > 0;
        is_known.then(|| hang_seconds(search.alone_seconds()))
    }
}

impl Inquiry<PolluterSearch> for OrderInquiry {
    fn job(&mut self, search: &PolluterSearch, subject: &OrderToRun) -> Result<Job> {
        let tests = self.with_victim(&subject.order);
        let input = self.runner.input(&tests, self.victims_limit(search));
        Ok(Job {
            commit: self.commit.clone(),
            fresh: self.commit.is_some(),
            input: Some(Input::File(input)),
            env: self.runner.env(),
            ..Job::default()
        })
    }

    fn judge(
        &mut self,
        search: &PolluterSearch,
        _: &OrderToRun,
        seen: &mut Observation,
    ) -> Result<()> {
        let run = seen.log.as_ref().and_then(|log| log.strip_suffix(".log"));
        match run.and_then(|run| self.runner.outcome(run, seen.status)) {
            Some(outcome) => seen.outcomes = vec![outcome],
            None if self.hangs == Hangs::AtTimeout && search.alone().passes > 0 => count_hang(seen),
            None => {}
        }
        Ok(())
    }

    fn show(
        &mut self,
        ui: &mut dyn Ui,
        search: &mut PolluterSearch,
        _: &[OrderToRun],
        all: Totals,
    ) {
        let doing = match search.suspects() {
            Some(suspects) => format!("{} left", count(suspects.kept.len(), "suspect")),
            None if search.alone().runs() == 0 => "running the victim alone".into(),
            None => "trying orders".into(),
        };
        let runs = count(all.runs, "run");
        ui.activity(&match search.found().len() {
            0 => format!("{runs}: {doing}"),
            found => format!("{runs}: {found} found, {doing}"),
        });
    }
}
