//! What a result says, in plain words that every format shares. Nothing here is escaped.

use super::model::{
    Blame, Candidate, Confirmation, Culprit, Direction, Mark, Rate, Report, Searched, TestVerdict,
    TestedCommit, Verdict,
};
use crate::output::Cell;
use crate::output::numbers::percent;
use crate::text::{count, short_id};

/// A commit that is less likely than this is not worth a reader's time.
const LEAST_PROBABILITY: f64 = 0.001;

/// "19 of 88 runs failed".
pub fn tally(failures: u64, runs: u64) -> String {
    format!("{failures} of {} failed", count(runs, "run"))
}

/// "a", "a and b", "a, b and c".
pub fn listed(items: &[String]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => items.concat(),
    }
}

/// A line or a release has no subject.
fn with_subject(text: String, subject: &str) -> String {
    match subject {
        "" => text,
        _ => format!("{text}: {subject}"),
    }
}

/// Each candidate of an ambiguous verdict, and the likely ones of any other.
fn worth_naming(verdict: Verdict, candidates: &[Candidate]) -> impl Iterator<Item = &Candidate> {
    let least = match verdict {
        Verdict::Ambiguous => 0.0,
        _ => LEAST_PROBABILITY,
    };
    candidates.iter().filter(move |it| it.probability >= least)
}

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

    /// "3 of 12 runs failed", "12 runs" where they measured a number, or why nothing is known.
    pub fn tally(&self) -> String {
        match (self.judged(), &self.skip_reason) {
            (0, Some(reason)) if !reason.is_empty() => format!("untestable: {reason}"),
            (0, _) if self.skips > 0 || self.mark == Mark::Skip => "untestable".into(),
            (0, _) => "not run".into(),
            (runs, _) if !self.values.is_empty() => count(runs, "run"),
            (runs, _) => tally(self.failures, runs),
        }
    }
}

impl Culprit {
    /// "Pull request #12" with its link, or all those of a batch.
    pub fn landing(&self) -> Option<Cell> {
        let text = match (self.pull_request, &self.pull_requests[..]) {
            (Some(number), _) => format!("Pull request #{number}"),
            (None, []) => return None,
            (None, batch) => {
                let batch: Vec<String> = batch.iter().map(|number| format!("#{number}")).collect();
                format!("Pull requests {}, as one batch", listed(&batch))
            }
        };
        Some(Cell::from(text).linked(self.pull_request_url.as_deref()))
    }

    /// None for a line or a release, which has only a name.
    pub fn facts(&self) -> Vec<(&'static str, Cell)> {
        if self.author.is_empty() {
            return Vec::new();
        }
        let day = self.date.get(..10).unwrap_or(&self.date);
        let mut facts = vec![
            ("Commit", Cell::code(&self.id).linked(self.url.as_deref())),
            ("Author", format!("{}, {day}", self.author).into()),
        ];
        facts.extend(self.landing().map(|landing| ("Landed by", landing)));
        facts
    }
}

impl Confirmation {
    /// What the experiment by coin showed. Runs that measure a number do not fail.
    pub fn proof(&self, culprit: &Culprit, searched: Searched, is_measured: bool) -> String {
        let (own, parent) = (self.culprit, self.parent);
        let runs = count(own.runs + parent.runs, "run");
        let parents = match culprit.parents.len() {
            0 | 1 => searched.parent(),
            _ => "its parents",
        };
        if is_measured {
            return format!(
                "The step showed in {runs} in random order: {} on it and {} on {parents}.",
                own.runs, parent.runs
            );
        }
        format!(
            "In {runs} in random order, it failed {} of {} and {parents} {} of {}.",
            own.failures, own.runs, parent.failures, parent.runs
        )
    }
}

impl Blame {
    /// "breaks 3 tests", "is a fix".
    pub fn effect(&self) -> String {
        match (self.direction, self.tests.len()) {
            (Direction::Regression, 0) => "is a regression".into(),
            (Direction::Fix, 0) => "is a fix".into(),
            (Direction::Regression, tests) => format!("breaks {}", count(tests, "test")),
            (Direction::Fix, tests) => format!("fixes {}", count(tests, "test")),
        }
    }

    /// "9ffbcb385 breaks 3 tests: Tidy the pager".
    pub fn headline(&self) -> String {
        let Culprit { id, subject, .. } = &self.commit;
        with_subject(format!("{} {}", short_id(id), self.effect()), subject)
    }

    /// A sentence for the size of the step, and one for the experiment that confirmed it.
    pub fn evidence(&self, searched: Searched) -> Vec<String> {
        let (old, new) = (&self.rates.old, &self.rates.new);
        let mut sentences = match &self.metric {
            Some(metric) => metric.sentences(),
            None if old.runs.min(new.runs) == 0 => Vec::new(),
            None => vec![format!(
                "Before it, {}; with it, {} of {}.",
                tally(old.failures, old.runs),
                new.failures,
                new.runs
            )],
        };
        if let Some(confirmation) = &self.confirmation {
            sentences.push(confirmation.proof(&self.commit, searched, self.metric.is_some()));
        }
        sentences
    }
}

impl TestVerdict {
    /// What is known of a test that has no culprit.
    pub fn standing(&self) -> String {
        const MOST_NAMED: usize = 3;
        let mut candidates = worth_naming(self.verdict, &self.candidates);
        let known = match self.verdict {
            Verdict::Ambiguous => {
                let named = candidates.by_ref().take(MOST_NAMED);
                let mut named: Vec<String> = named.map(|it| short_id(&it.id).into()).collect();
                if let more @ 1.. = candidates.count() {
                    named.push(format!("{more} more"));
                }
                Some(format!("one of {}", listed(&named)))
            }
            Verdict::Inconclusive | Verdict::Aborted => candidates.next().map(|best| {
                let (id, chance) = (short_id(&best.id), percent(best.probability));
                format!("likeliest so far {id} ({chance})")
            }),
            _ => None,
        };
        let failures = self.commits.iter().map(|runs| runs.failures).sum();
        let runs = self.commits.iter().map(|runs| runs.runs).sum();
        let seen = (runs > 0 && self.note.is_none()).then(|| tally(failures, runs));
        let parts = [self.note.clone(), known.or(seen)].into_iter().flatten();
        parts.collect::<Vec<_>>().join("; ")
    }
}

/// A pull request, and its page if the remote is known.
pub struct PullRequest<'a> {
    pub number: u64,
    pub url: Option<&'a str>,
}

impl Report {
    /// Whether the result is a list of culprits, and not one verdict.
    pub fn is_triage(&self) -> bool {
        self.tests.is_some() || self.culprits.len() > usize::from(self.has_culprit())
    }

    /// A culprit stands even while the search inside it has no verdict.
    fn has_culprit(&self) -> bool {
        self.verdict == Verdict::Found || self.further_runs > 0 || self.inside.is_some()
    }

    /// The culprit, unless the result is a list of them.
    pub fn only_culprit(&self) -> Option<&Culprit> {
        if self.is_triage() {
            None
        } else {
            self.culprit.as_ref()
        }
    }

    /// What is searched: "commit", "line" or "release".
    pub fn noun(&self) -> &'static str {
        self.searched.noun()
    }

    /// The columns of a table that say which commit a row is about.
    pub fn naming_columns(&self) -> Vec<&'static str> {
        match self.searched {
            Searched::Commits => vec!["Commit", "Subject"],
            other => vec![other.title()],
        }
    }

    pub fn naming_cells(&self, id: &str, subject: &str) -> Vec<Cell> {
        let mut cells = vec![Cell::code(short_id(id)), subject.into()];
        cells.truncate(self.naming_columns().len());
        cells
    }

    /// The first later culprit whose step goes against that of the foremost one.
    pub fn taken_back_by(&self) -> Option<&Culprit> {
        let foremost = self.culprit.as_ref().filter(|_| self.tests.is_none())?;
        let mut later = self
            .culprits
            .iter()
            .skip_while(|it| it.commit.id != foremost.id);
        let own = later.next()?;
        later
            .find(|it| it.direction != own.direction)
            .map(|it| &it.commit)
    }

    pub fn is_blamed(&self, id: &str) -> bool {
        self.blamed().any(|culprit| culprit.id == id)
    }

    /// Whether `id` is a parent of a blamed commit.
    pub fn is_parent(&self, id: &str) -> bool {
        let mut parents = self.blamed().flat_map(|culprit| &culprit.parents);
        parents.any(|parent| parent == id)
    }

    fn blamed(&self) -> impl Iterator<Item = &Culprit> {
        let all = self.culprits.iter().map(|blame| &blame.commit);
        all.chain(&self.culprit)
    }

    /// Whether the change, or the only one that was found, is for the better.
    pub fn is_fix(&self) -> bool {
        match &self.culprits[..] {
            [only] => only.direction == Direction::Fix,
            _ => self.range.fix,
        }
    }

    /// What the commits after the change are called.
    pub fn term(&self) -> &str {
        let usual = if self.is_fix() { "fixed" } else { "bad" };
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

    /// Nothing then speaks for a change among the candidates, beyond the label of the old end.
    pub fn is_ambiguous_without_a_pass(&self) -> bool {
        self.verdict == Verdict::Ambiguous && self.fails_from.is_some()
    }

    /// The verdict in one line, with no full stop.
    pub fn headline(&self) -> String {
        let (term, noun) = (self.term(), self.noun());
        match (self.verdict, &self.culprit) {
            _ if self.stopped_early.is_some() => format!("Stopped early: no {noun} is blamed"),
            (Verdict::Untestable, _) => "Nothing in the range could be tested".into(),
            _ if self.is_triage() => self.triage_headline(),
            (_, Some(culprit)) => {
                format!("{} is the first {term} {noun}", short_id(&culprit.id))
            }
            (Verdict::Ambiguous, _) => match &self.fails_from {
                Some(id) => format!(
                    "No {noun} is blamed: the test passed nowhere, and this failure goes back at least to {}",
                    short_id(id)
                ),
                None => format!(
                    "The first {term} {noun} could be any of {}",
                    count(self.candidates.len(), noun)
                ),
            },
            (Verdict::MergeBaseBad, _) => format!("The merge base is already {term}"),
            (Verdict::NoChange, _) => match (&self.fails_from, &self.metric) {
                (Some(id), _) => format!(
                    "No {noun} is to blame: the test fails at {}, and does not pass just before it either",
                    short_id(id)
                ),
                (None, Some(metric)) => format!(
                    "No {noun} is to blame: {} takes no step for the {} over this range",
                    metric.subject(),
                    if self.range.fix { "better" } else { "worse" }
                ),
                (None, None) => format!(
                    "No {noun} is to blame: the failure rate does not {} over this range",
                    if self.range.fix { "fall" } else { "rise" }
                ),
            },
            (Verdict::Aborted, _) => "The search was aborted".into(),
            (Verdict::Inconclusive, _) if self.is_over => {
                "The search ends without a verdict".into()
            }
            (Verdict::Inconclusive | Verdict::Found, _) => "No verdict yet".into(),
        }
    }

    fn triage_headline(&self) -> String {
        let commits = count(self.culprits.len(), self.noun());
        let found = match &self.tests {
            Some(tests) => {
                let all = count(tests.len(), "test");
                match tests.iter().filter(|test| test.culprit.is_some()).count() {
                    0 if tests.is_empty() => "No failing test was seen".into(),
                    0 => format!("No culprit found for {all}"),
                    some if some == tests.len() => format!("Traced {all} to {commits}"),
                    some => format!("Traced {some} of {all} to {commits}"),
                }
            }
            None => {
                let metric = self.metric.as_ref();
                let what = metric.map_or("the failure rate", |metric| metric.subject());
                format!("Found {commits} at which {what} moves")
            }
        };
        match self.verdict {
            Verdict::Inconclusive => format!("{found} so far"),
            Verdict::Aborted => format!("{found} before the search was aborted"),
            _ => found,
        }
    }

    /// The result in one line: the headline, with the culprit's subject, pull request and step.
    pub fn summary(&self) -> String {
        let mut summary = self.headline();
        if self.is_triage() {
            return summary;
        }
        if let Some(culprit) = &self.culprit {
            summary = with_subject(summary, &culprit.subject);
        }
        let mut tested = self.commits.iter();
        if let Some(oldest) = tested.find(|it| Some(&it.id) == self.fails_from.as_ref())
            && self.verdict == Verdict::Ambiguous
        {
            summary = with_subject(summary, &oldest.subject);
        }
        if let Some(PullRequest { number, .. }) = self.pull_request() {
            summary += &format!(" (pull request #{number})");
        }
        for level in self.inside.iter().flat_map(|inside| inside.levels()) {
            if let Some(finding) = level.finding() {
                summary += &format!(". Inside {}: {finding}", level.path);
            }
        }
        let more = match (&self.culprit, &self.metric) {
            (Some(_), Some(metric)) => metric.change(),
            _ => self.stopped_early.clone(),
        };
        if let Some(more) = more {
            summary += &format!(". {more}");
        }
        summary
    }

    /// The candidates and their title, where they tell the reader something.
    pub fn named_candidates(&self) -> Option<(&'static str, Vec<&Candidate>)> {
        let title = match self.verdict {
            _ if self.tests.is_some() || self.only_culprit().is_some() => return None,
            _ if self.is_ambiguous_without_a_pass() => return None,
            Verdict::Ambiguous => "Candidates",
            Verdict::Inconclusive => "Best candidates so far",
            Verdict::Aborted if self.sides().len() == 2 => "Best candidates so far",
            _ => return None,
        };
        let named: Vec<&Candidate> = worth_naming(self.verdict, &self.candidates).collect();
        (!named.is_empty()).then_some((title, named))
    }

    /// The places in `commits` of about `limit` tested commits, spread over the range. The ends,
    /// the blamed commits and their parents are always among them.
    pub fn drawn_commits(&self, limit: usize) -> Vec<usize> {
        let places = 0..self.commits.len();
        let tested: Vec<usize> = places.filter(|&at| self.commits[at].runs > 0).collect();
        let stride = tested.len().div_ceil(limit);
        let kept = tested.iter().enumerate().filter(|&(number, &at)| {
            let id = &self.commits[at].id;
            let is_last = number + 1 == tested.len();
            number % stride == 0 || is_last || self.is_blamed(id) || self.is_parent(id)
        });
        kept.map(|(_, &at)| at).collect()
    }
}
