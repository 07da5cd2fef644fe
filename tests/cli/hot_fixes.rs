//! `--patch` and `--cherry-pick`.

use crate::support::Sandbox;

/// Untestable while `build` is broken.
const PROBE: &str = "grep -qx works build || exit 125; test ! -e bug";

/// Commits 0 to 8. The build breaks in 2 and is mended in 7; between them, 4 adds the bug. In
/// `conflicting` commits it is broken in another way.
fn history(conflicting: &[usize]) -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::new();
    let commit = |n: usize| {
        let build = match n {
            _ if conflicting.contains(&n) => "otherwise\n",
            2..7 => "broken\n",
            _ => "works\n",
        };
        sandbox.write("build", build);
        match n {
            4 => sandbox.write("bug", ""),
            7 => {}
            _ => sandbox.write("n", n.to_string()),
        }
        sandbox.commit(&format!("commit {n}"))
    };
    let ids: Vec<String> = (0..=8).map(commit).collect();
    sandbox.write(
        "../fix.patch",
        sandbox.git(&["diff", &ids[6], &ids[7]]) + "\n",
    );
    (sandbox, ids)
}

#[test]
fn a_fix_uncovers_the_culprit() {
    let (sandbox, ids) = history(&[]);
    sandbox.search(&ids[0], &[PROBE]).expect(2);
    for fix in [["--patch", "../fix.patch"], ["--cherry-pick", &ids[7]]] {
        for place in [&[PROBE][..], &["--in-place", PROBE]] {
            sandbox
                .search(&ids[0], &[&fix, place].concat())
                .blames(&ids[4]);
            assert_eq!(sandbox.git(&["status", "--short", "--branch"]), "## main");
        }
    }
    // The worktree is the same, and has kept nothing of the fix.
    sandbox.search(&ids[0], &[PROBE]).expect(2);
}

#[test]
fn a_conflict_makes_the_commit_untestable_and_says_so() {
    let (sandbox, ids) = history(&[3]);
    let ran = sandbox.search(&ids[0], &["--cherry-pick", &ids[7], PROBE]);
    let result = ran.expect(2).json();
    let candidates = result["candidates"].as_array().unwrap();
    let mut candidates: Vec<_> = candidates
        .iter()
        .map(|one| one["subject"].as_str())
        .collect();
    candidates.sort();
    assert_eq!(candidates, [Some("commit 3"), Some("commit 4")]);
    sandbox
        .culprit(&["status"])
        .says("conflicts with this commit");
}

#[test]
fn a_resumed_search_keeps_its_patch() {
    let (sandbox, ids) = history(&[]);
    let first = ["--patch", "../fix.patch", "--max-runs", "1", PROBE];
    sandbox.search(&ids[0], &first).expect(6);
    std::fs::remove_file(sandbox.outside("fix.patch")).unwrap();
    sandbox.culprit(&["resume", "--json"]).blames(&ids[4]);
}

#[test]
fn a_fix_that_is_none_is_refused_before_any_run() {
    let (sandbox, ids) = history(&[]);
    sandbox.write("../notes", "hello\n");
    for (fix, complaint) in [
        (["--patch", "../notes"], "not a patch"),
        (["--patch", "../absent"], "absent"),
        (["--cherry-pick", "nowhere"], "unknown revision"),
    ] {
        let ran = sandbox.search(&ids[0], &[&fix[..], &[PROBE]].concat());
        ran.expect(1).says(complaint);
    }
}
