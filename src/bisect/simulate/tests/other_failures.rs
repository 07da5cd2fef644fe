//! Ranges in which the test also fails in other ways than at the new end.

use super::*;

/// What is found where each commit passes, or fails with a signature.
fn with_signatures(signature: impl Fn(Index) -> Option<&'static str>) -> Option<Conclusion> {
    let simulation = search(Commits::line(64)).with(|it| it.plan.is_before_tests = Some(|_| false));
    let (mut search, _) = simulation.seeing(1, |commit, _| {
        let signature = signature(commit).map(str::to_owned);
        Observation::of(signature.map_or(Outcome::Pass, |signature| Outcome::Fail { signature }))
    });
    search.conclusion()
}

#[test]
fn a_bug_that_came_and_went_is_passed_by_but_a_new_wording_is_not_blamed() {
    let came_and_went = |commit| match commit {
        10..50 => Some("OSError"),
        57.. => Some("KeyError"),
        _ => None,
    };
    assert_eq!(with_signatures(came_and_went), Some(Conclusion::Found(57)));
    let reworded = |commit| came_and_went(commit).or((commit >= 10).then_some("OSError"));
    assert_eq!(with_signatures(reworded), Some(Conclusion::Found(10)));
}

#[test]
fn nobody_is_blamed_where_one_failure_only_gives_way_to_the_next() {
    let found = with_signatures(|commit| Some(["a", "b", "c", "d", "e"][commit as usize / 13]));
    assert!(
        matches!(found, Some(Conclusion::NeverPassed(_))),
        "{found:?}"
    );
}

/// A range with a bug that fails as "X", steadily or not, and settings that vary with the seed.
struct Range {
    simulation: Simulation,
    culprit: Index,
    rate: f64,
    rng: fastrand::Rng,
}

impl Range {
    fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let commits = if rng.bool() {
            merge_heavy(100, seed)
        } else {
            Commits::line(100)
        };
        let mut simulation = search(commits);
        let plan = &mut simulation.plan;
        plan.is_before_tests = Some(|_| false);
        plan.stops_early = true;
        plan.starts_at_failing_end = rng.bool();
        (simulation.machines.build_time, simulation.budget.runs) = (50.0, Some(500));
        let rate = if seed.is_multiple_of(4) { 0.7 } else { 1.0 };
        if seed % 4 == 1 {
            simulation.deterministic();
        }
        let culprit = rng.u32(50..95);
        Self {
            simulation,
            culprit,
            rate,
            rng,
        }
    }

    /// `older` gives a commit's signature by other bugs, and `own` that by the culprit's.
    fn finds_culprit(
        mut self,
        older: impl Fn(usize) -> String,
        own: impl Fn(usize) -> String,
    ) -> bool {
        let has_bug = self.simulation.commits.descendants(self.culprit);
        let (mut search, _) = self.simulation.seeing(1, |commit, _| {
            let mut signature = older(commit as usize);
            if has_bug[commit as usize] && self.rng.f64() < self.rate {
                signature += &own(commit as usize);
            }
            Observation::of(if signature.is_empty() {
                Outcome::Pass
            } else {
                Outcome::Fail { signature }
            })
        });
        search.conclusion() == Some(Conclusion::Found(self.culprit))
    }
}

/// The seeds of 100 for which the search misses.
fn misses(finds: impl Fn(Range) -> bool) -> Vec<u64> {
    (0..100).filter(|&seed| !finds(Range::new(seed))).collect()
}

#[test]
fn the_culprit_is_found_after_any_bugs_that_were_mended_before_it() {
    let missed = misses(|mut range| {
        let commits = range.simulation.commits.clone();
        let before = commits.ancestors(commits.parents(range.culprit)[0]);
        let bugs = ["a", "b", "c"].map(|name| {
            let start = if range.rng.bool() {
                0
            } else {
                range.rng.u32(1..40)
            };
            let is_broken = commits.descendants(start);
            let fixes = (start + 1..range.culprit)
                .filter(|&it| is_broken[it as usize] && before[it as usize]);
            let fix = range.rng.choice(Vec::from_iter(fixes)).unwrap_or(start);
            (name, is_broken, commits.descendants(fix))
        });
        let older = |commit: usize| {
            let present = bugs.iter().filter(|bug| bug.1[commit] && !bug.2[commit]);
            String::from_iter(present.map(|bug| bug.0))
        };
        // A parent that fails leaves nobody to blame.
        let mut parents = commits.parents(range.culprit).iter();
        parents.any(|&it| !older(it as usize).is_empty())
            || range.finds_culprit(older, |_| "X".into())
    });
    assert!(missed.len() <= 2, "{missed:?}");
}

#[test]
fn a_later_wording_is_not_blamed_in_a_merge_either() {
    let missed = misses(|mut range| {
        let commits = &range.simulation.commits;
        let has_bug = commits.descendants(range.culprit);
        let later = (range.culprit + 1..=commits.tip()).filter(|&it| has_bug[it as usize]);
        let is_reworded = commits.descendants(range.rng.choice(Vec::from_iter(later)).unwrap());
        range.finds_culprit(|_| String::new(), |it| is_reworded[it].to_string())
    });
    assert!(missed.is_empty(), "{missed:?}");
}

#[test]
fn signatures_that_differ_at_every_commit_change_nothing() {
    let missed = misses(|range| range.finds_culprit(|_| String::new(), |it| it.to_string()));
    assert!(missed.is_empty(), "{missed:?}");
}

#[test]
fn a_new_wording_among_untestable_commits_does_not_hide_the_culprit() {
    let simulation = search(Commits::line(64)).with(|it| it.plan.is_before_tests = Some(|_| false));
    let (mut search, _) = simulation.seeing(1, |commit, _| {
        Observation::of(match commit {
            ..10 => Outcome::Pass,
            10..40 => Outcome::Fail {
                signature: "OSError".into(),
            },
            40..45 => Outcome::Untestable {
                reason: String::new(),
            },
            _ => Outcome::Fail {
                signature: "KeyError".into(),
            },
        })
    });
    assert_eq!(search.conclusion(), Some(Conclusion::Found(10)));
}

#[test]
fn one_unlucky_build_of_the_parent_does_not_clear_the_culprit() {
    for seed in 0..10 {
        let mut simulation = search(Commits::line(64));
        simulation.plan.is_before_tests = Some(|_| false);
        simulation.plan.starts_at_failing_end = true;
        simulation.machines.build_time = 30.0;
        let mut builds_of_parent = 0;
        let (mut search, _) = simulation.seeing(seed, |commit, turn| {
            builds_of_parent += u32::from(commit == 1 && turn.is_new_build);
            let signature = match commit {
                1 if builds_of_parent > 1 => return Observation::of(Outcome::Pass),
                ..2 => "OSError".into(),
                _ => "KeyError".into(),
            };
            Observation::of(Outcome::Fail { signature })
        });
        assert_eq!(search.conclusion(), Some(Conclusion::Found(2)), "{seed}");
    }
}
