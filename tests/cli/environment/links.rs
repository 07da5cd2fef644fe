//! `--link`, and variables that lead into the user's tree.

use std::os::unix::fs::symlink;

use super::{CULPRIT, contents, path_with, project, search, sentences, steady, with_bug_file};
use crate::support::{Ran, Sandbox};

#[test]
fn a_linked_folder_is_in_every_run_and_no_write_reaches_the_original() {
    let (sandbox, ids) = project("vendor\n.env\n", with_bug_file);
    sandbox.write("vendor/lib/code", "theirs");
    sandbox.write(".env", "A=1");
    let original = sandbox.dir.join("vendor/lib/code");
    symlink(original, sandbox.dir.join("vendor/absolute")).unwrap();
    let before = contents(&sandbox.dir.join("vendor"));
    let probe = "grep -q theirs vendor/lib/code && grep -q A=1 .env || exit 255
        echo more >>vendor/absolute; touch vendor/new; eval \"$TIDY\"; test ! -e bug";
    let variants: [&[&str]; 5] = [
        &[],
        &["--clean"],
        &["--env", "TIDY=git clean -fdxq"],
        &["--build", "git clean -fdxq"],
        &["--launcher", "env"],
    ];
    for variant in variants {
        let links = ["--link", "vendor", "--link", ".env"];
        search(&sandbox, &ids[0], &[&links, variant, &[probe]].concat()).blames(&ids[CULPRIT]);
        assert_eq!(contents(&sandbox.dir.join("vendor")), before, "{variant:?}");
    }
}

#[test]
fn a_later_search_gets_todays_copy_or_none() {
    let (sandbox, ids) = project("vendor\n", with_bug_file);
    sandbox.write("vendor/old", "");
    let linked = |probe| search(&sandbox, &ids[0], &["--link", "vendor", probe]);
    linked("touch vendor/left; test ! -e bug").blames(&ids[CULPRIT]);
    std::fs::remove_file(sandbox.dir.join("vendor/old")).unwrap();
    sandbox.write("vendor/new", "");
    linked("test \"$(ls vendor)\" = new || exit 255; test ! -e bug").blames(&ids[CULPRIT]);
    let unlinked = "test ! -e vendor || exit 255; test ! -e bug";
    search(&sandbox, &ids[0], &[unlinked]).blames(&ids[CULPRIT]);
}

#[test]
fn a_commit_that_tracks_the_folder_keeps_its_own() {
    let (sandbox, ids) = project("", |sandbox, n, is_bad| {
        with_bug_file(sandbox, n, is_bad);
        match n {
            0 => sandbox.write("vendor/owner", "commit"),
            3 => drop(sandbox.git(&["rm", "-rq", "vendor"])),
            _ => {}
        }
    });
    sandbox.write("vendor/owner", "user");
    let probe = "owner=user; test $(cat n) -lt 3 && owner=commit
        test $(cat vendor/owner) = $owner || exit 255; test ! -e bug";
    search(&sandbox, &ids[0], &["--link", "vendor", probe]).blames(&ids[CULPRIT]);
}

#[test]
fn what_cannot_be_linked_is_refused() {
    let (sandbox, ids) = Sandbox::line(3, 2);
    for (path, reason) in [("no", "no such file"), ("n", "--pin n"), ("..", "outside")] {
        let ran = search(&sandbox, &ids[0], &["--link", path, "true"]);
        ran.expect(1).says(reason);
    }
}

#[test]
fn path_leads_into_the_checkout_and_still_to_ignored_tools() {
    let (sandbox, ids) = project("tools\n", |sandbox, _, is_bad| {
        sandbox.script("bin/app", &format!("helper && exit {}", u8::from(is_bad)));
    });
    sandbox.script("tools/helper", "true");
    let path = path_with(&sandbox.dir.join("bin"));
    let path = format!("{}:{path}", sandbox.dir.join("tools").display());
    let ran = Ran::of(steady(&sandbox, &ids[0], &["app"]).env("PATH", path));
    let result = ran.blames(&ids[CULPRIT]);
    assert_eq!(
        sentences(&result, "adapted"),
        "PATH leads into the checkout."
    );

    // As after `npm link`.
    std::fs::create_dir(sandbox.outside("bin")).unwrap();
    symlink(sandbox.dir.join("bin/app"), sandbox.outside("bin/app")).unwrap();
    let path = path_with(&sandbox.outside("bin"));
    let ran = Ran::of(steady(&sandbox, &ids[0], &["app"]).env("PATH", path));
    ran.expect(1).says("is a link to bin/app in your own tree");
}

#[test]
fn cargo_builds_in_the_checkout_and_not_in_a_shared_folder() {
    let (sandbox, ids) = project("", |sandbox, n, is_bad| {
        sandbox.write("Cargo.toml", "");
        with_bug_file(sandbox, n, is_bad);
    });
    let probe =
        "test $CARGO_TARGET_DIR:$CARGO_BUILD_BUILD_DIR = $PWD/target:$PWD/target || exit 255
        test ! -e bug";
    let mut command = steady(&sandbox, &ids[0], &[probe]);
    for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
        command.env(name, sandbox.outside("shared"));
    }
    Ran::of(&mut command).blames(&ids[CULPRIT]);
}
