//! Whole searches on the simulator: the guarantee, the costs, and each awkward history.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;

use super::simulation::{Simulation, Totals};
use crate::bisect::{Bisection, Commits, Conclusion, Index, Plan, Role, Scope, Side};
use crate::driver::Budget;
use crate::search::{Observation, Outcome, Search};
use crate::workers::simulated::Machines;

fn simulation(commits: Commits, old_rate: f64, new_rate: f64) -> Simulation {
    let mut plan = Plan {
        seed: 1,
        ..Plan::default()
    };
    plan.question.fix = new_rate < old_rate;
    let machines = Machines {
        count: 1,
        build_time: 0.0,
        failure_time: 1.0,
        launched: false,
    };
    let budget = Budget {
        runs: Some(50_000),
        time: None,
    };
    Simulation {
        commits: commits.into(),
        plan,
        old_rate,
        new_rate,
        machines,
        budget,
    }
}

/// A search of `commits` whose failure rates are given to [`Simulation::on`].
fn search(commits: Commits) -> Simulation {
    simulation(commits, 0.0, 1.0)
}

impl Simulation {
    fn totals(&self, trials: u64) -> Totals {
        self.run(trials, &AtomicUsize::new(0)).unwrap()
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// One search, with the failure rate of each commit on each worker.
    fn on(&self, seed: u64, rate: impl Fn(Index, usize) -> Option<f64>) -> (Bisection, Totals) {
        let by_id = |id: &str, worker| rate(Index::from_str_radix(id, 16).unwrap(), worker);
        self.search(&by_id, seed, &AtomicUsize::new(0)).unwrap()
    }

    fn concludes(&self, rate: impl Fn(Index) -> Option<f64>) -> Conclusion {
        let (mut search, totals) = self.on(1, |commit, _| rate(commit));
        search
            .conclusion()
            .unwrap_or_else(|| panic!("stalled after {totals:?} with {:?}", search.records()))
    }

    /// This search as it is, and with `--deterministic`.
    fn concludes_either_way(self, rate: impl Fn(Index) -> Option<f64>) -> Conclusion {
        let flaky = self.concludes(&rate);
        assert_eq!(
            flaky,
            self.with(|it| it.plan.question.deterministic = true)
                .concludes(&rate)
        );
        flaky
    }
}

fn step(culprit: Index, commit: Index) -> Option<f64> {
    Some(f64::from(commit >= culprit))
}

fn graph(nodes: &[(Role, &[Index])]) -> Commits {
    let mut commits = Commits::default();
    for (&(role, parents), number) in nodes.iter().zip(0u32..) {
        commits.push(&number.to_be_bytes(), number.into(), role, parents);
    }
    commits
}

/// Branches that fork from anywhere behind and merge back, into each other too.
fn merge_heavy(size: Index, seed: u64) -> Commits {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut parents: Vec<Vec<Index>> = vec![Vec::new()];
    let mut heads = vec![0];
    while (parents.len() as Index) < size || heads.len() > 1 {
        let next = parents.len() as Index;
        let full = next >= size;
        if heads.len() > 1 && (full || rng.f64() < 0.3) {
            let side = heads.swap_remove(rng.usize(1..heads.len()));
            let into = rng.usize(..heads.len());
            parents.push(vec![std::mem::replace(&mut heads[into], next), side]);
        } else if rng.f64() < 0.4 && heads.len() < 6 {
            parents.push(vec![rng.u32(next.saturating_sub(12)..next)]);
            heads.push(next);
        } else {
            let head = rng.usize(..heads.len());
            parents.push(vec![std::mem::replace(&mut heads[head], next)]);
        }
    }
    let role = |parents: &[Index]| {
        if parents.is_empty() {
            Role::Old
        } else {
            Role::InRange
        }
    };
    graph(
        &parents
            .iter()
            .map(|parents| (role(parents), &parents[..]))
            .collect::<Vec<_>>(),
    )
}

#[track_caller]
fn assert_calibrated(totals: Totals, confidence: f64, what: &str) {
    assert!(
        totals.wrong as f64 <= (1.0 - confidence) * totals.trials as f64 + 1e-9,
        "{what}: {totals:?}"
    );
    assert!(
        totals.right as f64 >= (2.0 * confidence - 1.0) * totals.trials as f64,
        "{what}: {totals:?}"
    );
}

mod guarantee {
    use super::*;

    const RATES: [(f64, f64); 10] = [
        (0.0, 1.0),
        (0.0, 0.45),
        (0.03, 0.93),
        (0.17, 0.71),
        (0.4, 1.0),
        (0.6, 0.0),
        (0.0, 0.0),
        (0.33, 0.33),
        (0.9, 0.9),
        (1.0, 1.0),
    ];

    /// Ruling out a change as small as the default would take most of the tests' time.
    fn coarse(simulation: Simulation) -> Simulation {
        simulation.with(|it| it.plan.question.min_rate = 0.2)
    }

    #[test]
    fn wrong_blame_is_within_the_confidence_on_lines_and_merges_short_and_long() {
        let shapes = [
            Commits::line(2),
            Commits::line(9),
            Commits::line(600),
            merge_heavy(14, 1),
            merge_heavy(300, 2),
        ];
        for (shape, commits) in shapes.iter().enumerate() {
            for (old, new) in RATES {
                let totals = coarse(simulation(commits.clone(), old, new)).totals(100);
                assert_calibrated(totals, 0.95, &format!("shape {shape}, {old} to {new}"));
            }
        }
    }

    #[test]
    fn it_holds_at_other_confidences() {
        for (confidence, trials) in [(0.9, 150), (0.99, 500)] {
            for (old, new) in [(0.0, 0.5), (0.1, 0.8), (0.5, 0.5)] {
                let at = |it: &mut Simulation| it.plan.question.confidence = confidence;
                let totals = coarse(simulation(Commits::line(24), old, new))
                    .with(at)
                    .totals(trials);
                assert_calibrated(totals, confidence, &format!("{confidence}, {old} to {new}"));
            }
        }
    }

    #[test]
    fn it_holds_when_parallel_failures_finish_much_faster_or_slower_than_passes() {
        for failure_time in [0.02, 20.0] {
            for (old, new) in [(0.0, 0.4), (0.2, 0.7), (0.3, 0.3)] {
                let racing = |it: &mut Simulation| {
                    it.machines = Machines {
                        count: 8,
                        failure_time,
                        ..it.machines
                    }
                };
                let totals = coarse(simulation(Commits::line(40), old, new))
                    .with(racing)
                    .totals(100);
                assert_calibrated(totals, 0.95, &format!("{failure_time}, {old} to {new}"));
            }
        }
    }

    #[test]
    fn it_holds_for_the_mainline_and_inside_nested_merges() {
        for scope in [Scope::Mainline, Scope::Descend] {
            for (old, new) in [(0.0, 1.0), (0.0, 0.4), (0.1, 0.8)] {
                let totals = simulation(merge_heavy(120, 3), old, new)
                    .with(|it| it.plan.scope = scope)
                    .totals(100);
                assert_calibrated(totals, 0.95, &format!("{scope:?}, {old} to {new}"));
            }
        }
    }

    #[test]
    fn rates_that_the_user_knows_save_runs_and_wrong_ones_cost_only_runs() {
        let told = |new_rate| {
            let tell = |it: &mut Simulation| {
                (it.plan.question.old_rate, it.plan.question.new_rate) = (Some(0.0), Some(new_rate))
            };
            simulation(Commits::line(100), 0.0, 0.4)
                .with(tell)
                .totals(100)
        };
        assert!(told(0.4).runs < simulation(Commits::line(100), 0.0, 0.4).totals(100).runs);
        assert_calibrated(told(1.0), 0.95, "told 100% for 40%");
    }
}

mod costs {
    use super::*;

    fn mean(sum: f64, totals: Totals) -> f64 {
        sum / totals.trials as f64
    }

    #[test]
    fn runs_and_time_stay_within_the_published_figures() {
        for (old, new, runs, time) in [
            (0.0, 1.0, 17.5, 355.0),
            (0.0, 0.5, 76.0, 470.0),
            (0.05, 0.95, 26.0, 390.0),
        ] {
            let free = simulation(Commits::line(1024), old, new).totals(300);
            assert!(
                mean(free.runs as f64, free) <= runs,
                "{old} to {new}: {free:?}"
            );
            let built = simulation(Commits::line(1024), old, new)
                .with(|it| it.machines.build_time = 30.0)
                .totals(200);
            assert!(mean(built.time, built) <= time, "{old} to {new}: {built:?}");
        }
    }

    #[test]
    fn a_deterministic_search_takes_gits_runs_and_the_two_ends() {
        let totals = search(Commits::line(1024))
            .with(|it| it.plan.question.deterministic = true)
            .totals(200);
        assert_eq!((totals.right, totals.runs), (200, 200 * 12));
    }

    #[test]
    fn eight_workers_need_few_rounds() {
        for (new, rounds) in [(1.0, 6.5), (0.2, 30.0)] {
            let totals = simulation(Commits::line(1024), 0.0, new)
                .with(|it| it.machines.count = 8)
                .totals(40);
            assert!(mean(totals.time, totals) <= rounds, "{new}: {totals:?}");
        }
    }

    #[test]
    fn a_long_untestable_stretch_is_stepped_over() {
        let (skips, mut searches) = (Cell::new(0), 0);
        for culprit in (1..=1024)
            .step_by(13)
            .filter(|culprit| !(400..=600).contains(culprit))
        {
            let conclusion = search(Commits::line(1024)).concludes(|commit| {
                skips.set(skips.get() + u32::from((400..600).contains(&commit)));
                step(culprit, commit).filter(|_| !(400..600).contains(&commit))
            });
            assert_eq!(conclusion, Conclusion::Found(culprit));
            searches += 1;
        }
        assert!(skips.get() <= 4 * searches, "{} in {searches}", skips.get());
    }

    #[test]
    fn a_right_prior_saves_runs_and_a_wrong_one_does_not_change_the_answer() {
        let runs = |favoured: usize| {
            let mut factors = vec![1.0; 513];
            factors[favoured] = 500.0;
            let (mut search, totals) = search(Commits::line(512))
                .with(|it| it.plan.weights.factors = factors)
                .on(1, |commit, _| step(77, commit));
            assert_eq!(search.conclusion(), Some(Conclusion::Found(77)));
            totals.runs
        };
        assert!(runs(77) + 4 < runs(300));
    }

    #[test]
    fn commits_with_the_same_tree_are_told_apart_only_if_the_probe_does() {
        let mut commits = Commits::default();
        commits.push(&[0; 4], 0, Role::Old, &[]);
        for commit in 1..=512u32 {
            commits.push(
                &commit.to_be_bytes(),
                (commit / 128).into(),
                Role::InRange,
                &[commit - 1],
            );
        }
        let run = |pool, culprit| {
            let pooled = |it: &mut Simulation| {
                (it.plan.weights.pool_trees, it.plan.question.deterministic) = (pool, true)
            };
            let (mut search, totals) = search(commits.clone())
                .with(pooled)
                .on(1, |commit, _| step(culprit, commit));
            assert_eq!(search.conclusion(), Some(Conclusion::Found(culprit)));
            (totals.runs, search.doubts().concat())
        };
        assert!(run(true, 256).0 + 4 < run(false, 256).0);
        assert!(run(true, 300).1.contains("same tree as its parent"));
    }
}

mod histories {
    use Role::{Boundary, InRange, MergeBase, Old, Shallow};

    use super::*;

    #[test]
    fn the_culprit_is_found_at_each_position_of_short_ranges() {
        for length in 1..=20 {
            for culprit in 1..=length {
                let conclusion = search(Commits::line(length))
                    .concludes_either_way(|commit| step(culprit, commit));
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
                other => assert!(
                    matches!(other, Conclusion::Ambiguous(commits) if commits.contains(&31))
                ),
            }
        }
        assert!(found >= 37, "{found}");
    }

    #[test]
    fn a_probe_that_can_test_nothing_is_given_up_soon() {
        for length in [1, 5, 5000] {
            let (mut search, totals) = search(Commits::line(length)).on(1, |_, _| None);
            assert_eq!(search.conclusion(), Some(Conclusion::Untestable));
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
                    .doubtful_ends()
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
            let simulation =
                search(Commits::line(32)).with(|it| it.plan.question.deterministic = deterministic);
            let (mut search, _) = simulation.on(1, |commit, _| liar(commit));
            // Single runs were to be trusted, so the lie stands there.
            assert_eq!(
                search.conclusion(),
                Some(Conclusion::Found(if deterministic { 19 } else { 20 }))
            );
            assert!(
                search
                    .probabilities()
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
            let (mut search, _) = fix.on(1, |commit, _| {
                Some(if [0, 22, 23].contains(&commit) {
                    rate
                } else {
                    0.0
                })
            });
            assert_eq!(search.conclusion(), Some(Conclusion::Found(24)));
            assert!(search.notices().concat().contains("older than the range"));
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
        let (mut search, _) = two_pull_requests().on(1, |commit, _| {
            step(7, commit).filter(|_| !(6..=7).contains(&commit))
        });
        assert_eq!(
            (search.conclusion(), search.merges()),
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
            let simulation =
                search(Commits::line(100)).with(|it| it.plan.weights.on_paths = on_paths);
            let (mut search, _) =
                simulation.on(1, |commit, _| step(culprit, commit).map(|bad| bad * rate));
            assert_eq!(search.conclusion(), Some(Conclusion::Found(culprit)));
            assert_eq!(search.doubts().concat().contains("--path"), culprit == 37);
        }
    }

    #[test]
    fn commits_are_marked_only_at_the_confidence() {
        let brief = search(Commits::line(100)).with(|it| it.budget.runs = Some(6));
        assert!(
            brief
                .on(1, |commit, _| step(30, commit))
                .0
                .records()
                .values()
                .all(|record| record.side.is_none())
        );
        let records = search(Commits::line(100))
            .on(1, |commit, _| step(30, commit))
            .0
            .records();
        let right_side = |commit| Some(if commit < 30 { Side::Old } else { Side::New });
        assert!(
            records
                .iter()
                .all(|(&commit, record)| record.side == right_side(commit)),
            "{records:?}"
        );
    }
}

mod assumptions {
    use super::*;

    fn with_workers(count: usize, launched: bool) -> Simulation {
        let machines = Machines {
            count,
            launched,
            build_time: 10.0,
            failure_time: 1.0,
        };
        search(Commits::line(64)).with(|it| it.machines = machines)
    }

    #[test]
    fn a_worker_unlike_the_others_causes_no_false_blame() {
        for (count, odd_rate, new_rate) in
            [(2, 1.0, 1.0), (4, 1.0, 0.4), (4, 0.0, 0.8), (3, 0.6, 0.5)]
        {
            let (mut right, mut named) = (0, 0);
            for seed in 0..40 {
                let culprit = fastrand::Rng::with_seed(seed).u32(1..=64);
                let rate = |commit, worker| {
                    if worker == 1 {
                        Some(odd_rate)
                    } else {
                        step(culprit, commit).map(|bad| bad * new_rate)
                    }
                };
                let (mut search, _) = with_workers(count, true).on(seed, rate);
                right += u32::from(search.conclusion() == Some(Conclusion::Found(culprit)));
                named += u32::from(
                    search
                        .notices()
                        .concat()
                        .contains("worker 1 on node1 is unlike"),
                );
            }
            assert!(
                right >= 38 && named >= 10,
                "{count} workers, {odd_rate}: {right} right, {named} named"
            );
        }
    }

    #[test]
    fn sound_searches_draw_hardly_any_warning() {
        let warned = |seed: &u64| {
            let (mut search, _) = with_workers(4, seed % 2 == 0).on(seed / 2, |commit, _| {
                step(20, commit).map(|bad| 0.3 + bad * 0.5)
            });
            !search.doubts().is_empty() || !search.notices().is_empty()
        };
        assert!((0..100).filter(warned).count() <= 4);
    }

    /// What a search says of a list of commits and whether each run failed.
    fn doubts_after(runs: impl IntoIterator<Item = (Index, bool)>) -> String {
        let mut search = Bisection::new(Commits::line(4).into(), Plan::default());
        for (commit, failed) in runs {
            search.observe(&commit, &Observation::of(Outcome::from_failed(failed)));
        }
        search.doubts().concat()
    }

    #[test]
    fn bursts_and_second_steps_are_named() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut runs = |commit, rate: f64| {
            (0..80)
                .map(|_| (commit, rng.f64() < rate))
                .collect::<Vec<_>>()
        };
        let (good, bad, worse) = (runs(1, 0.0), runs(2, 0.6), runs(4, 1.0));
        assert_eq!(doubts_after([good.clone(), bad.clone()].concat()), "");
        assert!(doubts_after([good.clone(), bad, worse].concat()).contains("second step"));
        assert!(
            doubts_after(
                good.into_iter()
                    .chain((0..80).map(|run| (2, run / 10 % 2 == 0)))
            )
            .contains("bursts")
        );
    }
}
