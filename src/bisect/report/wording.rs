//! What a result says, in plain words that every format shares. Nothing here is escaped.

use super::{Mark, Rate, Report, TestedCommit, Verdict};
use crate::output::numbers::{duration, exact_percent, percent};
use crate::text::{count, short_id};

impl Verdict {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Found => "found",
            Self::Ambiguous => "ambiguous",
            Self::MergeBaseBad => "merge-base-bad",
            Self::Untestable => "untestable",
            Self::NoChange => "no-change",
            Self::Inconclusive => "inconclusive",
            Self::Aborted => "aborted",
        }
    }
}

impl Rate {
    /// "19 of 88 runs failed".
    pub fn tally(&self) -> String {
        format!("{} of {} failed", self.failures, count(self.runs, "run"))
    }

    /// "14% to 31%".
    pub fn interval(&self) -> String {
        format!("{} to {}", percent(self.low), percent(self.high))
    }
}

impl TestedCommit {
    /// The runs that passed or failed.
    pub fn judged(&self) -> u64 {
        self.runs.saturating_sub(self.skips)
    }

    pub fn passes(&self) -> u64 {
        self.judged().saturating_sub(self.failures)
    }

    /// "3 of 12 runs failed", or why nothing is known.
    pub fn tally(&self) -> String {
        match (self.judged(), &self.skip_reason) {
            (0, Some(reason)) if !reason.is_empty() => format!("untestable: {reason}"),
            (0, _) if self.skips > 0 || self.mark == Mark::Skip => "untestable".into(),
            (0, _) => "not run".into(),
            (runs, _) => format!("{} of {} failed", self.failures, count(runs, "run")),
        }
    }
}

/// A pull request, and its page if the remote is known.
pub struct PullRequest<'a> {
    pub number: u64,
    pub url: Option<&'a str>,
}

impl Report {
    /// What the commits after the change are called.
    pub fn term(&self) -> &str {
        let usual = if self.range.fix { "fixed" } else { "bad" };
        self.range.term.as_deref().unwrap_or(usual)
    }

    /// What a mark is called. In a search for a fix, `good` and `bad` would read backwards.
    pub fn mark_name(&self, mark: Mark) -> &str {
        match mark {
            Mark::Good if self.range.fix => "broken",
            Mark::Good => "good",
            Mark::Bad if self.range.fix => "fixed",
            Mark::Bad => "bad",
            Mark::Skip => "skip",
            Mark::Undecided => "undecided",
        }
    }

    /// Whether commits with this mark have the bug, if that is known.
    pub fn has_bug(&self, mark: Mark) -> Option<bool> {
        match mark {
            Mark::Good => Some(self.range.fix),
            Mark::Bad => Some(!self.range.fix),
            Mark::Skip | Mark::Undecided => None,
        }
    }

    /// The innermost pull request that holds the change.
    pub fn pull_request(&self) -> Option<PullRequest<'_>> {
        let own = self
            .culprit
            .iter()
            .map(|commit| (commit.pull_request, &commit.pull_request_url));
        let merges = self.merges.iter().rev();
        let merges = merges.map(|merge| (merge.pull_request, &merge.pull_request_url));
        own.chain(merges).find_map(|(number, url)| {
            Some(PullRequest {
                number: number?,
                url: url.as_deref(),
            })
        })
    }

    /// The verdict in one line, with no full stop.
    pub fn headline(&self) -> String {
        let term = self.term();
        match (self.verdict, &self.culprit) {
            (Verdict::Found, Some(culprit)) => {
                format!("{} is the first {term} commit", short_id(&culprit.id))
            }
            (Verdict::Ambiguous, _) => format!(
                "The first {term} commit could be any of {}",
                count(self.candidates.len(), "commit")
            ),
            (Verdict::MergeBaseBad, _) => format!("The merge base is already {term}"),
            (Verdict::Untestable, _) => "Nothing in the range could be tested".into(),
            (Verdict::NoChange, _) => format!(
                "No commit is to blame: the failure rate does not {} over this range",
                if self.range.fix { "fall" } else { "rise" }
            ),
            (Verdict::Aborted, _) => "The search was aborted".into(),
            (Verdict::Inconclusive | Verdict::Found, _) => "No verdict yet".into(),
        }
    }

    /// The headline with the culprit's subject and pull request.
    pub fn summary(&self) -> String {
        let mut summary = self.headline();
        if let Some(culprit) = &self.culprit {
            summary += &format!(": {}", culprit.subject);
        }
        if let Some(PullRequest { number, .. }) = self.pull_request() {
            summary += &format!(" (pull request #{number})");
        }
        summary
    }

    /// The old side and the new side, each with its name. A side that never ran is left out.
    pub fn sides(&self) -> Vec<(&'static str, &Rate)> {
        let names = match self.verdict {
            Verdict::Found => ["Without this commit", "With this commit"],
            Verdict::Ambiguous => ["Before the change", "After the change"],
            _ => ["Older commits", "Newer commits"],
        };
        let sides = names.into_iter().zip([&self.rates.old, &self.rates.new]);
        sides.filter(|(_, rate)| rate.runs > 0).collect()
    }

    /// The runs of the culprit itself against those of its parents.
    pub fn contrast(&self) -> Option<String> {
        let culprit = self.culprit.as_ref()?;
        let run = |id: &String| {
            self.commits
                .iter()
                .find(|commit| commit.id == *id && commit.judged() > 0)
        };
        let own = run(&culprit.id)?;
        let parents = culprit.parents.iter().filter_map(run).map(|parent| {
            format!(
                "; at its parent {}, {} of {}",
                short_id(&parent.id),
                parent.failures,
                parent.judged()
            )
        });
        Some(format!(
            "At the commit itself, {}{}.",
            own.tally(),
            parents.collect::<String>()
        ))
    }

    /// How far the verdict can be trusted, if it is one that has a confidence.
    pub fn assurance(&self) -> Option<String> {
        let risk = exact_percent(1.0 - self.confidence);
        let mistake = match self.verdict {
            Verdict::Found => "blames wrongly",
            Verdict::Ambiguous => "misses the commit",
            Verdict::NoChange => "misses a change",
            _ => return None,
        };
        if self.deterministic {
            return Some(
                "Single runs were trusted: this holds only if the probe is never flaky.".into(),
            );
        }
        let confidence = exact_percent(self.confidence);
        Some(format!(
            "Confidence {confidence}: such a search {mistake} at most {risk} of the time."
        ))
    }

    /// "149 runs on 14 commits, in a range of 1023, took 31s".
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
        effort
    }

    /// The title of the list of candidates, where that list tells the reader something.
    pub fn candidates_title(&self) -> Option<&'static str> {
        match self.verdict {
            _ if self.candidates.is_empty() => None,
            Verdict::Ambiguous => Some("Candidates"),
            Verdict::Inconclusive => Some("Best candidates so far"),
            Verdict::Aborted if self.sides().len() == 2 => Some("Best candidates so far"),
            _ => None,
        }
    }
}
