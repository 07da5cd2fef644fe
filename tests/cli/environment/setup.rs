//! `--setup`, and the cache of what it installs.

use super::{CULPRIT, project, search, sentences, with_bug_file};
use crate::support::Sandbox;

/// Installs what `wanted` asks for, with a script that holds the checkout's path.
const SETUP: &str = "cat wanted >>$NOTES/setups; mkdir deps; cp wanted deps/have
    echo \"echo $PWD\" >deps/where; ln -s $PWD/n deps/n";

const PROBE: &str =
    "cmp wanted deps/have && test $(sh deps/where) = $PWD && cmp n deps/n || exit 255
    test ! -e bug";

fn with_two_sets_of_dependencies() -> (Sandbox, Vec<String>) {
    project("", |sandbox, n, is_bad| {
        with_bug_file(sandbox, n, is_bad);
        sandbox.write("wanted", if is_bad { "new\n" } else { "old\n" });
    })
}

fn setups(sandbox: &Sandbox) -> Vec<String> {
    let mut lines = Vec::from_iter(sandbox.read("../setups").lines().map(String::from));
    lines.sort();
    lines
}

#[test]
fn setup_runs_once_for_each_content_across_commits_workers_and_searches() {
    let (sandbox, ids) = with_two_sets_of_dependencies();
    let variants: [&[&str]; 4] = [
        &["--jobs", "3"],
        &["--clean"],
        &["--jobs", "2", "--build", "git clean -fdxq"],
        &["--confirm", "builds", "--build", "test -d deps"],
    ];
    for variant in variants {
        let options = ["--setup", SETUP, "--setup-key", "want*"];
        search(&sandbox, &ids[0], &[&options, variant, &[PROBE]].concat()).blames(&ids[CULPRIT]);
        assert_eq!(setups(&sandbox), ["new", "old"], "{variant:?}");
    }
    assert!(!sandbox.dir.join("deps").exists());
}

#[test]
fn launched_workers_on_one_machine_share_what_setup_installs() {
    let (sandbox, ids) = with_two_sets_of_dependencies();
    let options = ["--setup", SETUP, "--launcher", "env", "--jobs", "2", PROBE];
    search(&sandbox, &ids[0], &options).blames(&ids[CULPRIT]);
    assert_eq!(setups(&sandbox), ["new", "old"]);
}

#[test]
fn a_new_version_installs_nothing_and_what_the_installer_built_is_not_reused() {
    let (sandbox, ids) = project("dist\nnode_modules\n", |sandbox, n, is_bad| {
        with_bug_file(sandbox, n, is_bad);
        let manifest = format!(r#"{{"version": "{n}", "scripts": {{"prepare": "build"}}}}"#);
        sandbox.write("package.json", manifest);
    });
    let setup = "echo once >>$NOTES/setups; mkdir -p node_modules dist src/a/b/generated data
        touch node_modules/a.js src/a/b/generated/a.js data/a.json";
    let probe = "test -e node_modules/a.js -a -e data/a.json || exit 255
        test ! -d dist -a ! -e src/a/b/generated/a.js || exit 255; test ! -e bug";
    let result = search(&sandbox, &ids[0], &["--setup", setup, probe]).blames(&ids[CULPRIT]);
    assert_eq!(setups(&sandbox), ["once"]);
    assert!(sentences(&result, "warnings").contains("install also builds dist"));
}

#[test]
fn a_failed_setup_makes_its_commit_untestable_and_is_not_kept() {
    let (sandbox, ids) = with_two_sets_of_dependencies();
    let setup = format!("{SETUP}; test -e $NOTES/online || {{ echo offline; exit 3; }}");
    let options = ["--setup", &setup, "--setup-key", "wanted", PROBE];
    let ran = search(&sandbox, &ids[0], &options);
    assert_eq!(ran.json()["verdict"], "untestable");
    ran.says("the setup failed with status 3: offline");
    sandbox.write("../online", "");
    search(&sandbox, &ids[0], &options).blames(&ids[CULPRIT]);
}

#[test]
fn setup_never_runs_in_the_users_tree() {
    let (sandbox, ids) = with_two_sets_of_dependencies();
    let options = ["--in-place", "--setup", SETUP, "test ! -e bug"];
    let ran = search(&sandbox, &ids[0], &options).says("--setup is not run");
    ran.blames(&ids[CULPRIT]);
    assert!(!sandbox.outside("setups").exists());
}
