//! The sentences that say what speaks for a verdict, how sure it is and what it cost.

use super::model::{ConfirmationKind, Culprit, Rate, Report, TestedCommit, Verdict};
use super::wording::{listed, tally};
use crate::output::numbers::{duration, exact_percent};
use crate::text::{count, short_id};

impl Report {
    /// What the old side and the new side are called.
    pub fn side_names(&self) -> [String; 2] {
        let noun = self.noun();
        match (self.only_culprit(), self.verdict) {
            (Some(_), _) => [format!("Without this {noun}"), format!("With this {noun}")],
            (_, Verdict::Ambiguous) => ["Before the change".into(), "After the change".into()],
            _ => [format!("Older {noun}s"), format!("Newer {noun}s")],
        }
    }

    /// The failure rate of each side that has been run, where one rate is searched.
    pub fn sides(&self) -> Vec<(String, &Rate)> {
        if self.metric.is_some() || self.is_triage() || self.stopped_early.is_some() {
            return Vec::new();
        }
        let sides = self.side_names().into_iter();
        let sides = sides.zip([&self.rates.old, &self.rates.new]);
        sides.filter(|(_, rate)| rate.runs > 0).collect()
    }

    /// A line for each side, and one for the runs that are on neither, so that they add up.
    pub fn side_lines(&self) -> Vec<String> {
        let width = format!("Without this {}:", self.noun()).len();
        let mut other_runs: u64 = self.commits.iter().map(TestedCommit::judged).sum();
        let mut other_failures: u64 = self.commits.iter().map(|it| it.failures).sum();
        let mut lines = Vec::new();
        for (name, rate) in self.sides() {
            let mut line = format!("{:width$} {}", name + ":", tally(rate.failures, rate.runs));
            if !self.deterministic {
                line += &format!(" (failure rate {})", rate.interval());
            }
            lines.push(line);
            other_runs = other_runs.saturating_sub(rate.runs);
            other_failures = other_failures.saturating_sub(rate.failures);
        }
        if !lines.is_empty() && other_runs > 0 {
            let others = tally(other_failures, other_runs);
            lines.push(format!("{:width$} {others}", "All other runs:"));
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
                Verdict::Ambiguous => "Across the candidates".into(),
                _ => format!("From the oldest measured {} to the newest", self.noun()),
            };
            let change = self.metric.iter().filter_map(|metric| metric.difference());
            return change.map(|it| format!("{between}: {it}.")).collect();
        };
        let metric = self.metric.as_ref();
        let mut sentences = metric.map(|it| it.sentences()).unwrap_or_default();
        sentences.extend(match &self.confirmation {
            Some(confirmation) => {
                Some(confirmation.proof(culprit, self.searched, metric.is_some()))
            }
            None if metric.is_none() => self.contrast(culprit),
            None => None,
        });
        sentences
    }

    /// The runs of the culprit itself against those of its parents.
    fn contrast(&self, culprit: &Culprit) -> Option<String> {
        let own = self.judged(&culprit.id)?.tally();
        let mut sentence = format!("At the {} itself, {own}", self.noun());
        for parent in culprit.parents.iter().filter_map(|id| self.judged(id)) {
            let (id, runs) = (short_id(&parent.id), parent.judged());
            let name = self.searched.parent();
            sentence += &format!("; at {name} {id}, {} of {runs}", parent.failures);
        }
        Some(sentence + ".")
    }

    fn judged(&self, id: &str) -> Option<&TestedCommit> {
        let mut commits = self.commits.iter();
        commits.find(|commit| commit.id == id && commit.judged() > 0)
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
            _ if self.culprit.is_some() => Some("blames wrongly"),
            _ if self.is_ambiguous_without_a_pass() => None,
            Verdict::Ambiguous => Some("misses the culprit"),
            Verdict::NoChange if self.fails_from.is_none() => Some("misses a change"),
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
                "even with outages, bursts, drift or a bad worker, but not with builds that differ by luck"
            }
            None => "provided that runs are independent, with no outage or burst",
        };
        let (scope, subject) = if self.is_triage() && !self.culprits.is_empty() {
            (format!(" for each {}", self.noun()), "such a blame")
        } else {
            (String::new(), "such a search")
        };
        Some(format!(
            "Confidence {confidence}{scope}: {subject} {mistake} at most {risk} of the time, {holds}."
        ))
    }

    /// "149 runs on 14 commits, in a range of 1023, took 31s."
    pub fn effort(&self) -> String {
        let in_range = self.commits.iter().filter(|commit| commit.runs > 0).count();
        let tested = in_range.max(self.commits_run);
        let mut effort = count(self.runs.saturating_sub(self.further_runs), "run");
        if tested > 0 {
            effort += &format!(" on {}", count(tested, self.noun()));
        }
        effort += &format!(", in a range of {}", self.range.suspects);
        if self.further_runs > 0 {
            let place = if self.packages.is_some() {
                "in other searches"
            } else {
                "inside the culprit"
            };
            effort += &format!(", and {} {place}", self.further_runs);
        }
        if self.seconds > 0.0 {
            effort += &format!(", took {}", duration(self.seconds));
        }
        effort + "."
    }

    /// Why the number of runs is not the number of results, where it is not.
    pub fn run_totals(&self) -> Option<String> {
        let results: u64 = self.commits.iter().map(TestedCommit::judged).sum();
        let searching = self
            .runs
            .saturating_sub(self.explaining_runs + self.further_runs);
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
