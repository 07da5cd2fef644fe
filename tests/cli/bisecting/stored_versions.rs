//! Searches that a release has stored open whole. `search-N` fixtures have journal version N.

use std::path::Path;

use super::culprits;
use crate::support::{Sandbox, flaky};

fn store(repo: &Sandbox, fixture: &str) {
    repo.write(".git/culprit/current", "1");
    for file in Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(fixture)
        .read_dir()
        .unwrap()
    {
        let file = file.unwrap();
        repo.write(
            Path::new(".git/culprit/searches/1").join(file.file_name()),
            std::fs::read(file.path()).unwrap(),
        );
    }
}

/// The fixture is a search of `Sandbox::line(40, 27)`, with an entry of every kind.
#[test]
fn a_search_stored_as_version_1_opens_whole_and_goes_on() {
    let (repo, ids) = Sandbox::line(40, 27);
    store(&repo, "search-1");
    let stored = repo.culprit(&["status", "--json"]).expect(0).json();
    let commit = |n: usize| {
        stored["commits"]
            .as_array()
            .unwrap()
            .iter()
            .find(|commit| commit["id"] == ids[n])
            .unwrap()
    };
    assert_eq!(stored["runs"], 46);
    assert_eq!(
        [
            &commit(26)["mark"],
            &commit(33)["mark"],
            &commit(25)["runs"]
        ],
        [&serde_json::json!("good"), &"skip".into(), &1.into()]
    );
    repo.culprit(&["resume", "--json", "--confidence", "0.999"])
        .blames(&ids[27]);
}

#[test]
fn a_finished_search_keeps_its_verdict_and_needs_no_more_runs() {
    for fixture in ["search-1-finished", "search-1-by-hand", "search-2-finished"] {
        let (repo, ids) = Sandbox::line(12, 7);
        store(&repo, fixture);
        let stored = repo.culprit(&["status", "--json"]).blames(&ids[7]);
        assert_eq!(
            stored["confirmation"].is_null(),
            fixture.starts_with("search-1")
        );
        if !fixture.ends_with("by-hand") {
            assert_eq!(
                repo.culprit(&["resume", "--json"]).blames(&ids[7])["runs"],
                stored["runs"]
            );
        }
    }
}

#[test]
fn a_search_that_went_into_a_merge_keeps_the_merge() {
    let repo = Sandbox::new();
    let parents: [&[usize]; 8] = [&[], &[0], &[1], &[2], &[3], &[1], &[5, 4], &[6]];
    let ids = repo.import(&parents.map(<[_]>::to_vec), 3);
    store(&repo, "search-1-descend");
    assert_eq!(
        repo.culprit(&["status", "--json"]).blames(&ids[3])["merges"][0]["id"],
        ids[6]
    );
}

#[test]
fn the_same_command_goes_on_with_an_unfinished_search_on_launchers() {
    let (repo, ids) = Sandbox::line(12, 7);
    store(&repo, "search-1-launchers");
    let again = repo.search(&ids[0], &["--launcher", "env", &flaky(0, 70)]);
    let result = again.says("with 6 runs done").blames(&ids[7]);
    assert!(result["confirmation"].is_object());
}

#[test]
fn results_by_test_and_further_steps_are_read_back() {
    let (repo, ids) = Sandbox::line(12, 7);
    store(&repo, "search-2-tests");
    assert_eq!(repo.culprit(&["status", "--json"]).json()["runs"], 9);
    assert_eq!(
        culprits(&repo.culprit(&["resume", "--json"]).expect(0).json()),
        [&ids[3], &ids[7]]
    );
    store(&repo, "search-2-steps");
    assert_eq!(
        culprits(&repo.culprit(&["status", "--json"]).json()),
        [&ids[3], &ids[7]]
    );
}
