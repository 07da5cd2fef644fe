//! Histories with more than one step.

use super::culprits;
use crate::support::{STEADY, Sandbox};

#[test]
fn a_revert_is_followed_to_the_landing_that_breaks_the_new_end() {
    let repo = Sandbox::new();
    let old = repo.commit("chore");
    repo.write("bug", "x");
    let first = repo.commit("Use the new queue");
    for n in 0..8 {
        repo.write("n", n.to_string());
        repo.commit("work");
    }
    repo.git(&["revert", "--no-edit", &first]);
    repo.git(&["revert", "--no-edit", "HEAD"]);
    let again = repo.git(&["rev-parse", "HEAD"]);
    repo.commit("chore");
    let result = repo
        .search(&old, &[STEADY])
        .says("made the same change earlier")
        .blames(&again);
    assert_eq!(culprits(&result), [&again]);
    repo.culprit(&["status", "--json"]).blames(&again);
}

#[test]
fn all_steps_reuses_the_runs_of_a_plain_search_and_finds_a_break_a_fix_and_a_break() {
    let (repo, ids) = Sandbox::line(24, 99);
    let probe = "n=$(cat n); test $n -lt 5 || test $n -ge 11 -a $n -lt 18";
    let plain = repo
        .search(&ids[0], &["--deterministic", probe])
        .expect(0)
        .json();
    let all = repo
        .culprit(&["resume", "--json", "--all-steps"])
        .says("could be missed")
        .blames(&ids[18]);
    assert_eq!(culprits(&all), [&ids[5], &ids[11], &ids[18]]);
    assert_eq!(
        [0, 1, 2].map(|step| &all["culprits"][step]["direction"]),
        ["regression", "fix", "regression"]
    );
    assert_eq!(all["steps"][0], plain["steps"][0]);
}
