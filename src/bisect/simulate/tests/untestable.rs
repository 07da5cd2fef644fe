//! Stretches of untestable commits cost few builds, on any graph and whatever the others show.

use std::ops::Range;

use super::*;

/// A line and some graphs with many merges, each of about 250 commits whose builds are dear.
fn searches() -> impl Iterator<Item = Simulation> {
    let graphs = (0..3).map(|seed| merge_heavy(250, seed));
    graphs.chain([Commits::line(250)]).map(|commits| {
        search(commits).with(|it| (it.plan.stops_early, it.machines.build_time) = (true, 50.0))
    })
}

fn conclusions(
    untestable: &Range<Index>,
    rate: f64,
    most_builds: u64,
) -> impl Iterator<Item = Conclusion> {
    searches().map(move |it| {
        let (found, totals) = it.on(1, |commit, _| {
            (!untestable.contains(&commit)).then_some(rate)
        });
        assert!(totals.builds <= most_builds, "{untestable:?}: {totals:?}");
        found.conclusion.unwrap()
    })
}

#[test]
fn no_suspect_hides_behind_an_end_if_the_others_could_not_be_worse_or_better() {
    for (untestable, rate) in [(0..1, 0.0), (0..125, 0.0), (225..999, 1.0)] {
        for conclusion in conclusions(&untestable, rate, 15) {
            assert_eq!(conclusion, Conclusion::NoChange, "{untestable:?}");
        }
    }
}

#[test]
fn the_edge_of_an_untestable_end_is_found_by_halving() {
    for (untestable, rate) in [(0..125, 1.0), (0..125, 0.3), (225..999, 0.0)] {
        for conclusion in conclusions(&untestable, rate, 50) {
            assert!(
                matches!(conclusion, Conclusion::Hidden(_)),
                "{conclusion:?}"
            );
        }
    }
}

#[test]
fn a_test_that_never_passes_is_not_repeated_for_long_beside_a_short_untestable_stretch() {
    let it = search(Commits::line(250)).with(|it| it.plan.stops_early = true);
    let (found, totals) = it.on(1, |commit, _| (commit >= 4).then_some(1.0));
    assert_eq!(found.conclusion, Some(Conclusion::Hidden(vec![1, 2, 3, 4])));
    assert!(totals.runs <= 22, "{totals:?}");
}

#[test]
fn a_culprit_in_an_untestable_stretch_is_confirmed_by_commits_that_have_run() {
    for it in searches() {
        let is_bad = it.commits.descendants(190);
        let (found, totals) = it.on(1, |commit, _| {
            (!(140..230).contains(&commit)).then(|| is_bad[commit as usize].into())
        });
        let Some(Conclusion::Ambiguous(candidates)) = found.conclusion else {
            panic!("{:?} after {totals:?}", found.conclusion);
        };
        assert!(
            candidates.contains(&190) && totals.builds <= 65,
            "{totals:?}"
        );
    }
}

#[test]
fn a_passing_build_is_not_run_for_ever_beside_scattered_untestable_commits() {
    for seed in 0..10 {
        for mut it in searches() {
            it.budget.runs = Some(1000);
            let mut rng = fastrand::Rng::with_seed(seed);
            let is_bad = it.commits.descendants(rng.u32(150..220));
            let is_testable = Vec::from_iter(is_bad.iter().map(|_| rng.f64() > 0.3));
            let (found, totals) = it.on(seed, |commit, _| {
                is_testable[commit as usize].then(|| is_bad[commit as usize].into())
            });
            assert!(found.conclusion.is_some(), "{seed}: {totals:?}");
        }
    }
}

#[test]
fn a_commit_with_no_testable_parent_is_not_blamed_before_the_new_end_has_run() {
    // The ends are swapped: commit 1 breaks the test, and its sibling only seems to mend it.
    let range = |parents: &'static [Index]| (Role::InRange, parents);
    let nodes = [
        (Role::Old, &[][..]),
        range(&[0]),
        range(&[0]),
        range(&[1]),
        range(&[3]),
        range(&[4]),
        range(&[5]),
        range(&[6, 2]),
    ];
    let mut it = simulation(graph(&nodes), 1.0, 0.0);
    (it.machines.build_time, it.budget.runs) = (50.0, Some(200));
    let (found, _) = it.on(1, |commit, _| {
        (commit > 0).then_some(f64::from(commit != 2))
    });
    assert_ne!(found.conclusion, Some(Conclusion::Found(2)));
}
