//! Running the probe of a finished search a few more times, within a budget.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::effect::Effect;
use super::trials::{Blocks, Next, Seen, Trials, Turn};
use crate::bisect::finding::{Finding, Spent};
use crate::bisect::report::ConfirmationKind;
use crate::config::Budget;
use crate::engine::reduce::SwitchCosts;
use crate::engine::search::Observation;
use crate::journal::Run;
use crate::output::Context;
use crate::output::numbers::duration;
use crate::output::ui::Ui;
use crate::probe::Job;
use crate::reduce::{Patch, Reduced};
use crate::text::count;
use crate::workers::driver::Ending;
use crate::workers::session::{Inquiry, Session, Totals};

/// The user waits for the steps, so they take at most this many times what the search took.
const TIMES_THE_SEARCH: u64 = 2;
/// After a quick search they may still take this much, which a small commit needs.
const LEAST_RUNS: u64 = 100;
const LEAST_SECONDS: f64 = 120.0;

pub struct ExtraRuns<'a, 'b> {
    pub context: &'a mut Context<'b>,
    pub finding: &'a Finding<'a>,
    pub effect: &'a Effect,
    pub is_cut_short: bool,
    /// Their runs are kept until no step is cut short, so that `resume` need not make them again.
    pub reductions: Vec<Reduced<Patch>>,
    blocks: Blocks,
    /// What `--max-runs` and `--max-time` have left, if either is given.
    given: Option<Budget>,
    /// What the steps may take otherwise.
    default: Spent,
    session: Session,
}

impl<'a, 'b> ExtraRuns<'a, 'b> {
    /// `searched` are the runs of the search, and `budget` is what they have left.
    pub fn new(
        context: &'a mut Context<'b>,
        finding: &'a Finding<'a>,
        effect: &'a Effect,
        searched: &[&Run<String>],
        budget: Budget,
    ) -> Self {
        let (report, settings) = (finding.report, finding.settings);
        let mut costs = SwitchCosts::default();
        searched.iter().for_each(|run| costs.add(&run.observation));
        let kind = report.confirmation.as_ref().map(|it| it.kind);
        let blocks = Blocks {
            own_builds: kind == Some(ConfirmationKind::Builds),
            warm_up: kind == Some(ConfirmationKind::Runs),
            switch_cost: settings.knowledge.build_cost.unwrap_or(costs.of_switch()),
        };
        let mut session = Session::new(
            finding.dir.clone(),
            settings.state.seed.unwrap_or(0),
            settings,
        );
        searched.iter().for_each(|run| session.recall(run));
        let default = Spent {
            runs: LEAST_RUNS.max(TIMES_THE_SEARCH * (report.runs - report.explaining_runs)),
            seconds: LEAST_SECONDS.max(TIMES_THE_SEARCH as f64 * report.seconds),
            builds: 0,
        };
        Self {
            context,
            finding,
            effect,
            blocks,
            reductions: Vec::new(),
            is_cut_short: false,
            given: Some(budget).filter(|it| it.runs.is_some() || it.time.is_some()),
            default,
            session,
        }
    }

    fn whole_budget(&self) -> Budget {
        self.given.unwrap_or(Budget {
            runs: Some(self.default.runs),
            time: Some(Duration::from_secs_f64(self.default.seconds)),
        })
    }

    /// Says what the steps can cost, before they do.
    pub fn announce(&mut self) {
        let budget = self.whole_budget();
        let runs = budget.runs.map(|runs| count(runs, "more run"));
        let time = budget.time.map(|time| duration(time.as_secs_f64()));
        let limits = Vec::from_iter(runs.into_iter().chain(time)).join(" or ");
        let source = match self.given {
            Some(_) => "what is left of the budget",
            None => "--max-runs and --max-time set other limits",
        };
        self.context.ui.note(&format!(
            "Explaining it takes at most {limits} ({source}). Ctrl-C keeps the verdict."
        ));
    }

    pub fn spent(&self) -> Spent {
        Spent {
            runs: self.session.spent.runs,
            builds: self.session.spent.builds,
            seconds: self.session.seconds(),
        }
    }

    pub fn spend(&mut self, runs: u64, builds: u64) {
        self.session.spent.runs += runs;
        self.session.spent.builds += builds;
    }

    /// A share of what is left, so that later steps get their turn; or why there can be no run.
    pub fn budget(&mut self, share: f64) -> Result<Budget> {
        ensure!(
            !self.finding.settings.checkouts.no_checkout,
            "it needs the files, and --no-checkout lays out none."
        );
        let left = self
            .whole_budget()
            .less(self.spent().runs, self.spent().seconds);
        let is_out_of_time = left.time.is_some_and(|time| time.is_zero());
        let reason = match (left.runs == Some(0), is_out_of_time) {
            _ if self.context.interrupted().is_some() => "it was interrupted",
            (false, false) => {
                // The verdict is printed after the steps, so a generous limit must not hold it up.
                let most = 2 * self.default.runs;
                let runs = left.runs.map(|runs| (runs as f64 * share).ceil() as u64);
                return Ok(Budget {
                    runs: Some(runs.map_or(most, |runs| runs.min(most))),
                    time: left.time.map(|time| time.mul_f64(share)),
                });
            }
            _ if self.given.is_none() => "the budget of --explain is used up",
            (true, _) => "--max-runs is used up",
            (_, true) => "--max-time is used up",
        };
        self.is_cut_short = true;
        bail!("{reason}. `git culprit resume --explain` tries again.")
    }

    /// Runs what `choose` picks from the results so far, within a `share` of what is left.
    pub fn trials(
        &mut self,
        doing: &str,
        share: f64,
        jobs: &[Job],
        choose: impl Fn(&Seen) -> Option<Next>,
    ) -> Result<Seen> {
        let finding = self.finding;
        let budget = self.budget(share)?;
        self.session.allow(budget);
        let mut trials = Trials {
            effect: self.effect,
            blocks: self.blocks,
            // Each draw has a run, so these numbers are new to the search.
            seen: Seen::new(jobs.len(), self.session.seed, self.session.next_run()),
            choose: &choose,
        };
        let (repo, logs) = (Some(finding.repo), finding.dir.logs());
        let workers = finding.setup.start(finding.settings, repo, &logs)?;
        self.context.ui.note(&format!("{doing}."));
        let mut inquiry = TrialInquiry {
            finding,
            jobs,
            doing,
        };
        let ending = self
            .session
            .drive(self.context, workers, &mut trials, &mut inquiry)?;
        match ending {
            Ending::Aborted(reason) => bail!("the probe aborted: {reason}"),
            Ending::Finished => {}
            _ => {
                self.is_cut_short = true;
                if trials.seen.finished() == 0 {
                    self.budget(share)?;
                    bail!(
                        "no run gave a result within this step's part of the budget. `git culprit \
                         resume --explain` tries again, and takes a larger --max-time."
                    );
                }
            }
        }
        Ok(trials.seen)
    }
}

struct TrialInquiry<'a> {
    finding: &'a Finding<'a>,
    jobs: &'a [Job],
    doing: &'a str,
}

impl Inquiry<Trials<'_>> for TrialInquiry<'_> {
    fn job(&mut self, _: &Trials, turn: &Turn) -> Result<Job> {
        Ok(self.finding.as_searched(Job {
            fresh: turn.fresh,
            ..self.jobs[turn.job].clone()
        }))
    }

    fn judge(&mut self, trials: &Trials, _: &Turn, seen: &mut Observation) -> Result<()> {
        self.finding.judge(seen);
        trials.effect.keep_to_test(seen);
        Ok(())
    }

    fn observed(&mut self, _: &mut dyn Ui, trials: &mut Trials, run: &Run<Turn>) -> Result<()> {
        let job = &mut trials.seen.jobs[run.subject.job];
        job.numbers.resize(job.readings.len(), run.run);
        Ok(())
    }

    fn show(&mut self, ui: &mut dyn Ui, trials: &mut Trials, _: &[Turn], _: Totals) {
        if let finished @ 1.. = trials.seen.finished() {
            ui.activity(&format!("{}: {}", self.doing, count(finished, "run")));
        }
    }
}
