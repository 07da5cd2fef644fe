//! `--descend` into submodules.

use crate::support::Sandbox;

fn add(project: &Sandbox, library: &Sandbox, path: &str, commit: &str) {
    let address = library.dir.to_str().unwrap();
    project.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        address,
        path,
    ]);
    project.git(&["-C", path, "checkout", "-q", commit]);
}

/// A project whose second commit moves `lib` over 30 commits, of which number 19 adds `bug`.
/// Returns it with the library, the library's commits, and its own first two.
fn bumped(with_bump: impl Fn(&Sandbox)) -> (Sandbox, Sandbox, Vec<String>, [String; 2]) {
    let ((library, ids), project) = (Sandbox::line(30, 19), Sandbox::new());
    add(&project, &library, "lib", &ids[0]);
    let good = project.commit("Start");
    project.git(&["-C", "lib", "checkout", "-q", &ids[30]]);
    with_bump(&project);
    let bump = project.commit("Bump lib");
    project.write("later", "");
    project.commit("Later");
    (project, library, ids, [good, bump])
}

const PROBE: &str = "test ! -e lib/bug";

#[test]
fn the_result_names_the_command_that_goes_on_into_the_submodule() {
    let (project, _library, ids, [good, bump]) = bumped(|_| {});
    let first = project
        .search(&good, &["--", PROBE])
        .says("git culprit resume --descend")
        .blames(&bump);
    assert!(first["inside"].is_null());
    let result = project
        .culprit(&["resume", "--descend", "--json"])
        .blames(&bump);
    let inside = &result["inside"];
    assert_eq!(
        (&inside["kind"], &inside["path"]),
        (&"submodule".into(), &"lib".into())
    );
    assert_eq!(
        (&inside["culprit"]["id"], &inside["culprit"]["subject"]),
        (&ids[19].clone().into(), &"commit 19".into())
    );
    let further = result["further_runs"].as_u64().unwrap();
    assert!(
        further <= 15 && result["runs"] == first["runs"].as_u64().unwrap() + further,
        "{result:#}"
    );
    assert!(!result.to_string().contains("resume --descend"));
    assert_eq!(
        project.culprit(&["resume", "--json"]).blames(&bump)["runs"],
        result["runs"]
    );
    project
        .culprit(&["status"])
        .says("Inside the submodule lib")
        .says("commit 19");
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    assert_eq!(project.git(&["-C", "lib", "rev-parse", "HEAD"]), ids[30]);
}

#[test]
fn a_submodule_is_not_blamed_for_the_rest_of_the_commit() {
    let (project, _library, _, [good, bump]) = bumped(|project| project.write("own", ""));
    let ran = project.search(&good, &["--descend", "--", "test ! -e own"]);
    assert!(ran.says("so that is not the cause").blames(&bump)["inside"].is_null());
}

#[test]
fn commits_that_the_project_cannot_be_built_with_are_untestable() {
    let (project, _library, ids, [good, bump]) = bumped(|project| project.write("needs", ""));
    let build = "test ! -e needs -o $(cat lib/n) -ge 10";
    let result = project
        .search(&good, &["--descend", "--build", build, "--", PROBE])
        .blames(&bump);
    assert_eq!(result["inside"]["culprit"]["id"], ids[19]);
    let build = "test ! -e needs -o $(cat lib/n) -ge 25";
    let result = project
        .search(&good, &["--descend", "--build", build, "--", PROBE])
        .blames(&bump);
    assert_eq!(result["inside"]["verdict"], "ambiguous");
    assert!(result["inside"]["culprit"].is_null());
}

#[test]
fn a_budget_stops_the_search_inside_and_the_same_command_goes_on() {
    let (project, _library, ids, [good, bump]) = bumped(|_| {});
    let outer = project.search(&good, &["--", PROBE]).blames(&bump)["runs"]
        .as_u64()
        .unwrap();
    let limit = (outer + 3).to_string();
    let stopped = project
        .search(&good, &["--descend", "--max-runs", &limit, "--", PROBE])
        .expect(6)
        .json();
    assert_eq!(
        (&stopped["runs"], &stopped["culprit"]["id"]),
        (&(outer + 3).into(), &bump.clone().into())
    );
    let result = project
        .search(&good, &["--descend", "--jobs", "2", "--", PROBE])
        .blames(&bump);
    assert_eq!(result["inside"]["culprit"]["id"], ids[19]);
    assert_eq!(project.culprit(&["list"]).stdout.lines().count(), 2);
}

#[test]
fn of_several_submodules_the_guilty_one_is_searched_and_its_own_in_turn() {
    let (middle, _library, ids, [old, bump]) = bumped(|_| {});
    let ((innocent, others), project) = (Sandbox::line(5, 9), Sandbox::new());
    add(&project, &innocent, "a", &others[0]);
    add(&project, &middle, "b", &old);
    add(&project, &innocent, "c", &others[0]);
    project.git(&[
        "-C",
        "b",
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "update",
        "-q",
        "--init",
    ]);
    let good = project.commit("Start");
    for path in ["a", "b", "c"] {
        project.git(&["-C", path, "checkout", "-q", "--recurse-submodules", "main"]);
    }
    let culprit = project.commit("Bump all");
    let result = project
        .search(&good, &["--descend", "--", "cd b && test ! -e lib/bug"])
        .blames(&culprit);
    assert_eq!(result["inside"]["culprit"]["id"], bump);
    assert_eq!(result["inside"]["inside"]["path"], "b/lib");
    assert_eq!(result["inside"]["inside"]["culprit"]["id"], ids[19]);
}

#[test]
fn a_missing_clone_leaves_the_culprit_standing_and_names_the_command() {
    let (project, _library, ids, [good, bump]) = bumped(|_| {});
    project.git(&["submodule", "deinit", "-q", "lib"]);
    let ran = project
        .search(&good, &["--descend", "--", PROBE])
        .says("git submodule update --init");
    assert_eq!(ran.blames(&bump)["inside"]["verdict"], "aborted");
    project.git(&["submodule", "update", "-q", "--init"]);
    let result = project.culprit(&["resume", "--json"]).blames(&bump);
    assert_eq!(result["inside"]["culprit"]["id"], ids[19]);
}

/// The commit that `--descend` names in a project whose one commit moves `a` and `b` past their bugs.
fn inside_one_of_two(probe: &str) -> (String, String) {
    let ((library, ids), project) = (Sandbox::line(8, 5), Sandbox::new());
    ["a", "b"]
        .iter()
        .for_each(|path| add(&project, &library, path, &ids[0]));
    let good = project.commit("Start");
    for path in ["a", "b"] {
        project.git(&["-C", path, "checkout", "-q", &ids[8]]);
    }
    project.write("needs-b", "");
    let bump = project.commit("Bump both");
    let result = project
        .search(&good, &["--descend", "--", probe])
        .blames(&bump);
    let named = |it: &serde_json::Value| it.as_str().unwrap_or_default().to_owned();
    (
        named(&result["inside"]["path"]),
        named(&result["inside"]["culprit"]["subject"]),
    )
}

#[test]
fn a_submodule_is_found_whatever_the_commit_does_without_another() {
    let lacks_b = "test -e needs-b -a ! -e b/bug";
    for probe in [
        "test ! -e a/bug -a ! -e b/bug".to_owned(),
        format!("{lacks_b} && exit 125; test ! -e a/bug"),
        format!("{lacks_b} && {{ echo 'error: no such function'; exit 1; }}; test ! -e a/bug"),
    ] {
        assert_eq!(
            inside_one_of_two(&probe),
            ("a".into(), "commit 5".into()),
            "{probe}"
        );
    }
}

#[test]
fn a_commit_that_the_fix_only_relies_on_is_not_credited() {
    let (project, _library, _, [good, bump]) = bumped(|project| project.write("fixed", ""));
    let loud = "test -e fixed || { echo 'AssertionError: wrong sum'; exit 1; }
test -e lib/bug || { echo 'TypeError: too many arguments'; exit 1; }";
    for probe in [loud, "test -e fixed || exit 1; test -e lib/bug || exit 2"] {
        let ran = project.search(&good, &["--find", "fix", "--descend", "--", probe]);
        assert!(ran.says("fails in another way").blames(&bump)["inside"].is_null());
    }
}

#[test]
fn neither_of_two_submodules_is_blamed_for_the_rest_of_the_commit() {
    assert_eq!(
        inside_one_of_two("test ! -e needs-b"),
        (String::new(), String::new())
    );
}
