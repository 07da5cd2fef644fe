//! The sentences that say what speaks for a verdict, how sure it is and what it cost.

use super::model::{ConfirmationKind, Culprit, Rate, Report, TestedCommit, Verdict};
use super::wording::{listed, tally};
use crate::output::numbers::{duration, exact_percent};
use crate::text::{count, short_id};

impl Report {
    /// What the old side and the new side are called.
    pub fn side_names(&self) -> [&'static str; 2] {
        match self.verdict {
            Verdict::Found => ["Without this commit", "With this commit"],
            Verdict::Ambiguous => ["Before the change", "After the change"],
            _ => ["Older commits", "Newer commits"],
        }
    }

    /// The failure rate of each side that has been run, where one rate is searched.
    pub fn sides(&self) -> Vec<(&'static str, &Rate)> {
        let has_rates = self.metric.is_none() && !self.is_triage() && self.stopped_early.is_none();
        let sides = self.side_names().into_iter();
        let sides = sides.zip([&self.rates.old, &self.rates.new]);
        sides.filter(|(_, it)| has_rates && it.runs > 0).collect()
    }

    /// A line for each side, and one for the runs that are on neither, so that they add up.
    pub fn side_lines(&self) -> Vec<String> {
        let line = |name: &str, runs: String| format!("{:<20} {runs}", format!("{name}:"));
        let sides = self.sides();
        let side = |&(name, rate): &(&str, &Rate)| {
            let mut runs = tally(rate.failures, rate.runs);
            if !self.deterministic {
                runs += &format!(" (failure rate {})", rate.interval());
            }
            line(name, runs)
        };
        let mut lines: Vec<String> = sides.iter().map(side).collect();
        let rest = |all: fn(&TestedCommit) -> u64, one: fn(&Rate) -> u64| {
            let on_sides = sides.iter().map(|(_, rate)| one(rate)).sum();
            let all: u64 = self.commits.iter().map(all).sum();
            all.checked_sub(on_sides)
        };
        if let Some(runs @ 1..) = rest(TestedCommit::judged, |rate| rate.runs)
            && let Some(failures) = rest(|commit| commit.failures, |rate| rate.failures)
            && !sides.is_empty()
        {
            lines.push(line("All other runs", tally(failures, runs)));
        }
        lines
    }

    /// What speaks for the one verdict: the step of a number, and the culprit against its parent.
    pub fn proof(&self) -> Vec<String> {
        if self.is_triage() {
            return Vec::new();
        }
        let Some(culprit) = &self.culprit else {
            let between = match self.verdict {
                Verdict::Ambiguous => "Across the candidates",
                _ => "From the oldest measured commit to the newest",
            };
            let change = self.metric.iter().filter_map(|metric| metric.difference());
            return change.map(|it| format!("{between}: {it}.")).collect();
        };
        let metric = self.metric.as_ref();
        let mut sentences = metric.map(|it| it.sentences()).unwrap_or_default();
        sentences.extend(match &self.confirmation {
            Some(confirmation) => Some(confirmation.proof(culprit, metric.is_some())),
            None => self.contrast(culprit).filter(|_| metric.is_none()),
        });
        sentences
    }

    /// The runs of the culprit itself against those of its parents.
    fn contrast(&self, culprit: &Culprit) -> Option<String> {
        let run = |id: &String| {
            let mut commits = self.commits.iter();
            commits.find(|commit| commit.id == *id && commit.judged() > 0)
        };
        let own = run(&culprit.id)?.tally();
        let parents = culprit.parents.iter().filter_map(run).map(|parent| {
            let (id, runs) = (short_id(&parent.id), parent.judged());
            format!("; at its parent {id}, {} of {runs}", parent.failures)
        });
        let parents: String = parents.collect();
        Some(format!("At the commit itself, {own}{parents}."))
    }

    /// The weakest experiment that a blamed commit won. `None` if one of them had none.
    fn confirmed_by(&self) -> Option<ConfirmationKind> {
        let all = self.culprits.iter().map(|blame| &blame.confirmation);
        let mut kinds = all.chain(self.culprit.as_ref().map(|_| &self.confirmation));
        kinds.try_fold(None, |weakest, confirmation| {
            match (weakest, confirmation) {
                (_, None) => None,
                (Some(ConfirmationKind::Runs), _) => Some(weakest),
                (_, Some(confirmation)) => Some(Some(confirmation.kind)),
            }
        })?
    }

    /// The mistake that the confidence bounds, if the runs give one.
    fn bounded_mistake(&self) -> Option<&'static str> {
        match self.verdict {
            _ if self.stopped_early.is_some() || self.runs == 0 => None,
            _ if self.is_triage() && !self.culprits.is_empty() => Some("is wrong"),
            Verdict::Found => Some("blames wrongly"),
            Verdict::Ambiguous => Some("misses the commit"),
            Verdict::NoChange => Some("misses a change"),
            _ => None,
        }
    }

    fn trusts_single_runs(&self) -> bool {
        self.deterministic && self.confirmed_by().is_none()
    }

    /// "95%", if the verdict has a confidence.
    pub fn stated_confidence(&self) -> Option<String> {
        let applies = self.bounded_mistake().is_some() && !self.trusts_single_runs();
        applies.then(|| exact_percent(self.confidence))
    }

    /// How far the verdict can be trusted, and what that holds against.
    pub fn assurance(&self) -> Option<String> {
        let mistake = self.bounded_mistake()?;
        let Some(confidence) = self.stated_confidence() else {
            let trusted = "Single runs were trusted: this holds only if the probe is never flaky.";
            return Some(trusted.into());
        };
        let risk = exact_percent(1.0 - self.confidence);
        let holds = match self.confirmed_by() {
            Some(ConfirmationKind::Builds) => {
                "even with outages, bursts, drift, a bad worker or builds that differ by luck"
            }
            Some(ConfirmationKind::Runs) => {
                "even with outages, bursts, drift or a bad worker. To rule out an unlucky build \
                 too, use `--confirm builds`"
            }
            None => "provided that runs are independent, with no outage or burst",
        };
        let (scope, subject) = match self.is_triage() && !self.culprits.is_empty() {
            true => (" for each commit", "such a blame"),
            false => ("", "such a search"),
        };
        Some(format!(
            "Confidence {confidence}{scope}: {subject} {mistake} at most {risk} of the time, {holds}."
        ))
    }

    /// "149 runs on 14 commits, in a range of 1023, took 31s."
    pub fn effort(&self) -> String {
        let tested = self.commits.iter().filter(|commit| commit.runs > 0).count();
        let mut effort = format!(
            "{} on {}, in a range of {}",
            count(self.runs, "run"),
            count(tested, "commit"),
            self.range.suspects
        );
        if self.seconds > 0.0 {
            effort += &format!(", took {}", duration(self.seconds));
        }
        effort + "."
    }

    /// Why the number of runs is not the number of results, where it is not.
    pub fn run_totals(&self) -> Option<String> {
        let results: u64 = self.commits.iter().map(TestedCommit::judged).sum();
        let searching = self.runs.saturating_sub(self.explaining_runs);
        let parts = [
            (self.explaining_runs, "served `--explain`"),
            (
                searching.saturating_sub(results),
                "gave no result that counts",
            ),
        ];
        let parts = parts.iter().filter(|(runs, _)| *runs > 0);
        let parts: Vec<String> = parts.map(|(runs, what)| format!("{runs} {what}")).collect();
        let sentences = [
            (!parts.is_empty()).then(|| format!("Of the runs, {}.", listed(&parts))),
            (results > searching)
                .then(|| format!("With reruns and earlier results, {results} count.")),
        ];
        let sentences: Vec<String> = sentences.into_iter().flatten().collect();
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }
}
