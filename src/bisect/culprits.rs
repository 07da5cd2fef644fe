//! The blamed commits of a result, and the verdict of each test.

use std::collections::HashMap;

use anyhow::Result;

use super::describe;
use super::metric::metric;
use super::report::{
    Blame, Candidate, Confirmation, ConfirmationKind, Direction, Rate, Rates, Runs, TestVerdict,
    TestedCommit, Verdict,
};
use super::session::Session;
use super::stored::Stored;
use crate::engine::bisect::{Bisection, Blamed, Conclusion, Index};
use crate::engine::stats::Tally;
use crate::repo::Repo;
use crate::text::short_id;

const MOST_CANDIDATES: usize = 10;
const LEAST_PROBABILITY: f64 = 0.001;

pub fn blame(
    repo: &Repo,
    stored: &Stored,
    session: &mut Session,
    blamed: &Blamed,
) -> Result<Blame> {
    let confidence = stored.settings.certainty.confidence;
    let mainline = session.search.commits().first_on_mainline(blamed.commit);
    let names = blamed
        .tests
        .iter()
        .map(|&test| session.search.names.name(test).to_owned());
    let mut tests: Vec<String> = names.collect();
    tests.sort_unstable();
    Ok(Blame {
        commit: describe::commit(repo, &session.id(blamed.commit), &session.id(mainline))?,
        direction: if blamed.fix {
            Direction::Fix
        } else {
            Direction::Regression
        },
        confidence,
        tests,
        confirmation: confirmation(&mut session.search.parts[blamed.part].bisection),
        rates: rates(&mut session.search.parts[blamed.part].bisection, confidence),
        metric: metric(stored, session, Some(blamed.commit)),
    })
}

fn confirmation(search: &mut Bisection) -> Option<Confirmation> {
    let won = search.confirmation()?;
    Some(Confirmation {
        kind: if won.own_builds {
            ConfirmationKind::Builds
        } else {
            ConfirmationKind::Runs
        },
        tosses: won.tosses,
        culprit: runs(won.commit),
        parent: runs(won.parents),
    })
}

fn runs(tally: Tally) -> Runs {
    Runs {
        runs: tally.runs(),
        failures: tally.failures,
    }
}

pub fn rates(search: &mut Bisection, confidence: f64) -> Rates {
    let rate = |tally: Tally| {
        let (low, high) = tally.interval(confidence);
        Rate {
            runs: tally.runs(),
            failures: tally.failures,
            low,
            high,
        }
    };
    let (old, new) = search.tallies();
    Rates {
        old: rate(old),
        new: rate(new),
    }
}

pub fn candidates(
    repo: &Repo,
    search: &mut Bisection,
    conclusion: Option<&Conclusion>,
) -> Result<Vec<Candidate>> {
    let mut ranked: Vec<(Index, f64)> = search.probabilities().collect();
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
    let ids: Vec<String> = ranked
        .iter()
        .map(|&(commit, _)| search.commits().id(commit))
        .collect();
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
    session: &mut Session,
    commits: &[TestedCommit],
) -> Result<Vec<TestVerdict>> {
    let places = commits
        .iter()
        .enumerate()
        .filter_map(|(place, commit)| Some((session.find(&commit.id)?, place)));
    let places: HashMap<Index, usize> = places.collect();
    let mut verdicts = Vec::new();
    for (part, tests) in session.search.deciding_parts() {
        let conclusion = session.search.parts[part].bisection.conclusion();
        let verdict = conclusion
            .as_ref()
            .map_or(Verdict::Inconclusive, |it| session.verdict_of(it));
        let has_candidates = verdict != Verdict::Found && !session.is_stepping_back();
        let search = &mut session.search.parts[part].bisection;
        let shared = TestVerdict {
            verdict,
            culprit: match conclusion {
                Some(Conclusion::Found(commit)) if verdict == Verdict::Found => {
                    Some(search.commits().id(commit))
                }
                _ => None,
            },
            candidates: if has_candidates {
                candidates(repo, search, conclusion.as_ref())?
            } else {
                Vec::new()
            },
            note: conclusion
                .as_ref()
                .and_then(|conclusion| phrase(search, conclusion)),
            ..TestVerdict::default()
        };
        for test in tests {
            let mut tallies = vec![Tally::default(); commits.len()];
            for (trial, results) in session.search.runs() {
                places
                    .get(&trial.commit)
                    .into_iter()
                    .for_each(|&place| tallies[place] += results.of(test));
            }
            let name = session.search.names.name(test).to_owned();
            verdicts.push(TestVerdict {
                name,
                commits: tallies.into_iter().map(runs).collect(),
                ..shared.clone()
            });
        }
    }
    verdicts.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(verdicts)
}

/// Why a test has no culprit.
pub fn phrase(search: &mut Bisection, conclusion: &Conclusion) -> Option<String> {
    let total: Tally = search.records().values().map(|record| record.tally).sum();
    let name = |commit: &Index| short_id(&search.commits().id(*commit)).to_owned();
    Some(match conclusion {
        Conclusion::Found(_) => return None,
        Conclusion::NeverPassed(commit) => {
            format!("new: it has failed ever since {} added it", name(commit))
        }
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
        Conclusion::MergeBaseBad(base) => format!("fails already at the merge base {}", name(base)),
        Conclusion::CutShort(commit) => format!(
            "may be older than {}, where this shallow clone ends",
            name(commit)
        ),
    })
}
