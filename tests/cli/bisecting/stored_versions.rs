//! Searches that a release has stored open whole. `search-N` fixtures have journal version N.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{culprits, sorted_ids};
use crate::support::{Ran, STEADY, Sandbox, flaky};

fn folder_of(fixture: &str) -> PathBuf {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    fixtures.join(fixture)
}

fn store(repo: &Sandbox, fixture: &str) {
    repo.write(".git/culprit/current", "1");
    for file in folder_of(fixture).read_dir().unwrap() {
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
        [&json!("good"), &"skip".into(), &1.into()]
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

/// A search of `Sandbox::line(20, 13)` for each kind of result: its name, the first version that
/// could store it, and its arguments.
fn kinds() -> Vec<(&'static str, u32, Vec<String>)> {
    let skipping = format!("case $(cat n) in 11|12|13) exit 125; esac; {STEADY}");
    let tests = "n=$(cat n); { echo '<testsuite>'; for t in a:5 b:13 c:0 d:99; do \
        echo \"<testcase name='${t%:*}'>\"; test $n -lt ${t#*:} || echo '<failure/>'; \
        echo '</testcase>'; done; echo '</testsuite>'; } >out.xml";
    let steps = "case $(cat n) in [4-7]) exit 1; esac; test ! -e bug";
    let number = "base=100; test -e bug && base=130; echo took $((base + CULPRIT_SEED % 10))";
    let (common, rare) = (flaky(5, 60), flaky(30, 30));
    let kinds: [(_, _, &[&str]); 10] = [
        ("flaky", 1, &[&common]),
        ("steady", 1, &[STEADY]),
        ("deterministic", 1, &["--deterministic", STEADY]),
        ("ambiguous", 1, &[&skipping]),
        ("no-change", 1, &["--min-rate=0.5", &rare]),
        ("fix", 1, &["--find=fix", "test -e bug"]),
        ("always-fails", 2, &["exit 1"]),
        ("tests", 2, &["--junit=out.xml", "--each-test", tests]),
        ("steps", 2, &["--all-steps", "--deterministic", steps]),
        ("number", 2, &["--metric-regex=took (.*)", number]),
    ];
    let owned = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
    let kinds = kinds.into_iter();
    kinds
        .map(|(name, since, words)| (name, since, owned(words)))
        .collect()
}

/// What a result concludes. The candidates of a culprit that is found are only its runners-up.
fn conclusions(result: &Value) -> Value {
    let ids = |list: &Value| list.is_array().then(|| sorted_ids(list));
    let tests = result["tests"].as_array().into_iter().flatten();
    let tests = tests.map(|test| json!([test["name"], test["verdict"], test["culprit"]]));
    json!({
        "verdict": result["verdict"],
        "runs": result["runs"],
        "culprit": result["culprit"]["id"],
        "culprits": ids(&result["culprits"]).or(Some(Vec::from_iter(result["culprit"]["id"].as_str().map(Into::into)))),
        "confirmation": result["confirmation"],
        "candidates": ids(&result["candidates"]).filter(|_| result["verdict"] == "ambiguous"),
        "tests": Vec::from_iter(tests),
    })
}

/// `CULPRIT_RELEASE=2:/path/to/git-culprit cargo test make_fixtures -- --ignored`
#[test]
#[ignore = "writes fixtures with a released program"]
fn make_fixtures() {
    let release = std::env::var("CULPRIT_RELEASE").unwrap();
    let (version, program) = release.split_once(':').unwrap();
    for (name, since, arguments) in kinds() {
        if since > version.parse().unwrap() {
            continue;
        }
        let (repo, ids) = Sandbox::line(20, 13);
        let mut search = repo.command(program);
        search.args([
            "run",
            "--json",
            "--seed=1",
            "--build-cost=1",
            "--good",
            &ids[0],
        ]);
        let result = Ran::of(search.args(arguments)).json();
        let folder = folder_of(&format!("finished-{version}/{name}"));
        std::fs::create_dir_all(&folder).unwrap();
        for file in ["journal.jsonl", "rig.json"] {
            let stored = repo.read(Path::new(".git/culprit/searches/1").join(file));
            let stored = stored.replace(repo.dir.to_str().unwrap(), "/project");
            std::fs::write(folder.join(file), stored).unwrap();
        }
        let concluded = format!("{:#}\n", conclusions(&result));
        std::fs::write(folder.join("concluded.json"), concluded).unwrap();
    }
}

#[test]
fn each_kind_of_result_of_each_release_opens_whole() {
    for version in 1..=3 {
        let (repo, _) = Sandbox::line(20, 13);
        for (name, _, _) in kinds().into_iter().filter(|kind| kind.1 <= version) {
            let fixture = format!("finished-{version}/{name}");
            store(&repo, &fixture);
            let concluded = repo.read(folder_of(&fixture).join("concluded.json"));
            let concluded: Value = serde_json::from_str(&concluded).unwrap();
            // The first reads the old journal, the second rewrites it, and the third reads that.
            for command in ["status", "resume", "report"] {
                let result = repo.culprit(&[command, "--json"]).json();
                assert_eq!(conclusions(&result), concluded, "{command} of {fixture}");
            }
        }
    }
}

#[test]
fn a_stored_result_does_not_depend_on_the_runs_before_it() {
    let (repo, ids) = Sandbox::line(12, 7);
    let result = repo.search(&ids[0], &[STEADY]).blames(&ids[7]);
    let journal = ".git/culprit/searches/1/journal.jsonl";
    let text = repo.read(journal);
    let others = text
        .lines()
        .filter(|line| !line.contains(r#""event":"run""#));
    repo.write(
        journal,
        String::from_iter(others.flat_map(|line| [line, "\n"])),
    );
    let stored = repo.culprit(&["status", "--json"]).blames(&ids[7]);
    assert_eq!(stored["commits"], result["commits"]);
}

#[test]
fn a_damaged_line_of_names_renames_no_test() {
    let (repo, ids) = Sandbox::line(12, 7);
    store(&repo, "search-2-tests");
    let journal = ".git/culprit/searches/1/journal.jsonl";
    let damaged = repo.read(journal).replacen(r#""event":"tests""#, "", 1);
    repo.write(journal, damaged);
    let result = repo.culprit(&["resume", "--json"]).expect(0).json();
    assert_eq!(culprits(&result), [&ids[3], &ids[7]]);
    assert!(result["warnings"].to_string().contains("cannot be read"));
}
