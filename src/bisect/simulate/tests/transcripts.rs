//! Whole searches, run by run. A number is a commit that is built, with `*` if it is built for a
//! toss or built again. Then comes `.` for each pass and `F` for each failure.

use super::*;

/// A search of 64 commits with builds that cost ten runs. `fails` is told the commit, the number of
/// the run, and that of the build.
fn transcript(fails: impl Fn(Index, u32, u32) -> bool) -> String {
    let simulation = search(Commits::line(64))
        .with(|it| (it.machines.build_time, it.plan.question.min_rate) = (10.0, 0.2));
    let (mut text, mut runs, mut builds) = (String::new(), 0, 0);
    let (mut search, _) = simulation.seeing(1, |commit, turn| {
        if turn.is_new_build {
            text += &format!(" {}{commit}", if turn.job.fresh { "*" } else { "" });
            builds += 1;
        }
        runs += 1;
        let failed = fails(commit, runs, builds);
        text.push(if failed { 'F' } else { '.' });
        Observation::of(Outcome::from_failed(failed))
    });
    format!(
        "{} => {:?}",
        text.trim_start(),
        search.conclusion().unwrap()
    )
}

#[test]
fn a_plain_break_is_halved_down_to_and_then_wins_five_tosses() {
    assert_eq!(
        transcript(|commit, _, _| commit >= 23),
        "32FFFF 15.. 23FFF 19. 21. 22. *22. *23F *22. *23F *22. => Found(23)"
    );
}

#[test]
fn a_flaky_commit_is_repeated_while_it_is_built() {
    assert_eq!(
        transcript(|commit, run, _| commit >= 23 && run % 3 == 0),
        "32..F..F..F..F..F..F.. 64F..F. 11........... 21.......... 26.F 23..F 22...... \
         *22....... *23.F *22....... *23.F *22....... *22....... => Found(23)"
    );
}

#[test]
fn the_failures_of_an_outage_stop_counting_once_it_is_over() {
    assert_eq!(
        transcript(|_, run, _| run <= 12),
        "32FFFF 15FFF 7FFF 3FF..... 7. 32... 49.... 58.... 63...... 64.................. \
         0... 64. 0.. => NoChange"
    );
}

#[test]
fn a_build_that_hides_the_bug_is_outweighed_by_others() {
    assert_eq!(
        transcript(|commit, _, build| commit >= 23 && build != 1),
        "32.... 64FFF 48FF 40FF 36FF 34FF 33F *32FFFFFFFFF 11. 20. 25FFF 22. 23FFF 20. 22. \
         *23F *22. *23F *22. *22. *23F *22. *23F => Found(23)"
    );
}
