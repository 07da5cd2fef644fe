//! Awkward histories and probes.

use Role::{Boundary, InRange, MergeBase, Old, Shallow};

use super::*;

#[test]
fn the_culprit_is_found_at_each_position_of_short_ranges() {
    for length in 1..=20 {
        for culprit in 1..=length {
            let conclusion =
                search(Commits::line(length)).concludes_either_way(|commit| step(culprit, commit));
            assert_eq!(conclusion, Conclusion::Found(culprit));
        }
    }
}

#[test]
fn untestable_commits_leave_exactly_the_candidates_that_no_run_can_tell_apart() {
    for seed in 0..150 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let commits = if seed % 2 == 0 {
            Commits::line(25)
        } else {
            merge_heavy(25, seed)
        };
        let testable: Vec<bool> = commits
            .indices()
            .map(|commit| commit == 0 || commit == commits.tip() || rng.f64() < 0.6)
            .collect();
        let visible = |suspect| -> Vec<bool> {
            commits
                .descendants(suspect)
                .iter()
                .zip(&testable)
                .map(|(a, b)| a & b)
                .collect()
        };
        let culprit = rng.u32(1..=commits.tip());
        let alike: Vec<Index> = (1..=commits.tip())
            .filter(|&other| visible(other) == visible(culprit))
            .collect();
        let expected = if alike.len() == 1 {
            Conclusion::Found(culprit)
        } else {
            Conclusion::Ambiguous(alike)
        };
        let bad = commits.descendants(culprit);
        let rate =
            |commit: Index| testable[commit as usize].then(|| f64::from(bad[commit as usize]));
        assert_eq!(
            search(commits.clone()).concludes_either_way(rate),
            expected,
            "seed {seed}"
        );
    }
}

#[test]
fn a_commit_that_is_untestable_only_at_times_is_tried_until_it_answers() {
    let mut found = 0;
    for seed in 0..40 {
        let rng = std::cell::RefCell::new(fastrand::Rng::with_seed(seed));
        match search(Commits::line(60))
            .concludes(|commit| step(31, commit).filter(|_| rng.borrow_mut().f64() < 0.6))
        {
            Conclusion::Found(31) => found += 1,
            other => {
                assert!(matches!(other, Conclusion::Ambiguous(commits) if commits.contains(&31)))
            }
        }
    }
    assert!(found >= 37, "{found}");
}

#[test]
fn a_probe_that_can_test_nothing_is_given_up_soon() {
    for length in [1, 5, 5000] {
        let (search, totals) = search(Commits::line(length)).on(1, |_, _| None);
        assert_eq!(search.conclusion, Some(Conclusion::Untestable));
        assert!(totals.runs <= 32);
    }
}

#[test]
fn an_untestable_end_matters_only_if_the_change_is_next_to_it() {
    let ends_untestable = |culprit| {
        search(Commits::line(30)).concludes_either_way(|commit| {
            step(culprit, commit).filter(|_| (1..29).contains(&commit))
        })
    };
    assert_eq!(ends_untestable(12), Conclusion::Found(12));
    for culprit in [1, 30] {
        assert!(
            matches!(ends_untestable(culprit), Conclusion::Hidden(commits) if commits.contains(&culprit) && commits.len() <= 3)
        );
    }
}

#[test]
fn ends_that_do_not_differ_the_right_way_blame_nobody_and_are_doubted() {
    let probes: [fn(Index) -> Option<f64>; 3] = [
        |_| Some(0.0),
        |_| Some(1.0),
        |commit| Some(f64::from(commit < 40)),
    ];
    for probe in probes {
        assert_eq!(
            search(Commits::line(100)).concludes_either_way(probe),
            Conclusion::NoChange
        );
        let brief = search(Commits::line(100)).with(|it| it.budget.runs = Some(10));
        assert!(
            !brief
                .on(1, |commit, _| probe(commit))
                .0
                .doubtful_ends
                .is_empty()
        );
    }
}

#[test]
fn one_contradicting_result_is_outweighed() {
    for deterministic in [false, true] {
        let lied = Cell::new(false);
        let liar = |commit| {
            step(20, commit).map(|rate| {
                if commit == 19 && !lied.replace(true) {
                    1.0
                } else {
                    rate
                }
            })
        };
        let simulation = search(Commits::line(32)).with(|it| {
            if deterministic {
                it.deterministic()
            }
        });
        let (search, _) = simulation.on(1, |commit, _| liar(commit));
        // Single runs were to be trusted, so the lie stands there.
        assert_eq!(
            search.conclusion,
            Some(Conclusion::Found(if deterministic { 19 } else { 20 }))
        );
        assert!(
            search
                .chances
                .iter()
                .all(|(_, probability)| probability.is_finite())
        );
    }
}

#[test]
fn a_bad_merge_base_is_named_and_a_good_or_untestable_one_is_passed() {
    let release = || {
        search(graph(&[
            (Old, &[]),
            (MergeBase, &[]),
            (InRange, &[1]),
            (InRange, &[2]),
            (InRange, &[3]),
        ]))
    };
    assert_eq!(
        release().concludes_either_way(|commit| step(1, commit)),
        Conclusion::MergeBaseBad(1)
    );
    assert_eq!(
        release().concludes_either_way(|commit| step(2, commit)),
        Conclusion::Found(2)
    );
    assert_eq!(
        release().concludes_either_way(|commit| step(2, commit).filter(|_| commit != 1)),
        Conclusion::Found(2)
    );
}

#[test]
fn a_branch_that_forked_before_the_bug_is_not_taken_for_the_fix() {
    // 2 to 21 fork from 1, which is older than the bug; 23 merges them; 24 is the fix.
    let chain: Vec<[Index; 1]> = (1..=20).map(|parent| [parent]).collect();
    let mut nodes: Vec<(Role, &[Index])> = vec![(Old, &[]), (Boundary, &[])];
    nodes.extend(chain.iter().map(|parent| (InRange, &parent[..])));
    nodes.extend([
        (InRange, &[0][..]),
        (InRange, &[22, 21]),
        (InRange, &[23]),
        (InRange, &[24]),
    ]);
    for rate in [1.0, 0.4] {
        let fix = simulation(graph(&nodes), rate, 0.0);
        let (search, _) = fix.on(1, |commit, _| {
            Some(if [0, 22, 23].contains(&commit) {
                rate
            } else {
                0.0
            })
        });
        assert_eq!(search.conclusion, Some(Conclusion::Found(24)));
        assert_eq!(search.notices, [Warning::OlderBranch(1)]);
    }
}

#[test]
fn the_boundary_of_a_shallow_clone_is_never_blamed() {
    let shallow = || {
        search(graph(&[
            (Old, &[]),
            (Shallow, &[]),
            (InRange, &[1]),
            (InRange, &[2]),
        ]))
    };
    assert_eq!(
        shallow().concludes_either_way(|commit| step(1, commit)),
        Conclusion::CutShort(1)
    );
    assert_eq!(
        shallow().concludes_either_way(|commit| step(2, commit)),
        Conclusion::Found(2)
    );
}

/// 1, 5, 9 and 10 are the mainline; 5 merges 2 to 4, and 9 merges 6 to 8.
fn two_pull_requests() -> Simulation {
    let parents: [&[Index]; 10] = [
        &[0],
        &[1],
        &[2],
        &[3],
        &[1, 4],
        &[5],
        &[6],
        &[7],
        &[5, 8],
        &[9],
    ];
    let nodes: Vec<_> = [(Old, &[][..])]
        .into_iter()
        .chain(parents.map(|parents| (InRange, parents)))
        .collect();
    search(graph(&nodes)).with(|it| it.plan.scope = Scope::Descend)
}

#[test]
fn descending_passes_over_a_pull_request_that_repaired_its_own_break() {
    let rate = |commit| Some(f64::from(commit == 2 || commit == 3 || commit >= 7));
    assert_eq!(
        two_pull_requests().concludes_either_way(rate),
        Conclusion::Found(7)
    );
}

#[test]
fn descending_keeps_the_merge_when_the_inside_is_untestable_or_innocent() {
    let (search, _) = two_pull_requests().on(1, |commit, _| {
        step(7, commit).filter(|_| !(6..=7).contains(&commit))
    });
    assert_eq!(
        (search.conclusion, search.merges),
        (Some(Conclusion::Ambiguous(vec![6, 7, 8])), vec![9])
    );
    assert_eq!(
        two_pull_requests().concludes_either_way(|commit| step(9, commit)),
        Conclusion::Found(9)
    );
}

#[test]
fn a_culprit_off_the_named_paths_is_found_and_its_neighbour_on_them_is_not_blamed() {
    for (culprit, rate) in [(40, 1.0), (37, 1.0), (37, 0.4)] {
        let on_paths = (0..=100).map(|commit| commit % 10 == 0).collect();
        let simulation = search(Commits::line(100)).with(|it| it.plan.weights.on_paths = on_paths);
        let (search, _) = simulation.on(1, |commit, _| step(culprit, commit).map(|bad| bad * rate));
        assert_eq!(search.conclusion, Some(Conclusion::Found(culprit)));
        assert_eq!(
            search.doubts.contains(&Warning::OffPaths(37)),
            culprit == 37
        );
    }
}

#[test]
fn commits_are_marked_only_at_the_confidence() {
    let brief = search(Commits::line(100)).with(|it| it.budget.runs = Some(6));
    assert!(
        brief
            .on(1, |commit, _| step(30, commit))
            .0
            .records
            .values()
            .all(|record| record.side.is_none())
    );
    let records = search(Commits::line(100))
        .on(1, |commit, _| step(30, commit))
        .0
        .records;
    let right_side = |commit| Some(if commit < 30 { Side::Old } else { Side::New });
    assert!(
        records
            .iter()
            .all(|(&commit, record)| record.side == right_side(commit)),
        "{records:?}"
    );
}

#[test]
fn a_long_untestable_stretch_that_holds_the_culprit_is_not_built_throughout() {
    for (first, conclusion) in [
        (0, Conclusion::Hidden(Vec::from_iter(1..=700))),
        (200, Conclusion::Ambiguous(Vec::from_iter(200..=700))),
    ] {
        let simulation = search(Commits::line(1000)).with(|it| it.plan.stops_early = true);
        let (found, totals) = simulation.on(1, |commit, _| match commit {
            700.. => Some(1.0),
            _ => (commit < first).then_some(0.0),
        });
        assert!(totals.runs <= 100, "{first}: {totals:?}");
        assert_eq!(found.conclusion, Some(conclusion));
    }
}
