//! A Node project's installed packages.

use std::os::unix::fs::symlink;

use super::{CULPRIT, project, search, sentences};
use crate::support::{Sandbox, have};

/// A workspace with the package `calc`, and a test runner among its dependencies.
fn workspace(lock: impl Fn(usize) -> String) -> (Sandbox, Vec<String>) {
    let (sandbox, ids) = project("node_modules/\n", |sandbox, n, is_bad| {
        sandbox.write("package.json", format!(r#"{{"version": "{n}"}}"#));
        sandbox.write("package-lock.json", lock(n));
        let calc = format!("module.exports = require('two') + {};", u8::from(is_bad));
        sandbox.write("packages/calc/index.js", calc);
        sandbox.write("test.js", "require('assert').equal(require('calc'), 2);");
    });
    sandbox.write("packages/calc/node_modules/two.js", "module.exports = 2;");
    sandbox.script("node_modules/tester/cli", "exec node test.js");
    std::fs::create_dir(sandbox.dir.join("node_modules/.bin")).unwrap();
    symlink(
        "../tester/cli",
        sandbox.dir.join("node_modules/.bin/tester"),
    )
    .unwrap();
    (sandbox, ids)
}

#[test]
fn workspace_links_lead_into_the_checkout() {
    if !have("node") {
        return;
    }
    let (sandbox, ids) = workspace(|n| format!(r#"{{"version": "{n}"}}"#));
    let link = sandbox.dir.join("node_modules/calc");
    for target in ["../packages/calc".into(), sandbox.dir.join("packages/calc")] {
        symlink(target, &link).unwrap();
        let result = search(&sandbox, &ids[0], &["node_modules/.bin/tester"]).blames(&ids[CULPRIT]);
        assert_eq!(
            sentences(&result, "adapted"),
            "Each checkout gets a copy of your node_modules and packages/calc/node_modules."
        );
        assert_eq!(sentences(&result, "warnings"), "");
        std::fs::remove_file(&link).unwrap();
    }
}

#[test]
fn a_lock_file_that_changes_is_named_and_no_detect_adapts_nothing() {
    let (sandbox, ids) =
        workspace(|n| format!(r#"{{"packages": {{"node_modules/a": {{"version": "{n}"}}}}}}"#));
    let probe = format!("test -d node_modules || exit 255; test $(cat n) -lt {CULPRIT}");
    let result = search(&sandbox, &ids[0], &[&probe]).blames(&ids[CULPRIT]);
    assert!(sentences(&result, "warnings").starts_with("package-lock.json changes in the range"));

    let probe = probe.replace("-d", "! -d");
    let result = search(&sandbox, &ids[0], &["--no-detect", &probe]).blames(&ids[CULPRIT]);
    assert_eq!(
        sentences(&result, "adapted") + &sentences(&result, "warnings"),
        ""
    );
}

#[test]
fn an_installed_copy_of_the_projects_own_package_is_refused() {
    let (sandbox, ids) = workspace(|_| "{}".into());
    sandbox.write(
        "package.json",
        r#"{"dependencies": {"calc": "file:packages/calc"}}"#,
    );
    sandbox.write("packages/calc/package.json", "{}");
    sandbox.commit("depends on its own package");
    sandbox.write("node_modules/calc/index.js", "");
    let ran = search(&sandbox, &ids[0], &["true"]).expect(1);
    ran.says("node_modules/calc is a copy of packages/calc");
}
