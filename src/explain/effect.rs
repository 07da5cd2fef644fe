//! What the culprit does: it moves a failure rate, or a number.

use crate::bisect::finding::Finding;
use crate::bisect::report::Direction;
use crate::engine::confirm::{Guess, Reading, tally};
use crate::engine::search::{Observation, Outcome};
use crate::engine::stats::{Tally, median, spread};
use crate::output::numbers::quantity;
use crate::text::count;

/// Machines drift, so only this many of the latest measurements say what to expect next.
const RECENT: usize = 12;

#[derive(Default)]
pub struct Effect {
    /// Whether the change is for the better.
    pub fix: bool,
    /// The test to go by, where the search judged several.
    pub test: Option<String>,
    /// The unit, where a number was searched.
    pub unit: Option<String>,
    /// What the search saw on each side of the change. Of a number, only its median.
    pub before: Vec<Reading>,
    pub after: Vec<Reading>,
    /// What the search saw at the new end.
    pub at_end: Vec<Reading>,
    /// The spread of a number between runs of one commit.
    pub noise: f64,
}

impl Effect {
    pub fn of(finding: &Finding) -> Self {
        let (report, culprit) = (finding.report, finding.culprit);
        let blame = report.culprits.iter().find(|it| it.commit.id == culprit.id);
        let fix = blame.map_or(report.range.fix, |it| it.direction == Direction::Fix);
        let test = blame.and_then(|it| it.tests.first().cloned());
        let tested = |id: &String| report.commits.iter().find(|it| it.id == *id);
        // The counts at the new end are of whole runs, and say nothing of one test among several.
        let end = if test.is_none() {
            tested(&report.range.new)
        } else {
            None
        };
        if let Some(metric) = blame.map_or(&report.metric, |it| &it.metric) {
            let sides = culprit.parents.iter().chain([&culprit.id]);
            let spreads = sides.filter_map(tested).map(|it| spread(&it.values));
            return Self {
                fix,
                test,
                unit: Some(metric.unit.clone()),
                before: values(metric.parent.median.as_slice()),
                after: values(metric.culprit.median.as_slice()),
                at_end: values(end.map_or(&[], |end| &end.values)),
                noise: spreads.fold(0.0, f64::max),
            };
        }
        let rates = blame.map_or(&report.rates, |it| &it.rates);
        let [before, after] = [(&rates.old, fix), (&rates.new, !fix)].map(|side| match side {
            // A side that was only marked by hand does what the verdict says.
            (rate, fails) if rate.runs == 0 => vec![Reading::Failed(fails)],
            (rate, _) => outcomes(rate.runs, rate.failures),
        });
        Self {
            fix,
            test,
            before,
            after,
            at_end: end.map_or_else(Vec::new, |it| outcomes(it.runs - it.skips, it.failures)),
            ..Self::default()
        }
    }

    pub fn name(&self) -> &'static str {
        match (self.unit.as_deref(), self.rises()) {
            (None, _) if self.fix => "the fix",
            (None, _) => "the failure",
            (Some("s"), true) => "the slowdown",
            (Some("s"), false) => "the speed-up",
            (Some(_), true) => "the increase",
            (Some(_), false) => "the decrease",
        }
    }

    fn rises(&self) -> bool {
        match self.unit {
            Some(_) => self.step() > 0.0,
            None => !self.fix,
        }
    }

    /// How far the commit moves the rate or the median.
    pub fn step(&self) -> f64 {
        let sides = level(&self.after).zip(level(&self.before));
        sides.map_or(0.0, |(after, before)| after - before)
    }

    /// Leaves only the outcomes of the test to go by.
    pub fn keep_to_test(&self, observation: &mut Observation) {
        if let Some(name) = &self.test
            && !observation.tests.is_empty()
        {
            observation.outcomes = match observation.tests.iter().find(|test| test.name == *name) {
                Some(test) => test.outcomes.clone(),
                None => vec![Outcome::Untestable {
                    reason: format!("the report has no test {name}"),
                }],
            };
        }
    }

    /// A runner's own reruns depend on its first result, so that one alone is read.
    pub fn reading(&self, observation: &Observation) -> Option<Reading> {
        match self.unit {
            Some(_) => Some(Reading::Value(observation.measurement.as_ref()?.value)),
            None => observation.outcomes.first()?.failed().map(Reading::Failed),
        }
    }

    /// What to expect of a control without the effect and a subject with it, given their runs so far.
    pub fn guess(&self, control: &[Reading], subject: &[Reading]) -> Guess {
        if self.unit.is_none() {
            // The search's runs count for few, so that a side that differs from them soon shows it.
            let weight = 4.0 / self.step().abs();
            let with_prior = |searched: &[Reading], own| {
                let runs = weight.min(searched.len() as f64).ceil();
                let failures = (runs * tally(searched).rate()).round() as u64;
                let passes = runs as u64 - failures;
                Tally { passes, failures } + tally(own)
            };
            let control = with_prior(&self.before, control);
            return Guess::of_tallies(control, with_prior(&self.after, subject), self.rises());
        }
        let [control, subject] =
            [control, subject].map(|it| &it[it.len().saturating_sub(RECENT)..]);
        let mut guess = Guess::learned(control, subject, self.rises()).unwrap_or(Guess::NO_BET);
        if let Guess::Values { spread, .. } = &mut guess {
            *spread = spread.max(self.noise);
        }
        guess
    }

    /// "3 of 12 runs failed", or "a median of 410 ms in 12 runs".
    pub fn describe(&self, readings: &[Reading]) -> String {
        let runs = count(readings.len(), "run");
        match (&self.unit, level(readings)) {
            (Some(unit), Some(value)) if readings.len() == 1 => quantity(value, unit),
            (Some(unit), Some(value)) => format!("a median of {} in {runs}", quantity(value, unit)),
            _ => format!("{} of {runs} failed", tally(readings).failures),
        }
    }
}

fn values(values: &[f64]) -> Vec<Reading> {
    values.iter().copied().map(Reading::Value).collect()
}

fn outcomes(runs: u64, failures: u64) -> Vec<Reading> {
    (0..runs)
        .map(|run| Reading::Failed(run < failures))
        .collect()
}

/// The failure rate, or the median. `None` of no runs.
pub fn level(readings: &[Reading]) -> Option<f64> {
    let value = |reading: &Reading| match *reading {
        Reading::Value(value) => Some(value),
        Reading::Failed(_) => None,
    };
    let rate = (!readings.is_empty()).then(|| tally(readings).rate());
    median(&readings.iter().filter_map(value).collect::<Vec<_>>()).or(rate)
}

/// What a number has been multiplied by, if both its levels are above zero.
pub fn drift(then: f64, now: f64) -> f64 {
    if then > 0.0 && now > 0.0 {
        now / then
    } else {
        1.0
    }
}
