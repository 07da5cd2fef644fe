//! A Node project's installed packages.

use std::os::unix::fs::symlink;

use super::{CULPRIT, contents, project, search, sentences, with_bug_file};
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
fn no_detect_adapts_nothing() {
    let (sandbox, ids) = workspace(|n| n.to_string());
    let probe = format!("test ! -d node_modules || exit 255; test $(cat n) -lt {CULPRIT}");
    let result = search(&sandbox, &ids[0], &["--no-detect", &probe]).blames(&ids[CULPRIT]);
    assert_eq!(
        sentences(&result, "adapted") + &sentences(&result, "warnings"),
        ""
    );
}

#[test]
fn an_installed_copy_of_the_projects_own_package_leads_into_the_checkout() {
    if !have("node") {
        return;
    }
    let store = "node_modules/.pnpm/calc@file+lib/node_modules/calc";
    for (wanted, copy) in [("file:../lib", "node_modules/calc"), ("workspace:*", store)] {
        let (sandbox, ids) = project("node_modules\n", |sandbox, _, is_bad| {
            sandbox.write("lib/package.json", r#"{"name": "calc"}"#);
            sandbox.write("lib/index.js", format!("exports.bug = {is_bad}"));
            let manifest = format!(r#"{{"dependencies": {{"calc": "{wanted}"}}}}"#);
            sandbox.write("app/package.json", manifest);
            sandbox.write("app/test.js", "process.exit(+require('calc').bug)");
        });
        sandbox.write(format!("{copy}/index.js"), "exports.bug = true");
        if copy == store {
            symlink(
                sandbox.dir.join(store),
                sandbox.dir.join("node_modules/calc"),
            )
            .unwrap();
        }
        let before = contents(&sandbox.dir.join("node_modules"));
        let result = search(&sandbox, &ids[0], &["node app/test.js"]).blames(&ids[CULPRIT]);
        assert!(sentences(&result, "adapted").contains("in place of the installed calc"));
        assert_eq!(contents(&sandbox.dir.join("node_modules")), before);
    }
}

#[test]
fn a_build_writes_into_a_copy_of_a_folder_that_node_modules_links_to() {
    let (sandbox, ids) = project("node_modules\n", with_bug_file);
    sandbox.write("../other/packages/lib/made", "by the user");
    sandbox.write("../other/node_modules/hoisted", "");
    std::fs::create_dir(sandbox.dir.join("node_modules")).unwrap();
    let lib = sandbox.outside("other/packages/lib");
    symlink(&lib, sandbox.dir.join("node_modules/lib")).unwrap();
    let probe = "test -e node_modules/lib/../../node_modules/hoisted || exit 255
        test $(cat node_modules/lib/made) -lt 4";
    search(
        &sandbox,
        &ids[0],
        &["--build", "cp n node_modules/lib/made", probe],
    )
    .blames(&ids[CULPRIT]);
    assert_eq!(sandbox.read(lib.join("made")), "by the user");
}
