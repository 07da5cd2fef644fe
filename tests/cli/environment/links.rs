//! `--link`, and variables that lead into the user's tree.

use std::os::unix::fs::symlink;

use super::{CULPRIT, contents, path_with, project, search, sentences, steady, with_bug_file};
use crate::support::{Ran, Sandbox};

#[test]
fn a_linked_folder_is_in_every_run_and_no_write_reaches_the_original() {
    let (sandbox, ids) = project("vendor\n.env\n", with_bug_file);
    sandbox.write("vendor/lib/code", "theirs");
    sandbox.write(".env", "A=1");
    for n in 0..40 {
        sandbox.write(format!("vendor/many/{n}/code"), "");
    }
    let original = sandbox.dir.join("vendor/lib/code");
    symlink(original, sandbox.dir.join("vendor/absolute")).unwrap();
    let before = contents(&sandbox.dir.join("vendor"));
    let probe = "grep -q theirs vendor/lib/code && grep -q A=1 .env || exit 255
        test $(ls vendor/many/*/code | wc -l) = 40 || exit 255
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
    let pack = |text: &str| {
        sandbox.write("vendor/packed", text);
        let file = std::fs::File::open(sandbox.dir.join("vendor/packed")).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
    };
    pack("1.0");
    let linked = |probe| search(&sandbox, &ids[0], &["--link", "vendor", probe]);
    linked("touch vendor/left; test ! -e bug").blames(&ids[CULPRIT]);
    std::fs::remove_file(sandbox.dir.join("vendor/old")).unwrap();
    sandbox.write("vendor/new", "");
    pack("1.1");
    linked("test \"$(echo vendor/*)\" = 'vendor/new vendor/packed' && grep 1.1 vendor/packed || exit 255; test ! -e bug").blames(&ids[CULPRIT]);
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
}

#[test]
fn a_program_that_is_installed_as_a_link_or_a_copy_leads_into_the_checkout() {
    let (sandbox, ids) = project("", |sandbox, _, is_bad| {
        sandbox.script("bin/app.sh", &format!("exit {}", u8::from(is_bad)));
        sandbox.script("check", "app");
    });
    let (source, installed) = (sandbox.dir.join("bin/app.sh"), sandbox.outside("bin/app"));
    std::fs::create_dir(sandbox.outside("bin")).unwrap();
    for is_link in [true, false] {
        if is_link {
            symlink(&source, &installed).unwrap();
        } else {
            std::fs::copy(&source, &installed).unwrap();
        }
        let path = path_with(&sandbox.outside("bin"));
        Ran::of(steady(&sandbox, &ids[0], &["./check"]).env("PATH", path)).blames(&ids[CULPRIT]);
        std::fs::remove_file(&installed).unwrap();
    }
}

#[test]
fn a_folder_beside_the_repository_is_beside_each_checkout_and_stays_as_it_was() {
    let (sandbox, ids) = project("", |sandbox, n, is_bad| {
        with_bug_file(sandbox, n, is_bad);
        sandbox.script("tools/make", "cat ../shared/code && touch ../shared/built");
        sandbox.write("README.md", "See ../unused");
        sandbox.write("configure", "cmake -B ../out");
    });
    sandbox.write("../out/CMakeCache.txt", sandbox.dir.to_str().unwrap());
    sandbox.write("../shared/code", "");
    sandbox.write("../unused/code", "");
    let result = search(
        &sandbox,
        &ids[0],
        &["--build", "tools/make", "test ! -e bug"],
    )
    .blames(&ids[CULPRIT]);
    assert_eq!(
        sentences(&result, "adapted"),
        "Each checkout gets your ../shared beside it."
    );
    assert!(!sandbox.outside("shared/built").exists());

    let probe = "cat ..$(echo /unused/code) || exit 255; test ! -e bug";
    search(&sandbox, &ids[0], &["--link", "../unused", probe]).blames(&ids[CULPRIT]);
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

    // The same from cargo's configuration, with a command that names the shared folder.
    let shared = sandbox.outside("shared");
    sandbox.write(
        "../cargo/config.toml",
        format!("build.target-dir = {shared:?}"),
    );
    sandbox.script(shared.join("app"), "false");
    let build = "printf '#!/bin/sh\\ntest ! -e bug' >$CARGO_TARGET_DIR/app; chmod +x target/app";
    let app = shared.join("app").display().to_string();
    let mut command = steady(&sandbox, &ids[0], &["--build", build, &app]);
    Ran::of(command.env("CARGO_HOME", sandbox.outside("cargo"))).blames(&ids[CULPRIT]);
}

#[test]
fn a_checkout_starts_with_cargos_builds_of_released_packages_and_no_others() {
    let (sandbox, ids) = project("target\n", |sandbox, n, is_bad| {
        with_bug_file(sandbox, n, is_bad);
        sandbox.write("Cargo.toml", "");
        let lock = "[[package]]\nname = 'own'\n[[package]]\nname = 'md-5'\nsource = 'registry+r'\n";
        sandbox.write("Cargo.lock", lock);
    });
    for (package, library, digit) in [("md-5", "md5", "a"), ("own", "own", "b")] {
        let hash = digit.repeat(16);
        sandbox.write(
            format!("target/debug/.fingerprint/{package}-{hash}/lib"),
            "",
        );
        sandbox.write(format!("target/debug/deps/lib{library}-{hash}.rlib"), "");
    }
    let build = "ls target/debug/deps/libmd5-* target/debug/.fingerprint/md-5-* && ! ls target/debug/*/*own*";
    search(&sandbox, &ids[0], &["--build", build, "test ! -e bug"]).blames(&ids[CULPRIT]);
}
