//! The blamed commits of a result, and the verdict of each test.

use std::collections::HashMap;

use anyhow::Result;

use super::describe;
use super::live_search::LiveSearch;
use super::report::{
    Blame, Candidate, Confirmation, ConfirmationKind, Direction, Rate, Rates, Runs, TestVerdict,
    TestedCommit, Verdict,
};
use crate::engine::bisect::{Conclusion, Index, Named, TestFinding};
use crate::engine::stats::Tally;
use crate::repo::Repo;

/// A longer list, or a less likely commit, is not worth a reader's time.
const MOST_CANDIDATES: usize = 10;
const LEAST_PROBABILITY: f64 = 0.001;

pub fn blame(repo: &Repo, live: &LiveSearch, named: &Named, confidence: f64) -> Result<Blame> {
    let mainline = live.search.commits().first_on_mainline(named.commit);
    let names = named.tests.iter().map(|&test| live.test_name(test));
    let mut tests: Vec<String> = names.collect();
    tests.sort_unstable();
    let confirmation = named.confirmation.map(|won| Confirmation {
        kind: if won.own_builds {
            ConfirmationKind::Builds
        } else {
            ConfirmationKind::Runs
        },
        tosses: won.tosses,
        culprit: runs(won.commit),
        parent: runs(won.parents),
    });
    Ok(Blame {
        commit: describe::commit(repo, &live.id(named.commit), &live.id(mainline))?,
        direction: if named.fix {
            Direction::Fix
        } else {
            Direction::Regression
        },
        confidence,
        tests,
        confirmation,
        rates: rates(named.tallies, confidence),
        metric: None,
    })
}

fn runs(tally: Tally) -> Runs {
    Runs {
        runs: tally.runs(),
        failures: tally.failures,
    }
}

pub fn rates((old, new): (Tally, Tally), confidence: f64) -> Rates {
    Rates {
        old: rate(old, confidence),
        new: rate(new, confidence),
    }
}

fn rate(tally: Tally, confidence: f64) -> Rate {
    let (low, high) = tally.interval(confidence);
    Rate {
        runs: tally.runs(),
        failures: tally.failures,
        low,
        high,
    }
}

/// The commits among `chances` that are worth naming beside this conclusion, likeliest first.
pub fn candidates(
    repo: &Repo,
    live: &LiveSearch,
    chances: &[(Index, f64)],
    conclusion: Option<&Conclusion>,
) -> Result<Vec<Candidate>> {
    let mut ranked = chances.to_vec();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    match conclusion {
        Some(Conclusion::MergeBaseBad(base)) => ranked.retain(|(commit, _)| commit == base),
        Some(Conclusion::Ambiguous(named) | Conclusion::Hidden(named)) => {
            ranked.retain(|(commit, _)| named.binary_search(commit).is_ok());
        }
        None | Some(Conclusion::Found(_) | Conclusion::CutShort(_)) => {
            ranked.truncate(MOST_CANDIDATES);
            ranked.retain(|&(_, probability)| probability >= LEAST_PROBABILITY);
        }
        Some(_) => ranked.clear(),
    }
    let ids: Vec<String> = ranked.iter().map(|it| live.id(it.0)).collect();
    let described = repo.subjects(&ids)?.into_iter().zip(ids).zip(ranked);
    Ok(described
        .map(|((subject, id), (_, probability))| Candidate {
            id,
            subject,
            probability,
        })
        .collect())
}

/// By name. `commits` are those of the result.
pub fn test_verdicts(
    repo: &Repo,
    live: &LiveSearch,
    findings: &[TestFinding],
    commits: &[TestedCommit],
) -> Result<Vec<TestVerdict>> {
    let places = commits
        .iter()
        .enumerate()
        .filter_map(|(place, commit)| Some((live.find(&commit.id)?, place)));
    let places: HashMap<Index, usize> = places.collect();
    let mut verdicts = Vec::new();
    for finding in findings {
        let shared = shared_verdict(repo, live, finding)?;
        for &test in &finding.tests {
            let mut tallies = vec![Tally::default(); commits.len()];
            for (trial, tally) in live.tallies_by_run(Some(test)) {
                if let Some(&place) = places.get(&trial.commit) {
                    tallies[place] += tally;
                }
            }
            verdicts.push(TestVerdict {
                name: live.test_name(test),
                commits: tallies.into_iter().map(runs).collect(),
                ..shared.clone()
            });
        }
    }
    verdicts.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(verdicts)
}

/// What holds for all the tests of one finding.
fn shared_verdict(repo: &Repo, live: &LiveSearch, finding: &TestFinding) -> Result<TestVerdict> {
    let conclusion = finding.conclusion.as_ref();
    let mut shared = TestVerdict {
        verdict: conclusion.map_or(Verdict::Inconclusive, |it| live.verdict_of(it)),
        note: why_no_culprit(live, finding),
        ..TestVerdict::default()
    };
    if live.is_stepping_back() {
        return Ok(shared);
    }
    match conclusion {
        Some(Conclusion::Found(commit)) => shared.culprit = Some(live.id(*commit)),
        _ => shared.candidates = candidates(repo, live, &finding.chances, conclusion)?,
    }
    Ok(shared)
}

/// `None` if the tests have a culprit, or no verdict yet.
pub fn why_no_culprit(live: &LiveSearch, finding: &TestFinding) -> Option<String> {
    let total = finding.total;
    Some(match finding.conclusion.as_ref()? {
        Conclusion::Found(_) => return None,
        Conclusion::NeverPassed(commit) => format!(
            "never passed: it is new in {}, or fails in another way before",
            live.short_id(*commit)
        ),
        Conclusion::NoChange if total.failures == 0 => "never failed".into(),
        Conclusion::NoChange if total.passes > 0 => format!(
            "flaky all along: failed {} of {} runs",
            total.failures,
            total.runs()
        ),
        Conclusion::NoChange | Conclusion::AlwaysFails => "fails at both ends".into(),
        Conclusion::NoTestRan(_) | Conclusion::Untestable => "did not run".into(),
        Conclusion::Ambiguous(_) | Conclusion::Hidden(_) => {
            "untestable commits hide the culprit".into()
        }
        Conclusion::MergeBaseBad(base) => {
            format!("fails already at the merge base {}", live.short_id(*base))
        }
        Conclusion::CutShort(commit) => format!(
            "may be older than {}, where this shallow clone ends",
            live.short_id(*commit)
        ),
    })
}
